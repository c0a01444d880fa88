// A doctor's verdict. It starts empty, not from the model's findings, since it may be used to measure the model.
import * as api from "../api.js";
import { field, go, h, icon, select, tick } from "../dom.js";
import { capital, findingWords, t } from "../words.js";
import { detailWords, facts } from "./details.js";
import { EYES, confirmed, guarded, tone } from "./parts.js";
import { picture } from "./picture.js";
import { doubtWords } from "./question.js";
import { openViewer } from "./viewer.js";

const GRADES = [0, 1, 2, 3, 4];

export async function reviewView({ station }, id) {
  const exam = await api.exam(id);
  const earlier = exam.review;
  const eyes = EYES.map((eye) => eyeForm(exam, eye, station.findings));
  const decisions = ["no_referral", "routine", "urgent"].map((kind) => [kind, t(`decision.${kind}`)]);
  const decision = select({ name: "decision", required: true, value: exam.reviewed ? tone(earlier) : "" }, [
    ["", "–"],
    ...decisions,
  ]);
  const remark = h("textarea", { name: "note", rows: 3, maxLength: 2000, value: earlier?.note ?? "" });
  const doctor = h("input", { name: "doctor", required: true, maxLength: 100, value: localStorage.doctor ?? "" });
  const trouble = h("div");

  const save = guarded(trouble, async () => {
    if (!form.reportValidity()) return;
    const refers = decision.value !== "no_referral";
    await api.review(id, {
      doctor: (localStorage.doctor = doctor.value),
      decision: refers ? "refer" : "no_referral",
      urgency: refers ? decision.value : null,
      note: remark.value.replaceAll("\t", " "),
      eyes: Object.fromEntries(eyes.map((one, index) => [EYES[index], one.verdict()])),
      gradable: Object.assign({}, ...eyes.map((one) => one.gradable())),
    });
    go("exam", id);
  });
  const remove = guarded(trouble, async () => {
    if (!(await confirmed(t("review.remove.question"), [t("review.remove.warning")], t("review.remove")))) return;
    await api.review(id, null);
    go("exam", id);
  });

  const form = h(
    "form.stack",
    { onsubmit: save },
    h(
      "div.eyes",
      null,
      eyes.map((one) => one.element),
    ),
    field(t("review.decision"), decision),
    field(t("review.note"), remark),
    field(t("review.doctor"), doctor),
    earlier && h("button.quiet", { type: "button", onclick: remove }, t("review.remove")),
  );
  const buttons = [
    h("a.button", { href: `#/exam/${id}` }, t("cancel")),
    h("button.primary", { onclick: save }, t("save")),
  ];
  return {
    title: exam.patient_id,
    main: [
      h("h2", null, t("review.button")),
      facts(exam, { "details.symptoms": detailWords("symptoms", exam.symptoms) }),
      form,
    ],
    dock: h("div.stack", null, trouble, h("div.row", null, buttons)),
  };
}

function eyeForm(exam, eye, titles) {
  const photos = exam.photos.filter((photo) => photo.eye === eye);
  const sameEye = photos.some((photo) => exam.review?.photos[photo.id] === eye);
  const earlier = sameEye ? exam.review.eyes[eye] : null;
  const usable = photos.map((photo) =>
    tick(t("review.gradable"), {
      name: photo.id,
      checked: exam.review?.gradable[photo.id] ?? photo.quality.gradable,
      onchange: () => (grade.required = isGraded()),
    }),
  );
  const isGraded = () => usable.some((box) => box.control.checked);
  const grades = [
    ["", "–"],
    ...GRADES.map((level) => [level, `${level}: ${t(`grade.${level}`)}`]),
    ["null", t("grade.unknown")],
  ];
  const grade = select(
    { name: `${eye} grade`, required: isGraded(), value: earlier ? `${earlier.dr_grade}` : "" },
    grades,
  );
  const findings = Object.keys(titles).map((name) =>
    tick(capital(findingWords(name, { titles })), {
      name: eye,
      value: name,
      checked: earlier?.findings[name] ?? false,
    }),
  );

  function shown(photo, index) {
    const { element } = picture(photo, 900, false);
    const onclick = () => openViewer(photo, { corrections: false, marks: false });
    const button = h(
      "button.enlarge",
      { type: "button", onclick, "aria-label": t("photo.open") },
      element,
      icon("zoom"),
    );
    return h(
      "figure",
      null,
      button,
      photo.doubts.length > 0 && h("p.badge.incomplete", null, doubtWords(photo)),
      usable[index],
    );
  }

  const questions = [
    field(t("result.dr_grade"), grade),
    h("fieldset", null, h("legend", null, t("review.findings")), findings),
  ];
  const body = photos.length ? [photos.map(shown), questions] : h("p", null, t("reason.missing"));
  return {
    element: h(`section.card.eye.${eye}`, null, h("h2", null, t(`eye.${eye}`)), body),
    gradable: () => Object.fromEntries(photos.map((photo, index) => [photo.id, usable[index].control.checked])),
    verdict() {
      // Where nothing can be graded, a finding that is not ticked is unknown, not absent.
      const answered = findings.map(({ control }) => control).filter(({ checked }) => checked || isGraded());
      return {
        dr_grade: JSON.parse(grade.value || "null"),
        findings: Object.fromEntries(answered.map(({ value, checked }) => [value, checked])),
      };
    },
  };
}
