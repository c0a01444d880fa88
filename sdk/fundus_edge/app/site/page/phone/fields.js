// Checks on what people type. They are no looser than station/fields.py, or a station would refuse the exam.
import { Refusal } from "../refusal.js";
import settings from "../settings.js";

const { limits, eyes: EYES } = settings;

function text(given, most, { code = "bad_request", required = false, lines = false } = {}) {
  const clean = (given ?? "").trim().normalize("NFC");
  const isPlain = !/[\p{Cc}\p{Cs}]/u.test(lines ? clean.replaceAll("\n", "") : clean);
  if (!isPlain || [...clean].length > most || (required && !clean))
    throw new Refusal(code, `It must be plain text of ${required ? 1 : 0} to ${most} characters.`);
  return clean;
}

/** Without case or accents, so that "nunez" finds "Núñez". */
export const searchable = (words) =>
  words
    .trim()
    .normalize("NFKD")
    .toLowerCase()
    .replace(/\p{Mn}/gu, "");

const CHECKS = {
  patient_id: (given) => text(given, limits.patient_id, { code: "bad_patient_id", required: true }),
  age(given) {
    if (given === null || (Number.isInteger(given) && given >= 0 && given <= limits.age)) return given;
    throw new Refusal("bad_age");
  },
  acuity: (given) => Object.fromEntries(EYES.map((eye) => [eye, text(given[eye], 20) || null])),
  symptoms: (given) => Object.keys(settings.symptom_urgency).filter((symptom) => given.includes(symptom)),
};

/** The other fields are chosen from lists. */
export const examFields = (given) =>
  Object.fromEntries(Object.entries(given).map(([name, value]) => [name, CHECKS[name] ? CHECKS[name](value) : value]));

export function verdictFields(given) {
  const verdict = structuredClone(given);
  verdict.doctor = text(given.doctor, 100, { required: true });
  verdict.note = text(given.note, 2000, { lines: true });
  // Active toxoplasmosis is toxoplasmosis, and an eye without that has no activity to say no to.
  const details = Object.entries(settings.finding_of);
  for (const { findings } of Object.values(verdict.eyes)) {
    for (const [detail, finding] of details) if (findings[detail]) findings[finding] = true;
    for (const [detail, finding] of details) if (!findings[finding]) delete findings[detail];
  }
  return verdict;
}
