from dataclasses import replace

import numpy as np
import pytest

from fundus_edge import load_bundle
from fundus_runtime.decision import DEFECTS, SYMPTOMS, decide
from fundus_runtime.disc import measure_disc
from fundus_runtime.regions import Region

MANIFEST = load_bundle().manifest
NAMES = [
    f"{network.name}/{name}" for network in MANIFEST.networks for name in (*network.scores, *network.probes)
]


def scores(*positive):
    return {
        name: 20.0 if name.partition("/")[2] in ("retina", "vessels", *positive) else -20.0 for name in NAMES
    }


@pytest.mark.parametrize(
    ("positive", "decision", "urgency"),
    [
        ((), "no_referral", None),
        (("dr_grade>=1",), "no_referral", None),
        (("toxoplasmosis_active",), "no_referral", None),
        (("glare",), "retake", None),
        (("cataract", "out_of_focus"), "refer", "routine"),
        (("toxoplasmosis",), "refer", "routine"),
        (("glaucoma", "toxoplasmosis_active"), "refer", "routine"),
        (("toxoplasmosis", "toxoplasmosis_active"), "refer", "urgent"),
        (("retinal_detachment",), "refer", "urgent"),
        (("vascular_occlusion",), "refer", "routine"),
        (("vascular_occlusion", "artery_occlusion"), "refer", "urgent"),
        (("amd", "wet_amd"), "refer", "urgent"),
        (("other_abnormality", "disc_swelling"), "refer", "urgent"),
        (("dr_grade>=2", "dr_grade>=3"), "refer", "routine"),
        (("dr_grade>=2", "dr_grade>=3", "dr_grade>=4"), "refer", "urgent"),
    ],
)
def test_the_decision_table(positive, decision, urgency):
    verdict = decide(MANIFEST, scores(*positive))
    assert (verdict.decision, verdict.urgency, len(verdict.findings)) == (decision, urgency, 11)


def test_no_retina_has_no_findings():
    verdict = decide(MANIFEST, scores("cataract") | {"fundus/retina": -40.0})
    assert (verdict.decision, verdict.findings, verdict.defects) == ("retake", {}, ("not_retina",))


def test_a_doubtful_retina_can_be_referred_and_is_never_cleared():
    doubt = {"fundus/retina": 2.5, "fundus/vessels": 1.0}
    assert decide(MANIFEST, scores() | doubt).defects == ("unclear",)
    assert decide(MANIFEST, scores("cataract") | doubt).decision == "refer"


def test_a_retake_names_the_cause_before_its_effect():
    assert decide(MANIFEST, scores("too_dark"), ["no_disc"]).reasons == (
        DEFECTS["too_dark"],
        DEFECTS["no_disc"],
    )


def test_a_cleared_patient_reads_only_of_findings_that_are_seldom_missed():
    measured = {"glaucoma": 0.7, "diabetic_retinopathy": 0.9, "hypertensive_retinopathy": 0.69}
    signals = tuple(replace(s, sensitivity=measured.get(s.name)) for s in MANIFEST.signals)
    cleared = decide(replace(MANIFEST, signals=signals), scores())
    assert cleared.ruled_out == ("glaucoma", "diabetic_retinopathy")
    assert cleared.reasons == ("No signs found of: glaucoma, diabetic retinopathy", SYMPTOMS)
    mild = decide(replace(MANIFEST, signals=signals), scores("dr_grade>=1"))
    assert (mild.decision, mild.advice, mild.ruled_out) == ("no_referral", ("mild_dr",), ("glaucoma",))
    assert "screen again" in mild.reasons[0]


def test_any_scores_give_a_consistent_verdict():
    random = np.random.default_rng(0)
    for _ in range(2000):
        verdict = decide(
            MANIFEST, dict(zip(NAMES, random.normal(-4, 4, len(NAMES)), strict=True)) | {"fundus/retina": 30}
        )
        positive = any(answer.positive for answer in verdict.findings.values())
        assert (verdict.decision == "refer") == positive
        assert (verdict.decision == "no_referral") == (not positive and not verdict.defects)
        assert (verdict.grades["dr_grade"] >= 2) == verdict.findings["diabetic_retinopathy"].positive


def oval(x, y, half_width, half_height):
    rows, columns = np.indices((80, 80))
    logits = 8 * (1 - np.hypot((columns - x) / half_width, (rows - y) / half_height))
    return Region(logits.astype(np.float32), np.eye(2, 3))


def test_disc_measures_follow_the_eye():
    disc, cup = oval(40, 40, 25, 30), oval(35, 37, 10, 12)
    right, left, unknown = (measure_disc(disc, cup, eye) for eye in ("right", "left", None))
    assert right.cup_disc_ratio == pytest.approx(0.4, abs=0.01)
    assert (right.inferior, right.superior) == pytest.approx((21 / 60, 15 / 60), abs=0.01)
    assert (right.nasal, right.temporal) == (left.temporal, left.nasal) == pytest.approx((0.4, 0.2), abs=0.01)
    assert (unknown.nasal, unknown.temporal, unknown.follows_isnt) == (None, None, None)


def test_a_region_lands_on_the_photographs_own_pixels():
    logits = np.full((8, 8), -5, np.float32)
    logits[2:4, 5:8] = 5
    region = Region.over(logits, 32, np.array([[10, 0, 104.5], [0, 10, 4.5]]))  # the frame starts at x = 100
    rows, columns = np.nonzero(region.enlarge((420, 320)) > 0)
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (80, 159, 300, 419)
    assert region.circle()[:2] == (359.5, 119.5)


def test_a_disc_of_one_faint_cell_is_still_measurable():
    logits = np.full((40, 40), -8, np.float32)
    logits[7, 9] = 0.06
    speck = Region(logits, np.eye(2, 3))
    assert measure_disc(speck, speck, "left").cup_disc_ratio == 1


def test_the_built_in_model_names_no_finding_that_its_card_shows_to_be_often_missed():
    tested = MANIFEST.card["evaluation"]["findings"]
    named = decide(MANIFEST, scores()).ruled_out
    assert "diabetic_retinopathy" in named
    assert min(tested[name]["sensitivity"]["value"] for name in named) >= 0.7
