// The host of the portable graphs (docs/mobile.md): draw a square, call, and look the names up. They decide all.
import { Refusal } from "../refusal.js";
import settings from "../settings.js";
import { installed } from "./installation.js";
import { marksOf } from "./marks.js";
import { squareOf } from "./photograph.js";

const names = settings.portable;
const WARMING_FRAMES = 15; // a browser optimises wasm only once it has run for a while
let running = null; // { worker, waiting }

function start() {
  const [worker, waiting] = [new Worker(new URL("worker.js", import.meta.url)), []];
  // A runtime that has failed once is not trusted again: the next call starts another.
  function fail(cause) {
    worker.onmessage = worker.onerror = running = null;
    worker.terminate();
    for (const { reject } of waiting) reject(new Refusal("model", cause));
  }
  worker.onmessage = ({ data }) => (data.outputs ? waiting.shift().resolve(data.outputs) : fail(data.error));
  worker.onerror = (event) => fail(event.message);
  return { worker, waiting };
}

async function run(name, rgba) {
  await installed; // so that the first visit downloads the model once
  const { worker, waiting } = (running ??= start());
  worker.postMessage({ name, integrity: settings.digests[name], rgba, size: names[name].size }, [rgba.buffer]);
  return new Promise((resolve, reject) => waiting.push({ resolve, reject }));
}

const runBlank = (name) => run(name, new Uint8ClampedArray(4 * names[name].size ** 2));

/** Resolves to the milliseconds that the graphs took to load and to run once. They load while an id is typed. */
export const warmed = installed.then(async () => {
  const began = performance.now();
  try {
    await Promise.all(["locate", "screen"].map(runBlank));
    const loaded = performance.now();
    for (let frame = 0; frame < WARMING_FRAMES; frame++) await runBlank("locate");
    return loaded - began;
  } catch {
    return null; // the first picture meets the same fault, and shows it
  }
});

/** Gives a picture's `advice` and `score` for aiming, and the `square` to screen, in its upright pixels. */
export async function locate(picture, inverted = false) {
  const longer = Math.max(picture.width, picture.height);
  const whole = { left: (picture.width - longer) / 2, top: (picture.height - longer) / 2, side: longer };
  const { square, aim, score } = await run("locate", squareOf(picture, inverted, whole, names.locate.size));
  const side = Math.max(Math.round(square[2] * longer), names.screen.least_side);
  const edge = (start, centre) => Math.round(start + centre * longer - side / 2);
  const found = { left: edge(whole.left, square[0]), top: edge(whole.top, square[1]), side };
  return { advice: names.aim[aim[0]].name, score: score[0], square: found };
}

/** Gives the result as a station stores it. */
export async function screen(picture, inverted, square) {
  const outputs = await run("screen", squareOf(picture, inverted, square, names.screen.size));
  const result = resultOf(outputs);
  const marks = marksOf(outputs, names.masks, square, result.signs[0]);
  return { ...result, inverted, size: [picture.width, picture.height], marks };
}

function resultOf(outputs) {
  const places = (list) => [...outputs[list]].filter((place) => place >= 0);
  const codes = (list, table = names.signals) => places(list).map((place) => table[place].name);
  const bySignal = (chosen, value) =>
    Object.fromEntries(chosen.map((place) => [names.signals[place].name, value(place)]));
  const probability = (place) => Number(outputs.probabilities[place].toFixed(4));
  const answer = (place) => ({
    probability: probability(place),
    threshold: names.signals[place].threshold,
    positive: outputs.positive[place] === 1,
  });
  const read = names.scales.map((scale, place) => [scale, outputs.grades[place]]).filter(([, grade]) => grade >= 0);
  const [grades, defects, [ratio]] = [
    Object.fromEntries(read),
    codes("defects", names.defects),
    outputs.cup_disc_ratio,
  ];
  return {
    decision: names.decisions[outputs.decision[0]],
    urgency: names.urgencies[outputs.urgency[0]],
    reasons: places("reasons").map((place) => names.reasons[place]),
    signs: codes("signs"),
    urgent: codes("urgent"),
    ruled_out: codes("ruled_out"),
    advice: codes("advice", names.advice),
    eye_seen: names.eyes[outputs.eye_seen[0]],
    findings: bySignal(places("findings"), answer),
    details: bySignal(places("details"), answer),
    dr_grade: grades.dr_grade ?? null,
    grades,
    cup_disc_ratio: ratio < 0 ? null : Number(ratio.toFixed(3)),
    rim_widths: null,
    follows_isnt: null,
    quality: { gradable: !defects.length, defects, probabilities: bySignal(places("quality"), probability) },
    model: names.model,
    notice: names.notice,
    titles: bySignal([...places("findings"), ...places("urgent")], (place) => names.signals[place].words),
  };
}
