// What a worker may note about the patient, at the start or later, and the correction of an id.
import * as api from "../api.js";
import { field, go, h, select, tick } from "../dom.js";
import { t } from "../words.js";
import { EYES, guarded } from "./parts.js";

const SYMPTOMS = ["sudden_vision_loss", "vision_loss", "pain", "floaters", "other"];

/** Gives { element, read }. `read` gives only the fields that differ from the exam's. */
export function detailsForm(
  exam = { age: null, sex: null, diabetes: null, acuity: { right: null, left: null }, symptoms: [] },
) {
  const options = (name, values) => [["", "–"], ...values.map((value) => [value, t(`${name}.${value}`)])];
  const age = h("input", {
    name: "age",
    inputMode: "numeric",
    maxLength: 3,
    autocomplete: "off",
    value: exam.age ?? "",
  });
  const sex = select({ name: "sex", value: exam.sex ?? "" }, options("sex", ["female", "male", "other"]));
  const diabetes = select({ name: "diabetes", value: `${exam.diabetes ?? ""}` }, options("answer", ["true", "false"]));
  const acuity = EYES.map((eye) =>
    h("input", { name: eye, maxLength: 20, autocomplete: "off", value: exam.acuity[eye] ?? "" }),
  );
  const box = (code) =>
    tick(t(`symptom.${code}`), { name: "symptom", value: code, checked: exam.symptoms.includes(code) });
  const element = h(
    "div.stack",
    null,
    h("fieldset", null, h("legend", null, t("details.symptoms")), SYMPTOMS.map(box)),
    h("div.pair", null, field(t("details.age"), age), field(t("details.sex"), sex)),
    field(t("details.diabetes"), diabetes),
    h(
      "div.pair",
      null,
      EYES.map((eye, index) => field(t(`details.acuity.${eye}`), acuity[index])),
    ),
    h("small", null, t("details.acuity.hint")),
  );

  function read() {
    const text = (input) => input.value.trim() || null;
    const fields = {
      age: /^\d+$/.test(text(age)) ? Number(age.value) : text(age),
      sex: text(sex),
      diabetes: JSON.parse(text(diabetes)),
      acuity: { right: text(acuity[0]), left: text(acuity[1]) },
      symptoms: [...element.querySelectorAll("[name=symptom]:checked")].map(({ value }) => value),
    };
    const plain = (value) => JSON.stringify(Array.isArray(value) ? [...value].sort() : value);
    return Object.fromEntries(Object.entries(fields).filter(([name, value]) => plain(value) !== plain(exam[name])));
  }
  return { element, read };
}

/** A detail's value in words, or nothing if it was not given. */
export function detailWords(name, value) {
  if (value === null) return "";
  if (name === "symptoms") return value.map((code) => t(`symptom.${code}`)).join(", ");
  if (name === "acuity")
    return EYES.filter((eye) => value[eye])
      .map((eye) => `${t(`eye.${eye}`)} ${value[eye]}`)
      .join(", ");
  return { sex: t(`sex.${value}`), diabetes: t(`answer.${value}`) }[name] ?? String(value);
}

export function facts(exam, first = {}) {
  const given = ["age", "sex", "diabetes", "acuity"].map((name) => [`details.${name}`, detailWords(name, exam[name])]);
  const fact = ([key, value]) =>
    value &&
    h("div", null, h("small", null, t(key)), h(value.length > 50 ? "strong.long" : "strong", { dir: "auto" }, value));
  return h("div.facts", null, [...Object.entries(first), ...given].map(fact));
}

export async function detailsView(_, id) {
  const exam = await api.exam(id);
  const patient = h("input", {
    name: "patient",
    value: exam.patient_id,
    maxLength: 200,
    autocomplete: "off",
    spellcheck: false,
  });
  const details = detailsForm(exam);
  const trouble = h("div");
  const save = guarded(trouble, async () => {
    await api.changeExam(id, {
      ...details.read(),
      ...(patient.value !== exam.patient_id && { patient_id: patient.value }),
    });
    go("exam", id);
  });
  const buttons = [
    h("a.button", { href: `#/exam/${id}` }, t("cancel")),
    h("button.primary", { onclick: save }, t("save")),
  ];
  return {
    main: [
      h("h1", null, t("details.title")),
      field(t("patient"), patient),
      h("small", null, t("details.id")),
      details.element,
    ],
    dock: h("div.stack", null, trouble, h("div.row", null, buttons)),
  };
}
