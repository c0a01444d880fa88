"""The photographs that a method learns from and is measured on."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fundus_runtime.data.case import Case
from fundus_runtime.data.splits import Part
from fundus_training.methods.task import Task

_FEWEST = 20  # of a class, however small the budget


def limit_for(photographs: int, budget: float) -> float:
    return max(min(_FEWEST, photographs), photographs * budget) if photographs else math.inf


def capped(cases: Sequence[Case], task: Task, limit: float) -> list[Case]:
    """At most `limit` of each class, in the order given. No other class or label changes which stay."""
    counts: Counter[Hashable] = Counter()
    kept = set()
    for case in sorted(cases, key=lambda one: hashlib.sha256(ascii((one.group, one.name)).encode()).digest()):
        kinds: list[Hashable] = [*case.labels.items()]
        kinds = [tuple(kinds)] if task.exclusive and kinds else kinds
        kinds += [name for name, parts in case.masks.items() if parts]
        if any(counts[kind] < limit for kind in kinds):
            kept.add(case.path)
        counts.update(kinds)
    return [case for case in cases if case.path in kept]


def dealt_by_photograph(parts: Mapping[Part, Sequence[Case]], seed: int) -> dict[Part, list[Case]]:
    """The papers' kind of split, which lets a patient be on both sides.

    Each part keeps its count of each class, so that nothing else differs from the split by patient.
    """

    def kind(case: Case) -> Hashable:
        return *sorted(case.labels.items()), any(case.masks.values())

    cases = [case for some in parts.values() for case in some]
    piles: dict[Hashable, list[Case]] = defaultdict(list)
    for index in np.random.default_rng(seed).permutation(len(cases)).tolist():
        piles[kind(cases[index])].append(replace(cases[index], group=f"photograph {index}"))
    return {part: [piles[kind(case)].pop() for case in some] for part, some in parts.items()}
