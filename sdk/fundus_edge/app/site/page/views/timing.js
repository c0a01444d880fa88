import { field, fill, h } from "../dom.js";
import { QUERIES, measure } from "../phone/timing.js";
import { language, t } from "../words.js";
import { download, guarded } from "./parts.js";

/** `values` are by the key of their words. */
export function figures(values) {
  const row = ([key, value]) => h("div.item", null, h("span", null, t(key)), h("strong", null, value));
  return h("div.list", null, Object.entries(values).map(row));
}

export function timingView({ signal }) {
  const label = h("input", { name: "label", maxLength: 60, autocomplete: "off" });
  const place = h("div.stack", { role: "status" });
  const progress = (done) => fill(place, h("p", null, t("timing.progress", { done, count: QUERIES })));
  const time = (milliseconds) => `${Math.round(milliseconds).toLocaleString(language)} ms`;

  const start = guarded(place, async () => {
    progress(0);
    const result = await measure(signal, progress);
    if (!result) return;
    const stages = Object.entries(result.stages_ms).map(([stage, { p50 }]) => [`timing.${stage}`, time(p50)]);
    const whole = { "timing.total": time(result.latency_ms.p50), "timing.p90": time(result.latency_ms.p90) };
    const button = h("button", { onclick: () => save(result) }, t("timing.save"));
    fill(place, figures({ ...whole, ...Object.fromEntries(stages) }), button);
  });

  function save(result) {
    const text = JSON.stringify({ label: label.value.trim() || t("source.phone"), ...result }, null, 1);
    download(`data:application/json,${encodeURIComponent(text)}`, "phone.json");
  }

  const buttons = [
    h("a.button", { href: "#/devices" }, t("back")),
    h("button.primary", { onclick: start }, t("timing.start")),
  ];
  return {
    main: [
      h("h1", null, t("timing.title")),
      h("p", null, t("timing.lead", { count: QUERIES })),
      field(t("timing.label"), label),
      place,
    ],
    dock: h("div.row", null, buttons),
  };
}
