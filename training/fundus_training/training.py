"""From labelled photographs to a trained run."""

import logging
import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from fundus_runtime.data import read_cases
from fundus_runtime.data.case import Case
from fundus_runtime.data.same_eye import group_cases
from fundus_runtime.data.splits import split_cases
from fundus_runtime.errors import DataError, RunError
from fundus_runtime.progress import progress_bar
from fundus_training.cross_validation import camera_of, cross_validate, folds_of, without
from fundus_training.loop import is_chief, strategy, wait_for_all
from fundus_training.measuring import Tally
from fundus_training.methods.experiment import experiment
from fundus_training.methods.method import Method, read_method
from fundus_training.recipe_files import recipe_file
from fundus_training.recipes import distilled, recipe_named
from fundus_training.recipes.builtin.sets import read_sets
from fundus_training.run import Run, Settings, open_run, write_json
from fundus_training.weights import save_weights

StrPath = str | os.PathLike[str]
QUICK_BUDGET = 0.25
_LISTED = 10

log = logging.getLogger(__name__)


def train(
    data: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    recipe: StrPath = "default",
    quick: bool = False,
    not_retinas: Sequence[StrPath] = (),
    leave_out: Sequence[str] = (),
    **options: Any,
) -> Run:
    """Train on `data` into the folder `out`, or go on with the run that is there.

    `options` are the other fields of `Settings`. docs/training.md describes them.
    """
    strategy()  # several machines must meet before anything else uses TensorFlow
    paths = [data] if isinstance(data, str | os.PathLike) else data
    settings = Settings(
        _absolute(paths),
        os.fspath(recipe),
        not_retinas=_absolute(not_retinas),
        leave_out=tuple(leave_out),
        **options,
    )
    settings = replace(settings, budget=settings.budget * (QUICK_BUDGET if quick else 1))
    folder, method = Path(out), _method_for(settings)
    if is_chief():
        _prepare(folder, settings, method)
    wait_for_all()
    run = open_run(folder)
    figures = experiment(run) if method else _train_designs(run)
    if is_chief():
        write_json(
            run.metrics_file, {"photographs": {p: len(cases) for p, cases in run.parts.items()}} | figures
        )
    wait_for_all()
    return run


def _method_for(settings: Settings) -> Method | None:
    if (file := recipe_file(settings.recipe)) is None:
        if settings.as_published or settings.paper_split:
            raise RunError(f"--as-published and --paper-split do not apply to the {settings.recipe} recipe.")
        return None
    if os.environ.get("TF_CONFIG"):
        raise RunError("A recipe file trains on one machine. Unset TF_CONFIG.")
    return read_method(file, published=settings.as_published)


def _train_designs(run: Run) -> dict[str, Any]:
    recipe, tallies = recipe_named(run.settings.recipe), {part: Tally() for part in ("validation", "test")}
    for design in run.plan.designs:
        weights = recipe.train(run, design, run.parts["train"], run.parts["validation"], run.folder / "work")
        if is_chief():
            save_weights(weights, run.weights_file(design))
            tallies["validation"].add(design, weights, run.parts["validation"], run.cache)
            tallies["test"].add(design, weights, run.parts["test"], run.cache)
    return {part: tally.to_dict() for part, tally in tallies.items()} | cross_validate(run, recipe)


def _absolute(paths: Sequence[StrPath]) -> tuple[str, ...]:
    return tuple(os.path.abspath(path) for path in paths)  # noqa: PTH100  (symbolic links stay as given)


def _prepare(folder: Path, settings: Settings, method: Method | None) -> None:
    """Leave a run.json for these settings in `folder`, and every photograph in its cache."""
    if (folder / "run.json").exists():
        run = open_run(folder)
        changed = [name for name, value in asdict(settings).items() if getattr(run.settings, name) != value]
        if method and not changed and Method.from_dict(run.plan.method or {}) != method:
            changed = ["the recipe file has changed"]
        if changed:
            raise RunError(
                f"{folder} holds a run with other settings ({', '.join(changed)}). Choose another --out."
            )
        if run.metrics_file.exists():
            raise RunError(f"{folder} holds a finished run. Export it, or choose another --out.")
        log.info("Resuming the run in %s.", folder)
    elif folder.exists() and (folder.is_file() or any(one.name != "cache" for one in folder.iterdir())):
        raise RunError(f"{folder} exists and is not a run. Choose a new or empty folder for --out.")
    else:
        run = _new_run(folder, settings, method)
    fill_cache(run)
    run.save()


def _new_run(folder: Path, settings: Settings, method: Method | None) -> Run:
    if settings.recipe == "builtin":
        cases = read_sets(settings.data, folder / "cache")
    else:
        cases = read_cases(settings.data, settings.normal)
        cases = group_cases(cases, progress_bar) if settings.match_eyes else cases
    cases = _left_in(cases, settings.leave_out)
    parts = split_cases(cases)
    if not parts["train"] or not parts["validation"]:
        raise DataError(
            f"The {len(cases)} photographs show only {len({case.group for case in cases})} different eyes or "
            "patients, too few to hold some out. `fundus-edge data check` lists the repeated eyes."
        )
    log.info("Photographs: %s.", ", ".join(f"{len(some)} {part}" for part, some in parts.items()))
    if method:
        run = distilled.new_run(folder, settings, method, cases)
        folds_of(run)
        return run
    run = Run(folder, settings, parts, recipe_named(settings.recipe).plan(settings, parts["train"]))
    learned = {name for design in run.plan.designs for name in design.scores}
    if lost := sorted({name for case in cases for name, value in case.labels.items() if value} - learned):
        log.warning(
            "Not learned, for want of both positive and negative training photographs: %s.", ", ".join(lost)
        )
    folds_of(run)
    return run


def _left_in(cases: Sequence[Case], leave_out: Sequence[str]) -> list[Case]:
    """Without every patient who has one of these labels, or was photographed with one of these cameras."""
    for name in leave_out:
        if not (held := [case for case in cases if camera_of(case) == name or case.labels.get(name)]):
            raise DataError(f"There is no camera or positive label named {name!r} to leave out.")
        cases = without(cases, held)
    return list(cases)


def fill_cache(run: Run) -> None:
    if unusable := run.cache.fill([case for cases in run.parts.values() for case in cases]):
        lines = [f"  {path}: {cause}" for path, cause in list(unusable.items())[:_LISTED]]
        raise DataError(
            "\n".join([f"{len(unusable)} photographs cannot be used. Replace or remove them:", *lines])
        )
