from dataclasses import replace

import numpy as np
import pytest
from evaluation.made_up import MANIFEST, prediction, signal, table, with_signals

from fundus_runtime.decision import decide
from fundus_runtime.errors import DataError
from fundus_runtime.evaluation.summary import compute_metrics, referral
from fundus_runtime.evaluation.thresholds import set_thresholds, with_thresholds
from fundus_runtime.levels import grade_labels


def thresholds(manifest):
    return {signal.name: signal.threshold for signal in manifest.signals}


def mixed(seed, count=300, gain=1):
    """A third have AMD and a third myopia. A few of each are glared or show no retina."""
    random, rows = np.random.default_rng(seed), []
    for number in range(count):
        labels = {"amd": number % 3 == 0, "myopia": number % 3 == 1}
        scores = {name: gain * (random.normal() + 2 * ill - 1) for name, ill in labels.items()}
        gate = {"glare": 9} if number % 29 == 5 else {"retina": -9} if number % 31 == 7 else {}
        rows.append(prediction(number, labels, **scores, **gate))
    return table(rows)


@pytest.mark.parametrize("sensitivity", [0.5, 0.9, 1])
def test_the_threshold_sits_halfway_between_separated_classes(sensitivity):
    cases = [prediction(score, {"amd": score > 0}, amd=score) for score in (-6, -5, -4, -3, 1, 2, 3, 4)]
    expected = thresholds(MANIFEST) | {"amd": 1 / (1 + np.e)}
    assert thresholds(set_thresholds(table(cases), sensitivity=sensitivity)) == pytest.approx(
        expected, abs=1e-3
    )


@pytest.mark.parametrize("seed", range(20))
def test_the_referral_reaches_the_sensitivity(seed):
    random = np.random.default_rng(seed)
    sensitivity, gain = random.uniform(0.5, 1), random.choice([0.01, 1, 10])  # ties, and saturation
    cases = []
    for number in range(random.integers(8, 120)):
        labels = {"amd": number % 4 == 0, "myopia": number % 4 == 1}
        scores = {name: gain * (random.normal() + 2 * ill - 1) for name, ill in labels.items()}
        cases.append(prediction(number, labels, **scores))
    tuned = set_thresholds(table(cases), sensitivity=sensitivity)
    referred = [decide(tuned, one.result.scores).decision == "refer" for one in cases if not one.case.normal]
    assert np.mean(referred) >= sensitivity
    assert tuned.signals[:2] == MANIFEST.signals[:2]


def test_a_sharp_finding_does_not_pay_for_a_weak_one():
    random = np.random.default_rng(0)
    cases = []
    for number in range(900):
        labels = {"amd": number % 3 == 0, "myopia": number % 3 == 1}
        weak, sharp = random.normal([1.5 * labels["amd"], 4.5 * labels["myopia"] - 2])
        cases.append(prediction(number, labels, amd=weak, myopia=sharp))
    tuned = set_thresholds(table(cases), sensitivity=0.9)
    healthy = [decide(tuned, one.result.scores).findings for one in cases if one.case.normal]
    assert np.mean([one["myopia"].positive for one in healthy]) < 0.03
    assert np.mean([one["amd"].positive for one in healthy]) < 0.35


def test_too_little_data_changes_nothing():
    healthy = [prediction(number, {"amd": False}) for number in range(5)]
    one_patient = [prediction("same", {"amd": True}, amd=3)] * 4
    no_retina = [prediction(f"wall{number}", {"amd": True}, retina=-9) for number in range(4)]
    no_negative = [prediction(number, {"amd": True}, amd=3) for number in range(5)]
    other_disease = [prediction(f"m{number}", {"amd": False, "myopia": True}) for number in range(5)]
    for cases in ([], healthy + one_patient, healthy + no_retina, no_negative, no_negative + other_disease):
        assert set_thresholds(table(cases), sensitivity=0.9) == MANIFEST


def test_a_finding_answers_its_label():
    signals = tuple(replace(one, label="drusen") if one.name == "amd" else one for one in MANIFEST.signals)
    cases = [prediction(score, {"drusen": score > 2}, amd=score) for score in (0, 1, 3, 4)]
    tuned = set_thresholds(table(cases, replace(MANIFEST, signals=signals)), sensitivity=0.9)
    assert thresholds(tuned)["amd"] == pytest.approx(1 / (1 + np.exp(-2)), abs=1e-3)


@pytest.mark.parametrize("seed", range(9))
def test_the_referral_reaches_the_specificity_and_spends_no_more(seed):
    specificity, gain = np.random.default_rng(seed).uniform(0.5, 0.85), (0.01, 1, 2)[seed % 3]
    rows = mixed(seed, gain=gain)
    cleared = referral(rows.under(set_thresholds(rows, specificity=specificity)))["normal_cleared"]["value"]
    assert specificity <= cleared < specificity + 0.04


def test_a_specificity_that_the_gate_forbids_is_refused():
    with pytest.raises(DataError, match=r"at most 9\d of 100 normal eyes"):
        set_thresholds(mixed(0), specificity=0.99)
    with pytest.raises(ValueError, match="not both"):
        set_thresholds(mixed(0), sensitivity=0.9, specificity=0.8)


def test_a_weight_moves_false_alarms_between_findings():
    plain, tilted = (set_thresholds(mixed(0), specificity=0.8, weights=w) for w in (None, {"amd": 3}))
    assert thresholds(tilted)["amd"] < thresholds(plain)["amd"]
    assert thresholds(tilted)["myopia"] > thresholds(plain)["myopia"]
    assert max(thresholds(set_thresholds(mixed(0), sensitivity=0.3, ceiling=0.5)).values()) == 0.5


def test_the_recorded_sensitivity_is_the_one_that_the_figures_give():
    rows = mixed(1)
    tuned = set_thresholds(rows, sensitivity=0.85, only=["amd"])
    measured = compute_metrics(rows.under(tuned))["findings"]["amd"]["sensitivity"]["value"]
    assert [finding.sensitivity for finding in tuned.findings] == [measured, None]
    nine_patients = rows.under(tuned)[:27]
    assert with_thresholds(nine_patients, {"amd": 0.1}).findings[0].sensitivity is None


def test_most_proliferative_eyes_become_urgent_though_a_level_lies_between():
    levels = [f"dr_grade>={level}" for level in (1, 2, 3, 4)]
    manifest = with_signals(
        *(signal(name, "finding" if "2" in name else "detail", urgent="4" in name) for name in levels)
    )
    random, rows = np.random.default_rng(0), []
    for number in range(600):
        grade = int(random.choice(5, p=[0.4, 0.1, 0.3, 0.12, 0.08]))
        seen = grade + random.normal(0, 0.6)
        scores = {name: 2 * (seen - level) - 1 for level, name in enumerate(levels, 1)}
        rows.append(prediction(number, grade_labels("dr_grade", grade, 4), **scores))
    rows = table(rows, manifest)

    def urgent(predictions, grade):
        graded = predictions.where(lambda row: row.case.grade("dr_grade") == grade)
        return np.mean([row.result.urgency == "urgent" for row in graded])

    tuned = rows.under(set_thresholds(rows, sensitivity=0.9))
    assert urgent(rows, 4) < 0.4
    assert urgent(tuned, 4) >= 0.8
    assert urgent(tuned, 2) < 0.05
