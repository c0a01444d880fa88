"""Which files a model has learned from. Its card keeps a short checksum of each."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from fundus_runtime.evaluation.predictions import Prediction
from fundus_runtime.manifest import Manifest


def fingerprint(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:8]


def seen_before(manifest: Manifest, predictions: Sequence[Prediction], *lists: str) -> list[bool]:
    """Whether each file is in one of these lists of the card. A copy that was saved anew is not noticed."""
    known = {entry for name in lists for entry in manifest.card.get(name, ())}
    return [
        bool(known) and row.result.decision != "error" and fingerprint(row.case.path) in known
        for row in predictions
    ]
