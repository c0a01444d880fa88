import { fill, h, icon } from "../dom.js";

export function fileSource(stage) {
  // Without `accept`, a phone offers DICOM and TIFF files too.
  const input = h("input", { type: "file", hidden: true });
  input.onchange = () => {
    stage.submit([...input.files]);
    input.value = "";
  };
  fill(stage.picture, icon("file"), input);
  stage.advise("file");
  stage.ready(true);
  return { label: "capture.choose", take: () => input.click() };
}
