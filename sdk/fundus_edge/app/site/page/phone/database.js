// The phone's storage. Its version changes only with its stores: an update of the app or the model leaves it alone.
import { Refusal } from "../refusal.js";

// Two sites on one host keep their exams apart.
const NAME = `fundus-edge ${new URL("../..", import.meta.url).pathname}`;
const VERSION = 1;
let opening = null;

/** The result of a request. Within a transaction nothing else may be awaited, or it commits early. */
export const got = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

function createStores(database) {
  database.createObjectStore("exams", { keyPath: "id" }); // whole, with results and changes
  database.createObjectStore("headings", { keyPath: "number", autoIncrement: true }); // what the list needs
  database.createObjectStore("files"); // originals, by a photograph's `file`
  const thumbnails = database.createObjectStore("thumbnails", { keyPath: "id" }); // by a photograph's id
  for (const key of ["shade", "picture"]) thumbnails.createIndex(key, key);
}

async function open() {
  const request = indexedDB.open(NAME, VERSION);
  request.onupgradeneeded = () => createStores(request.result);
  const database = await got(request);
  database.onversionchange = database.onclose = () => {
    database.close();
    opening = null;
  };
  return database;
}

async function transact(mode, action) {
  try {
    const database = await (opening ??= open());
    const names = [...database.objectStoreNames];
    const transaction = database.transaction(names, mode, { durability: "strict" });
    const ended = new Promise((resolve) => {
      transaction.oncomplete = () => resolve(null);
      transaction.onabort = () => resolve(transaction.error ?? new DOMException("It was undone.", "AbortError"));
    });
    const stores = Object.fromEntries(names.map((name) => [name, transaction.objectStore(name)]));
    const answer = await action(stores).catch((error) => {
      if (!transaction.error) transaction.abort();
      throw transaction.error ?? error;
    });
    const failure = await ended;
    if (failure) throw failure;
    return answer;
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
    opening = null; // a phone may cut the connection while the app is in the background
    throw new Refusal(error.name === "QuotaExceededError" ? "disk_full" : "storage", error.message);
  }
}

/** `action` gets the stores by name. */
export const reading = (action) => transact("readonly", action);

/** All of it or nothing, on disk when it resolves, and never at the same time as another tab's. */
export const writing = (action) => transact("readwrite", action);
