"""The photographs that a method learns from and is measured on."""

import hashlib
import math
from collections import Counter
from collections.abc import Hashable, Sequence

from fundus_runtime.data.case import Case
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
