"""The float model's table of predictions. Its figures are then computed as a bundle's are."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import cv2
import numpy as np

from fundus_runtime.data.case import Case
from fundus_runtime.evaluation.metrics import dice
from fundus_runtime.evaluation.predictions import Predictions
from fundus_training.augment.camera import warp
from fundus_training.cache import Cache
from fundus_training.fitting import infer
from fundus_training.run import Run
from fundus_training.weights import Weights


def predict_float(run: Run, weights: Mapping[str, Weights], cases: Sequence[Case]) -> Predictions:
    """`weights` are by network. A photograph that none of them reads has no row."""
    scores: dict[int, dict[str, float]] = {}
    overlaps = {}
    for spec in (spec for spec in run.plan.specs if spec.name in weights):
        rows = [row for row, case in enumerate(cases) if run.plan.reads(spec, case)]
        examples = (warp(run.cache.load(cases[row]), spec.size) for row in rows)
        for row, outputs in zip(rows, infer(spec, weights[spec.name], examples), strict=False):
            names = (f"{spec.name}/{name}" for name in spec.scores)
            scores[row] = dict(zip(names, outputs["scores"].tolist(), strict=True))
            masks = {name: outputs["masks"][..., channel] for channel, name in enumerate(spec.masks)}
            overlaps[row] = overlaps_of(cases[row], masks, run.cache)
    columns = ([column[row] for row in sorted(scores)] for column in (cases, scores, overlaps))
    table = Predictions.from_scores(run.plan.signals, *columns)  # type: ignore[arg-type]
    networks = tuple(spec.network("float32") for spec in run.plan.specs)
    return table.under(replace(table.manifest, networks=networks, masks=run.plan.masks))


def overlaps_of(case: Case, masks: Mapping[str, np.ndarray], cache: Cache) -> dict[str, float]:
    """The Dice of each mask that the case has drawn. `masks` cover its frame, and are positive inside."""
    if not (names := [name for name in masks if case.masks.get(name)]):
        return {}
    example = cache.load(case)
    drawn = {name: np.asarray(example.masks[name]) > 0 for name in names}
    return {n: dice(cv2.resize(masks[n], mask.shape) > 0, mask) for n, mask in drawn.items() if mask.any()}
