// The sweep rule of fundus_runtime/cameras/agreement.py, which explains it.
// Both languages pass tests/cameras/sweep_cases.json.
import settings from "../settings.js";
import { by } from "./patient.js";

const { compared, large_findings, defect, words } = settings.sweep;

const poorness = ({ decision, findings, quality }) => [
  decision === "error",
  !Object.keys(findings).length,
  quality.defects.length,
];

/** `results` come best picture first. Gives the place of the `frame` to keep, and the `disputed` findings. */
export function judgeSweep(results) {
  const keep = (result, disputed = []) => ({ frame: results.indexOf(result), disputed });
  const good = results.filter((result) => result.quality.gradable).slice(0, compared);
  if (!good.length) return keep([...results].sort(by(poorness))[0]);
  const referring = good.filter((result) => result.decision === "refer");
  if (!referring.length) return keep(good[0]);
  const holds = (sign) => large_findings.includes(sign) || good.every((result) => result.findings[sign]?.positive);
  const urgent = referring.filter((result) => result.urgency === "urgent");
  if (urgent.includes(good[0]) || good[0].signs.some(holds)) return keep(urgent[0] ?? good[0]);
  return keep(urgent[0] ?? referring[0], [...new Set(referring.flatMap((result) => result.signs))]);
}

export const disagreed = (result) => result.quality.defects.includes(defect);

/** What a frame's result comes to when the others dispute it. */
export const asRetake = (result) => ({
  ...result,
  ...{ decision: "retake", urgency: null, reasons: [words], signs: [], urgent: [], advice: [] },
  ...{ grades: {}, dr_grade: null, quality: { ...result.quality, gradable: false, defects: [defect] } },
  marks: result.marks.filter(({ kind }) => kind !== "evidence"),
});
