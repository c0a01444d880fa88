"""Which patches have labels, and which of those are learned from."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from fundus_training.example import Random
from fundus_training.methods.heads.patches.network import Dense, gradient_lengths, lesion_logits
from fundus_training.methods.heads.patches.photographs import Photograph

# The worth of each patch, given its features.
Picker = Callable[[Random, Dense, np.ndarray], np.ndarray]
PICKERS: dict[str, Picker] = {
    "gradient-length": lambda random, dense, features: gradient_lengths(dense, features),
    # Centred, so that a sum over a larger field is no larger.
    "random": lambda random, dense, features: random.standard_normal(len(features)),
}
_SUSPECTS = 4  # patches of a diseased eye without a mask that count as lesions
_BY_CHANCE = 24  # patches of each class and photograph that keep the ordinary ones in view
_PICKED = 12

Cells = tuple[np.ndarray, np.ndarray]  # of background, and of lesions


def labelled_cells(photograph: Photograph, logits: np.ndarray | None = None) -> Cells:
    """Without a mask, a diseased eye's labels come from the network's own `logits`, once there are any."""
    inside = np.flatnonzero(photograph.inside)
    if photograph.target == 0:
        return inside, inside[:0]
    if photograph.drawn.any():
        return np.flatnonzero(photograph.clear), np.flatnonzero(photograph.drawn)
    if photograph.target is None or logits is None:
        return inside[:0], inside[:0]
    ranked = inside[np.argsort(logits[inside], kind="stable")]
    return ranked[: len(ranked) // 2], ranked[len(ranked) // 2 :][-_SUSPECTS:]


def chosen_cells(
    random: Random, photograph: Photograph, features: np.ndarray, dense: Dense, picker: Picker
) -> Cells:
    """Of each class, the picker's best patches and some others."""
    worth = picker(random, dense, features)

    def choose(cells: np.ndarray) -> np.ndarray:
        best = cells[np.argsort(-worth[cells], kind="stable")[:_PICKED]]
        return np.concatenate([best, random.permutation(cells)[:_BY_CHANCE]])

    background, lesions = labelled_cells(photograph, lesion_logits(dense, features))
    return choose(background), choose(lesions)


def best_photographs(
    random: Random, pool: Iterable[tuple[np.ndarray, np.ndarray]], dense: Dense, picker: Picker
) -> Sequence[int]:
    """Places in the pool, by the summed worth of their patches. It holds (features, inside), and no label."""
    worth = np.array([picker(random, dense, features[inside]).sum() for features, inside in pool])
    return np.argsort(-worth, kind="stable").tolist()
