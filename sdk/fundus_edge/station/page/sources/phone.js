// This device's own camera. The station scores small copies of its frames, and the best of each part of a
// sweep stays here at full size: a reflection moves between them, and a lesion does not.
import * as api from "../api.js";
import { fill, h, icon, pause, tick } from "../dom.js";
import { Refusal } from "../refusal.js";
import { t } from "../words.js";

const WANTED = { facingMode: "environment", width: { ideal: 1920 }, height: { ideal: 1440 } };
const FRAME_MILLISECONDS = 1000 / 30;
const PARTS = 3;
const LANES = 3; // frames on their way at once, so that a slow network does not lower the rate

const jpeg = (canvas) => new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.95));

function draw(canvas, picture, width, height) {
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d");
  context.imageSmoothingQuality = "medium";
  context.drawImage(picture, 0, 0, width, height);
}

/** Each phone has its own dust, though many give pictures of one size. */
export const ownCamera = () => (localStorage.camera ??= `phone-${Math.random().toString(36).slice(2, 8)}`);

export function phoneSource(stage) {
  const video = h("video", { muted: true, playsInline: true, autoplay: true });
  let track = null;
  let part = null; // of the sweep that is under way: { score, canvas } of its best frame so far
  let due = 0;

  async function open() {
    const stream = await navigator.mediaDevices.getUserMedia({ video: WANTED });
    const [opened] = stream.getVideoTracks();
    if (stage.signal.aborted) return opened.stop();
    stage.signal.addEventListener("abort", () => opened.stop());
    track = opened;
    video.srcObject = stream;
    fill(stage.picture, video);
    if (track.getCapabilities?.().torch) {
      const onchange = ({ target }) => track.applyConstraints({ ...WANTED, advanced: [{ torch: target.checked }] });
      fill(stage.tools, tick(t("capture.torch"), { onchange }));
    }
    await video.play();
  }

  // A locked screen or another app takes the camera away.
  async function keepOpen() {
    while (!stage.signal.aborted) {
      if (track?.readyState !== "live" && !document.hidden) {
        stage.ready(false);
        try {
          await open();
        } catch (error) {
          stage.fail(new Refusal("phone_camera"));
          if (error.name === "NotAllowedError") return;
        }
      }
      await pause(1000);
    }
  }

  async function score() {
    const small = h("canvas");
    let full = h("canvas");
    while (!stage.signal.aborted) {
      due = Math.max(due + FRAME_MILLISECONDS, performance.now());
      await pause(due - performance.now());
      const { videoWidth: width, videoHeight: height } = video;
      if (!width || track.readyState !== "live" || document.hidden) continue;
      const during = part;
      const scale = Math.min(1, api.guideScale(width, height));
      if (during) draw(full, video, width, height);
      draw(small, during ? full : video, Math.round(width * scale), Math.round(height * scale));
      try {
        const guidance = await api.guide(small);
        stage.advise(guidance.advice);
        stage.ready(true);
        if (during && during === part && guidance.score > during.score) {
          [during.score, during.canvas, full] = [guidance.score, full, during.canvas];
        }
      } catch (error) {
        stage.fail(error);
        await pause(1000);
      }
    }
  }

  async function take() {
    const frames = [];
    stage.sweeping();
    while (frames.length < PARTS) {
      part = { score: -1, canvas: h("canvas") };
      draw(part.canvas, video, video.videoWidth, video.videoHeight); // in case no frame gets scored
      await pause((stage.station.sweep_seconds * 1000) / PARTS);
      frames.push(jpeg(part.canvas));
    }
    part = null;
    return Promise.all(frames);
  }

  fill(stage.picture, icon("phone"));
  stage.advise("starting");
  keepOpen();
  for (let lane = 0; lane < LANES; lane++) score();
  return { label: "capture.button", take, camera: ownCamera() };
}
