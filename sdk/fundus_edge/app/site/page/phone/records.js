// Exams as they are stored, and in the form that the station's API gives them (docs/station-api.md).
import { Refusal } from "../refusal.js";
import settings from "../settings.js";
import { got, reading } from "./database.js";
import { searchable } from "./fields.js";
import { outcomeOf } from "./patient.js";

export const hex = (bytes) => [...bytes].map((byte) => byte.toString(16).padStart(2, "0")).join("");
export const digestOf = async (bytes) => hex(new Uint8Array(await crypto.subtle.digest("SHA-256", bytes)));
export const now = () => `${new Date().toISOString().slice(0, 19)}+00:00`;

/** It starts with a letter, so that no spreadsheet takes it for a number. */
export function newId() {
  const bytes = crypto.getRandomValues(new Uint8Array(9));
  return "abcdf"[bytes[8] % 5] + hex(bytes).slice(1, 16);
}

/** A stored exam has its fields, its `changes`, and all its `photos`, withdrawn or not. It holds no decision. */
export async function load(stores, id) {
  const record = await got(stores.exams.get(id));
  if (!record) throw new Refusal("not_found");
  return record;
}

export async function loadPhoto(stores, id) {
  const record = await load(stores, (await got(stores.thumbnails.get(id)))?.exam ?? "");
  return [record, record.photos.find((one) => one.id === id)];
}

/** Store an exam with its heading, and give it as it is shown. */
export function save(stores, record) {
  record.revision += 1;
  const exam = shown(record);
  const { number, id, patient_id, created, decision, urgency, finished, reviewed, attended } = exam;
  const heading = { number, id, patient_id, created, decision, urgency, finished, reviewed, attended };
  const more = { search: searchable(patient_id), photos: record.photos.length, revision: record.revision };
  stores.headings.put({ ...heading, ...more });
  stores.exams.put(record);
  return exam;
}

export function shown(record) {
  const counted = record.photos.filter((one) => !one.withdrawn);
  const { doubts, ...outcome } = outcomeOf(counted, record.symptoms, record.review);
  const every = record.photos.map((one) => ({ ...one, doubts: doubts[one.id] ?? [] }));
  const [photos, withdrawn] = [false, true].map((state) => every.filter((one) => one.withdrawn === state));
  return { ...record, ...outcome, photos, withdrawn };
}

export const exam = (id) => reading(async (stores) => shown(await load(stores, id)));
export const photo = (id) => reading(async (stores) => (await loadPhoto(stores, id))[1]);

/** The file as it came, once its checksum has been verified. */
export async function original({ file, sha256 }) {
  const bytes = await reading((stores) => got(stores.files.get(file)));
  if (!bytes || (await digestOf(bytes)) !== sha256) throw new Refusal("storage", `${file} is damaged.`);
  return new Blob([bytes], { type: file.endsWith(".png") ? "image/png" : "image/jpeg" });
}

const TESTS = {
  q: (heading, text) => heading.search.includes(searchable(text)) || heading.id === searchable(text),
  patient_id: (heading, text) => heading.search === searchable(text),
  from: (heading, time) => new Date(heading.created) >= new Date(time),
  to: (heading, time) => new Date(heading.created) <= new Date(time),
  before: (heading, number) => heading.number < number,
  attended: (heading, state) => heading.decision === "refer" && heading.attended === state,
};

function passing(headings, filter) {
  const given = Object.entries(filter).filter(([, value]) => (value ?? "") !== "");
  return headings.filter((one) => given.every(([name, value]) => TESTS[name]?.(one, value) ?? one[name] === value));
}

/** Headings, newest first. */
export async function exams({ limit, ...filter } = {}) {
  const headings = await reading((stores) => got(stores.headings.getAll()));
  return passing(headings.reverse(), filter).slice(0, limit);
}

export async function counts(filter) {
  const headings = await exams(filter);
  const count = ([name, group]) => [name, passing(headings, group).length];
  return Object.fromEntries(Object.entries(settings.groups).map(count));
}

export const visits = async (patient_id) => (await exams()).filter((heading) => heading.patient_id === patient_id);
