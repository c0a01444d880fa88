"""Grouped k-fold and leave-one-camera-out. Neither touches the test part."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from fundus_runtime.data.case import Case
from fundus_runtime.data.splits import fold_of, split_cases
from fundus_runtime.errors import DataError


@dataclass(frozen=True)
class Fold:
    """One training's photographs: those of the whole run, or of a round of cross-validation."""

    train: Sequence[Case]
    validation: Sequence[Case]  # for every choice. In cross-validation it can be empty.
    test: Sequence[Case]  # only ever measured
    work: Path  # for its checkpoints

    @property
    def cases(self) -> list[Case]:
        return [*self.train, *self.validation, *self.test]


AnyFold = TypeVar("AnyFold", bound=Fold)


def camera_of(case: Case) -> str:
    return case.camera or case.source


def without(cases: Sequence[Case], held: Sequence[Case]) -> list[Case]:
    """The cases of the patients who have none in `held`."""
    groups = {case.group for case in held}
    return [case for case in cases if case.group not in groups]


def folds_of(whole: AnyFold, count: int | None, by_camera: bool) -> dict[str, dict[str, AnyFold]]:
    """By kind, "folds" or "cameras", and by name. A fold that would hold nobody out is missing."""
    cases, held_out = [*whole.train, *whole.validation], {}
    if count:
        held_out["folds"] = {
            str(i + 1): [c for c in cases if fold_of(c.group, count) == i] for i in range(count)
        }
    if by_camera:
        cameras = sorted(set(map(camera_of, cases)))
        if len(cameras) < 2:
            raise DataError("Leaving a camera out needs two. Add a camera column, or give several sets.")
        held_out["cameras"] = {name: [case for case in cases if camera_of(case) == name] for name in cameras}

    def fold(held: list[Case], name: str) -> AnyFold:
        rest = split_cases(without(cases, held))
        # The test part is out already, so whatever falls there is free to train.
        if not (train := [*rest["train"], *rest["test"]]):
            raise DataError(f"Cross-validation leaves nobody to train on in {name}. Add patients.")
        return replace(whole, train=train, validation=rest["validation"], test=held, work=whole.work / name)

    return {
        kind: {name: fold(held, f"{kind}-{n}") for n, (name, held) in enumerate(each.items(), 1) if held}
        for kind, each in held_out.items()
    }
