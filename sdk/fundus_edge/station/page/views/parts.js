// Notes, dialogs and handlers that several views use.
import { fill, h, icon } from "../dom.js";
import { errorWords, language, t } from "../words.js";

export const EYES = ["right", "left"];
const SYMBOLS = { urgent: "alert", routine: "arrow", no_referral: "tick", incomplete: "again" };

export const otherEye = (eye) => (eye === "left" ? "right" : "left");
export const tone = (exam) => exam.urgency ?? exam.decision;
export const badge = (exam) => h(`span.badge.${tone(exam)}`, null, t(`decision.${tone(exam)}`));
const paragraphs = (lines) =>
  lines.flat().map((line) => (typeof line === "string" && line ? h("p", null, line) : line));

export function note(kind, title, ...lines) {
  const words = h("div", null, h("strong", null, title), paragraphs(lines));
  return h(`div.note.${kind}`, { role: "alert" }, icon(SYMBOLS[kind]), words);
}

/** The words give the next step in either language. The station adds a cause, but speaks only English. */
export function problem(error) {
  const hasCause = ["unreadable", "bad_request"].includes(error.code) && language === "en";
  return note("urgent", errorWords(error), hasCause && error.message);
}

/** A handler that runs one `action` at a time, and shows in `place` why it failed. */
export function guarded(place, action) {
  let running = false;
  return async (event) => {
    event?.preventDefault();
    if (running) return;
    running = true;
    try {
      fill(place);
      await action();
    } catch (error) {
      fill(place, problem(error));
      place.scrollIntoView({ block: "nearest" });
    } finally {
      running = false;
    }
  };
}

/** Show a dialog, and resolve to the value that closes it: "" if it is dismissed. */
export function modal(dialog) {
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue);
    };
  });
}

/** Each of `answers` is [value, words, the button's class]. */
export function ask(question, lines, answers) {
  const button = ([value, words, kind]) =>
    h(kind ? `button.${kind}` : "button", { onclick: () => dialog.close(value) }, words);
  const dialog = h("dialog.question", null, h("h2", null, question), paragraphs(lines), answers.map(button));
  return modal(dialog);
}

/** Cancel comes first, so that it has the focus. */
export const confirmed = (question, lines, answer) =>
  ask(question, lines, [
    ["", t("cancel")],
    ["yes", answer, "danger"],
  ]);

export const download = (href, name = "") => h("a", { href, download: name }).click();

/** "export.zip" is saved as exams-2025-12-31.zip. Swedish writes a local date in that order. */
export const exportName = (kind) =>
  kind.replace("export", "exams").replace(".", `-${new Date().toLocaleDateString("sv")}.`);

export const folded = (summary, ...content) =>
  h("details", null, h("summary", null, summary), h("div.stack", null, content));
