// Times the model on this phone, in the form of edge-bench's result file (docs/edge-bench.md).
import settings from "../settings.js";
import { locate, screen, warmed } from "./graphs.js";
import { decoded, opened } from "./photograph.js";
import { now } from "./records.js";

export const QUERIES = 30;

/** From the file's bytes to the result. Gives each stage's milliseconds. */
async function query(file) {
  const [stages, began] = [{}, performance.now()];
  let last = began;
  const lap = (stage) => (stages[stage] = -last + (last = performance.now()));
  (await opened(file)).verify();
  return decoded(file, async (bitmap) => {
    lap("decode");
    const { square } = await locate(bitmap);
    lap("locate");
    const { decision } = await screen(bitmap, false, square);
    lap("screen");
    return { stages, decision, total: last - began };
  });
}

function latency(times) {
  const ranked = [...times].sort((one, other) => one - other);
  const rounded = (value) => Number(value.toFixed(2));
  function percentile(share) {
    const place = share * (ranked.length - 1);
    const below = ranked[Math.floor(place)];
    return rounded(below + (ranked[Math.ceil(place)] - below) * (place % 1));
  }
  const mean = rounded(times.reduce((sum, time) => sum + time) / times.length);
  return { p50: percentile(0.5), p90: percentile(0.9), p99: percentile(0.99), mean, count: times.length };
}

/** Gives all but the `label`, or nothing if `signal` aborts. `onquery(done)` hears of each query. */
export async function measure(signal, onquery) {
  const loadTime = await warmed;
  const file = await (await fetch(new URL("../../model/sample.jpg", import.meta.url))).blob();
  const [first, queries] = [await query(file), []];
  let wasHidden = document.hidden;
  document.addEventListener("visibilitychange", () => (wasHidden = true), { signal });
  while (queries.length < QUERIES) {
    if (signal.aborted) return null;
    onquery(queries.push(await query(file)));
  }
  const totals = queries.map(({ total }) => total);
  const stage = (name) => [name, latency(queries.map(({ stages }) => stages[name]))];
  return {
    format: settings.bench.format,
    model: settings.portable.model,
    backend: "litert.js",
    latency_ms: latency(totals),
    stages_ms: Object.fromEntries(Object.keys(first.stages).map(stage)),
    load_ms: loadTime && Math.round(loadTime),
    first_result_ms: Math.round(first.total),
    seconds: totals.reduce((sum, time) => sum + time) / 1000,
    photographs: { count: 1, decisions: { [first.decision]: 1 } },
    warnings: wasHidden ? ["The page was hidden during the run, which slows a browser down."] : [],
    date: now(),
    device: { cores: navigator.hardwareConcurrency, system: navigator.userAgent, libraries: settings.bench.libraries },
  };
}
