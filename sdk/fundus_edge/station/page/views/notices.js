// What a worker should know before an exam: here, that a camera needs cleaning.
import * as api from "../api.js";
import { h, svg } from "../dom.js";
import { ownCamera } from "../sources/phone.js";
import { t } from "../words.js";
import { guarded, note } from "./parts.js";

/** A note for each dusty camera, but not for other people's phones. */
export const notices = ({ station }) =>
  station.dust.filter(({ camera }) => !camera.startsWith("phone-") || camera.startsWith(ownCamera())).map(dustNote);

function dustNote({ camera, size: [width, height], specks, patients }) {
  const side = Math.min(width, height);
  const speck = ([cx, cy]) => [
    svg("circle", { class: "speck", cx, cy, r: side / 90 }),
    svg("circle", { class: "ring", cx, cy, r: side / 20 }),
  ];
  const diagram = svg(
    "svg",
    { class: "specks", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": t("dust.picture") },
    svg("rect", { width, height }),
    svg("path", { d: `M0 ${height / 2}H${width}M${width / 2} 0V${height}` }),
    specks.map(speck),
  );
  const trouble = h("div");
  const onclick = guarded(trouble, async () => {
    await api.lensCleaned(camera);
    shown.remove();
  });
  const button = h("button", { type: "button", onclick }, t("dust.cleaned"));
  const shown = note(
    "incomplete",
    t("dust.title"),
    t("dust.lead", { patients }),
    diagram,
    t("dust.sensor"),
    trouble,
    button,
  );
  return shown;
}
