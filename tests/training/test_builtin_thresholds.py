"""The builtin recipe's gate and thresholds, on the scores of a made-up network whose answers are known."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from fundus_runtime.data.case import DR_TOP_GRADE, Case
from fundus_runtime.decision import decide
from fundus_runtime.evaluation.predictions import Predictions
from fundus_runtime.levels import grade_labels
from fundus_training.recipes.builtin import recipe
from fundus_training.recipes.builtin.labels import DISEASES
from fundus_training.recipes.builtin.thresholds import SPECIFICITY
from fundus_training.run import Settings

SIGNALS = recipe.plan(Path(), Settings(), {}, None).plan.signals
# How many of every 100 eyes have each, and how far that lifts its logit above the noise.
ILLS = {"glaucoma": (8, 2.5), "cataract": (6, 5), "hypertensive_retinopathy": (5, 0.5), "dr_grade": (20, 4)}
HEALTHY = {f"{spec.name}/{name}": -5.0 for spec in (recipe.FUNDUS, recipe.DISC) for name in spec.scores}
HEALTHY |= {"fundus/retina": 6.0, "fundus/vessels": 6.0, "disc/retina": 6.0, "disc/cup_size": -2.0}


def eye(random, number):
    ill = random.choice([*ILLS, ""], p=[*(count / 100 for count, _ in ILLS.values()), 0.61])
    source = "eyepacs" if ill in ("", "dr_grade") and number % 3 == 0 else "odir"
    grade = int(random.integers(2, 5)) if ill == "dr_grade" else 0
    labels = {name: name == ill for name in DISEASES} if source == "odir" else {}
    labels |= grade_labels("dr_grade", grade, DR_TOP_GRADE)
    scores = {name: value + random.normal() for name, value in HEALTHY.items()}
    for name in scores:
        label = name.partition("/")[2].replace("cup_size", "glaucoma")
        scores[name] += ILLS[ill][1] if labels.get(label) else 0
    if ill in ("dr_grade", "hypertensive_retinopathy"):  # the catch-all sees what is in the retina
        scores["fundus/other_abnormality"] += ILLS[ill][1] * 0.75
    if source == "eyepacs":  # this camera makes every eye look a little diabetic
        scores["fundus/dr_grade>=2"] += 1
    normal = None if source == "eyepacs" and not ill else not ill
    return Case(
        Path(f"{number}.jpg"), f"{number}.jpg", source, str(number), labels=labels, normal=normal
    ), scores


def clinic(seed, count=900):
    random = np.random.default_rng(seed)
    return Predictions.from_scores(
        SIGNALS, *zip(*(eye(random, number) for number in range(count)), strict=True)
    )


@pytest.fixture(scope="module")
def manifest():
    table = clinic(0)
    networks = tuple(spec.network("int8") for spec in (recipe.FUNDUS, recipe.DISC))
    return recipe.calibrate(None, table.under(replace(table.manifest, networks=networks)))


def test_other_patients_get_the_specificity_on_each_camera(manifest):
    others = clinic(1).under(manifest)
    for source in ("odir", "eyepacs"):
        healthy = [row for row in others if row.case.source == source and row.case.normal is not False]
        assert np.mean([row.result.decision == "no_referral" for row in healthy]) > SPECIFICITY - 0.12
    diabetic = [row for row in others if row.case.labels["dr_grade>=2"]]
    assert np.mean([row.result.decision == "refer" for row in diabetic]) > 0.95


def test_a_cleared_patient_is_not_told_of_a_weak_or_unmeasured_finding(manifest):
    assert set(decide(manifest, HEALTHY).ruled_out) == {"glaucoma", "cataract", "diabetic_retinopathy"}


def test_a_large_cup_alone_can_refer(manifest):
    assert decide(manifest, HEALTHY | {"disc/cup_size": 6.0}).signs == ("glaucoma",)


def test_a_finding_that_no_patient_had_still_refers(manifest):
    assert decide(manifest, HEALTHY | {"fundus/retinal_detachment": 0.0}).urgency == "urgent"


def test_the_gate_refuses_tissue_and_does_not_clear_a_doubtful_retina(manifest):
    no_disc = {name: value for name, value in HEALTHY.items() if name.startswith("fundus/")}
    tissue = decide(
        manifest, no_disc | {"fundus/retina": 2.0, "fundus/vessels": -4.0, "fundus/cataract": 5.0}
    )
    assert (tissue.defects, tissue.findings) == (("not_retina",), {})
    assert decide(manifest, HEALTHY | {"fundus/vessels": -3.0}).defects == ("unclear",)
    assert decide(manifest, HEALTHY | {"fundus/poor_quality": 0.5}).decision == "retake"
