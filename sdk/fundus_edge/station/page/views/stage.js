// The live picture, the choice of its source, and the shutter.
import { choice, fill, h, icon } from "../dom.js";
import { fileSource } from "../sources/file.js";
import { phoneSource } from "../sources/phone.js";
import { stationSource } from "../sources/station.js";
import { errorWords, t } from "../words.js";

// A source shows itself on the stage, and gives { label, take, camera }. `take` resolves to a list of frames as
// Blobs, to the station's answer if the station took the photograph itself, or to nothing if it will `submit` later.
const SOURCES = {
  phone: [phoneSource, "phone"],
  station: [stationSource, "camera"],
  file: [fileSource, "file"],
};

/** `shoot(take, camera)` runs at each tap of the shutter. `busy(words)` holds the controls, and `busy()` frees them. */
export function createStage({ station, signal, exam, options, shoot }) {
  const picture = h("div.picture");
  const advice = h("p.advice", { role: "status" });
  const tools = h("span");
  const shutter = h("button.primary.shutter", { onclick: () => shoot(source.take, source.camera) });
  let source, stopping, ready, working;

  function busy(words) {
    working = words !== undefined;
    shutter.disabled = working || !ready;
    picker.inert = working;
    if (words !== "") fill(shutter, words ?? t(source.label));
    if (!working) shutter.classList.remove("sweeping");
  }

  function say(words, good) {
    if (advice.textContent !== words) advice.textContent = words;
    advice.classList.toggle("good", good);
  }

  function use(name) {
    stopping?.abort();
    const stop = (stopping = new AbortController());
    const whileInUse = (action) => (value) => stop.signal.aborted || action(value);
    fill(picture);
    fill(tools);
    ready = false;
    source = SOURCES[name][0]({
      station,
      exam,
      options,
      picture,
      tools,
      signal: stop.signal,
      advise: whileInUse((code) => say(t(`advice.${code}`), code === "good")),
      fail: whileInUse((error) => say(errorWords(error), false)),
      ready: whileInUse((is) => (shutter.disabled = !(ready = is) || working)),
      submit: whileInUse((frames) => shoot(() => frames)),
      sweeping() {
        shutter.style.setProperty("--sweep", `${station.sweep_seconds}s`);
        shutter.classList.add("sweeping");
        busy(t("capture.sweeping"));
      },
    });
    busy();
  }

  const names = Object.keys(SOURCES).filter((name) => name !== "station" || station.camera);
  const first = names.includes(localStorage.source) ? localStorage.source : station.camera ? "station" : "phone";
  const choices = Object.fromEntries(names.map((name) => [name, [icon(SOURCES[name][1]), t(`source.${name}`)]]));
  const picker = choice(choices, first, (name) => use((localStorage.source = name)));
  if (!signal.aborted) use(first);
  signal.addEventListener("abort", () => stopping.abort());
  return { picture, advice, tools, picker, shutter, busy };
}
