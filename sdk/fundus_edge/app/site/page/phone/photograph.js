// From a file to pixels. The browser applies the EXIF orientation and the colour profile.
import { h } from "../dom.js";
import { Refusal } from "../refusal.js";
import settings from "../settings.js";
import { checkJpeg } from "./jpeg.js";
import { checkPng } from "./png.js";

const MOST_PIXELS = 120e6; // a browser decodes the whole picture, at four bytes each
const MOST_SIDE = 32000;
const MOST_TURNED = 4096; // Safari's canvases hold no more than this squared
// Only what every browser and every station reads.
const FORMATS = [
  { signature: [0xff, 0xd8, 0xff], extension: ".jpg", check: checkJpeg },
  { signature: [0x89, 0x50, 0x4e, 0x47], extension: ".png", check: checkPng },
];

/** Gives { bytes, extension, verify } of a JPEG or PNG. Nothing may be made of it unless `verify()` returns. */
export async function opened(blob) {
  if (blob.size > settings.limits.bytes) throw new Refusal("too_large");
  const bytes = new Uint8Array(await blob.arrayBuffer());
  const format = FORMATS.find(({ signature }) => signature.every((byte, i) => bytes[i] === byte));
  if (!format) throw new Refusal("unreadable", "It is neither a JPEG nor a PNG.");
  const steps = format.check(bytes);
  const [width, height] = orUnreadable(() => steps.next().value) ?? [];
  if (width * height > MOST_PIXELS || Math.max(width, height) > MOST_SIDE) throw new Refusal("too_large");
  return { bytes: bytes.buffer, extension: format.extension, verify: () => orUnreadable(() => [...steps]) };
}

function orUnreadable(read) {
  try {
    return read();
  } catch (error) {
    throw new Refusal("unreadable", error.message);
  }
}

/** Lends the decoded picture to `use`, and frees it afterwards. */
export async function decoded(blob, use) {
  const bitmap = await createImageBitmap(blob).catch(() => {
    throw new Refusal("unreadable", "This browser could not decode it.");
  });
  try {
    return await use(bitmap);
  } finally {
    bitmap.close();
  }
}

const contexts = new Map(); // by size

/** The RGBA of a black square, once `draw(context)` has drawn on it. */
export function pixelsOf(size, draw) {
  if (!contexts.has(size))
    contexts.set(size, h("canvas", { width: size, height: size }).getContext("2d", { willReadFrequently: true }));
  const context = contexts.get(size);
  context.resetTransform();
  context.fillRect(0, 0, size, size);
  context.imageSmoothingQuality = "high";
  draw(context);
  return context.getImageData(0, 0, size, size).data;
}

/** The square { left, top, side } of the upright picture, at `size` pixels a side. */
export const squareOf = (picture, inverted, { left, top, side }, size) =>
  pixelsOf(size, (context) => {
    context.scale(size / side, size / side);
    context.translate(-left, -top);
    if (inverted) context.transform(-1, 0, 0, -1, picture.width, picture.height);
    context.drawImage(picture, 0, 0);
  });

export function turnedJpeg(bitmap, side = MOST_TURNED) {
  const scale = Math.min(1, side / Math.max(bitmap.width, bitmap.height));
  const canvas = h("canvas", { width: Math.ceil(bitmap.width * scale), height: Math.ceil(bitmap.height * scale) });
  const context = Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" });
  context.rotate(Math.PI);
  context.drawImage(bitmap, -canvas.width, -canvas.height, canvas.width, canvas.height);
  return new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.92));
}
