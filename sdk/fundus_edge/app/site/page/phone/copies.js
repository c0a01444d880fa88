// Whether a photograph was seen before, by the method and with the limits of station/copies.py.
import settings from "../settings.js";
import { got } from "./database.js";
import { pixelsOf } from "./photograph.js";
import { load } from "./records.js";

const [DRAWN, FINE, CELLS] = [512, 128, 16];
const { tolerance, same_detail, same_visit_seconds } = settings.copies;

/** The mean of `size` × `size` values from this corner on, in a square of `side`. */
function mean(values, side, left, top, size) {
  let sum = 0;
  for (let y = top; y < top + size; y++) for (let x = left; x < left + size; x++) sum += values[y * side + x];
  return sum / size ** 2;
}

const square = (side, valueAt) => new Float32Array(side * side).map((_, i) => valueAt(i % side, Math.floor(i / side)));
const shrunk = (values, from, to) =>
  square(to, (x, y) => mean(values, from, (x * from) / to, (y * from) / to, from / to));

/** Green in 16 × 16 `cells`, and whether each of 1,024 central places is `darker` than its surroundings. */
export function thumbnailOf(bitmap) {
  const pixels = pixelsOf(DRAWN, (context) => context.drawImage(bitmap, 0, 0, DRAWN, DRAWN));
  const green = new Uint8Array(DRAWN * DRAWN);
  for (let i = 0; i < green.length; i++) green[i] = pixels[4 * i + 1];
  const fine = shrunk(green, DRAWN, FINE);
  const cells = Uint8ClampedArray.from(shrunk(fine, FINE, CELLS));
  const round = (x, y, reach) => mean(fine, FINE, FINE / 4 + 2 * x - reach, FINE / 4 + 2 * y - reach, 2 * reach + 1);
  const darker = Uint8Array.from(square(FINE / 4, (x, y) => round(x, y, 3) - round(x, y, 1) > 0.01));
  return { shade: mean(cells, CELLS, 0, 0, CELLS), cells, darker };
}

/** A name that all copies of a photograph share: the digest of the first that came. */
export async function pictureOf(stores, sha256, { shade, cells, darker }) {
  if (await got(stores.thumbnails.index("picture").count(sha256))) return sha256;
  const near = await got(stores.thumbnails.index("shade").getAll(IDBKeyRange.bound(shade - 1.5, shade + 1.5)));
  const isAlike = (other) =>
    cells.every((cell, i) => Math.abs(cell - other.cells[i]) <= tolerance) &&
    darker.filter((bit, i) => bit !== other.darker[i]).length < same_detail;
  return near.find(isAlike)?.picture ?? sha256;
}

/** Where this picture counts for another patient or visit: { record, photo, doubt }, oldest first. */
export async function copiesElsewhere(stores, exam, picture) {
  const ids = new Set((await got(stores.thumbnails.index("picture").getAll(picture))).map((one) => one.exam));
  ids.delete(exam.id);
  const records = await Promise.all([...ids].map((id) => load(stores, id)));
  return records
    .sort((one, other) => one.number - other.number)
    .flatMap((record) => {
      const isLater = Math.abs(new Date(record.created) - new Date(exam.created)) > 1000 * same_visit_seconds;
      const doubt = record.patient_id !== exam.patient_id ? "other_patient" : isLater && "earlier_visit";
      const counts = (photo) => photo.picture === picture && !photo.withdrawn && photo.decision !== "retake";
      return doubt ? record.photos.filter(counts).map((photo) => ({ record, photo, doubt })) : [];
    });
}
