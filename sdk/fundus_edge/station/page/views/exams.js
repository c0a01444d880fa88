// The list of exams. It keeps itself fresh, and keeps its filter and its place while an exam is opened.
import * as api from "../api.js";
import { field, fill, h, pause, select } from "../dom.js";
import { language, t, when } from "../words.js";
import { ask, badge, download, exportName, guarded, problem } from "./parts.js";

const PAGE = 30;
const MOST_AT_ONCE = 1000;
const REFRESH_MILLISECONDS = 5000;
const GROUPS = {
  urgent: { urgency: "urgent" },
  referred: { decision: "refer" },
  unfinished: { finished: false },
  unreviewed: { reviewed: false },
  not_attended: { attended: false },
};
const PERIODS = ["all", "today", "week", "dates"];
const START = { q: "", period: "all", first: "", last: "", groups: [], oldest: null, place: null };

export async function examsView({ signal }) {
  // `oldest` is the number of the last exam listed, and `place` the one at the top of the screen.
  const state = { ...START, ...JSON.parse(sessionStorage.exams ?? "{}") };
  const [list, end, total, trouble] = [h("div.list"), h("div.stack"), h("small", { role: "status" }), h("div")];
  const refused = h("div");
  const filter = () => Object.assign(period(state), { q: state.q }, ...state.groups.map((name) => GROUPS[name]));
  let [latest, drawn] = [0, ""];

  async function load(more = 0) {
    const turn = ++latest; // the answer to an earlier keystroke may come last
    try {
      const [exams, counts, chosen] = await Promise.all([
        fetchDownTo(filter(), state.oldest, list.children.length, more),
        api.counts({ ...period(state), q: state.q }),
        state.groups.length > 0 && api.counts(filter()),
      ]);
      if (turn !== latest || signal.aborted) return;
      const count = (chosen || counts).all;
      for (const [name, chip] of chips) fill(chip.lastChild, counts[name].toLocaleString(language));
      fill(total, t("exams.total", { count: count.toLocaleString(language) }));
      fill(trouble);
      state.oldest = exams.at(-1)?.number ?? null;
      if (drawn === (drawn = JSON.stringify([exams, count]))) return;
      fill(list, exams.map(row));
      fill(
        end,
        count > exams.length && h("button", { onclick: () => load(PAGE) }, t("exams.more")),
        !count && h("p", null, t("exams.none")),
      );
      goToPlace();
    } catch (error) {
      if (turn === latest) fill(trouble, problem(error));
    }
  }

  function narrow(change) {
    Object.assign(state, change, { oldest: null, place: null });
    dates.hidden = state.period !== "dates";
    for (const [name, chip] of chips) chip.setAttribute("aria-pressed", state.groups.includes(name));
    remember();
    load();
  }

  const remember = () => (sessionStorage.exams = JSON.stringify(state));
  const below = (item) => item.getBoundingClientRect().top - list.parentNode.getBoundingClientRect().top;

  /** At the very top there is no place to keep: new exams should come into view. */
  function notePlace() {
    const top = list.parentNode.scrollTop > 0 && [...list.children].find((item) => below(item) >= 0);
    state.place = top ? { number: Number(top.dataset.number), below: below(top) } : null;
    remember();
  }

  function goToPlace() {
    const item = state.place && [...list.children].find(({ dataset }) => dataset.number <= state.place.number);
    if (item && list.isConnected) list.parentNode.scrollTop += below(item) - state.place.below;
  }

  async function shown() {
    goToPlace();
    list.parentNode.addEventListener("scroll", notePlace, { signal });
    while (await pause(REFRESH_MILLISECONDS).then(() => !signal.aborted)) if (!document.hidden) await load();
  }

  const toggled = (name) =>
    state.groups.includes(name) ? state.groups.filter((one) => one !== name) : [...state.groups, name];
  const chips = Object.keys(GROUPS).map((name) => {
    const properties = {
      value: name,
      "aria-pressed": state.groups.includes(name),
      onclick: () => narrow({ groups: toggled(name) }),
    };
    return [name, h("button", properties, t(`exams.${name}`), h("b"))];
  });
  const changing = (name) => ({ value: state[name], oninput: ({ target }) => narrow({ [name]: target.value }) });
  const day = (name) => field(t(`exams.${name}`), h("input", { type: "date", max: "9999-12-31", ...changing(name) }));
  const dates = h("div.pair", { hidden: state.period !== "dates" }, day("first"), day("last"));
  const periods = select(
    { ...changing("period"), "aria-label": t("exams.period") },
    PERIODS.map((name) => [name, t(`period.${name}`)]),
  );
  const search = h("input", {
    type: "search",
    autocomplete: "off",
    placeholder: t("exams.search"),
    "aria-label": t("exams.search"),
    ...changing("q"),
  });
  async function askToExport() {
    const kinds = api.EXPORTS.map((kind) => [kind, t(`exams.${kind}`)]);
    const kind = await ask(t("exams.export"), [total.textContent], [...kinds, ["", t("cancel"), "quiet"]]);
    if (kind) download(await api.exportUrl(kind, filter()), exportName(kind));
  }

  await load();
  return {
    main: [
      h(
        "div.title",
        null,
        h("div.patient", null, h("h1", null, t("tab.exams")), total),
        h("button", { onclick: guarded(refused, askToExport) }, t("exams.export")),
      ),
      h(
        "div.chips",
        { role: "group" },
        chips.map(([, chip]) => chip),
        periods,
      ),
      dates,
      list,
      end,
    ],
    dock: h("div.stack", null, trouble, refused, search),
    shown,
  };
}

/** Every exam down to the `oldest` that was listed, at least a page, and then `more`. */
async function fetchDownTo(filter, oldest, expected, more) {
  const exams = [];
  const wanted = () => Math.max(PAGE, exams.filter(({ number }) => oldest !== null && number >= oldest).length) + more;
  for (;;) {
    const limit = Math.min((oldest === null ? 0 : expected) + PAGE + more, MOST_AT_ONCE);
    const page = await api.exams({ ...filter, limit, before: exams.at(-1)?.number });
    exams.push(...page);
    if (page.length < limit || exams.length > wanted() || oldest === null) return exams.slice(0, wanted());
  }
}

/** Days are this browser's, as are the times that it shows. */
function period({ period, first, last }) {
  const daysAgo = (days) => new Date(new Date().setHours(-24 * days, 0, 0, 0)).toISOString();
  const moment = (day, time) => (day >= "1900" ? new Date(`${day}T${time}`).toISOString() : null);
  if (period === "dates") return { from: moment(first, "00:00:00"), to: moment(last, "23:59:59") };
  return { today: { from: daysAgo(0) }, week: { from: daysAgo(6) } }[period] ?? {};
}

function row(exam) {
  const states = {
    unfinished: !exam.finished && exam.decision === "refer",
    reviewed: exam.reviewed,
    attended: exam.attended,
  };
  const marks = Object.keys(states)
    .filter((name) => states[name])
    .map((name) => t(`exams.is.${name}`));
  const words = h(
    "div",
    null,
    h("strong", { dir: "auto" }, exam.patient_id),
    h("small", null, [when(exam.created), ...marks].join(" · ")),
  );
  return h("a.item", { href: `#/exam/${exam.id}`, "data-number": exam.number }, words, badge(exam));
}
