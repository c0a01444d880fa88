// The phone app is the station's page, with the files of this folder laid over the station's own.
import { fill, h } from "./dom.js";

// These are in both languages, since the choice of one is itself kept in storage.
const INSECURE = [
  "This app needs an address that begins with https.",
  "Esta aplicación necesita una dirección que empiece por https.",
];
const NO_STORAGE = [
  "This browser does not let the app store exams, so it cannot screen. Allow site data, and open it again.",
  "Este navegador no deja que la aplicación guarde exámenes, así que no puede analizar. Permita los datos del sitio y vuelva a abrirla.",
];

function obstacle() {
  if (!isSecureContext) return INSECURE;
  try {
    return localStorage && indexedDB ? null : NO_STORAGE;
  } catch {
    return NO_STORAGE;
  }
}

const lines = obstacle()?.map((line) => h("p", null, line));
if (lines) fill(document.body, h("main", { role: "alert" }, lines));
else await import("./phone/words.js").then(() => import("./app.js"));
