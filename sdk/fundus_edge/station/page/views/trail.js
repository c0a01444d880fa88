// Who changed what in an exam, and when.
import { h } from "../dom.js";
import { t, when } from "../words.js";
import { detailWords } from "./details.js";
import { tone } from "./parts.js";

export function trail(exam) {
  const entry = (change) => {
    const signed = [when(change.created), change.author].filter(Boolean).join(" · ");
    return h(
      "div.item",
      null,
      h("div", null, h("span", { dir: "auto" }, changeWords(exam, change)), h("small", null, signed)),
    );
  };
  return h("div.list", null, [...exam.changes].reverse().map(entry));
}

function changeWords(exam, { photo, field, was, now }) {
  const number = [...exam.photos, ...exam.withdrawn]
    .sort((a, b) => a.created.localeCompare(b.created))
    .findIndex(({ id }) => id === photo);
  const values = { photo: t("trail.photo", { number: number + 1 }) };
  const decision = (result) => t(`decision.${tone(result)}`, {}, t("photo.poor"));
  switch (field) {
    case "withdrawn":
    case "attended":
      return t(`trail.${field}.${now}`, values);
    case "eye":
      return t("trail.eye", { ...values, eye: t(`eye.${now}`) });
    case "result":
      return t("trail.result", { ...values, was: decision(was), now: decision(now) });
    case "review":
      return now ? t("trail.review", { doctor: now.doctor, decision: decision(now) }) : t("trail.review.removed");
    case "confirmed":
    case "suspected":
    case "decision":
      return t(`trail.${field}`, values);
    default:
      return `${t(field === "patient_id" ? "patient" : `details.${field}`)}: ${detailWords(field, was) || "–"} → ${detailWords(field, now) || "–"}`;
  }
}
