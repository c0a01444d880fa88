"""From labelled photographs to a trained, measured run."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fundus_edge.training.data import Photographs, StrPath, absolute, as_data, identity
from fundus_edge.training.metrics import measure
from fundus_edge.training.report import write_run_report
from fundus_training.loop import Callback, is_chief, strategy, wait_for_all
from fundus_training.losses import ScoreLoss
from fundus_training.models import STARTS
from fundus_training.run import Run, Settings, open_run, write_json
from fundus_training.training import prepare_run, train_run

QUICK_BUDGET = 0.25


def train(
    data: Photographs | Mapping[str, Photographs],
    out: StrPath,
    *,
    recipe: StrPath = "default",
    only: bool = False,
    normal: str | None = None,
    quick: bool = False,
    budget: float = 1.0,
    seed: int = 0,
    loss: str | ScoreLoss | None = None,
    callback: Callback | None = None,
    folds: int | None = None,
    by_camera: bool = False,
    match_eyes: bool = True,
    leave_out: Sequence[str] = (),
    not_retinas: Sequence[StrPath] = (),
    as_published: bool = False,
    paper_split: bool = False,
    **options: Any,
) -> Run:
    """Train a model on labelled photographs, and measure it. Call it again to resume.

    Args:
        data: A folder or table, or a list of them and of `Case` objects. For your own split, give a
            dictionary of these with the keys "train", "validation" and "test", or set each `Case.split`.
        out: The run's folder: a new or empty one, or that of the run to resume.
        recipe: "default", the name of a published method, or a recipe file.
        only: Drop the built-in findings, and teach the gate to the new network. Otherwise the bundle keeps
            every built-in finding, grade and mask that the data does not label.
        normal: The label that needs no referral, where that is not evident.
        quick: Take a quarter of the steps.
        budget: Take this many times the steps.
        seed: Fixes the first weights and every batch.
        loss: "cross-entropy", "focal", "correntropy" or "focal-correntropy"; or a TensorFlow function from
            targets and logits, each of shape (batch, labels), to losses of that shape. Unknown labels are
            left out of its result for you.
        callback: Is given a `Progress` after each step, and returns True to stop early.
        folds: Also cross-validate over this many folds of patients.
        by_camera: Also cross-validate, leaving out each camera in turn.
        match_eyes: Look for photographs of one eye, and keep them on one side of the split.
        leave_out: Cameras and labels whose patients stay out of the run.
        not_retinas: Folders of everyday pictures, which a gate learns to refuse.
        as_published: Give a published method its paper's sizes and schedule.
        paper_split: Also measure a recipe file's members on a split by photograph.
        **options: The network and its training: `backbone`, `width`, `size`, `start`, `tuned`, `preprocess`,
            `augment`, `sampler`, `learning_rate`, `batch_size`, `steps`, `optimiser`, `decay`, `mask_loss`,
            `gamma`, `sigma` and `switch`. docs/training.md explains each.

    Returns:
        The finished run. `run.model()` is the Keras model, and `run.metrics` has its figures and losses.

    Raises:
        DataError: If the data cannot be read, or has nothing to learn.
        RunError: If an option is wrong, or `out` holds something else.

    Example:
        >>> run = train({"train": "set/train", "validation": "set/val"}, "runs/set", learning_rate=2e-4)
        >>> run.metrics["validation"]["findings"]["glaucoma"]["auc"]
        >>> export(run, "set.fundus")
    """
    strategy()  # several machines must meet before anything else uses TensorFlow
    given, own_loss = as_data(data), loss if callable(loss) else None
    if (start := options.get("start")) is not None and start not in STARTS and Path(start).is_dir():
        options["start"] = absolute(start)
    if quick:
        budget *= QUICK_BUDGET
    folders = [not_retinas] if isinstance(not_retinas, str | os.PathLike) else not_retinas
    settings = {
        "data": identity(given),
        "recipe": os.fspath(recipe),
        "only": only,
        "normal": normal,
        "budget": budget,
        "seed": seed,
        "own_loss": getattr(loss, "__qualname__", type(loss).__qualname__) if own_loss else None,
        "folds": folds,
        "by_camera": by_camera,
        "match_eyes": match_eyes,
        "leave_out": leave_out,
        "not_retinas": [*map(absolute, folders)],
        "as_published": as_published,
        "paper_split": paper_split,
    }
    if is_chief():
        prepare_run(
            Path(out), given, Settings.checked(settings), options | {"loss": None if own_loss else loss}
        )
    wait_for_all()
    run = replace(open_run(out), loss=own_loss, callback=callback)
    train_run(run)
    wait_for_all()
    metrics = measure(run)
    if is_chief():
        write_run_report(run, metrics)
        write_json(run.metrics_file, metrics)
    wait_for_all()
    return run
