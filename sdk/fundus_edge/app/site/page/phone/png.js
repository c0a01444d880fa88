// Some browsers show part of a damaged PNG, so its checksums are verified here.
const CRC = Uint32Array.from({ length: 256 }, (_, byte) => {
  for (let bit = 0; bit < 8; bit++) byte = (byte >>> 1) ^ (byte & 1 ? 0xedb88320 : 0);
  return byte;
});

function crcOf(bytes) {
  let crc = -1;
  for (let i = 0; i < bytes.length; i++) crc = (crc >>> 8) ^ CRC[(crc ^ bytes[i]) & 0xff];
  return ~crc >>> 0;
}

/** As `checkJpeg`. */
export function* checkPng(bytes) {
  const view = new DataView(bytes.buffer);
  for (let at = 8, kind = ""; kind !== "IEND";) {
    const end = at + 8 + (at + 12 <= bytes.length ? view.getUint32(at) : Infinity);
    if (end + 4 > bytes.length) throw new Error("It is cut short.");
    if (crcOf(bytes.subarray(at + 4, end)) !== view.getUint32(end)) throw new Error("Its picture data is damaged.");
    kind = String.fromCharCode(...bytes.subarray(at + 4, at + 8));
    if (kind === "IHDR") yield [view.getUint32(at + 8), view.getUint32(at + 12)];
    if (kind === "acTL") throw new Error("It is an animation.");
    at = end + 4;
  }
}
