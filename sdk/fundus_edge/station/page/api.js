// All that the page asks of the station. No other module knows an address, so the phone app's own api.js
// can take this one's place. Each may throw a Refusal. docs/station-api.md gives the values' forms.
import { Refusal } from "./refusal.js";

async function call(method, path, body, seconds = 30) {
  const json = body?.constructor === Object;
  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), seconds * 1000);
  let response, answer;
  try {
    response = await fetch(path, {
      method,
      body: json ? JSON.stringify(body) : body,
      headers: json ? { "Content-Type": "application/json" } : {},
      signal: patience.signal,
    });
    answer = await response.json();
  } catch {
    throw new Refusal(response?.status >= 500 ? "storage" : "offline");
  } finally {
    clearTimeout(timer);
  }
  if (answer.code === "not_paired") dispatchEvent(new Event("unpaired"));
  if (!response.ok) throw new Refusal(answer.code, answer.error);
  return answer;
}

const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => (value ?? "") !== ""));

export const about = () => call("GET", "/api/station");
export const lensCleaned = (camera) => call("POST", "/api/dust/cleaned", { camera });

export const startExam = (fields) => call("POST", "/api/exams", fields);
export const exam = (id) => call("GET", `/api/exams/${id}`);
export const exams = (filter) => call("GET", `/api/exams?${query(filter)}`);
export const counts = (filter) => call("GET", `/api/counts?${query(filter)}`);
export const changeExam = (id, fields) => call("PATCH", `/api/exams/${id}`, fields);
export const review = (id, verdict) => call(verdict ? "PUT" : "DELETE", `/api/exams/${id}/review`, verdict);
export const deleteExam = (id) => call("DELETE", `/api/exams/${id}`);
export const visits = (patient_id) => call("GET", `/api/patients?${query({ patient_id })}`);
export const deletePatient = (patient_id, exams) => call("DELETE", `/api/patients?${query({ patient_id, exams })}`);
export const deletions = () => call("GET", "/api/deletions");

/** `frames` holds one Blob, or several of one sweep in the order of time. */
export function addPhoto({ exam, eye, inverted, camera, frames }) {
  const form = new FormData();
  for (const [name, value] of Object.entries({ eye, inverted, camera })) form.append(name, value);
  frames.forEach((frame, index) => form.append(index ? "frame" : "photo", frame, "photograph"));
  return call("POST", `/api/exams/${exam}/photos`, form, 120);
}
export const changePhoto = (id, fields) => call("PATCH", `/api/photos/${id}`, fields);
export const turnPhoto = (id, inverted) => call("POST", `/api/photos/${id}/turn`, { inverted }, 120);

/** How far a live frame is shrunk for `guide`. */
export const guideScale = (width, height) => 480 / Math.min(width, height);

/** Advice and a score for a live frame. */
export async function guide(canvas) {
  const frame = await new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.85));
  return call("POST", "/api/guidance", frame, 5);
}

// These give addresses, for an image or a download. They are asynchronous, so that one may be a Blob's.
export const pictureUrl = async (photo, side) => `/api/photos/${photo.id}/picture?${query({ side })}`;
export const overlayUrl = async (photo, side) => `/api/photos/${photo.id}/overlay?${query({ side })}`;
export const originalUrl = async (photo) => `/api/photos/${photo.id}/original`;
export const fhirUrl = async (id) => `/api/exams/${id}/fhir?photos=true`;
export const EXPORTS = ["export.csv", "export.zip", "labels.zip"];
export const exportUrl = async (kind, filter) =>
  `/api/${kind}?${query({ ...filter, zone: Intl.DateTimeFormat().resolvedOptions().timeZone })}`;

// The station's own camera, and its paired devices.
export const cameraFrame = (exam, after) => call("GET", `/api/exams/${exam}/camera?after=${after}`);
export const cameraCapture = (exam, fields) => call("POST", `/api/exams/${exam}/camera`, fields, 120);
export const pair = (code, name) => call("POST", "/pair", { code, name });
export const invite = (name) => call("POST", "/api/pairings", { name });
export const devices = () => call("GET", "/api/sessions");
export const renameDevice = (id, name) => call("PATCH", `/api/sessions/${id}`, { name });
export const revokeDevice = (id) => call("DELETE", `/api/sessions/${id}`);
