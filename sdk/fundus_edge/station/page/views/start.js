import * as api from "../api.js";
import { LOGO, field, go, h, icon } from "../dom.js";
import { t, when } from "../words.js";
import { detailsForm } from "./details.js";
import { notices } from "./notices.js";
import { EYES, ask, folded, guarded } from "./parts.js";

export function startView({ station, signal }) {
  const input = h("input", {
    name: "patient",
    autofocus: true,
    autocomplete: "off",
    spellcheck: false,
    maxLength: 200,
  });
  input.enterKeyHint = "go";
  const details = detailsForm();
  const trouble = h("div");

  const start = guarded(trouble, async () => {
    const patient_id = input.value.trim();
    const [open] = patient_id ? await api.exams({ patient_id, finished: false, limit: 1 }) : [];
    const answer = open ? await askToResume(open) : "new";
    if (!answer) return;
    const exam = await (answer === "new"
      ? api.startExam({ patient_id, ...details.read() })
      : resume(open.id, details.read()));
    const eye = EYES.find((one) => !exam.eyes[one].settled);
    if (eye) go("capture", exam.id, eye);
    else go("exam", exam.id);
  });

  const welcome = [h("img", { src: LOGO, alt: "" }), h("h1", null, t("tab.start")), h("p", null, t("start.lead"))];
  const button = h("button.primary", null, t("start.button"), icon("arrow"));
  return {
    main: [
      notices({ station, signal }),
      h("div.welcome", null, welcome, h("small", null, t("notice"))),
      folded(t("start.details"), details.element),
    ],
    dock: h("form.stack", { onsubmit: start }, trouble, field(t("patient"), input), button),
  };
}

/** It asks, because some clinics give out the same ticket numbers every day. */
const askToResume = (exam) =>
  ask(
    t("start.open", { patient: exam.patient_id }),
    [t("start.open.since", { when: when(exam.created) })],
    [
      ["resume", t("start.resume"), "primary"],
      ["new", t("start.new")],
      ["", t("cancel"), "quiet"],
    ],
  );

/** What is typed now adds to what the exam holds. */
async function resume(id, typed) {
  const { symptoms, acuity } = await api.exam(id);
  const both = Object.fromEntries(EYES.map((eye) => [eye, typed.acuity?.[eye] ?? acuity[eye]]));
  return api.changeExam(id, { ...typed, symptoms: [...symptoms, ...(typed.symptoms ?? [])], acuity: both });
}
