// One photograph at full size: zoom, marks on or off, and the corrections that concern it.
import * as api from "../api.js";
import { h, icon, refresh, tick } from "../dom.js";
import { t, when } from "../words.js";
import { ask, confirmed, download, guarded, modal, otherEye } from "./parts.js";
import { legend, picture } from "./picture.js";

const MOST = 4; // screen pixels for each of the photograph's

/** It lies over the view, so a verdict that is half filled in stays as it is. */
export function openViewer(photo, { corrections = true, marks = true } = {}) {
  const { element, image, showMarks } = picture(photo, undefined, marks);
  const frame = h("div.frame", null, element);
  const zoom = zoomable(frame, element, image);
  const trouble = h("div");
  const button = (symbol, words, onclick) => h("button", { "aria-label": words, title: words, onclick }, icon(symbol));
  const title = [
    h("strong", null, t(`eye.${photo.eye}`)),
    h("small", null, photo.withdrawn ? t("photo.withdrawn") : when(photo.created)),
  ];
  const correct = guarded(trouble, async () => (await correctPhoto(photo)) && refresh());
  const dialog = h(
    "dialog.viewer",
    null,
    h(
      "div.title",
      null,
      h("div.patient", null, title),
      button("close", t("close"), () => dialog.close()),
    ),
    frame,
    legend(photo),
    trouble,
    h(
      "div.tools",
      null,
      tick(t("photo.marks"), { checked: marks, onchange: ({ target }) => showMarks(target.checked) }),
      button("minus", t("photo.smaller"), () => zoom(1 / 2)),
      button("add", t("photo.larger"), () => zoom(2)),
      corrections && h("button", { onclick: correct }, t("photo.options")),
    ),
  );
  return modal(dialog);
}

/** Resolves to something true if the exam has changed. */
async function correctPhoto(photo) {
  const other = otherEye(photo.eye);
  const canTurn = !photo.quality.defects.includes("frames_disagree");
  const choices = photo.withdrawn
    ? [["restore", t("photo.restore")]]
    : [["move", t(`photo.move.${other}`)], canTurn && ["turn", t("photo.turn")], ["withdraw", t("photo.withdraw")]];
  const answers = [...choices.filter(Boolean), ["save", t("photo.save")], ["", t("cancel"), "quiet"]];
  const answer = await ask(t("photo.options"), [], answers);
  if (answer === "save") download(await api.originalUrl(photo), photo.file.split("/").pop());
  if (answer === "move") return api.changePhoto(photo.id, { eye: other });
  if (answer === "turn") return api.turnPhoto(photo.id, !photo.inverted);
  if (answer === "restore") return api.changePhoto(photo.id, { withdrawn: false });
  return answer === "withdraw" && withdraw(photo);
}

export async function withdraw(photo) {
  const lines = [t("photo.withdraw.finding"), t("photo.withdraw.kept")];
  if (photo.decision === "refer" && !(await confirmed(t("photo.withdraw.question"), lines, t("photo.withdraw"))))
    return null;
  return api.changePhoto(photo.id, { withdrawn: true });
}

/** The frame scrolls, and the picture grows within it: by the buttons, the wheel, a pinch or a double tap. */
function zoomable(frame, element, image) {
  const fingers = new Map();
  let scale = 1;

  function zoom(factor, x, y) {
    const box = frame.getBoundingClientRect();
    const [left, top] = x === undefined ? [box.width / 2, box.height / 2] : [x - box.left, y - box.top];
    const fitted = Math.min(box.width / image.naturalWidth, box.height / image.naturalHeight);
    const change = Math.min(Math.max(scale * factor, 1), Math.max(MOST / fitted, 2)) / scale;
    const place = [(frame.scrollLeft + left) * change - left, (frame.scrollTop + top) * change - top];
    scale *= change;
    element.style.width = element.style.height = `${scale * 100}%`;
    frame.scrollTo(...place);
  }

  frame.onpointerdown = (event) => {
    frame.setPointerCapture(event.pointerId);
    fingers.set(event.pointerId, event);
  };
  frame.onpointerup = frame.onpointercancel = (event) => fingers.delete(event.pointerId);
  frame.onpointermove = (event) => {
    const last = fingers.get(event.pointerId);
    if (!last) return;
    fingers.set(event.pointerId, event);
    const other = [...fingers.values()].find((finger) => finger !== event);
    const span = (finger) => Math.hypot(finger.clientX - other.clientX, finger.clientY - other.clientY) || 1;
    if (other) zoom(span(event) / span(last), other.clientX, other.clientY);
    else frame.scrollBy(last.clientX - event.clientX, last.clientY - event.clientY);
  };
  frame.ondblclick = (event) => zoom(scale > 1 ? 0 : 3, event.clientX, event.clientY);
  frame.onwheel = (event) => {
    event.preventDefault();
    zoom(Math.exp(-event.deltaY / 400), event.clientX, event.clientY);
  };
  return zoom;
}
