"""Percentiles of a series of times, with intervals."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

PERCENTILES = {"p50": 0.5, "p90": 0.9, "p99": 0.99}
_BATCHES = 10
_NORMAL_95, _STUDENT_95 = 1.960, 2.262  # Student's t with _BATCHES - 1 degrees of freedom


@dataclass(frozen=True)
class Latency:
    """Milliseconds. An end of a 95% interval is None where there are too few queries to bound it."""

    p50: float
    p90: float
    p99: float
    mean: float
    count: int
    intervals: Mapping[str, tuple[float | None, float | None]] = field(default_factory=dict)


def summarise_latency(milliseconds: Sequence[float] | np.ndarray) -> Latency:
    """`milliseconds` must be in the order measured."""
    times = np.asarray(milliseconds, float)
    ranked = np.sort(times)
    p50, p90, p99 = (round(float(value), 4) for value in np.quantile(ranked, list(PERCENTILES.values())))
    intervals = {name: _interval(times, ranked, share) for name, share in PERCENTILES.items()}
    return Latency(p50, p90, p99, round(float(times.mean()), 4), len(times), intervals)


def _interval(times: np.ndarray, ranked: np.ndarray, share: float) -> tuple[float | None, float | None]:
    """Two order statistics around the percentile, so no distribution is assumed.

    Slow queries come in spells, which the binomial spread ignores. The spread between consecutive batches
    sees them, and the wider of the two is used.
    """
    count = len(times)
    reach = _NORMAL_95 * math.sqrt(share * (1 - share) / count)
    if count >= _BATCHES:
        below = [batch.mean() for batch in np.array_split(times <= np.quantile(ranked, share), _BATCHES)]
        reach = max(reach, _STUDENT_95 * float(np.std(below, ddof=1)) / math.sqrt(_BATCHES))
    ranks = math.floor((share - reach) * count) - 1, math.ceil((share + reach) * count)
    low, high = (round(float(ranked[rank]), 4) if 0 <= rank < count else None for rank in ranks)
    return low, high
