"""The built-in model's findings and masks, on a part of its run that it did not learn from."""

import csv
from pathlib import Path

import cv2
import numpy as np
from figures import arguments, report, share

from fundus_edge import Screener
from fundus_runtime.data import load_mask
from fundus_runtime.evaluation.metrics import (
    auc,
    confusion,
    estimate,
    estimate_auc,
    estimate_mean,
    estimate_share,
    quadratic_kappa,
)
from fundus_runtime.evaluation.observe import observe
from fundus_runtime.photograph import open_photograph
from fundus_training.recipes.builtin.sets import key
from fundus_training.run import open_run

FIVE = ("glaucoma", "cataract", "amd", "myopia", "hypertensive_retinopathy")


def probability(one, finding):
    """A photograph with no findings counts as a confident no."""
    return one.result.findings[finding].probability if finding in one.result.findings else 0.0


def called(result, *findings):
    return any(name in result.findings and result.findings[name].positive for name in findings)


def groups(seen):
    return [one.case.group for one in seen]


def rate(seen, test):
    return estimate_share([test(one) for one in seen], groups(seen))


def area(seen, finding, label=None):
    known = [one for one in seen if (label or finding) in one.case.labels]
    labels = [one.case.labels[label or finding] for one in known]
    return estimate_auc(labels, [probability(one, finding) for one in known], groups(known))


def mean_area(seen):
    labels = np.array([[one.case.labels.get(name) for one in seen] for name in FIVE], float)
    said = np.array([[probability(one, name) for one in seen] for name in FIVE])

    def statistic(weights):
        drawn = np.repeat(np.arange(len(seen)), weights.astype(int))
        known = [drawn[np.isfinite(row[drawn])] for row in labels]
        areas = [auc(labels[i, some] == 1, said[i, some]) for i, some in enumerate(known)]
        return None if None in areas else float(np.mean(areas))

    return estimate(statistic, groups(seen))


def overlap(seen, mask):
    drawn = [one for one in seen if mask in one.dice]
    return estimate_mean([one.dice[mask] for one in drawn], groups(drawn))


def kappa(seen):
    graded = [one for one in seen if one.case.grade("dr_grade") is not None]
    truth, said = [one.case.grade("dr_grade") for one in graded], [one.result.dr_grade or 0 for one in graded]
    return estimate(lambda weights: quadratic_kappa(confusion(truth, said, weights)), groups(graded))


def ratio_error(seen):
    """Against estimates that a vision-language model made from enlarged crops, of test photographs only."""
    rows = csv.DictReader(Path(__file__).with_name("cup_ratios.csv").read_text().splitlines())
    ratios = {row["photograph"]: float(row["ratio"]) for row in rows}
    read = [one for one in seen if key(one.case) in ratios and one.result.cup_disc_ratio is not None]
    return estimate_mean(
        [abs(one.result.cup_disc_ratio - ratios[key(one.case)]) for one in read], groups(read)
    )


