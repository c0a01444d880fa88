"""What `evaluate` tells a clinic: figures by eye and patient, mistakes, and the verdict."""

import math
from dataclasses import replace
from itertools import count, product

import numpy as np
import pytest
from evaluation.made_up import prediction, relabelled, signal, table, with_signals

from fundus_runtime.dust import Dust
from fundus_runtime.evaluation.metrics import estimate_share
from fundus_runtime.evaluation.mistakes import KINDS, find_mistakes
from fundus_runtime.evaluation.screening import predictive_value, screening
from fundus_runtime.evaluation.summary import compute_metrics
from fundus_runtime.evaluation.trust import judge_trust

ILL, WELL = {"amd": True}, {"amd": False}
NUMBERS = count()


def many(number, labels, **scores):
    return [prediction(next(NUMBERS), labels, **scores) for _ in range(number)]


def eye(patient, side, labels, **scores):
    return relabelled(prediction(patient, labels, **scores), eye=side)


def test_eyes_and_patients_follow_the_stations_rule():
    rows = [
        *(eye("a", "right", ILL), eye("a", "left", WELL, amd=3)),  # referred, for the wrong eye
        *(eye("b", "right", WELL, amd=3, glare=9), eye("b", "right", WELL), eye("b", "left", WELL)),
        *(eye("c", "right", WELL, glare=9), eye("c", "left", WELL)),
        *(eye("d", "right", ILL, amd=3), eye("d", "right", ILL)),  # the other eye is not in the data
        eye("e", "left", WELL),
        *(eye("f", "right", WELL), relabelled(eye("f", "left", {}), normal=None)),
    ]
    found = screening(table(rows))
    assert found["eye"]["diseased"] == {"refer": 1, "retake": 0, "no_referral": 1}
    assert found["eye"]["normal"] == {"refer": 1, "retake": 1, "no_referral": 5}
    assert found["patient"]["diseased"] == {"refer": 2, "retake": 0, "no_referral": 0}
    assert found["patient"]["normal"] == {"refer": 0, "retake": 1, "no_referral": 2}


def test_with_one_photograph_an_eye_the_figures_are_those_by_photograph():
    figures = compute_metrics(table([*many(7, ILL, amd=3), *many(2, ILL, glare=9), *many(9, WELL)]))
    assert figures["screening"]["eye"]["sensitivity"] == figures["referral"]["diseased_referred"]
    assert figures["screening"]["patient"] is None


def test_predictive_values_follow_the_prevalence():
    rows = [
        *many(45, ILL, amd=3),
        *many(5, ILL),
        *many(10, WELL, amd=3),
        *many(35, WELL),
        *many(5, WELL, glare=9),
    ]
    own, rare = (screening(table(rows), prevalence)["eye"] for prevalence in (None, 0.1))
    assert (own["ppv"]["value"], own["npv"]["value"]) == pytest.approx((45 / 55, 35 / 40), abs=1e-4)
    assert (rare["ppv"]["value"], rare["npv"]["value"]) == pytest.approx((9 / 27, 63 / 64), abs=1e-4)
    perfect = screening(table([*many(10, ILL, amd=3), *many(10, WELL)]), 0.1)["eye"]["ppv"]
    assert (perfect["value"], perfect["low"] < 0.3) == (1, True)


@pytest.mark.parametrize(("sensitivity", "false_alarms"), [(0.85, 0.15), (0.6, 0.3), (0.95, 0.03)])
def test_the_interval_of_a_predictive_value_covers_the_truth(sensitivity, false_alarms):
    """Summed over every outcome of 40 diseased and 40 normal patients."""
    shares = [estimate_share(np.arange(40) < hits, list(map(str, range(40)))) for hits in range(41)]
    truth, covered = sensitivity / (sensitivity + 9 * false_alarms), 0

    def chance(hits, share):
        return math.comb(40, hits) * share**hits * (1 - share) ** (40 - hits)

    for found, alarms in product(range(1, 41), range(41)):
        ppv = predictive_value(1 / 9, shares[found], shares[alarms])
        if ppv.low <= truth <= ppv.high:
            covered += chance(found, sensitivity) * chance(alarms, false_alarms)
    assert covered >= 0.95


