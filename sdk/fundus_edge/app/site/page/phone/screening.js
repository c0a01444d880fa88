// Screen an exam's photograph or sweep, and keep it.
import { Refusal } from "../refusal.js";
import { thumbnailOf } from "./copies.js";
import { reading } from "./database.js";
import { keepPhoto, twinOf } from "./editing.js";
import { locate, screen } from "./graphs.js";
import { decoded, opened } from "./photograph.js";
import { digestOf, load } from "./records.js";
import { asRetake, disagreed, judgeSweep } from "./sweep.js";

let working = Promise.resolve();

/** Advice and a score for a live frame. It gives way to a photograph that someone is waiting for. */
export async function guide(canvas) {
  await working;
  return locate(canvas);
}

async function screenFrame(blob, inverted) {
  const { bytes, extension, verify } = await opened(blob);
  return decoded(blob, async (bitmap) => {
    const { square, score } = await locate(bitmap, inverted);
    async function whileTheGraphRuns() {
      const sha256 = await digestOf(bytes);
      verify();
      return { sha256, thumbnail: thumbnailOf(bitmap) };
    }
    const [result, known] = await Promise.all([screen(bitmap, inverted, square), whileTheGraphRuns()]);
    return { bytes, extension, score, result, ...known };
  });
}

/** One photograph, or the frame of a sweep that speaks for all of them. */
export async function screenFrames(blobs, inverted) {
  const all = Promise.all(blobs.map((blob) => screenFrame(blob, inverted)));
  working = all.catch(() => {});
  const frames = (await all).sort((one, other) => other.score - one.score);
  const { frame, disputed } = judgeSweep(frames.map(({ result }) => result));
  return disputed.length ? { ...frames[frame], result: asRetake(frames[frame].result) } : frames[frame];
}

/** It resolves only once the photograph and its result are on disk. */
export async function screenAndKeep({ exam, eye, inverted }, blobs) {
  const record = await reading((stores) => load(stores, exam));
  const screened = await screenFrames(blobs, inverted);
  const known = twinOf(record, eye, screened.sha256);
  // Alone, this frame might clear the eye.
  if (known && known.inverted !== inverted && disagreed(known))
    throw new Refusal("bad_request", "The frames of this sweep disagreed. Sweep again.");
  return keepPhoto(exam, eye, screened);
}
