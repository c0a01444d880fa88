// One printed page. Its urgency is in words, so it survives a printer without colour.
import * as api from "../api.js";
import { h, icon } from "../dom.js";
import { t, when } from "../words.js";
import { facts } from "./details.js";
import { eyeCard, screenedFor, verdict } from "./eye.js";
import { EYES, tone } from "./parts.js";

export async function referralView(_, id) {
  const exam = await api.exam(id);
  const referred = exam.decision === "refer";
  const models = new Set(exam.photos.map(({ model }) => `${model.name} (${model.checksum.slice(0, 12)})`));
  const sheet = h(
    "article.sheet",
    null,
    h("h1", null, t(referred ? "sheet.referral" : "sheet.report")),
    facts(exam, { patient: exam.patient_id, "sheet.date": when(exam.created), "sheet.exam": exam.id }),
    verdict(exam, t(`${referred ? "sheet" : "decision"}.${tone(exam)}`)),
    exam.reviewed && exam.review.note && h("p.remark", { dir: "auto" }, exam.review.note),
    h(
      "div.eyes",
      null,
      EYES.map((eye) => eyeCard(exam, eye)),
    ),
    h("p", null, screenedFor(exam)),
    h("p", null, t(exam.reviewed ? "sheet.reviewed" : "sheet.automatic"), " ", t("symptoms")),
    h("div.row.blanks", null, referred && h("small", null, t("sheet.to")), h("small", null, t("sheet.worker"))),
    h(
      "small",
      null,
      t("notice"),
      " Fundus Edge.",
      models.size > 0 && ` ${t("sheet.model")}: ${[...models].join(", ")}.`,
    ),
  );
  async function printSheet() {
    await Promise.allSettled([...sheet.querySelectorAll("img")].map((image) => image.decode()));
    print();
  }
  const back = h("a.button", { href: `#/exam/${id}` }, t("back"));
  return {
    main: sheet,
    dock: h("div.row", null, back, h("button.primary", { onclick: printSheet }, icon("print"), t("sheet.print"))),
  };
}
