"""Screening labelled photographs while looking for dust on their cameras."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from fundus_runtime.data import Case
from fundus_runtime.dust import Dust, dust_among
from fundus_runtime.evaluation.predictions import Predictions, predict
from fundus_runtime.screener import Screener
from fundus_runtime.spots import Spots, find_spots
from fundus_runtime.view import View

_SAMPLE = 120  # photographs of each camera; a speck that they do not show spoils few others


def predict_and_find_dust(screener: Screener, cases: Sequence[Case]) -> tuple[Predictions, list[Dust]]:
    """As `predict`. A sample of the photographs is also searched for dust, with no second decode."""
    cameras = defaultdict(list)
    for case in cases:
        if case.view == "field":
            cameras[case.source, case.camera].append(case)
    sample = {
        case.path: case.group for taken in cameras.values() for case in taken[:: -(-len(taken) // _SAMPLE)]
    }
    spots: dict[Path, Spots] = {}

    def look(case: Case, view: View) -> View:
        if case.path in sample:
            spots[case.path] = find_spots(view)
        return view

    predictions = predict(screener, cases, look)
    return predictions, dust_among((group, spots[path]) for path, group in sample.items() if path in spots)


def without_dust(view: View, dust: Sequence[Dust]) -> View:
    """A decoded photograph with its own camera's specks removed."""
    for camera in dust:
        view = camera.remove(view)
    return view


def predict_without_dust(screener: Screener, predictions: Predictions, dust: Sequence[Dust]) -> Predictions:
    """The table with the dusty cameras' photographs screened again, their specks removed."""
    sizes = {camera.size for camera in dust}
    dusty = [row.case.view == "field" and row.result.size in sizes for row in predictions]
    cases = [row.case for row, again in zip(predictions, dusty, strict=True) if again]
    cleaned = iter(predict(screener, cases, lambda case, view: without_dust(view, dust)))
    rows = (next(cleaned) if again else row for row, again in zip(predictions, dusty, strict=True))
    return Predictions(predictions.manifest, rows)
