// Keeps the whole site on the phone, and answers from there. `fundus-edge app` puts FILES (each path with its
// digest) and POLICY above this, so any change to the site is a new worker. Exams are not its business.
const { scope } = self.registration;
const CACHE = `fundus-edge ${scope}`;

// With the digest in the key, two versions share what is unchanged, and a broken download goes on where it stopped.
const keyOf = (path) => `${scope}${path}?${encodeURIComponent(FILES[path])}`;

async function kept(path) {
  const cache = await caches.open(CACHE);
  const found = await cache.match(keyOf(path));
  if (found) return found;
  // The digest refuses a site that is half uploaded, and a Wi-Fi network's login page.
  const fetched = await fetch(scope + path, { integrity: FILES[path], cache: "reload" });
  const headers = { "Content-Type": fetched.headers.get("Content-Type"), "Content-Security-Policy": POLICY };
  const response = new Response(await fetched.blob(), { headers });
  await cache.put(keyOf(path), response.clone());
  return response;
}

async function dropOlderFiles() {
  const [cache, wanted] = [await caches.open(CACHE), Object.keys(FILES).map(keyOf)];
  for (const key of await cache.keys()) {
    const newerOnItsWay = self.registration.installing ?? self.registration.waiting;
    if (!wanted.includes(key.url) && !newerOnItsWay) await cache.delete(key);
  }
}

/** Taking over reloads every open page, so it waits to be asked. */
async function takeOver(onlyIfAlone) {
  const pages = await self.clients.matchAll({ includeUncontrolled: true });
  if (!onlyIfAlone || pages.filter(({ url }) => url.startsWith(scope)).length <= 1) await self.skipWaiting();
}

addEventListener("install", (event) => event.waitUntil(Promise.all(Object.keys(FILES).map(kept))));
addEventListener("activate", (event) => event.waitUntil(dropOlderFiles().then(() => self.clients.claim())));
addEventListener("message", (event) => event.waitUntil(takeOver(event.data.onlyIfAlone)));
addEventListener("fetch", (event) => {
  const [address] = event.request.url.split(/[?#]/);
  const path = address.slice(scope.length) || "index.html";
  if (address.startsWith(scope) && Object.hasOwn(FILES, path)) event.respondWith(kept(path));
});
