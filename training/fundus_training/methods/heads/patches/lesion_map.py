"""Patch scores as a map of lesions: for a fusion, against drawn masks, and as a picture."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from fundus_runtime.evaluation.metrics import auc, estimate_mean
from fundus_runtime.files import replacing
from fundus_training.augment.camera import warp
from fundus_training.cache import Cache
from fundus_training.methods.heads.patches.network import chance
from fundus_training.methods.heads.patches.photographs import Photograph

_PRIOR = -2.0  # log odds: half of the patches in training are lesions, but an eye has far fewer
_SHOWN = 4
_SIDE = 384
_OUTLINE = (0, 255, 255)

Scored = Sequence[tuple[Photograph, np.ndarray]]  # with each cell's logit


def lesion_map(photograph: Photograph, logits: np.ndarray, side: int) -> np.ndarray:
    """Bytes over the frame, 255 for certain."""
    cells = (255 * chance(logits + _PRIOR) * photograph.inside).round().astype(np.uint8)
    return cv2.resize(cells.reshape(photograph.across, -1), (side, side))


def map_auc(scored: Scored) -> dict[str, Any] | None:
    """How well cells with a drawn lesion rank above the field's other cells, averaged over photographs."""
    areas = [(auc(one.drawn[one.inside], logits[one.inside]), one.case.group) for one, logits in scored]
    known = [(area, group) for area, group in areas if area is not None]
    found = estimate_mean([area for area, _ in known], [group for _, group in known])
    return found.to_dict() if found else None


def save_sheet(scored: Scored, cache: Cache, path: Path) -> None:
    """A few diseased photographs in columns: as taken, with likely lesions outlined, and the map."""
    columns = []
    for one, logits in [pair for pair in scored if pair[0].target or pair[0].drawn.any()][:_SHOWN]:
        pixels, heat = warp(cache.load(one.case), _SIDE).pixels, lesion_map(one, logits, _SIDE)
        outlines, _ = cv2.findContours((heat > 127).astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        outlined = cv2.drawContours(pixels.copy(), outlines, -1, _OUTLINE)
        photographs = cv2.cvtColor(np.vstack([pixels, outlined]), cv2.COLOR_RGB2BGR)
        columns.append(np.vstack([photographs, cv2.applyColorMap(heat, cv2.COLORMAP_INFERNO)]))
    if columns:
        with replacing(path) as file:
            file.write(cv2.imencode(".png", np.hstack(columns))[1].tobytes())
