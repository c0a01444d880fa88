// The station's zip (docs/station-api.md), and which exams have left in one.
import { downloadZip } from "../../runtime/client-zip.js";
import { Refusal } from "../refusal.js";
import settings from "../settings.js";
import * as records from "./records.js";

// Each exam's `revision` when it was exported. It is kept outside the database, which may be full.
const EXPORTED = `exported ${new URL("../..", import.meta.url).pathname}`;
const exported = () => JSON.parse(localStorage[EXPORTED] ?? "{}");

/** Gives a test of whether a heading's exam was exported just as it now is. */
export function isExported() {
  const revisions = exported();
  return ({ id, revision }) => revisions[id] === revision;
}

export async function examsZip(filter) {
  const [headings, whole, unreadable] = [await records.exams(filter), {}, []];
  if (!headings.length) throw new Refusal("nothing_to_export");

  async function* members() {
    for (const { id } of headings) {
      const { revision, ...exam } = await records.exam(id);
      yield { name: `exams/${id}.json`, input: JSON.stringify({ format: settings.zip_format, ...exam }) };
      const before = unreadable.length;
      for (const [name, photo] of new Map([...exam.photos, ...exam.withdrawn].map((one) => [one.file, one]))) {
        const input = await records.original(photo).catch(() => null);
        if (input) yield { name, input };
        else unreadable.push(name);
      }
      if (unreadable.length === before) whole[id] = revision;
    }
    if (unreadable.length) yield { name: "unreadable.txt", input: unreadable.join("\n") };
  }

  const zip = await downloadZip(members()).blob();
  const revisions = { ...exported(), ...whole };
  const stillHere = (await records.exams()).map(({ id }) => [id, revisions[id]]);
  localStorage[EXPORTED] = JSON.stringify(Object.fromEntries(stillHere));
  return zip;
}
