// The both-eyes rule of fundus_runtime/patient.py, which explains it, and the verdict of station/outcome.py.
// Both languages pass tests/station/patient_cases.json.
import settings from "../settings.js";

const { eyes: EYES, doubts: DOUBTS, symptom_urgency: SYMPTOM_URGENCY } = settings;
const TRIES = settings.station.tries;

const isPoor = (photo) => photo.quality.defects.length > 0;
const union = (photos, key) => [...new Set(photos.flatMap((photo) => photo[key]))];
const highest = (urgencies) => ["urgent", "routine"].find((urgency) => urgencies.includes(urgency)) ?? null;
const bySymptom = (symptoms) => symptoms.map((symptom) => SYMPTOM_URGENCY[symptom]);

export function judgePatient(given, symptoms = []) {
  const photos = given.filter((photo) => photo.decision !== "error");
  const doubts = openDoubts(photos);
  const swapped = swappedPair(photos, doubts);
  for (const id of swapped) delete doubts[id];
  const of = (eye) => photos.filter((photo) => photo.eye === eye);
  const eyes = Object.fromEntries(EYES.map((eye) => [eye, judgeEye(of(eye), doubts)]));
  const referring = [...Object.values(eyes), ...photos.filter((photo) => !EYES.includes(photo.eye))];
  const urgency = highest([...referring.map((one) => one.urgency), ...bySymptom(symptoms)]);
  const cleared = EYES.every((eye) => eyes[eye].status === "no_referral");
  const decision = urgency ? "refer" : cleared ? "no_referral" : "incomplete";
  return { decision, urgency, eyes, doubts, swapped: swapped.length > 0 };
}

function openDoubts(photos) {
  const [firstEye, doubts] = [new Map(), {}];
  for (const photo of photos) {
    if (photo.decision === "retake" || !EYES.includes(photo.eye)) continue;
    const raised = new Set(photo.suspected);
    if ((photo.laterality ?? photo.eye) !== photo.eye) raised.add("file_side");
    if ((photo.eye_seen ?? photo.eye) !== photo.eye) raised.add("looks_other_side");
    for (const doubt of photo.confirmed ?? []) raised.delete(doubt);
    if (photo.picture && !firstEye.has(photo.picture)) firstEye.set(photo.picture, photo.eye);
    if (photo.picture && firstEye.get(photo.picture) !== photo.eye) raised.add("same_photograph");
    if (raised.size) doubts[photo.id] = DOUBTS.filter((doubt) => raised.has(doubt));
  }
  return doubts;
}

function swappedPair(photos, doubts) {
  if (photos.some((photo) => photo.decision === "refer")) return [];
  const looksOther = photos.filter((photo) => doubts[photo.id]?.join() === "looks_other_side");
  const pair = new Map(looksOther.map((photo) => [photo.eye, photo.id]));
  return pair.size === EYES.length ? [...pair.values()] : [];
}

const eyeOutcome = (fields) => ({
  ...{ urgency: null, photo: null, tries: 0, settled: false, retake: false, grades: {}, cup_disc_ratio: null },
  ...{ signs: [], urgent: [], overruled: [], defects: [], advice: [], ruled_out: [] },
  ...fields,
});

function judgeEye(photos, doubts) {
  const inDoubt = (photo) => photo.id in doubts;
  const held = photos.filter((photo) => inDoubt(photo) && photo.decision === "no_referral");
  const tried = photos.filter((photo) => !held.includes(photo));
  const good = tried.filter((photo) => !isPoor(photo) && !inDoubt(photo));
  const found = tried.filter((photo) => photo.decision === "refer");
  const standing = found.filter((one) => !good.length || !isPoor(one) || one.urgency === "urgent" || one.stands);
  const tries = tried.length;
  if (good.length || standing.length) {
    const counted = tried.filter((photo) => good.includes(photo) || standing.includes(photo));
    const retake = tries < TRIES && counted.every(isPoor);
    return eyeOutcome({ ...worstOf(counted, found), tries, retake, settled: !retake && !standing.some(inDoubt) });
  }
  if (held.length && tries < TRIES) {
    const { id } = held.at(-1);
    return eyeOutcome({
      status: doubts[id].includes("same_photograph") ? "same_photograph" : "unconfirmed",
      photo: id,
      tries,
    });
  }
  if (!tries) return eyeOutcome({ status: "missing" });
  const last = { photo: tried.at(-1).id, defects: tried.at(-1).quality.defects, tries };
  if (tries < TRIES) return eyeOutcome({ ...last, status: "retake", retake: true });
  return eyeOutcome({ ...last, status: "ungradable", urgency: "routine", settled: !held.length });
}

/** Orders things by a list of numbers or truth values, as Python orders tuples. */
export const by = (keys) => (one, other) => {
  const theirs = keys(other);
  return keys(one).reduce((order, key, place) => order || key - theirs[place], 0);
};

const severity = (photo) => [
  photo.urgency === "urgent",
  photo.decision === "refer",
  !isPoor(photo),
  Object.values(photo.grades).reduce((sum, grade) => sum + grade, 0),
  photo.signs.length,
];

function worstOf(counted, found) {
  const ranked = [...counted].sort(by(severity)).reverse();
  const [worst, gradable, grades] = [ranked[0], ranked.filter((photo) => !isPoor(photo)), {}];
  for (const photo of ranked) {
    for (const [scale, grade] of Object.entries(photo.grades)) {
      if (grade || !isPoor(photo)) grades[scale] = Math.max(grade, grades[scale] ?? 0);
    }
  }
  const ratios = gradable.map((photo) => photo.cup_disc_ratio).filter((ratio) => ratio !== null);
  const signs = union(ranked, "signs");
  return {
    status: worst.decision,
    urgency: worst.urgency,
    photo: worst.id,
    signs,
    urgent: union(ranked, "urgent"),
    overruled: union(found, "signs").filter((sign) => !signs.includes(sign)),
    grades,
    cup_disc_ratio: ratios.length ? Math.max(...ratios) : null,
    defects: worst.quality.defects,
    advice: union(gradable, "advice"),
    ruled_out: worst.decision === "no_referral" ? worst.ruled_out : [],
  };
}

/** All that follows from an exam's photographs, its symptoms and a doctor's verdict. */
export function outcomeOf(photos, symptoms, review) {
  const { eyes, swapped, doubts, ...screened } = judgePatient(photos, symptoms);
  let { decision, urgency } = screened;
  let reviewed = false;
  if (review) {
    const sawThese =
      Object.keys(review.photos).length === photos.length && photos.every(({ id, eye }) => review.photos[id] === eye);
    reviewed = sawThese && (review.decision === "refer" || canClear(review, doubts));
    urgency = highest([review.urgency, ...(reviewed ? bySymptom(symptoms) : [urgency])]);
    decision = urgency ? "refer" : reviewed ? "no_referral" : decision;
  }
  const finished = reviewed || EYES.every((eye) => eyes[eye].settled);
  return { decision, urgency, finished, reviewed, screened, eyes, swapped, doubts };
}

function canClear({ photos, gradable }, doubts) {
  const usable = Object.keys(photos).filter((id) => gradable[id] && !(id in doubts));
  return EYES.every((eye) => usable.some((id) => photos[id] === eye));
}
