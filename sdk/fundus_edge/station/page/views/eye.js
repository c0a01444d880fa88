// One eye's result, as the station worked it out. The result view and the printed sheet both show this.
import { h, icon } from "../dom.js";
import { capital, defectWords, findingWords, language, t } from "../words.js";
import { EYES, note, tone } from "./parts.js";
import { legend, picture } from "./picture.js";
import { doubtWords } from "./question.js";

const HELD = ["same_photograph", "unconfirmed"];
const names = (exam, codes) => codes.map((name) => findingWords(name, ...exam.photos));
export const photoOf = (exam, eye) => exam.photos.find((photo) => photo.id === exam.eyes[eye].photo);

/** The exam's decision, and which eye or symptom it is for. */
export function verdict(exam, title, ...more) {
  const doctorsCause = (eye) => `${t(`eye.${eye}`)}: ${doctorsSigns(exam, eye).slice(0, 2).join(", ")}.`;
  const causes = exam.reviewed
    ? [...EYES.filter((eye) => doctorsSigns(exam, eye).length).map(doctorsCause), t("review.by", exam.review)]
    : EYES.filter((eye) => exam.eyes[eye].urgency).map((eye) => `${t(`eye.${eye}`)}: ${cause(exam, eye)}.`);
  if (!exam.reviewed && exam.review?.urgency) causes.push(t("review.earlier", { doctor: exam.review.doctor }));
  if (exam.symptoms.length) causes.push(`${exam.symptoms.map((code) => t(`symptom.${code}`)).join(". ")}.`);
  const advice = exam.decision === "no_referral" && !exam.reviewed ? EYES.flatMap((eye) => exam.eyes[eye].advice) : [];
  const lines = [...causes, ...new Set(advice.map((code) => `${t(`followup.${code}`, {}, code)}.`))];
  const shown = note(
    tone(exam),
    title,
    lines.map((line) => h("p.cause", null, line)),
    t(`action.${tone(exam)}`),
    more,
  );
  shown.classList.add("verdict");
  return shown;
}

function cause(exam, eye) {
  const { urgent, signs } = exam.eyes[eye];
  return names(exam, (urgent.length ? urgent : signs).slice(0, 2)).join(", ") || t("status.ungradable.short");
}

function doctorsSigns(exam, eye) {
  const { dr_grade, findings } = exam.review.eyes[eye];
  const seen = names(
    exam,
    Object.keys(findings).filter((name) => findings[name]),
  );
  return dr_grade ? [t(`grade.${dr_grade}`), ...seen] : seen;
}

/** The eye that matters most comes first. */
export function eyesInOrder(exam) {
  const automatic = ({ urgency, settled }) => ({ urgent: 3, routine: 2 })[urgency] ?? (settled ? 0 : 1);
  const rank = (eye) => automatic(exam.eyes[eye]) + (exam.reviewed && doctorsSigns(exam, eye).length ? 4 : 0);
  return [...EYES].sort((one, other) => rank(other) - rank(one));
}

/** With `open`, the picture is a button that passes it the photograph. */
export function eyeCard(exam, eye, open, ...extras) {
  const outcome = exam.eyes[eye];
  const photo = HELD.includes(outcome.status) ? null : photoOf(exam, eye);
  const kind = outcome.urgency ?? (outcome.status === "no_referral" ? "no_referral" : "incomplete");
  const status = outcome.urgency === "urgent" ? t("decision.urgent") : t(`status.${outcome.status}`);
  const list = (lines) =>
    h(
      "ul.reasons",
      null,
      lines.map((line) => h("li", null, line)),
    );
  const shown = photo && picture(photo, 900).element;
  const button = () =>
    h("button.enlarge", { onclick: () => open(photo), "aria-label": t("photo.open") }, shown, icon("zoom"));
  return h(
    `section.card.eye.${eye}`,
    null,
    h("div.title", null, h("h2", null, t(`eye.${eye}`)), !exam.reviewed && h(`span.badge.${kind}`, null, status)),
    exam.reviewed && [
      h("h3", null, t("review.doctors")),
      list(doctorsReasons(exam, eye)),
      h("h3", null, t("review.automatic")),
    ],
    list([exam.reviewed && status, ...reasons(exam, eye)].filter(Boolean)),
    photo && h("figure", null, open ? button() : shown, legend(photo)),
    measures(outcome),
    extras,
  );
}

function reasons(exam, eye) {
  const { status, tries, settled, urgent, signs, defects, advice, overruled, ruled_out } = exam.eyes[eye];
  const each = (key, codes) => names(exam, codes).map((finding) => t(key, { finding }));
  const doubted = settled ? [] : exam.photos.filter((photo) => photo.eye === eye);
  const lines = [
    t(`reason.${status}`, { tries }, ""),
    ...each("reason.urgent", urgent),
    ...each("reason.sign", signs),
    ...defects.map((code) => defectWords(code).split(":")[0]),
    ...advice.map((code) => t(`followup.${code}`, {}, code)),
    ...doubted.flatMap((photo) => photo.doubts.map((doubt) => doubtWords(photo, doubt))),
    ...each("reason.overruled", overruled),
    ruled_out.length && t("reason.ruled_out", { findings: names(exam, ruled_out).join(", ") }),
  ];
  return [...new Set(lines.filter(Boolean))];
}

function doctorsReasons(exam, eye) {
  const { eyes, photos, gradable } = exam.review;
  const graded = Object.keys(photos).some((id) => photos[id] === eye && gradable[id]);
  const signs = doctorsSigns(exam, eye).map(capital);
  const lines = [...signs, eyes[eye].dr_grade === 0 && capital(t("grade.0")), !graded && t("review.ungradable")];
  return [graded && !signs.length && t("review.nothing"), ...lines].filter(Boolean);
}

function measures({ grades, cup_disc_ratio }) {
  const rows = Object.entries({ dr_grade: grades.dr_grade ?? null, cup_disc_ratio }).filter(
    ([, value]) => value !== null,
  );
  const row = ([name, value]) => [
    h("dt", null, t(`result.${name}`)),
    h("dd", null, value.toLocaleString(language, { maximumFractionDigits: 2 })),
  ];
  return h("dl", null, rows.map(row));
}

export function screenedFor(exam) {
  const screened = names(exam, [...new Set(exam.photos.flatMap((photo) => Object.keys(photo.findings)))]);
  return screened.length > 0 && t("result.screened", { findings: screened.join(", ") });
}
