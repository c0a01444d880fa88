import * as api from "../api.js";
import { go, h, icon, refresh, tick } from "../dom.js";
import { t, when } from "../words.js";
import { facts } from "./details.js";
import { eyeCard, eyesInOrder, screenedFor, verdict } from "./eye.js";
import { EYES, confirmed, download, folded, guarded, note, tone } from "./parts.js";
import { picture } from "./picture.js";
import { askAbout } from "./question.js";
import { trail } from "./trail.js";
import { openViewer } from "./viewer.js";

export async function resultView(_, id) {
  const exam = await api.exam(id);
  const referred = exam.decision === "refer";
  const trouble = h("div");
  const changing = (action) => guarded(trouble, async () => (await action()) && refresh());
  const link = (view, words, kind = "") => h(`a.button${kind}`, { href: `#/${view}` }, words);

  function card(eye) {
    const { photo: shown, status, settled, retake } = exam.eyes[eye];
    const photos = [...exam.photos, ...exam.withdrawn].filter((photo) => photo.eye === eye);
    const others = photos.filter((photo) => photo.id !== shown || ["same_photograph", "unconfirmed"].includes(status));
    const doubted = photos.find((photo) => photo.doubts.length);
    const words = t(settled ? "result.more" : retake ? "result.retake" : "result.capture");
    return eyeCard(exam, eye, openViewer, [
      h("div.thumbnails", null, others.map(thumbnail)),
      doubted && h("button.answer", { onclick: changing(() => askAbout(doubted)) }, icon("alert"), t("doubt.answer")),
      link(`capture/${id}/${eye}`, [icon("camera"), words]),
    ]);
  }

  const attend = changing(() => api.changeExam(id, { attended: !exam.attended }));
  const saveFhir = async () => download(await api.fhirUrl(id), `exam-${id}.fhir.json`);
  const paper = (kind) =>
    link(`referral/${id}`, [icon("print"), t(referred ? "result.referral" : "result.report")], kind);
  const next = (kind) => link("start", t("result.next"), kind);
  const open = !exam.finished && EYES.find((eye) => !exam.eyes[eye].settled);
  const resume = link(`capture/${id}/${open}`, t("result.continue"), ".primary");
  const buttons = referred ? [next(""), paper(".primary")] : [paper(""), open ? resume : next(".primary")];
  return {
    main: [
      h("div.patient", null, h("h1", { dir: "auto" }, exam.patient_id), h("small", null, when(exam.created))),
      verdict(exam, t(`decision.${tone(exam)}`), !referred && t("symptoms")),
      exam.swapped && note("incomplete", t("result.swapped")),
      exam.reviewed && exam.review.note && h("p.card.remark", { dir: "auto" }, exam.review.note),
      h("div.eyes", null, eyesInOrder(exam).map(card)),
      facts(exam),
      referred && tick(t("result.attended"), { checked: exam.attended, onclick: attend }),
      h("div.pair", null, link(`details/${id}`, t("details.button")), link(`review/${id}`, t("review.button"))),
      exam.changes.length > 0 && folded(t("trail.title", { count: exam.changes.length }), trail(exam)),
      folded(
        t("result.options"),
        api.fhirUrl && h("button", { onclick: saveFhir }, t("result.fhir")),
        h("button", { onclick: guarded(trouble, () => deleteExam(exam)) }, t("delete.exam")),
        h("button", { onclick: guarded(trouble, () => deletePatient(exam)) }, t("delete.patient")),
      ),
      h("small", null, screenedFor(exam), " ", t("notice")),
    ],
    dock: h("div.stack", null, trouble, h("div.row", null, buttons)),
  };
}

function thumbnail(photo) {
  const state = photo.withdrawn
    ? "withdrawn"
    : photo.doubts.length
      ? "doubted"
      : photo.quality.gradable
        ? "good"
        : "poor";
  const words = h("small", null, t(`photo.${state}`));
  return h(`button.thumbnail.${state}`, { onclick: () => openViewer(photo) }, picture(photo, 200).element, words);
}

const visitWords = (visit) =>
  [
    when(visit.created),
    t(`decision.${tone(visit)}`),
    t("delete.photos", visit),
    visit.reviewed && t("exams.is.reviewed"),
  ]
    .filter(Boolean)
    .join(" · ");
const listed = (visits) =>
  h(
    "ul.reasons",
    null,
    visits.map((visit) => h("li", null, visitWords(visit))),
  );

async function deleteExam({ id, patient_id: patient }) {
  const visits = await api.visits(patient);
  const others = visits.length > 1 && t("delete.others", { count: visits.length - 1 });
  const lines = [t("delete.erased"), listed(visits.filter((visit) => visit.id === id)), others, t("delete.warning")];
  if (!(await confirmed(t("delete.exam.question", { patient }), lines, t("delete.confirm")))) return;
  await api.deleteExam(id);
  go("exams");
}

async function deletePatient({ patient_id: patient }) {
  const visits = await api.visits(patient);
  const lines = [t("delete.all", { count: visits.length }), listed(visits), t("delete.warning")];
  if (!(await confirmed(t("delete.patient.question", { patient }), lines, t("delete.confirm")))) return;
  await api.deletePatient(patient, visits.length);
  go("exams");
}
