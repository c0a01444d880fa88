// Takes the place of the station's notes about dust: what a worker must know of this phone before an exam.
import { fill, h } from "../dom.js";
import { addToHomeScreen, askToKeep, state, update } from "../phone/installation.js";
import { t } from "../words.js";
import { note } from "./parts.js";

const button = (key, onclick) => h("button", { type: "button", onclick }, t(key));
const warning = (name, kind, ...more) => note(kind, t(`phone.${name}`), t(`phone.${name}.hint`), ...more);

/** It keeps itself up to date until `signal` aborts. With `reassuring`, it also says what is well. */
export function notices({ signal, reassuring = false }) {
  const place = h("div.stack");
  let drawn = "";

  async function draw() {
    const { offline, hasUpdate, canAdd, persistent, isFull } = await state();
    if (drawn === (drawn = [offline, hasUpdate, canAdd, persistent, isFull].join())) return;
    const remedy = canAdd ? button("phone.add", addToHomeScreen) : button("phone.fragile.button", askToKeep);
    const retry = button("again", () => location.reload());
    fill(
      place,
      isFull && warning("full", "urgent"),
      offline === "downloading" && note("incomplete", t("phone.downloading")),
      offline === "failed" && warning("failed", "urgent", retry),
      offline === "ready" && reassuring && note("no_referral", t("phone.ready")),
      hasUpdate && warning("update", "no_referral", button("phone.update.button", update)),
      persistent ? reassuring && note("no_referral", t("phone.persistent")) : warning("fragile", "incomplete", remedy),
    );
  }

  addEventListener("installation", draw, { signal });
  draw();
  return place;
}