def test_every_kind_of_mistake_is_found_and_nothing_else():
    manifest = with_signals(signal("wet", "detail", of="amd", urgent=True))
    wet, dry = {"amd": True, "wet": True}, {"amd": True, "wet": False}
    wrong = {
        "missed": prediction(0, wet, wet=9),
        "urgency_missed": prediction(1, wet, amd=3, wet=-9),
        "unfit_cleared": relabelled(prediction(2, WELL), gradable=False),
        "false_referral": prediction(3, WELL, myopia=3),
        "false_urgency": prediction(4, dry, amd=3, wet=9),
        "retaken": prediction(5, ILL, retina=-9),
        "wrong_finding": prediction(6, ILL, myopia=3),
    }
    right = [
        prediction(7, wet, amd=3, wet=9),
        prediction(8, ILL, amd=3, wet=9),  # the labels do not say whether it is wet
        prediction(9, WELL),
        relabelled(prediction(10, WELL, glare=9), gradable=False),
    ]
    rows = table([*right, *reversed(wrong.values())], manifest)
    found = find_mistakes(rows)
    assert [(one.kind, one.row.case) for one in found] == [(kind, wrong[kind].case) for kind in KINDS]
    assert (found[-1].labelled, found[-1].given) == ("amd", "amd 0.00, under 0.50; myopia 0.95, over 0.50")
    urgency = compute_metrics(rows)["urgency"]
    assert (urgency["sensitivity"]["n"], urgency["sensitivity"]["value"]) == (3, 0.3333)


def judged(rows, **more):
    trust = judge_trust(table(rows), compute_metrics(table(rows)), **more)
    return trust.code, trust.action


def test_the_verdict_and_its_next_step():
    found, cleared = many(40, ILL, amd=3), many(40, WELL)
    alarms, dust = many(20, WELL, amd=1), [Dust((9, 9), (), ())]
    assert judged([*found, *cleared]) == ("trusted", "monitor")
    assert judged([*found[:12], *cleared]) == ("promising", "label_more")
    assert judged([*found[:9], *cleared]) == judged(found) == ("unknown", "label_more")
    assert judged([*found, *cleared], seen=9) == ("unknown", "use_other_patients")
    assert judged([*found, *cleared, *alarms]) == ("not_trusted", "calibrate")
    assert judged([*found, *cleared, *alarms], dust=dust) == ("not_trusted", "clean_lens")
    assert judged([*found, *cleared, *many(20, WELL, glare=9)]) == ("not_trusted", "improve_photographs")
    assert judged([*found, *cleared, *many(20, ILL)]) == ("not_trusted", "train")
    assert judged([*cleared, *many(20, {"rop": True})]) == ("not_trusted", "train")
    assert judged(alarms) == ("not_trusted", "label_more")
    assert judged([relabelled(row, normal=None) for row in found]) == ("unknown", "label_more")


def test_one_bad_camera_is_not_hidden_by_a_good_one():
    good = [*many(100, ILL, amd=3), *many(100, WELL)]
    bad = [replace(row, case=replace(row.case, camera="phone")) for row in many(8, ILL)]
    rows = table([*good, *bad])
    assert "Do not rely on it for phone" in judge_trust(rows, compute_metrics(rows)).verdict


def test_a_good_referral_does_not_hide_a_disease_that_is_missed():
    unfit = [relabelled(row, gradable=False) for row in many(8, WELL)]
    rows = table([*many(200, ILL, amd=3), *many(100, WELL), *many(8, {"myopia": True}), *unfit])
    verdict = judge_trust(rows, compute_metrics(rows)).verdict
    assert "It often fails to name: myopia." in verdict
    assert "It clears 100% of the photographs that are unfit" in verdict
