import numpy as np
import pytest
from evaluation.made_up import MANIFEST, prediction, table

from fundus_runtime.evaluation.calibration import fit_readout, fit_readouts


def readout_of(scores, labels):
    return fit_readout([{"a": score} for score in scores], labels, ["a"])


def test_a_readout_recovers_the_true_odds():
    random = np.random.default_rng(0)
    a, b = 3 * random.normal(size=(2, 20_000))
    labels = random.random(20_000) < 1 / (1 + np.exp(-(0.3 * a + 0.8 * b - 1.5)))
    readout = fit_readout([{"a": x, "b": y} for x, y in zip(a, b, strict=True)], labels, ["a", "b"])
    assert [*readout.weights.values(), readout.bias] == pytest.approx([0.3, 0.8, -1.5], abs=0.06)


def test_six_separated_cases_leave_the_readout_near_the_plain_score():
    readout = readout_of([-3, -2, -1, 1, 2, 3], [False] * 3 + [True] * 3)
    assert 1 < readout.weights["a"] < 1.4
    assert readout.bias == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize("labels", [[], [True] * 4, [False] * 4])
def test_without_both_classes_the_readout_is_the_plain_mean(labels):
    readout = fit_readout([{"a": 1, "b": 2}] * len(labels), labels, ["a", "b"])
    assert (readout.weights, readout.bias) == ({"a": 0.5, "b": 0.5}, 0)


def test_a_misleading_score_keeps_a_positive_weight():
    assert 0 < readout_of([5, -5] * 100, [False, True] * 100).weights["a"] < 0.1


def test_photographs_without_a_score_are_left_out():
    assert fit_readout([{"a": -1}, {}, {"a": 2}], [0, 0, 1], ["a"]) == readout_of([-1, 2], [0, 1])


def test_fitting_a_table_changes_only_what_its_labels_can_tell():
    rows = [prediction(score, {"amd": score > 3}, amd=score) for score in np.linspace(0, 6, 200)]
    *gate, amd, myopia = fit_readouts(table(rows)).signals
    assert (*gate, myopia) == (*MANIFEST.signals[:2], MANIFEST.signals[3])
    assert amd.readouts[0].probability({"net/amd": 3}) == pytest.approx(0.5, abs=0.1)
