// A photograph may not be of the eye that it was given for. The worker settles that, and there is always a way on.
import * as api from "../api.js";
import { go, h } from "../dom.js";
import { t } from "../words.js";
import { ask, otherEye } from "./parts.js";
import { picture } from "./picture.js";
import { withdraw } from "./viewer.js";

export const doubtWords = (photo, doubt = photo.doubts[0]) =>
  t(`doubt.${doubt}`, { other: t(`the.${otherEye(photo.eye)}`), patient: photo.file_patient ?? "?" });

/** Resolves to the photograph as it then is, with its exam, or to nothing if the question is put off. */
export async function askAbout(photo) {
  const [doubt] = photo.doubts;
  const other = otherEye(photo.eye);
  const isSide = ["file_side", "looks_other_side"].includes(doubt);
  const answers = [
    isSide && ["move", t(`photo.move.${other}`)],
    ["withdraw", t("doubt.withdraw")],
    ["confirm", t(isSide || doubt === "same_photograph" ? `doubt.confirm.${photo.eye}` : `doubt.confirm.${doubt}`)],
    doubt === "looks_other_side" && ["turn", t("photo.turn")],
    ["other_patient", "earlier_visit"].includes(doubt) && photo.copy_of && ["see", t("doubt.see")],
    ["", t("doubt.later"), "quiet"],
  ];
  const lines = [h("figure", null, picture(photo, 480).element), t(`doubt.${doubt}.hint`)];
  const answer = await ask(doubtWords(photo), lines, answers.filter(Boolean));
  if (answer === "see") go("exam", photo.copy_of);
  if (answer === "move") return api.changePhoto(photo.id, { eye: other });
  if (answer === "turn") return api.turnPhoto(photo.id, !photo.inverted);
  if (answer === "withdraw") return withdraw(photo);
  if (answer !== "confirm") return null;
  if (doubt !== "same_photograph") {
    const settled = isSide ? photo.doubts.filter((one) => one.endsWith("_side")) : [doubt];
    return api.changePhoto(photo.id, { confirm: settled });
  }
  const { photos } = await api.exam(photo.exam_id);
  for (const copy of photos.filter((one) => one.eye === other && one.picture === photo.picture)) {
    await api.changePhoto(copy.id, { withdrawn: true });
  }
  return api.changePhoto(photo.id, {});
}
