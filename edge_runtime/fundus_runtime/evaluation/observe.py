"""Rows without their table, for callers that have not moved to `predictions`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fundus_runtime.data import Case
from fundus_runtime.evaluation.predictions import Prediction, Predictions, predict
from fundus_runtime.evaluation.truth import true_label as label_of
from fundus_runtime.manifest import Manifest
from fundus_runtime.screener import Screener

__all__ = ["Observation", "as_predictions", "label_of", "observe"]


@dataclass(frozen=True)
class Observation(Prediction):
    dice: Mapping[str, float] = field(default_factory=dict)


def observe(screener: Screener, cases: Sequence[Case]) -> list[Observation]:
    predictions = predict(screener, cases)
    masks = {mask.name: predictions.dice(mask.name).tolist() for mask in screener.manifest.masks}
    dices = (
        {name: column[index] for name, column in masks.items() if not math.isnan(column[index])}
        for index in range(len(cases))
    )
    return [Observation(**vars(row), dice=dice) for row, dice in zip(predictions, dices, strict=True)]


def as_predictions(manifest: Manifest, observations: Sequence[Prediction]) -> Predictions:
    return Predictions(manifest, observations).under(manifest)
