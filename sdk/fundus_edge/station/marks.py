"""What the model marked on a photograph, as outlines that need no model to be shown again, at any size."""

from collections.abc import Sequence

import cv2
import numpy as np

from fundus_edge.station.outcome import Record
from fundus_runtime.dust import Dust
from fundus_runtime.overlay import overlay_legend
from fundus_runtime.result import Result

_SIDE = 512  # of the field, in the pixels that are traced: about the detail that the networks give
_MAX_OUTLINES = 200  # of one mark: its largest
_EVIDENCE = 0.6  # of the activation map's peak
_EVIDENCE_COLOUR, _DUST_COLOUR = (170, 140, 255), (190, 190, 190)


def marks_of(result: Result, dust: Dust | None = None) -> list[Record]:
    """Each has a `kind`, a `name`, a `colour` and `outlines`: lists of x, y, x, y in the upright picture."""
    if not result.findings or not result.field_circle:
        return []
    scale = min(1.0, _SIDE / (2 * result.field_circle[2]), 4 * _SIDE / max(result.size))
    colours = overlay_legend(result)
    marks = [
        _mark("region", name, colours[name.replace("_", " ")], _traced(result.mask(name, scale), scale))
        for name, region in result.regions.items()
        if region
    ]
    for name in result.signs[:1]:
        outlines = _traced(result.activation_map(name, scale) > _EVIDENCE, scale)
        marks.append(_mark("evidence", name, _EVIDENCE_COLOUR, outlines))
    if dust:
        rings = [
            cv2.ellipse2Poly((round(x), round(y)), (round(4 * radius),) * 2, 0, 0, 330, 30)
            for x, y, radius in dust.circles()
        ]
        marks.append(_mark("dust", "dust", _DUST_COLOUR, [np.ravel(ring).tolist() for ring in rings]))
    return [mark for mark in marks if mark["outlines"]]


def draw_marks(picture: np.ndarray, marks: Sequence[Record], size: Sequence[int]) -> np.ndarray:
    """`picture` is a copy, at any scale, of the upright photograph, whose own size is `size`."""
    drawn, scale = np.array(picture), picture.shape[1] / size[0]
    for mark in marks:
        outlines = [(np.reshape(one, (-1, 2)) * scale * 16).astype(np.int32) for one in mark["outlines"]]
        thickness = max(1, round(max(picture.shape) / 512))
        cv2.polylines(drawn, outlines, True, mark["colour"], thickness, cv2.LINE_AA, shift=4)
    return drawn


def _mark(kind: str, name: str, colour: Sequence[int], outlines: list[list[int]]) -> Record:
    return {"kind": kind, "name": name, "colour": list(colour), "outlines": outlines}


def _traced(mask: np.ndarray, scale: float) -> list[list[int]]:
    # A pixel wider, so that the line lies round a small lesion and not on it.
    wider = cv2.dilate(mask.view(np.uint8), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    contours, _ = cv2.findContours(wider, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    largest = sorted(contours, key=cv2.contourArea, reverse=True)[:_MAX_OUTLINES]
    return [
        ((cv2.approxPolyDP(one, 0.7, True) + 0.5) / scale).round().astype(int).ravel().tolist()
        for one in largest
    ]
