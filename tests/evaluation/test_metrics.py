import numpy as np
import pytest

from fundus_runtime.evaluation import metrics

reference = pytest.importorskip("sklearn.metrics")


def patients(count):
    return [f"p{number}" for number in range(count)]


@pytest.mark.parametrize("seed", range(10))
def test_measures_match_scikit_learn(seed):
    random = np.random.default_rng(seed)
    labels = random.random(80) < 0.3
    scores = np.round(0.7 * random.random(80) + 0.3 * labels, 1)  # many ties
    said, weights = scores >= 0.5, random.integers(0, 4, 80)
    assert metrics.auc(labels, scores) == pytest.approx(reference.roc_auc_score(labels, scores))
    assert np.allclose(
        metrics.roc_curve(labels, scores), reference.roc_curve(labels, scores, drop_intermediate=False)[:2]
    )
    assert metrics.dice(labels, said) == pytest.approx(reference.f1_score(labels, said))
    assert metrics.brier(labels, scores, weights) == pytest.approx(
        reference.brier_score_loss(labels, scores, sample_weight=weights)
    )
    assert metrics.confusion_measures(metrics.confusion(labels, said, weights)) == pytest.approx(
        {
            "sensitivity": reference.recall_score(labels, said, sample_weight=weights),
            "specificity": reference.recall_score(~labels, ~said, sample_weight=weights),
            "precision": reference.precision_score(labels, said, sample_weight=weights),
            "f1": reference.f1_score(labels, said, sample_weight=weights),
            "accuracy": reference.accuracy_score(labels, said, sample_weight=weights),
            "kappa": reference.cohen_kappa_score(labels, said, sample_weight=weights),
        }
    )
    truth, graded = random.choice([0, 1, 4], (2, 80))  # absent grades keep their distance
    assert metrics.quadratic_kappa(metrics.confusion(truth, graded)) == pytest.approx(
        reference.cohen_kappa_score(truth, graded, labels=range(5), weights="quadratic")
    )


@pytest.mark.parametrize("seed", range(3))
def test_all_draws_at_once_give_the_intervals_of_one_draw_at_a_time(seed):
    random = np.random.default_rng(seed)
    labels, groups = random.random(60) < 0.3, np.array(patients(30) * 2)
    scores = np.round(0.7 * random.random(60) + 0.3 * labels, 1)

    def slowly(weights):
        measures = metrics.confusion_measures(metrics.confusion(labels, scores >= 0.5, weights))
        return measures | {
            "auc": metrics.weighted_auc(labels, scores)(weights),
            "brier": metrics.brier(labels, scores, weights),
            "mean": np.average(scores, weights=weights),
        }

    expected = metrics.estimates(slowly, groups)
    found = metrics.estimate_agreement(labels, scores, scores >= 0.5, groups)
    found |= {
        "auc": metrics.estimate_auc(labels, scores, groups),
        "mean": metrics.estimate_mean(scores, groups),
    }
    for name in ("f1", "kappa", "brier", "auc", "mean"):
        assert vars(found[name]) == pytest.approx(vars(expected[name]))


def test_calibration_error_weighs_each_bin_by_its_size():
    labels, probabilities = [0, 0, 1, 1], [0.1, 0.1, 0.1, 1.0]
    truth, given = np.array(labels, bool), np.array(probabilities)
    error = metrics.estimate_agreement(truth, given, given > 0.5, patients(4))["ece"]
    assert error.value == pytest.approx(0.75 * (1 / 3 - 0.1))
    assert np.allclose(metrics.reliability(labels, probabilities), [(0.1, 1 / 3, 3), (1, 1, 1)])


def test_what_the_data_leaves_undefined_is_none():
    assert metrics.auc([], []) is None
    assert metrics.estimate_auc([1, 1], [0.2, 0.4], patients(2)) is None
    assert metrics.estimate_share([], []) is None
    assert metrics.quadratic_kappa(metrics.confusion([1, 1], [1, 1])) is None


def test_a_perfect_score_gets_the_exact_bound_of_its_patients():
    eyes = patients(10) * 2
    assert metrics.estimate_share([True] * 20, eyes).low == pytest.approx(0.6915, abs=1e-4)
    assert metrics.estimate_share([False] * 20, eyes).high == pytest.approx(0.3085, abs=1e-4)
    three_positives = metrics.estimate_auc([1] * 3 + [0] * 50, [1] * 3 + [0] * 50, patients(53))
    assert (three_positives.value, three_positives.low) == (1, pytest.approx(0.2924, abs=1e-4))


def test_one_patient_shows_nothing():
    assert metrics.estimate_mean([0.4, 0.6], ["a", "a"]) == metrics.Estimate(0.5, 0, 1, 2)


def test_copies_of_a_patient_do_not_narrow_the_interval():
    values = np.random.default_rng(0).random(30)
    once, tenfold = (metrics.estimate_mean(np.tile(values, n), patients(30) * n) for n in (1, 10))
    assert (tenfold.low, tenfold.high) == pytest.approx((once.low, once.high))


def test_intervals_cover_the_truth():
    random = np.random.default_rng(0)
    found = [metrics.estimate_share(random.random(25) < 0.9, patients(25)) for _ in range(60)]
    assert sum(one.low <= 0.9 <= one.high for one in found) >= 55


def test_fifty_thousand_photographs_get_the_textbook_interval():
    hits = np.arange(50_000) % 2
    found = metrics.estimate_mean(hits, patients(50_000))
    assert found.high - found.low == pytest.approx(2 * 1.96 * 0.5 / 50_000**0.5, rel=0.15)
