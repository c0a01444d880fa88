"""The steps from labelled photographs to a trained run, for any recipe."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fundus_runtime.data.case import Case, Part
from fundus_runtime.data.splits import split_cases
from fundus_runtime.errors import DataError, RunError
from fundus_runtime.evaluation.predictions import Predictions
from fundus_training.cache import NO_DISC
from fundus_training.cross_validation import Fold, camera_of, folds_of, without
from fundus_training.loop import is_chief
from fundus_training.options import Options
from fundus_training.predicting import predict_float
from fundus_training.recipes import PAPERS, recipe_file, recipe_named
from fundus_training.recipes.teachers.recipe_file import RecipeFile, read_recipe_file
from fundus_training.recipes.teachers.teacher import train_teacher
from fundus_training.run import Data, Run, Settings, open_run
from fundus_training.weights import save_weights

_LISTED = 10

log = logging.getLogger(__name__)


def prepare_run(folder: Path, data: Data, settings: Settings, options: Mapping[str, Any]) -> None:
    """Leave a run for these settings in `folder`, and every photograph in its cache."""
    run = open_run(folder) if (folder / "run.json").exists() else None
    method = _method_for(settings, run)
    options = (method.student if method else {}) | {k: v for k, v in options.items() if v is not None}
    settings = settings.model_copy(update={"options": Options.checked(options)})
    if run:
        _require_the_same(run, settings, method)
        log.info("Resuming the run in %s.", folder)
        return fill_cache(run)
    if folder.exists() and (folder.is_file() or any(one.name != "cache" for one in folder.iterdir())):
        raise RunError(f"{folder} exists and is not a run. Choose a new or empty folder for --out.")
    recipe = recipe_named(settings.recipe)
    cases = _left_in(recipe.read_cases(data, settings, folder), settings.leave_out)
    run = _with_usable_cases(recipe.plan(folder, settings, _split(cases, data.states_validation), method))
    log.info("Photographs: %s.", ", ".join(f"{len(some)} {part}" for part, some in run.parts.items()))
    folds = folds_of(run.fold, settings.folds, settings.by_camera)
    if settings.folds and len(folds["folds"]) < settings.folds:
        raise DataError(f"There are too few patients for {settings.folds} folds. Ask for fewer.")
    return run.save()


def train_run(run: Run) -> None:
    """Train whatever is not trained yet."""
    if run.plan.method:
        train_teacher(run)
    for spec in run.plan.specs:
        weights = recipe_named(run.settings.recipe).fit(run, spec, run.fold)
        if is_chief():
            save_weights(weights, run.weights_file(spec))


def cross_validate(run: Run) -> dict[str, dict[str, Predictions]]:
    """Each fold's predictions for the patients that it holds out, by kind and name."""

    def predictions(fold: Fold) -> Predictions:
        specs = [spec for spec in run.plan.specs if any(run.plan.reads(spec, case) for case in fold.train)]
        fit = recipe_named(run.settings.recipe).fit
        return predict_float(run, {spec.name: fit(run, spec, fold) for spec in specs}, fold.test)

    kinds = folds_of(run.fold, run.settings.folds, run.settings.by_camera)
    return {kind: {name: predictions(fold) for name, fold in folds.items()} for kind, folds in kinds.items()}


def fill_cache(run: Run) -> None:
    _require_usable(run.cache.fill(run.fold.cases))


def _method_for(settings: Settings, run: Run | None) -> RecipeFile | None:
    if (file := recipe_file(settings.recipe)) is None:
        if settings.as_published or settings.paper_split:
            raise RunError(f"--as-published and --paper-split do not apply to the {settings.recipe} recipe.")
        return None
    if os.environ.get("TF_CONFIG"):
        raise RunError("A recipe file trains on one machine. Unset TF_CONFIG.")
    if run and run.plan.method and settings.recipe in PAPERS:
        return RecipeFile.checked(run.plan.method)  # as it was when the run began
    return read_recipe_file(file, published=settings.as_published)


def _require_the_same(run: Run, settings: Settings, method: RecipeFile | None) -> None:
    old, new = (dict(one) | dict(one.options) | {"options": None} for one in (run.settings, settings))
    changed = [name for name in new if new[name] != old[name]]
    if method and not changed and RecipeFile.checked(run.plan.method or {}) != method:
        changed = ["the recipe file has changed"]
    if changed:
        listed = ", ".join(changed)
        raise RunError(f"{run.folder} holds a run with other settings ({listed}). Choose another --out.")
    if run.metrics_file.exists():
        raise RunError(f"{run.folder} holds a finished run. Export it, or choose another --out.")


def _left_in(cases: Sequence[Case], leave_out: Sequence[str]) -> list[Case]:
    """Without every patient who has one of these labels, or was photographed with one of these cameras."""
    for name in leave_out:
        if not (held := [case for case in cases if camera_of(case) == name or case.labels.get(name)]):
            raise DataError(f"There is no camera or positive label named {name!r} to leave out.")
        cases = without(cases, held)
    return list(cases)


def _split(cases: Sequence[Case], validation_is_stated: bool) -> dict[Part, list[Case]]:
    parts = split_cases(cases)
    if validation_is_stated:
        returned = without(parts["validation"], [case for case in cases if case.split != "train"])
        parts |= {"train": parts["train"] + returned, "validation": without(parts["validation"], returned)}
    if not parts["train"] or not parts["validation"]:
        raise DataError(
            f"The {len(cases)} photographs show only {len({case.group for case in cases})} different eyes or "
            f"patients, and leave {len(parts['train'])} photographs for training and "
            f"{len(parts['validation'])} for validation. `fundus-edge data check` lists the repeated eyes."
        )
    return parts


def _with_usable_cases(run: Run) -> Run:
    """A photograph that is labelled unfit may well show nothing, and a disc's recipe needs a disc."""
    unusable = run.cache.fill(run.fold.cases)
    unfit = {case.path for case in run.fold.cases if case.gradable is False}
    if lost := {path for path, cause in unusable.items() if cause == NO_DISC or path in unfit}:
        log.warning("%d photographs are left out, since no retina or no disc was found in them.", len(lost))
    _require_usable({path: cause for path, cause in unusable.items() if path not in lost})
    parts = {part: [case for case in cases if case.path not in lost] for part, cases in run.parts.items()}
    if not parts["train"] or not parts["validation"]:
        raise DataError("Too few photographs fit this recipe to train on some and hold others out.")
    return replace(run, parts=parts)


def _require_usable(unusable: Mapping[Path, str]) -> None:
    if listed := "".join(f"\n  {path}: {cause}" for path, cause in list(unusable.items())[:_LISTED]):
        raise DataError(f"{len(unusable)} photographs cannot be used. Replace or remove them:{listed}")
