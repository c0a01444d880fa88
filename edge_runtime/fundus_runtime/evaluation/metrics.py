"""Measures of agreement with labels, and their 95% intervals by patient.

`weights` say how many times each photograph counts, which is how a bootstrap draw is given.
A measure that the data leaves undefined is None.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

_TAIL = 0.025
_Z = 1.959964
_CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    n: int  # photographs

    def to_dict(self) -> dict[str, float]:
        rounded = {name: round(getattr(self, name), 4) for name in ("value", "low", "high")}
        return rounded | {"n": self.n}


def auc(labels: ArrayLike, scores: ArrayLike) -> float | None:
    """The area under the ROC curve. Ties count half."""
    return weighted_auc(labels, scores)(None)


def roc_curve(labels: ArrayLike, scores: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates from (0, 0) to (1, 1). Both classes must be present."""
    counts = _tally(labels, scores)(None)[::-1]
    rates = np.vstack([[0, 0], counts.cumsum(axis=0) / counts.sum(axis=0)])
    return rates[:, 0], rates[:, 1]


def dice(a: np.ndarray, b: np.ndarray) -> float:
    """Of two boolean masks; 1 if both are empty."""
    total = np.count_nonzero(a) + np.count_nonzero(b)
    return float(2 * np.count_nonzero(a & b) / total) if total else 1.0


def confusion(truth: ArrayLike, said: ArrayLike, weights: np.ndarray | None = None) -> np.ndarray:
    """Counts with the truth in rows and the model in columns, for booleans or grades from 0."""
    truth, said = np.asarray(truth, int), np.asarray(said, int)
    size = max(truth.max(initial=1), said.max(initial=1)) + 1
    return np.bincount(truth * size + said, weights, size * size).reshape(size, size)


def quadratic_kappa(matrix: np.ndarray) -> float | None:
    """Of a confusion matrix. With two classes it is Cohen's kappa."""
    grades = np.arange(len(matrix))
    return _kappa(matrix, (grades[:, None] - grades) ** 2)


def cohen_kappa(matrix: np.ndarray) -> float | None:
    return _kappa(matrix, 1 - np.eye(len(matrix)))


def _kappa(matrix: np.ndarray, penalty: np.ndarray) -> float | None:
    by_chance = (penalty * np.outer(matrix.sum(axis=1), matrix.sum(axis=0))).sum()
    return _ratio(by_chance - (penalty * matrix).sum() * matrix.sum(), by_chance)


def confusion_measures(matrix: np.ndarray) -> dict[str, float | None]:
    (cleared, alarms), (missed, found) = matrix
    return {
        "sensitivity": _ratio(found, found + missed),
        "specificity": _ratio(cleared, cleared + alarms),
        "precision": _ratio(found, found + alarms),
        "f1": _ratio(2 * found, 2 * found + alarms + missed),
        "accuracy": _ratio(found + cleared, matrix.sum()),
        "kappa": quadratic_kappa(matrix),
    }


def brier(labels: ArrayLike, probabilities: ArrayLike, weights: np.ndarray | None = None) -> float:
    return float(np.average(np.subtract(probabilities, labels, dtype=float) ** 2, weights=weights))


def reliability(labels: ArrayLike, probabilities: ArrayLike) -> list[tuple[float, float, int]]:
    """The mean probability, the share of positives and the count of each bin that holds any."""
    bins = _bins(probabilities)
    said, seen = (np.bincount(bins, np.asarray(values, float)) for values in (probabilities, labels))
    return [(float(said[i] / n), float(seen[i] / n), int(n)) for i, n in enumerate(np.bincount(bins)) if n]


def estimate(
    statistic: Callable[[np.ndarray], float | None], groups: Sequence[str] | np.ndarray, seed: int = 0
) -> Estimate | None:
    """`statistic(weights)` with a percentile bootstrap that draws whole groups (patients)."""
    return estimates(lambda weights: {"": statistic(weights)}, groups, seed)[""] if len(groups) else None


def estimates(
    statistics: Callable[[np.ndarray], Mapping[str, float | None]],
    groups: Sequence[str] | np.ndarray,
    seed: int = 0,
) -> dict[str, Estimate | None]:
    """As `estimate`, for several measures on the same draws."""
    members, draws = _bootstrap(groups, seed)
    rows = [statistics(weights[members].astype(int)) for weights in draws]
    return {
        name: _interval(np.array([row[name] for row in rows], float), len(members), draws.shape[1])
        for name in rows[0]
    }


