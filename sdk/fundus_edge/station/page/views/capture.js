// Photograph one eye, until it is settled. Every photograph gets an answer, and only a good one leads on by itself.
import * as api from "../api.js";
import { fill, go, h, icon, refresh, tick } from "../dom.js";
import * as outbox from "../outbox.js";
import { defectWords, t } from "../words.js";
import { EYES, ask, confirmed, note, otherEye, problem } from "./parts.js";
import { askAbout, doubtWords } from "./question.js";
import { createStage } from "./stage.js";

export async function captureView({ station, signal }, id, wanted) {
  let exam = await api.exam(id).catch((error) => forgetIfDeleted(id, error));
  const eye = wanted === "left" ? "left" : "right";
  const seen = new Set(exam.photos.map((photo) => `${photo.id} ${photo.inverted}`));
  const message = h("div.message");
  const steps = h("div.steps");
  const skip = h("button.quiet", { onclick: leave });
  const inverts = tick(t("capture.inverted"), {
    checked: localStorage.inverted === "true",
    onchange: ({ target }) => (localStorage.inverted = target.checked),
  });
  const options = () => ({ eye, inverted: inverts.control.checked });
  const stage = createStage({ station, signal, exam: id, options, shoot });
  let working = false;

  function shoot(take, camera = "") {
    return run(async () => {
      const taken = await take();
      if (!Array.isArray(taken)) return taken;
      return taken.length > 0 && send(await outbox.hold({ exam: id, ...options(), camera, frames: taken }));
    });
  }

  function send(capture) {
    fill(message);
    stage.busy(t("capture.screening"));
    return outbox.send(capture);
  }

  /** `action` resolves to the station's answer about a photograph, or to nothing. */
  async function run(action) {
    if (working) return;
    working = true;
    stage.busy("");
    let left = true;
    try {
      const photo = await action();
      left = signal.aborted;
      if (photo && !signal.aborted) await answer(photo);
    } catch (error) {
      if (!(await showUnsent(error))) fill(message, problem(error));
    } finally {
      working = false;
      stage.busy();
      // The worker left while it was on its way, and what is shown now may not know of it.
      if (signal.aborted && left && new RegExp(`^#/(capture|exam)/${id}`).test(location.hash)) refresh();
    }
  }

  async function answer(first) {
    let photo = first;
    while (photo.doubts.length && photo.eye === eye) {
      const answered = await askAbout(photo);
      if (!answered) break;
      photo = answered;
    }
    if (photo.eye !== eye || photo.withdrawn) return refresh();
    exam = photo.exam;
    const outcome = exam.eyes[eye];
    const isRepeat = seen.has(`${photo.id} ${photo.inverted}`);
    const isGood = photo.quality.gradable && !photo.doubts.length;
    seen.add(`${photo.id} ${photo.inverted}`);
    navigator.vibrate?.(isGood ? 60 : [120, 80, 120]);
    showSteps();
    if (await showUnsent()) return;
    if (photo.doubts.length) return showDoubt(photo);
    if (isGood) return leave();
    const why = [defectWords(photo.quality.defects[0]), isRepeat && t("capture.repeat")];
    if (outcome.retake) return showRetake(outcome, why);
    if (!outcome.defects.length) return fill(message, note("incomplete", t("capture.not_counted"), why));
    const title = t(outcome.status === "ungradable" ? "capture.ungradable" : "capture.unconfirmed", outcome);
    fill(message, note(outcome.urgency, title, why));
    const answers = [
      ["on", t("result.continue"), "primary"],
      ["", t("capture.once_more")],
    ];
    if (await ask(title, why, answers)) leave();
  }

  function showRetake({ tries, urgency }, why) {
    const title = t(urgency ? `capture.retake.${urgency}` : "capture.retake", {
      next: tries + 1,
      tries: station.tries,
    });
    fill(message, note(urgency ?? "incomplete", title, why));
  }

  function showDoubt(photo) {
    const onclick = () => run(() => askAbout(photo));
    fill(message, note("incomplete", doubtWords(photo)), h("button", { onclick }, t("doubt.answer")));
  }

  /** The patient need not sit for it again. Resolves to whether a capture of this eye waits. */
  async function showUnsent(error) {
    const capture = (await outbox.waiting()).find((one) => one.exam === id && one.eye === eye);
    if (!capture) return false;
    async function discard() {
      if (!(await confirmed(t("outbox.discard.question"), [t("outbox.discard.warning")], t("outbox.discard")))) return;
      await outbox.drop(capture);
      refresh();
    }
    const buttons = [
      h("button", { onclick: () => run(() => send(capture)) }, t("capture.resend")),
      h("button.quiet", { onclick: discard }, t("outbox.discard")),
    ];
    const kept = t(capture.unsafe ? "outbox.unsafe" : "outbox.kept");
    fill(message, error && problem(error), note("incomplete", kept), h("div.row", null, buttons));
    return true;
  }

  async function greet() {
    const [outcome, other] = [exam.eyes[eye], exam.eyes[otherEye(eye)]];
    const doubted = exam.photos.find((photo) => photo.eye === eye && photo.doubts.length);
    if (await showUnsent()) return;
    if (doubted && !outcome.settled) return showDoubt(doubted);
    if (outcome.retake) return showRetake(outcome, defectWords(outcome.defects[0]));
    if (outcome.photo || !other.settled || (await outbox.waiting()).some((one) => one.exam === id)) return;
    const isPoor = other.defects.length > 0;
    fill(message, note(isPoor ? other.urgency : "no_referral", t(`capture.${isPoor ? "after_poor" : "next"}.${eye}`)));
  }

  function showSteps() {
    const symbol = ({ settled, defects }) => settled && icon(defects.length ? "alert" : "tick");
    const step = (one) =>
      h(
        "a",
        { href: `#/capture/${id}/${one}`, "aria-current": one === eye && "step" },
        symbol(exam.eyes[one]),
        t(`eye.${one}`),
      );
    fill(steps, EYES.map(step));
    fill(skip, t(exam.eyes[eye].settled ? "result.continue" : "capture.skip"));
  }

  function leave() {
    if (eye === "right" && !exam.eyes.left.settled) go("capture", id, "left");
    else go("exam", id);
  }

  showSteps();
  await greet();
  return {
    title: exam.patient_id,
    main: [steps, h("div.stage", null, stage.picture, message, stage.advice)],
    dock: h("div.stack", null, h("div.switches", null, inverts, stage.tools, skip), stage.picker, stage.shutter),
  };
}

/** A deleted exam's captures can never be sent, and must not stay on this device. */
async function forgetIfDeleted(id, error) {
  const orphans = error.code === "not_found" ? (await outbox.waiting()).filter(({ exam }) => exam === id) : [];
  await Promise.all(orphans.map(outbox.drop));
  throw error;
}
