import * as api from "../api.js";
import { go, h } from "../dom.js";
import { t } from "../words.js";
import { problem } from "./parts.js";

export async function pair(code) {
  history.replaceState(null, "", "#/start"); // the code must not stay in the history
  const name = navigator.userAgent.match(/iPhone|iPad|Android|Windows|Macintosh|CrOS/)?.[0] ?? "Linux";
  try {
    await api.about(); // a browser that is paired needs no second session
  } catch {
    await api.pair(code, name);
  }
}

export function pairView(error) {
  const input = h("input", { name: "link", autocomplete: "off", required: true });
  function submit(event) {
    event.preventDefault();
    go("pair", input.value.trim().split("/").pop());
  }
  const words = [h("h1", null, t("pair.title")), h("p", null, t("pair.lead"))];
  return {
    main: h("div.welcome", null, words, h("code", null, "fundus-edge station pair --data DIR")),
    dock: h(
      "form.stack",
      { onsubmit: submit },
      error.code === "bad_code" && problem(error),
      h("label", null, t("pair.code"), input),
      h("button.primary", null, t("pair.button")),
    ),
  };
}
