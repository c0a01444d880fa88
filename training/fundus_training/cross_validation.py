"""Grouped k-fold and leave-one-camera-out. Neither touches the test part."""

from collections.abc import Sequence
from typing import Any

from fundus_runtime.data.case import Case
from fundus_runtime.data.splits import fold_of, split_cases
from fundus_runtime.errors import DataError
from fundus_training.measuring import Tally
from fundus_training.recipes import Recipe
from fundus_training.run import Run


def camera_of(case: Case) -> str:
    return case.camera or case.source


def rounds_of(cases: Sequence[Case], folds: int | None, by_camera: bool) -> dict[str, dict[str, list[Case]]]:
    """For each kind of cross-validation, the cases that each round holds out."""
    kinds = {}
    if folds:
        kinds["folds"] = {
            str(i + 1): [case for case in cases if fold_of(case.group, folds) == i] for i in range(folds)
        }
    if by_camera:
        cameras = sorted({camera_of(case) for case in cases})
        kinds["cameras"] = {name: [case for case in cases if camera_of(case) == name] for name in cameras}
    return kinds


def folds_of(run: Run) -> dict[str, dict[str, list[Case]]]:
    """The rounds that the run asks for, if its data allows them."""
    kinds = rounds_of(
        [*run.parts["train"], *run.parts["validation"]], run.settings.folds, run.settings.by_camera
    )
    if not all(kinds.get("folds", {}).values()):
        raise DataError(f"There are too few patients for {run.settings.folds} folds. Ask for fewer.")
    if len(kinds.get("cameras", ())) == 1:
        raise DataError("Leaving a camera out needs two or more. Add a camera column, or give several sets.")
    return kinds


def without(cases: Sequence[Case], held: Sequence[Case]) -> list[Case]:
    """The cases of the patients who have none in `held`."""
    groups = {case.group for case in held}
    return [case for case in cases if case.group not in groups]


def cross_validate(run: Run, recipe: Recipe) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    for kind, rounds in folds_of(run).items():
        pooled, each = Tally(), {}
        for number, (name, held) in enumerate(rounds.items(), 1):
            rest = split_cases(without([*run.parts["train"], *run.parts["validation"]], held))
            work, tally = run.folder / "work" / f"{kind}-{number}", Tally()
            for design in run.plan.designs:
                if any(case.view == design.view for case in rest["train"]):
                    tally.add(
                        design,
                        recipe.train(run, design, rest["train"], rest["validation"], work),
                        held,
                        run.cache,
                    )
            each[name] = tally.to_dict()
            pooled.join(tally)
        figures[kind] = {"pooled": pooled.to_dict(), "each": each}
    return figures