def blended(donor, host, random, healthy=None):
    """The donor's largest lesion in the host, by Poisson cloning, which training does not use.

    With `healthy`, the same outline is cut from that eye instead.
    """
    into = open_photograph(host.path).decode()
    source = open_photograph((healthy or donor).path).decode()
    source = cv2.resize(
        source,
        (into.shape[1], into.shape[1] * source.shape[0] // source.shape[1]),
        interpolation=cv2.INTER_AREA,
    )
    _, parts, boxes, _ = cv2.connectedComponentsWithStats(
        load_mask(donor, "toxoplasmosis", source.shape[1::-1]).view(np.uint8)
    )
    mask = cv2.dilate(
        (parts == 1 + boxes[1:, 4].argmax()).astype(np.uint8) * 255, np.ones((15, 15), np.uint8)
    )
    mask[source.max(axis=2) < 12] = 0
    x, y, width, height = cv2.boundingRect(mask)
    shrink = min(1.0, 0.55 * min(into.shape[:2]) / max(width, height))
    patch, mask = (
        cv2.resize(one[y : y + height, x : x + width], None, fx=shrink, fy=shrink) for one in (source, mask)
    )
    centre = (np.array(into.shape[1::-1]) / 2 + random.uniform(-0.18, 0.18, 2) * min(into.shape[:2])).astype(
        int
    )
    return cv2.seamlessClone(patch, into, mask, centre.tolist(), cv2.NORMAL_CLONE)


def blends(screener, cases):
    donors = [case for case in cases if case.masks.get("toxoplasmosis")] * 5
    hosts = [case for case in cases if case.normal and case.source in ("odir", "idrid")]
    healthy = [case for case in cases if case.normal and case.source == "otfid"]
    random = np.random.default_rng(0)
    for measure, target, controls in (
        ("Toxoplasmosis lesions blended into other cameras' normal eyes: found", "0.90", [None]),
        ("Healthy patches blended in likewise: called toxoplasmosis", None, healthy),
    ):
        photos = (blended(donor, random.choice(hosts), random, random.choice(controls)) for donor in donors)
        yield (
            measure,
            share((called(result, "toxoplasmosis") for result in screener.screen_many(photos)), donors),
            target,
        )


def pointing(screener, cases, finding, masks):
    """Whether the activation map's peak is on a lesion, give or take half a cell of the map."""
    drawn, hits, chance = [case for case in cases if case.masks.get(masks[0])], [], []
    for case, result in zip(drawn, screener.screen_many(case.path for case in drawn), strict=True):
        heat = result.activation_map(finding, scale=448 / max(result.size))
        lesions = np.any(
            [load_mask(case, name, heat.shape[::-1]) for name in masks if case.masks.get(name)], axis=0
        )
        near = cv2.distanceTransform((~lesions).view(np.uint8), cv2.DIST_L2, 3) <= 16
        hits.append(near.flat[heat.argmax()])
        chance.append(near.mean())
    yield (
        f"Activation map's peak on a lesion: {finding} (chance {np.mean(chance):.2f})",
        share(hits, drawn),
        None,
    )


def figures(screener, cases):
    seen = observe(screener, cases)
    otfid, odir, idrid, crops = (
        [one for one in seen if one.case.source == name]
        for name in ("otfid", "odir", "idrid", "drishti_crops")
    )
    normal = [one for one in odir if one.case.normal]
    named = [one for one in odir if any(one.case.labels.get(name) for name in (*FIVE, "dr_grade>=2"))]
    right = rate(otfid, lambda one: called(one.result, "toxoplasmosis") == one.case.labels["toxoplasmosis"])
    diseased = [
        one
        for one in otfid
        if "toxoplasmosis_active" in one.result.details and "toxoplasmosis_active" in one.case.labels
    ]
    active = (
        [one.case.labels["toxoplasmosis_active"] for one in diseased],
        [one.result.details["toxoplasmosis_active"].probability for one in diseased],
    )
    yield "Toxoplasmosis on OTFID: AUC", area(otfid, "toxoplasmosis"), "0.99"
    yield "Toxoplasmosis on OTFID: accuracy", right, "0.97"
    yield "Active against inactive toxoplasmosis: AUC", estimate_auc(*active, groups(diseased)), None
    yield from blends(screener, cases)
    yield (
        "Normal ODIR eyes called toxoplasmosis",
        rate(normal, lambda one: called(one.result, "toxoplasmosis")),
        "0.01 or less",
    )
    yield "Toxoplasmosis lesion Dice", overlap(otfid, "toxoplasmosis"), "0.80"
    for name in (*FIVE, "other_abnormality"):
        yield f"ODIR AUC: {name}", area(odir, name), "0.95" if name == "glaucoma" else None
    yield "ODIR AUC: mean of the first five", mean_area(odir), "0.96"
    yield "Referable DR AUC: ODIR", area(odir, "diabetic_retinopathy", "dr_grade>=2"), "0.93"
    yield "Referable DR AUC: IDRiD", area(idrid, "diabetic_retinopathy", "dr_grade>=2"), "0.95"
    yield "DR grade on IDRiD: quadratic kappa", kappa(idrid), "0.80"
    yield "Dice: DRISHTI-GS disc", overlap(crops, "disc"), "0.97"
    yield "Dice: DRISHTI-GS cup", overlap(crops, "cup"), "0.90"
    yield "Cup-to-disc ratio on other cameras: distance from model-labelled ones", ratio_error(seen), None
    measured = [one for one in normal if one.result.cup_disc_ratio is not None]
    ratios = [one.result.cup_disc_ratio for one in measured]
    yield "Cup-to-disc ratio: mean of normal ODIR eyes", estimate_mean(ratios, groups(measured)), None
    yield "Dice: IDRiD disc, from the whole photograph", overlap(idrid, "disc"), "0.94"
    yield "Dice: IDRiD exudates", overlap(idrid, "exudates"), None
    yield "Dice: IDRiD haemorrhages", overlap(idrid, "haemorrhages"), None
    yield (
        "ODIR eyes with a named disease not cleared",
        rate(named, lambda one: one.result.decision != "no_referral"),
        "0.90",
    )
    yield "ODIR normal eyes cleared", rate(normal, lambda one: one.result.decision == "no_referral"), "0.80"
    grade_0 = [one for one in idrid if one.case.grade("dr_grade") == 0]
    yield (
        "IDRiD grade 0 eyes cleared",
        rate(grade_0, lambda one: one.result.decision == "no_referral"),
        "0.70",
    )
    diabetic = [one for one in idrid if one.case.labels.get("dr_grade>=1")]
    mistaken = rate(diabetic, lambda one: called(one.result, "toxoplasmosis", "myopia"))
    yield "IDRiD diabetic eyes called toxoplasmosis or myopia", mistaken, None
    yield from pointing(screener, cases, "toxoplasmosis", ["toxoplasmosis"])
    yield from pointing(screener, cases, "diabetic_retinopathy", ["exudates", "haemorrhages"])


if __name__ == "__main__":
    given = arguments(__doc__).parse_args()
    report(
        figures(Screener(given.bundle), open_run(given.run).parts[given.part]), given.bundle, given.into_card
    )
