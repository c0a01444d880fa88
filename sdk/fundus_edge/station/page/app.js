// The address after the # names the view, so Back and Reload keep an exam's place.
import * as api from "./api.js";
import { LOGO, fill, h, icon, refresh } from "./dom.js";
import { waiting } from "./outbox.js";
import { captureView } from "./views/capture.js";
import { detailsView } from "./views/details.js";
import { devicesView } from "./views/devices.js";
import { examsView } from "./views/exams.js";
import { pair, pairView } from "./views/pair.js";
import { problem } from "./views/parts.js";
import { referralView } from "./views/referral.js";
import { resultView } from "./views/result.js";
import { reviewView } from "./views/review.js";
import { startView } from "./views/start.js";
import { LANGUAGES, language, setLanguage, t } from "./words.js";

// A view takes { station, signal } and the rest of the address, and gives { main, dock, title, shown }.
// The dock lies under the thumb, `shown` runs once the view is on the page, and `signal` aborts when it is left.
const VIEWS = new Map([
  ["start", startView],
  ["capture", captureView],
  ["exam", resultView],
  ["details", detailsView],
  ["review", reviewView],
  ["referral", referralView],
  ["exams", examsView],
  ["devices", devicesView],
]);
const TABS = { start: "add", exams: "list", devices: "phone" };
const WITHOUT_TABS = ["pair", "capture", "details", "review"];
const CHECK_MILLISECONDS = 5000;

const unsent = h("div");
let leaving = new AbortController();
let onPage = null; // the name of the view, once it is shown

async function show() {
  leaving.abort();
  leaving = new AbortController();
  onPage = null;
  const { signal } = leaving;
  const [wanted, ...rest] = location.hash.split("/").slice(1);
  let name = VIEWS.has(wanted) ? wanted : "start";
  let view;
  try {
    if (wanted === "pair") await pair(rest[0]);
    view = await VIEWS.get(name)({ station: await api.about(), signal }, ...rest.map(encodeURIComponent));
  } catch (error) {
    const unpaired = ["not_paired", "bad_code"].includes(error.code);
    name = unpaired ? "pair" : "problem";
    view = unpaired
      ? pairView(error)
      : { main: problem(error), dock: h("button.primary", { onclick: refresh }, t("again")) };
  }
  await showUnsent(name);
  if (signal.aborted) return;
  document.body.className = `view-${name}`;
  const dock = view.dock && h("div.dock", null, view.dock);
  const footer = h("footer", null, dock, !WITHOUT_TABS.includes(name) && tabs(name));
  fill(document.body, header(view.title), unsent, h("main", null, view.main), footer);
  document.querySelector("[autofocus]")?.focus();
  onPage = name;
  view.shown?.();
}

/** A capture view speaks of its own eye's captures itself. */
async function showUnsent(name) {
  const address = ({ exam, eye }) => `#/capture/${exam}/${eye}`;
  const captures = (await waiting()).filter((one) => name !== "capture" || address(one) !== location.hash);
  const words = t("outbox.banner", { count: captures.length });
  const shown = name !== "pair" && captures.length > 0;
  fill(unsent, shown && h("a.unsent", { href: address(captures[0]), role: "alert" }, icon("alert"), words));
}

function header(title) {
  const other = Object.keys(LANGUAGES).find((code) => code !== language);
  const name = title ? h("h1", { dir: "auto" }, title) : "Fundus Edge";
  return h(
    "header",
    null,
    h("a.brand", { href: "#/start" }, h("img", { src: LOGO, alt: "" }), name),
    h("button", { lang: other, onclick: () => changeLanguage(other) }, LANGUAGES[other].language),
  );
}

/** The view is built again, and what was typed into it is put back. */
async function changeLanguage(code) {
  const controls = () => [...document.querySelectorAll("input[name], select[name], textarea[name], details")];
  const before = controls().map(({ name, value, checked, open }) => ({ name, value, checked, open }));
  setLanguage((localStorage.language = code));
  await show();
  controls().forEach((control, index) => control.name === before[index]?.name && Object.assign(control, before[index]));
}

function tabs(current) {
  const tab = ([name, symbol]) =>
    h("a", { href: `#/${name}`, "aria-current": name === current && "page" }, icon(symbol), t(`tab.${name}`));
  return h("nav", null, Object.entries(TABS).map(tab));
}

/** A revoked phone must stop showing patients, even if nobody touches it. */
const checkPairing = () => onPage && onPage !== "pair" && !document.hidden && api.about().catch(() => {});

addEventListener("hashchange", show);
addEventListener("outbox", () => onPage && showUnsent(onPage));
addEventListener("unpaired", () => {
  sessionStorage.clear();
  if (onPage && onPage !== "pair") {
    fill(document.body);
    show();
  }
});
document.addEventListener("visibilitychange", checkPairing);
setInterval(checkPairing, CHECK_MILLISECONDS);
show();
