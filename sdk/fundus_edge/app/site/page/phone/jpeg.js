// A browser shows what it can of a damaged JPEG, fills in the rest, and says nothing. So this walks through the
// coded data (ITU-T T.81, annexes F and G), and requires each stretch to end just where its last block does.
const [HUFFMAN, RESTART, END, SCAN, INTERVAL] = [0xc4, 0xd0, 0xd9, 0xda, 0xdd];
const [SEQUENTIAL, PROGRESSIVE] = [[0xc0, 0xc1], 0xc2];
const STRAY_BYTES = 4; // that an encoder may leave after the last block
const SECTOR = 512; // a failing card gives zeros, a sector at a time
const MOST_SCANS = 100;

const word = (bytes, at) => bytes[at] * 256 + bytes[at + 1];

function need(condition, cause = "Its picture data is damaged.") {
  if (!condition) throw new Error(cause);
}

/** Yields the width and height before any long work, and then throws if the file is not whole. */
export function* checkJpeg(bytes) {
  const tables = [];
  let [at, interval, scans, frame] = [2, 0, 0, null];
  for (;;) {
    need(bytes[at] === 0xff, "It is cut short or damaged.");
    while (bytes[at] === 0xff) at++;
    const marker = bytes[at];
    if (marker === END) return need(frame?.components.every((one) => one.seen));
    const body = bytes.subarray(at + 3, (at += 1 + word(bytes, at + 1)));
    if ([...SEQUENTIAL, PROGRESSIVE].includes(marker)) {
      need(!frame && body[0] === 8, "This kind of JPEG is not read.");
      yield [word(body, 3), word(body, 1)];
      frame = readFrame(body, marker === PROGRESSIVE);
    } else if (marker === HUFFMAN) readTables(body, tables);
    else if (marker === INTERVAL) interval = word(body, 0);
    else if (marker === SCAN) {
      need(frame && ++scans <= MOST_SCANS, "This kind of JPEG is not read.");
      at = walkScan(new Bits(bytes, at), body, frame, tables, interval);
    }
  }
}

function readFrame(body, progressive) {
  const [height, width] = [word(body, 1), word(body, 3)];
  const components = Array.from({ length: body[5] }, (_, i) => {
    return { id: body[6 + 3 * i], across: body[7 + 3 * i] >> 4, down: body[7 + 3 * i] & 15 };
  });
  need(components.length <= 4 && components.every(({ across, down }) => across && down && across * down <= 16));
  const [across, down] = ["across", "down"].map((key) => Math.max(...components.map((one) => one[key])));
  const count = (x, y) => Math.ceil((width * x) / across / 8) * Math.ceil((height * y) / down / 8);
  for (const one of components) {
    one.blocks = count(one.across, one.down);
    one.nonzero = new Uint8Array(progressive ? 64 * one.blocks : 0); // which coefficients earlier scans gave
  }
  return { components, progressive, units: count(1, 1) };
}

/** A table gives, for the next 16 bits, the length of their code and its symbol. */
function readTables(body, tables) {
  for (let at = 0; at < body.length;) {
    const table = (tables[body[at]] = new Uint16Array(1 << 16));
    const counts = body.subarray(at + 1, (at += 17));
    let code = 0;
    counts.forEach((count, i) => {
      for (let n = 0; n < count; n++) table.fill(((i + 1) << 8) | body[at++], code, (code += 1 << (15 - i)));
    });
  }
}

class Bits {
  held = 0;
  count = 0; // of the bits that are held. Below 0, bits are yet to be skipped.
  missing = 0; // bits that were made up, past a marker
  zeros = 0;
  mostZeros = 0;

  constructor(bytes, at) {
    this.bytes = bytes;
    this.at = at;
  }

  /** The next byte of coded data, or -1 at a marker or the file's end. */
  byte() {
    const byte = this.bytes[this.at] ?? -1;
    if (byte < 0 || (byte === 0xff && this.bytes[this.at + 1] !== 0)) return -1;
    this.at += byte === 0xff ? 2 : 1;
    return byte;
  }

