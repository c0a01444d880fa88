// Whether the app is whole on this phone, whether a newer one waits, and whether the browser will keep the exams.
const ALMOST_FULL = 50e6; // bytes: a few exams

let offline = "downloading"; // then "ready" or "failed"
let registration = null;
let offer = null; // the browser's offer to put the app on the home screen

const changed = () => dispatchEvent(new Event("installation"));

/** Resolves once the worker has taken charge, or has failed to. */
const settled = (worker) =>
  new Promise((resolve) => {
    const check = () => ["activated", "redundant"].includes(worker.state) && resolve();
    worker.addEventListener("statechange", check);
    check();
  });

async function install() {
  const workers = navigator.serviceWorker;
  registration = await workers.register(new URL("../../service-worker.js", import.meta.url));
  const watch = () => registration.installing?.addEventListener("statechange", changed);
  registration.addEventListener("updatefound", watch);
  watch();
  if (registration.active) registration.waiting?.postMessage({ onlyIfAlone: true });
  await settled(registration.active ?? registration.waiting ?? registration.installing);
  const own = registration.active;
  if (!own) throw new Error("The site could not be stored.");
  workers.addEventListener("controllerchange", () => workers.controller !== own && location.reload());
}

/** Resolves when the first download has ended, well or badly. */
export const installed = install()
  .then(
    () => (offline = "ready"),
    () => (offline = "failed"),
  )
  .then(changed);

export const update = () => registration.waiting?.postMessage({ onlyIfAlone: false });
export const addToHomeScreen = () => offer.prompt().finally(() => changed((offer = null)));

/** Firefox asks the person, and Chromium agrees once the app is on the home screen. */
export const askToKeep = () => navigator.storage.persist().then(changed, changed);

export async function state() {
  const [persistent, { usage, quota }] = await Promise.all([
    navigator.storage.persisted(),
    navigator.storage.estimate(),
  ]);
  const hasUpdate = offline === "ready" && Boolean(registration.waiting);
  return { offline, hasUpdate, canAdd: Boolean(offer), persistent, usage, isFull: quota - usage < ALMOST_FULL };
}

addEventListener("beforeinstallprompt", (event) => changed((offer = event)));
addEventListener("appinstalled", askToKeep);
askToKeep();
