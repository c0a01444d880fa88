"""The check that a network with a gate of its own still refuses what the built-in model refuses."""

from dataclasses import dataclass

import cv2
import numpy as np

from fundus_runtime.bundle import Bundle
from fundus_runtime.progress import progress_bar
from fundus_runtime.reporting import Table
from fundus_runtime.screener import Screener
from fundus_training.cache import Cache
from fundus_training.recipes.own_gate import Lessons
from fundus_training.run import Run

_SIDE, _PHOTOGRAPHS = 512, 40  # unfit pictures are made from so many validation photographs, at this size
# For each kind: its name, how many to make, and by what share of them the new gate may fall behind. Two
# equally good gates differ by less than that on so few pictures.
_KINDS = {
    "not a retina": ("Not a retina", 100, 0.02),
    "tissue": ("Tissue in a retina's colours", 30, 0.1),
    "spoiled": ("Blurred, dark, glaring or covered", 60, 0.1),
    "labelled unfit": ("Labelled unfit", 30, 0.2),
}


@dataclass(frozen=True)
class GateCheck:
    """By kind of unfit picture: how many there were, and how many the new and the built-in gate refused."""

    counts: dict[str, tuple[int, int, int]]

    @property
    def failures(self) -> list[str]:
        return [
            f"{_KINDS[kind][0]}: it refuses {new} of {count}, and the built-in gate {builtin}"
            for kind, (count, new, builtin) in self.counts.items()
            if builtin - new > _KINDS[kind][2] * count
        ]

    def table(self) -> Table:
        rows = [
            [_KINDS[kind][0], *map(str, (n, builtin, new))] for kind, (n, new, builtin) in self.counts.items()
        ]
        return Table("Unfit pictures that the gate refuses", ["", "n", "Built-in", "New"], rows)


def check_gate(run: Run, bundle: Bundle) -> GateCheck:
    """The pictures are made from validation photographs, with a seed that training never used."""
    cases = sorted(run.parts["validation"], key=lambda case: case.gradable is not False)
    unfit = sum(case.gradable is False for case in cases)
    cases = cases[: min(unfit, _PHOTOGRAPHS)] + cases[unfit : unfit + _PHOTOGRAPHS]
    draws = Lessons(run, cases, run.fold.work, Cache(run.cache.folder, _SIDE)).unfit_draws()
    kinds, screeners, counts = [kind for kind in _KINDS if kind in draws], (Screener(bundle), Screener()), {}
    with progress_bar("Checking the gate", len(kinds)) as advance:
        for number, kind in enumerate(kinds):
            random, count = np.random.default_rng((1, 1, 1, number)), _KINDS[kind][1]
            examples = (draws[kind](random, _SIDE) for _ in range(count))
            pictures = [cv2.copyTo(example.pixels, example.inside) for example in examples]
            new, builtin = (sum(bool(r.defects) for r in one.screen_many(pictures)) for one in screeners)
            counts[kind] = count, new, builtin
            advance()
    return GateCheck(counts)
