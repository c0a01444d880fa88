// A photograph with its marks, which are drawn over it here and so stay sharp at any zoom.
import * as api from "../api.js";
import { h, svg } from "../dom.js";
import { findingWords, t } from "../words.js";

/** Gives { element, image, showMarks }. Without `side`, the picture has its full size. */
export function picture(photo, side, marked = true) {
  const image = h("img", { alt: t("result.picture"), draggable: false });
  const marks = photo.marks && svg("svg", { viewBox: `0 0 ${photo.size.join(" ")}` }, photo.marks.map(outlines));
  const plain = async () => (image.src = await api.pictureUrl(photo, side));

  // The first release kept no marks, and the station draws them into the picture if it can.
  async function showMarks(shown) {
    if (marks) marks.style.display = shown ? "" : "none";
    if (!marks && shown) {
      image.addEventListener("error", plain, { once: true });
      image.src = await api.overlayUrl(photo, side ?? 8192);
    } else if (!marks || !image.src) await plain();
  }

  showMarks(marked);
  return { element: h("div.photo", null, image, marks), image, showMarks };
}

function outlines({ kind, colour, outlines }) {
  const d = outlines.map((points) => `M${points.join(" ")}z`).join("");
  return svg("path", { class: kind, d, stroke: `rgb(${colour})` });
}

export function legend(photo) {
  const entries = photo.marks?.map(({ kind, name, colour }) => [kind, name, colour]) ?? oldLegend(photo);
  const entry = ([kind, name, colour]) => {
    const swatch = h("i");
    swatch.style.background = `rgb(${colour})`;
    const finding = findingWords(name, photo);
    return h(
      "span",
      null,
      swatch,
      kind === "evidence" ? t("legend.evidence", { finding }) : t(`legend.${name}`, {}, finding),
    );
  };
  return h("div.legend", null, entries.map(entry));
}

function oldLegend(photo) {
  return Object.entries(photo.legend ?? {}).map(([words, colour]) => {
    const [, evidence, name] = words.replaceAll(" ", "_").match(/^(evidence_for_)?(.*)/);
    return [evidence ? "evidence" : "region", name, colour];
  });
}
