"""Which files a model has learned from. Its card keeps a short checksum of each."""

import hashlib
from pathlib import Path

from fundus_runtime.evaluation.predictions import Prediction, Predictions
from fundus_runtime.parallel import map_in_order
from fundus_runtime.screener import usable_cores


def fingerprint(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:8]


def seen_before(predictions: Predictions, *lists: str) -> list[bool]:
    """Whether each file is in one of these lists of the card. A copy that was saved anew is not noticed."""
    known = {entry for name in lists for entry in predictions.manifest.card.get(name, ())}

    def is_known(row: Prediction) -> bool:
        return row.result.decision != "error" and fingerprint(row.case.path) in known

    return list(map_in_order(is_known, predictions, usable_cores())) if known else [False] * len(predictions)
