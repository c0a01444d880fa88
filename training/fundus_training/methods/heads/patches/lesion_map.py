"""Patch scores as a map of lesions: for a fusion, against drawn masks, and as a picture."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from fundus_runtime.evaluation.metrics import auc, estimate_mean
from fundus_training.cache import Cache
from fundus_training.methods.heads.patches.network import chance
from fundus_training.methods.heads.patches.photographs import Photograph
from fundus_training.methods.sheets import write_sheet

_PRIOR = -2.0  # log odds: half of the patches in training are lesions, but an eye has far fewer
_SHOWN = 4
_SIDE = 384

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
    shown = [(one, logits) for one, logits in scored if one.target or one.drawn.any()][:_SHOWN]
    maps = [lesion_map(one, logits, _SIDE) / 255 for one, logits in shown]
    write_sheet(path, [cache.load(one.case) for one, _ in shown], maps, _SIDE)