def estimates_at_once(
    statistics: Callable[[np.ndarray], Mapping[str, np.ndarray]], groups: Sequence[str] | np.ndarray
) -> dict[str, Estimate | None]:
    """As `estimates`, but `statistics` takes draws × photographs, and gives NaN where it is undefined."""
    members, draws = _bootstrap(groups, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        values = statistics(draws[:, members])
    return {name: _interval(drawn, len(members), draws.shape[1]) for name, drawn in values.items()}


def _bootstrap(groups: Sequence[str] | np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each photograph's patient, and how often each draw (a row) takes each patient."""
    names, members = np.unique(groups, return_inverse=True)
    # A large set's intervals are narrow, so fewer draws place them as exactly.
    return members, _draws(len(names), int(np.clip(2_000_000 // len(members), 200, 1000)), seed)


@lru_cache(maxsize=4)
def _draws(patients: int, count: int, seed: int) -> np.ndarray:
    """The first row takes every patient once: it is the data itself."""
    draws = np.ones((count + 1, patients), np.float32)
    taken = np.random.default_rng(seed).integers(patients, size=(count, patients), dtype=np.int32)
    for row, patients_taken in zip(draws[1:], taken, strict=True):
        row[:] = np.bincount(patients_taken, minlength=patients)
    return draws


def _interval(values: np.ndarray, photographs: int, patients: int) -> Estimate | None:
    """`values` are the data's own, and then the draws'."""
    value, drawn = float(values[0]), values[1:][np.isfinite(values[1:])]
    if not math.isfinite(value):
        return None
    low, high = np.quantile(drawn, (_TAIL, 1 - _TAIL)) if patients > 1 else (0, 1)
    found = Estimate(value, float(min(low, value)), float(max(high, value)), photographs)
    return widen_at_the_ends(found, patients)


def widen_at_the_ends(found: Estimate, patients: int) -> Estimate:
    """Every draw of a perfect score is perfect, so at 0 and 1 use Clopper and Pearson's exact bound."""
    bound = _TAIL ** (1 / patients)
    if found.value == 1:
        return replace(found, low=min(found.low, bound))
    return replace(found, high=max(found.high, 1 - bound)) if found.value == 0 else found


def estimate_auc(labels: ArrayLike, scores: ArrayLike, groups: Sequence[str] | np.ndarray) -> Estimate | None:
    truth, order = np.asarray(labels, bool), np.asarray(scores, float)
    if not 0 < truth.sum() < len(truth):
        return None
    negatives = np.flatnonzero(~truth)[np.argsort(order[~truth])]
    below, up_to = (np.searchsorted(order[negatives], order[truth], side) for side in ("left", "right"))

    def area(weights: np.ndarray) -> dict[str, np.ndarray]:
        beaten = np.pad(weights[:, negatives].cumsum(axis=1), ((0, 0), (1, 0)))
        positives = weights[:, truth].astype(float)
        wins = (positives * (beaten[:, below] + beaten[:, up_to])).sum(axis=1) / 2
        return {"": wins / (positives.sum(axis=1) * beaten[:, -1])}

    found = estimates_at_once(area, groups)[""]
    return found and widen_at_the_ends(found, rarer_class(labels, groups))


def estimate_mean(values: ArrayLike, groups: Sequence[str] | np.ndarray) -> Estimate | None:
    """Of values from 0 to 1, such as each photograph's Dice."""
    if not len(groups):
        return None
    members, draws = _bootstrap(groups, 0)
    by_patient = np.stack([np.bincount(members, np.asarray(values, float)), np.bincount(members)])
    totals, counts = np.einsum("dp,kp->kd", draws, by_patient)
    return _interval(totals / counts, len(members), draws.shape[1])


def estimate_share(hits: ArrayLike, groups: Sequence[str] | np.ndarray) -> Estimate | None:
    """The share that is true. Never narrower than Wilson's interval: with few misses the bootstrap is."""
    if (found := estimate_mean(hits, groups)) is None:
        return None
    share, pull = found.value, _Z**2 / found.n
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = ((share + pull / 2 + side) / (1 + pull) for side in (-reach, reach))
    return replace(found, low=max(min(found.low, low), 0.0), high=min(max(found.high, high), 1.0))


def estimate_agreement(
    labels: np.ndarray, probabilities: np.ndarray, predicted: np.ndarray, groups: np.ndarray
) -> dict[str, Estimate | None]:
    """F1, Cohen's kappa, the Brier score, and the expected calibration error over ten bins of equal width."""
    gaps = probabilities - labels
    cells = np.eye(4)[2 * labels + predicted]
    columns = np.column_stack(
        [cells, gaps**2, np.eye(_CALIBRATION_BINS)[_bins(probabilities)] * gaps[:, None]]
    )

    def statistics(weights: np.ndarray) -> dict[str, np.ndarray]:
        cleared, alarms, missed, found, squares, *bins = (weights @ columns).T
        total = cleared + alarms + missed + found
        by_chance = (found + alarms) * (alarms + cleared) + (found + missed) * (missed + cleared)
        return {
            "f1": 2 * found / (2 * found + alarms + missed),
            "kappa": 2 * (found * cleared - alarms * missed) / by_chance,
            "brier": squares / total,
            "ece": np.abs(bins).sum(axis=0) / total,
        }

    rarer = rarer_class(labels, groups)
    found = estimates_at_once(statistics, groups)
    return {name: estimate and widen_at_the_ends(estimate, rarer) for name, estimate in found.items()}


def rarer_class(labels: ArrayLike, groups: Sequence[str] | np.ndarray) -> int:
    """How many patients the rarer of the two classes has."""
    truth = np.asarray(labels, bool)
    return min(len(np.unique(np.asarray(groups)[side])) for side in (truth, ~truth))


def _tally(labels: ArrayLike, scores: ArrayLike) -> Callable[[np.ndarray | None], np.ndarray]:
    """Sorts once. The function counts negatives and positives at each distinct score, lowest first."""
    distinct, ranks = np.unique(np.asarray(scores, float), return_inverse=True)
    cells = 2 * ranks + np.asarray(labels, bool)
    return lambda weights: np.bincount(cells, weights, 2 * len(distinct)).reshape(-1, 2)


def weighted_auc(labels: ArrayLike, scores: ArrayLike) -> Callable[[np.ndarray | None], float | None]:
    """The AUC as a function of the weights."""
    tally = _tally(labels, scores)

    def area(weights: np.ndarray | None) -> float | None:
        negatives, positives = tally(weights).T
        beaten = negatives.cumsum() - negatives / 2
        return _ratio((positives * beaten).sum(), positives.sum() * negatives.sum())

    return area


def _bins(probabilities: ArrayLike) -> np.ndarray:
    return np.minimum((np.asarray(probabilities) * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