  peek() {
    while (this.count < 16) {
      const byte = this.byte();
      if (byte < 0) this.missing += 8;
      if (byte !== 0) this.zeros = 0;
      else if (++this.zeros > this.mostZeros) this.mostZeros = this.zeros;
      this.held = (this.held << 8) | (byte & 0xff);
      this.count += 8;
    }
    return (this.held >>> (this.count - 16)) & 0xffff;
  }

  take(length) {
    const value = this.peek() >>> (16 - length);
    this.count -= length;
    return value;
  }

  skip(length) {
    this.count -= length;
  }

  symbol(table) {
    const entry = table[this.peek()];
    need(entry);
    this.count -= entry >> 8;
    return entry & 0xff;
  }

  /** Go to the next marker, with no more than padding before it. */
  finish() {
    this.peek();
    need(this.count >= this.missing, "It is cut short or damaged.");
    let stray = (this.count - this.missing) >> 3;
    for (let byte; (byte = this.byte()) >= 0;) if (byte) need(++stray <= STRAY_BYTES);
    while (this.bytes[this.at + 1] === 0xff) this.at++;
    this.count = this.missing = 0;
  }
}

/** Gives the place at which the scan ends. */
function walkScan(bits, header, frame, tables, interval) {
  const parts = Array.from({ length: header[0] }, (_, i) => {
    const [component, chosen] = [frame.components.find(({ id }) => id === header[1 + 2 * i]), header[2 + 2 * i]];
    need(component);
    component.seen = true;
    const blocks = header[0] > 1 ? component.across * component.down : 1;
    return { component, blocks, dc: tables[chosen >> 4], ac: tables[16 + (chosen & 15)] };
  });
  const [first, last, precision] = frame.progressive ? header.subarray(1 + 2 * parts.length) : [0, 63, 0];
  const refines = precision >> 4 > 0;
  need(parts.length && last < 64 && parts.every(({ dc, ac }) => (dc || first || refines) && (ac || !last)));
  let ended = 0; // blocks that have no more coefficients in this scan

  function detail(ac, nonzero, base) {
    for (let k = first || 1; k <= last && !ended; k++) {
      const symbol = bits.symbol(ac);
      const zeros = symbol >> 4;
      if (symbol & 15 || zeros === 15) k += zeros;
      else ended = frame.progressive ? (1 << zeros) + bits.take(zeros) : 1;
      bits.skip(symbol & 15);
      if (frame.progressive && symbol & 15) nonzero[base + k] = 1;
    }
    if (ended) ended--;
  }

  function refinement(ac, nonzero, base) {
    for (let k = first; k <= last; k++) {
      const symbol = ended ? 0 : bits.symbol(ac);
      let zeros = symbol >> 4;
      if (symbol & 15) bits.skip(1);
      else if (zeros < 15 && !ended) ended = (1 << zeros) + bits.take(zeros);
      for (; k <= last; k++) {
        if (nonzero[base + k]) bits.skip(1);
        else if (!ended && zeros-- === 0) break;
      }
      if (symbol & 15) nonzero[base + k] = 1;
    }
    if (ended) ended--;
  }

  const units = parts.length > 1 ? frame.units : parts[0].component.blocks;
  for (let unit = 0; unit < units; unit++) {
    if (interval && unit && unit % interval === 0) {
      bits.finish();
      need(bits.bytes[bits.at + 1] === RESTART + ((unit / interval - 1) % 8));
      [bits.at, ended] = [bits.at + 2, 0];
    }
    for (const { component, blocks, dc, ac } of parts) {
      for (let block = 0; block < blocks; block++) {
        if (!first) bits.skip(refines ? 1 : bits.symbol(dc) & 15);
        if (last) (refines ? refinement : detail)(ac, component.nonzero, 64 * unit);
      }
    }
  }
  bits.finish();
  // Where zero bits end a block, sound black is all zeros.
  need(frame.progressive || bits.mostZeros < SECTOR || !(parts[0].ac[0] & 0xff), "A block of it is zeroed.");
  return bits.at;
}
