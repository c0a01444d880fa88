"""Which training photographs go into a batch. Samplers see the training part of one round alone."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import cv2
import numpy as np
from imblearn.combine import SMOTETomek
from imblearn.over_sampling import SMOTE
from scipy import sparse
from sklearn.decomposition import PCA

from fundus_runtime.data.case import Case
from fundus_training.example import Random
from fundus_training.methods.study import Study
from fundus_training.sampling import Urn

# Photographs of one class, by their place in the list, and the share of each in one example.
Blend = Sequence[tuple[int, float]]
_THUMBNAIL, _COMPONENTS = 24, 32
_TAG = 1e-6


def uniform(cases: Sequence[Case], classes: np.ndarray, study: Study) -> Urn[Blend]:
    return Urn([[(index, 1.0)] for index in range(len(cases))])


def balanced(cases: Sequence[Case], classes: np.ndarray, study: Study) -> Urn[Blend]:
    return Urn(uniform(cases, classes, study).items, (1 / np.bincount(classes)[classes]).tolist())


def smote_tomek(cases: Sequence[Case], classes: np.ndarray, study: Study) -> Urn[Blend]:
    """Neighbours are found among thumbnails, and blended later at whatever size the network reads."""
    side = (_THUMBNAIL, _THUMBNAIL)
    small = [cv2.resize(study.cache.load(case).pixels, side, interpolation=cv2.INTER_AREA) for case in cases]
    reduce = PCA(min(_COMPONENTS, len(cases)), random_state=study.seed)
    return Urn(
        resampled(reduce.fit_transform(np.reshape(small, (len(cases), -1)) / 255), classes, study.seed)
    )


def resampled(points: np.ndarray, classes: np.ndarray, seed: int) -> list[Blend]:
    """SMOTE, then Tomek links. A class too small to grow, or that the links would empty, stays as it is."""
    counts = np.bincount(classes)
    grown = {label: int(counts.max()) for label in np.flatnonzero(counts > 1).tolist()}
    neighbours = min(5, min((int(counts[label]) for label in grown), default=2) - 1)
    smote = SMOTE(sampling_strategy=grown, k_neighbors=neighbours, random_state=seed)
    # Each point carries a faint tag of its own, from which a new point's parents and shares are read back.
    tagged = sparse.hstack([points, _TAG * sparse.eye(len(points))], "csr")
    made, kept = SMOTETomek(smote=smote).fit_resample(tagged, classes)
    tags = sparse.csr_matrix(made[:, points.shape[1] :] / _TAG)
    blends: list[Blend] = [list(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in tags]
    return blends + [[(index, 1.0)] for index in np.flatnonzero(~np.isin(classes, kept)).tolist()]


def with_flipped_labels(study: Study, share: float) -> Study:
    """This share of the training photographs moves to another class, the same ones for every member."""
    random: Random = np.random.default_rng(study.seed)
    task, train = study.task, list(study.train)
    targets = task.targets(train)
    known = np.flatnonzero(targets[:, 0] >= 0)
    for index in random.permutation(known)[: round(share * len(known))]:
        wrong = np.roll(targets[index], random.integers(1, len(task.outputs)))
        labels = (task.to_labels(wrong[None])[0] > 0).tolist()
        train[index] = replace(train[index], labels=dict(zip(task.labels, labels, strict=True)))
    return replace(study, train=train)


SAMPLERS: dict[str, Callable[[Sequence[Case], np.ndarray, Study], Urn[Blend]]] = {
    "uniform": uniform,
    "balanced": balanced,
    "smote-tomek": smote_tomek,
}
