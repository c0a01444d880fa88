// Starting exams, adding photographs and putting mistakes right, as station/editing.py does.
// Every correction leaves an entry in `changes`, by which a station merges the exam.
import { Refusal } from "../refusal.js";
import settings from "../settings.js";
import { ownCamera } from "../sources/phone.js";
import { copiesElsewhere, pictureOf } from "./copies.js";
import { got, writing } from "./database.js";
import { examFields, verdictFields } from "./fields.js";
import { load, loadPhoto, newId, now, save } from "./records.js";

const SIDE_DOUBTS = ["file_side", "looks_other_side"];
const PATIENT_DOUBTS = ["other_patient", "earlier_visit", "file_patient"];

const sorted = (...lists) => [...new Set(lists.flat())].sort();
const gist = ({ inverted, decision, urgency, signs }) => ({ inverted, decision, urgency, signs });
export const twinOf = (record, eye, sha256) => record.photos.find((one) => one.eye === eye && one.sha256 === sha256);

function trail(record, photo, field, was, value) {
  const entry = { id: newId(), photo: photo?.id ?? null, created: now(), author: ownCamera() };
  record.changes.push({ ...entry, field, was, now: value });
}

/** Change fields of an exam, or of one of its photographs. */
function set(record, photo, fields) {
  const target = photo ?? record;
  for (const [name, value] of Object.entries(fields)) {
    if (JSON.stringify(target[name]) !== JSON.stringify(value)) trail(record, photo, name, target[name], value);
    target[name] = value;
  }
}

function askAgain(photo, doubts) {
  photo.confirmed = photo.confirmed.filter((doubt) => !doubts.includes(doubt));
}

/** Raise the doubts that need the other exams. */
async function suspect(stores, record, photo) {
  const copies = await copiesElsewhere(stores, record, photo.picture);
  const doubts = copies.map((copy) => copy.doubt);
  askAgain(photo, doubts);
  photo.suspected = sorted(photo.suspected, doubts);
  photo.copy_of = copies[0]?.record.id ?? photo.copy_of;
}

/** What was confirmed, was confirmed of another patient or at another time. */
function suspectAnew(stores, record, photo) {
  askAgain(photo, PATIENT_DOUBTS);
  return suspect(stores, record, photo);
}

async function restore(stores, record, photo) {
  if (!photo.withdrawn) return;
  set(record, photo, { withdrawn: false });
  await suspectAnew(stores, record, photo);
}

/** The photograph, and under `exam` what has become of its exam. */
function acknowledge(stores, record, { id }) {
  const exam = save(stores, record);
  return { ...[...exam.photos, ...exam.withdrawn].find((photo) => photo.id === id), exam };
}

export const startExam = (given) =>
  writing(async (stores) => {
    const fields = {
      ...structuredClone(settings.no_details),
      attended: false,
      ...examFields({ patient_id: "", ...given }),
    };
    const number = await got(stores.headings.add({}));
    return save(stores, { number, id: newId(), created: now(), revision: 0, ...fields, photos: [], changes: [] });
  });

export const changeExam = (id, given) =>
  writing(async (stores) => {
    const record = await load(stores, id);
    const { patient_id } = record;
    set(record, null, examFields(given));
    if (record.patient_id !== patient_id)
      for (const photo of record.photos.filter((one) => !one.withdrawn)) await suspectAnew(stores, record, photo);
    const exam = save(stores, record);
    if (given.attended && exam.decision !== "refer") throw new Refusal("exam_changed");
    return exam;
  });

/** A verdict of null takes the last one back. */
export const review = (id, given) =>
  writing(async (stores) => {
    const record = await load(stores, id);
    const photos = Object.fromEntries(record.photos.filter((one) => !one.withdrawn).map((one) => [one.id, one.eye]));
    if (given && sorted(Object.keys(photos)).join() !== sorted(Object.keys(given.gradable)).join())
      throw new Refusal("exam_changed");
    set(record, null, { review: given && { ...verdictFields(given), photos, created: now() } });
    const exam = save(stores, record);
    if (given?.decision === "no_referral" && !(exam.reviewed && exam.decision === "no_referral"))
      throw new Refusal("cannot_clear");
    return exam;
  });

/** The same bytes for the same eye of an exam are kept once. `screened` has `bytes`, `sha256`, `extension` and more. */
export const keepPhoto = (id, eye, screened) =>
  writing(async (stores) => {
    const record = await load(stores, id);
    let photo = twinOf(record, eye, screened.sha256);
    if (!photo) {
      photo = await insert(stores, record, eye, screened);
      await suspect(stores, record, photo);
    } else if (photo.inverted !== screened.result.inverted) {
      trail(record, photo, "result", gist(photo), gist(screened.result));
      askAgain(Object.assign(photo, screened.result), ["looks_other_side"]);
      await suspect(stores, record, photo);
    }
    await restore(stores, record, photo);
    return acknowledge(stores, record, photo);
  });

async function insert(stores, record, eye, { bytes, sha256, extension, result, thumbnail }) {
  if (record.photos.length >= settings.limits.photos) throw new Refusal("too_many_photos");
  const [id, file] = [newId(), `photos/${record.id}/${sha256.slice(0, 24)}${extension}`];
  const picture = await pictureOf(stores, sha256, thumbnail);
  stores.files.put(bytes, file);
  stores.thumbnails.put({ id, exam: record.id, picture, ...thumbnail });
  const notes = { withdrawn: false, laterality: null, suspected: [], confirmed: [], copy_of: null, stands: false };
  record.photos.push({ ...result, id, exam_id: record.id, eye, sha256, file, created: now(), picture, ...notes });
  return record.photos.at(-1);
}

export const changePhoto = (id, { eye, withdrawn, confirm = [] }) =>
  writing(async (stores) => {
    const [record, given] = await loadPhoto(stores, id);
    const photo = eye && eye !== given.eye ? await move(stores, record, given, eye) : given;
    if (withdrawn) set(record, photo, { withdrawn });
    if (withdrawn === false) await restore(stores, record, photo);
    set(record, photo, { confirmed: sorted(photo.confirmed, confirm) });
    if (confirm.includes("other_patient")) await doubtElsewhere(stores, record, photo);
    return acknowledge(stores, record, photo);
  });

/** Gives the photograph that results, which is another if that eye had this very file. */
async function move(stores, record, photo, eye) {
  const twin = twinOf(record, eye, photo.sha256);
  set(record, photo, twin ? { withdrawn: true } : { eye });
  if (twin) await restore(stores, record, twin);
  else askAgain(photo, SIDE_DOUBTS);
  return twin ?? photo;
}

/** One picture clears one patient: to confirm it here puts it in doubt wherever else it counts. */
async function doubtElsewhere(stores, record, { picture }) {
  for (const { record: theirs, photo, doubt } of await copiesElsewhere(stores, record, picture)) {
    if (doubt !== "other_patient") continue;
    set(theirs, photo, { suspected: sorted(photo.suspected, doubt) });
    askAgain(Object.assign(photo, { copy_of: record.id }), [doubt]);
    save(stores, theirs);
  }
}
