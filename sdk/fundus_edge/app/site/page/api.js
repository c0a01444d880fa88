// Takes the place of the station's api.js: the same exports and values, all worked out on this phone.
import { examsZip } from "./phone/archive.js";
import { decoded, turnedJpeg } from "./phone/photograph.js";
import * as records from "./phone/records.js";
import { screenAndKeep } from "./phone/screening.js";
import settings from "./settings.js";

export { deleteExam, deletePatient } from "./phone/deleting.js";
export { changeExam, changePhoto, review, startExam } from "./phone/editing.js";
export { counts, exam, exams, visits } from "./phone/records.js";
export { guide } from "./phone/screening.js";

export const about = async () => settings.station;
export const guideScale = (width, height) => settings.portable.locate.size / Math.max(width, height);

export const addPhoto = ({ exam, eye, inverted, frames }) => screenAndKeep({ exam, eye, inverted }, frames);

export async function turnPhoto(id, inverted) {
  const photo = await records.photo(id);
  return screenAndKeep({ exam: photo.exam_id, eye: photo.eye, inverted }, [await records.original(photo)]);
}

// A Blob stays in memory while it has an address, so each address ends with its view.
const addresses = [];
addEventListener("hashchange", () => addresses.splice(0).forEach((address) => URL.revokeObjectURL(address)));

function addressOf(blob) {
  addresses.push(URL.createObjectURL(blob));
  return addresses.at(-1);
}

export async function pictureUrl(photo, side) {
  const original = await records.original(photo);
  return addressOf(photo.inverted ? await decoded(original, (bitmap) => turnedJpeg(bitmap, side)) : original);
}
export const originalUrl = async (photo) => addressOf(await records.original(photo));

// A station makes the table, the labels and FHIR from this zip.
export const EXPORTS = ["export.zip"];
export const exportUrl = async (_, filter) => addressOf(await examsZip(filter));
