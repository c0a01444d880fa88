// Deleting exams. It stores nothing new, so it works on a full phone.
import { Refusal } from "../refusal.js";
import { isExported } from "./archive.js";
import { got, writing } from "./database.js";
import { load } from "./records.js";

async function forget(stores, id) {
  const { number, photos } = await load(stores, id);
  for (const photo of photos) {
    stores.files.delete(photo.file);
    stores.thumbnails.delete(photo.id);
  }
  stores.headings.delete(number);
  stores.exams.delete(id);
}

async function forgetAll(stores, test, expected) {
  const headings = (await got(stores.headings.getAll())).filter(test);
  if (headings.length !== expected) throw new Refusal("exam_changed");
  for (const { id } of headings) await forget(stores, id);
}

export const deleteExam = (id) => writing((stores) => forget(stores, id));

/** Gives a test of whether a heading's exam is done with: finished, and exported as it now is. */
export function isSpare() {
  const exported = isExported();
  return (heading) => heading.finished && exported(heading);
}

// These two delete only if there are as many exams as the person was told.
export const deleteSpare = (expected) => writing((stores) => forgetAll(stores, isSpare(), expected));
export const deletePatient = (patient_id, expected) =>
  writing(async (stores) => {
    await forgetAll(stores, (heading) => heading.patient_id === patient_id, expected);
    // Another exam may once have had this id by mistake.
    for (const id of await got(stores.exams.getAllKeys())) {
      const record = await load(stores, id);
      const naming = record.changes.filter(
        (one) => one.field === "patient_id" && [one.was, one.now].includes(patient_id),
      );
      for (const change of naming) change[change.was === patient_id ? "was" : "now"] = null;
      if (naming.length) stores.exams.put(record);
    }
  });
