// The station sends stable codes. Where a user's own model has a code that is not here, its English is shown.
import en from "./words/en.js";
import es from "./words/es.js";

export const LANGUAGES = { en, es };
export let language;

export function setLanguage(wanted) {
  language = Object.hasOwn(LANGUAGES, wanted) ? wanted : "en";
  document.documentElement.lang = language;
}
setLanguage(localStorage.language ?? navigator.language.slice(0, 2));

export function t(key, values = {}, fallback = key) {
  const words = LANGUAGES[language][key] ?? fallback;
  return words.replace(/\{(\w+)\}/g, (whole, name) => values[name] ?? whole);
}

const plain = (name) => name.replaceAll("_", " ");

/** `sources` are photographs, or anything else with the `titles` of a model's findings. */
export function findingWords(name, ...sources) {
  const title = sources.find(({ titles }) => Object.hasOwn(titles, name))?.titles[name];
  return t(`finding.${name}`, {}, title ?? plain(name));
}
export const defectWords = (code) => t(`defect.${code}`, {}, plain(code));
export const errorWords = (error) => t(`error.${error.code}`, {}, t("error.unknown"));
export const capital = (words) => words.charAt(0).toLocaleUpperCase(language) + words.slice(1);

export const when = (created) =>
  new Date(created).toLocaleString(language, {
    day: "numeric",
    month: "short",
    year: "numeric",
    hour: "2-digit",
    minute: "2-digit",
  });
