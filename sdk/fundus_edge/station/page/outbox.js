// Captures that the station has not acknowledged. They outlast Back, a reload and a closed browser.
import * as api from "./api.js";

// Sending again would get the same answer.
const FINAL = ["unreadable", "too_large", "too_many_photos", "not_found", "bad_request"];
const inMemory = new Map(); // those that the browser refused to store
const sending = new Set();
let opening;

function stored(mode, action) {
  opening ??= new Promise((resolve, reject) => {
    const request = indexedDB.open(`fundus-edge-outbox ${new URL("..", import.meta.url).pathname}`);
    request.onupgradeneeded = () => request.result.createObjectStore("captures", { keyPath: "key" });
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
  return opening.then(
    (database) =>
      new Promise((resolve, reject) => {
        const transaction = database.transaction("captures", mode, { durability: "strict" });
        const request = action(transaction.objectStore("captures"));
        transaction.oncomplete = () => resolve(request.result);
        transaction.onabort = () => reject(transaction.error);
      }),
  );
}

/** Keep { exam, eye, inverted, camera, frames }. A chosen file is copied, since it may be gone later. */
export async function hold(shot) {
  const frames = await Promise.all(shot.frames.map((frame) => frame.arrayBuffer()));
  const capture = { ...shot, frames, key: `${Date.now()}-${Math.random()}` };
  try {
    await stored("readwrite", (store) => store.put(capture));
  } catch {
    inMemory.set(capture.key, Object.assign(capture, { unsafe: true }));
  }
  return capture;
}

export async function send(capture) {
  sending.add(capture.key);
  try {
    const photo = await api.addPhoto({ ...capture, frames: capture.frames.map((frame) => new Blob([frame])) });
    await drop(capture);
    return photo;
  } catch (error) {
    if (FINAL.includes(error.code)) await drop(capture);
    throw error;
  } finally {
    sending.delete(capture.key);
    dispatchEvent(new Event("outbox"));
  }
}

export async function drop({ key }) {
  if (!inMemory.delete(key)) await stored("readwrite", (store) => store.delete(key)).catch(() => {});
}

/** Those that wait, oldest first. */
export async function waiting() {
  const captures = await stored("readonly", (store) => store.getAll()).catch(() => []);
  return [...captures, ...inMemory.values()].filter(({ key }) => !sending.has(key));
}

addEventListener("beforeunload", (event) => inMemory.size > 0 && event.preventDefault());
