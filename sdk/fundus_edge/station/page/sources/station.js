// The camera that is attached to the station. It sweeps there, and this page shows what it sees.
import * as api from "../api.js";
import { fill, h, icon, pause } from "../dom.js";
import { Refusal } from "../refusal.js";

export function stationSource(stage) {
  const isFolder = stage.station.camera === "folder";
  let shown = 0;

  function clear() {
    fill(stage.picture, icon("camera"));
    stage.ready(false);
  }

  function wait() {
    clear();
    stage.advise(isFolder ? "folder" : "starting");
  }

  async function watch() {
    let lost = false;
    while (!stage.signal.aborted) {
      try {
        const { frame, image, advice } = await api.cameraFrame(stage.exam, shown);
        const picture = image && h("img", { src: image, alt: "" });
        await picture?.decode();
        if (stage.signal.aborted) return;
        if (lost) wait();
        lost = false;
        shown = frame ?? shown;
        if (picture) {
          fill(stage.picture, picture);
          stage.advise(isFolder ? "confirm" : advice);
          stage.ready(true);
        } else if (frame && isFolder) {
          clear();
          stage.fail(new Refusal("unreadable"));
        }
      } catch (error) {
        if (stage.signal.aborted) return;
        [lost, shown] = [true, 0];
        clear();
        stage.fail(error);
        await pause(1000);
      }
    }
  }

  async function take() {
    const frame = shown;
    if (!isFolder) stage.sweeping();
    const photo = await api.cameraCapture(stage.exam, { ...stage.options(), frame });
    if (isFolder && frame === shown) wait();
    return photo;
  }

  wait();
  watch();
  return { label: isFolder ? "capture.use" : "capture.button", take };
}
