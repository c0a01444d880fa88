"""Choosing what goes into a batch. A sampler sees the training part alone."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

import cv2
import numpy as np

from fundus_runtime.data.case import Case
from fundus_training.cache import Cache
from fundus_training.example import Draw, Example, Random

Item = TypeVar("Item")
Blend = Sequence[tuple[Case, float]]  # photographs with the same labels, and the share of each in one example
_THUMBNAIL, _COMPONENTS, _TAG = (24, 24), 32, 1e-6


class Sampler(Generic[Item]):
    """Items drawn by weight, with replacement."""

    def __init__(self, items: Sequence[Item], weights: Sequence[float] | None = None) -> None:
        self.items = items
        self._bounds = np.cumsum(np.ones(len(items)) if weights is None else weights)

    def __len__(self) -> int:
        return len(self.items)

    def __call__(self, random: Random) -> Item:
        return self.items[int(np.searchsorted(self._bounds, random.random() * self._bounds[-1], "right"))]


def balanced(cases: Sequence[Case], power: float = 1.0) -> Sampler[Case]:
    """A case weighs by the rarest thing that it shows. At power 1, classes come up equally often."""
    return Sampler(cases, _rarities(cases, power))


def _rarities(cases: Sequence[Case], power: float = 1.0) -> list[float]:
    shown = [_shown(case) for case in cases]
    counts = Counter(kind for kinds in shown for kind in kinds)
    # The floor keeps a class of two photographs from filling a third of every batch.
    return [max(len(cases) / 50, min(counts[kind] for kind in kinds)) ** -power for kinds in shown]


def _shown(case: Case) -> list[Hashable]:
    kinds: list[Hashable] = [name for name, value in case.labels.items() if value]
    kinds += [("mask", name) for name, parts in case.masks.items() if parts]
    return kinds or [None]


def mixture(shares: Sequence[tuple[float, Draw]]) -> Draw:
    """Each example comes from one of several draws, by their shares."""
    sampler = Sampler([draw for _, draw in shares], [share for share, _ in shares])

    def draw(random: Random, size: int) -> Example:
        return sampler(random)(random, size)

    return draw


def smote_tomek(cases: Sequence[Case], cache: Cache, seed: int) -> Sampler[Blend]:
    """Neighbours are found among thumbnails, and blended later at whatever size the network reads."""
    from sklearn.decomposition import PCA

    small = [cv2.resize(cache.load(case).pixels, _THUMBNAIL, interpolation=cv2.INTER_AREA) for case in cases]
    reduction = PCA(min(_COMPONENTS, len(cases)), random_state=seed)
    points = reduction.fit_transform(np.reshape(small, (len(cases), -1)) / 255)
    classes = np.unique([repr(sorted(case.labels.items())) for case in cases], return_inverse=True)[1]
    return Sampler([[(cases[i], share) for i, share in blend] for blend in resampled(points, classes, seed)])


def resampled(points: np.ndarray, classes: np.ndarray, seed: int) -> list[list[tuple[int, float]]]:
    """SMOTE, then Tomek links. A class too small to grow, or that the links would empty, stays as it is."""
    from imblearn.combine import SMOTETomek
    from imblearn.over_sampling import SMOTE
    from scipy import sparse

    counts = np.bincount(classes)
    if np.count_nonzero(counts) < 2:
        return [[(index, 1.0)] for index in range(len(points))]
    grown = {label: int(counts.max()) for label in np.flatnonzero(counts > 1).tolist()}
    neighbours = min(5, min((int(counts[label]) for label in grown), default=2) - 1)
    smote = SMOTE(sampling_strategy=grown, k_neighbors=neighbours, random_state=seed)
    # Each point carries a faint tag of its own, from which a new point's parents and shares are read back.
    tagged = sparse.hstack([points, _TAG * sparse.eye(len(points))], "csr")
    made, kept = SMOTETomek(smote=smote).fit_resample(tagged, classes)
    tags = sparse.csr_matrix(made[:, points.shape[1] :] / _TAG)
    blends = [list(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in tags]
    return blends + [[(index, 1.0)] for index in np.flatnonzero(~np.isin(classes, kept)).tolist()]


SAMPLERS: dict[str, Callable[[Sequence[Case], Cache, int], Sampler[Blend]]] = {
    "balanced": lambda cases, cache, seed: Sampler([[(case, 1.0)] for case in cases], _rarities(cases)),
    "uniform": lambda cases, cache, seed: Sampler([[(case, 1.0)] for case in cases]),
    "smote-tomek": smote_tomek,
}
