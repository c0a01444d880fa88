"""The two graphs, and the names and words that go with them."""

import math
from itertools import cycle
from typing import Any

import numpy as np

from fundus_converters.portable import decision
from fundus_converters.portable.aiming import guide
from fundus_converters.portable.finder import MARGIN, Field, find_field
from fundus_converters.portable.layers import draw_layers
from fundus_converters.portable.picture import Picture
from fundus_converters.portable.reading import Reading, Shapes
from fundus_converters.portable.resolution import estimate_resolution
from fundus_converters.portable.tensors import Tensor, concatenate, maximum, where
from fundus_runtime import overlay
from fundus_runtime.bundle import Bundle
from fundus_runtime.cameras import guidance
from fundus_runtime.decision import ADVICE, DEFECTS, NOTICE
from fundus_runtime.manifest import Manifest

FORMAT_VERSION = 1
LOCATE_SIZE = 256
_DETAIL = 1.4  # of the largest network's size: the disc's crop needs more pixels than the field's frame
_WIDEST_PHOTOGRAPH = 1.5  # its longer side, in fields


def screen_size(manifest: Manifest) -> int:
    """The side of the picture that `screen` takes."""
    side = _DETAIL * max(manifest.min_field, 320, *(network.size for network in manifest.networks))
    return 32 * math.ceil(side * (_WIDEST_PHOTOGRAPH if _needs_whole(manifest) else 1) / 32)


def locate_graph(manifest: Manifest) -> dict[str, Tensor]:
    picture = Picture(LOCATE_SIZE)
    field = find_field(picture)
    circle, (aim, score) = _circle(field, LOCATE_SIZE), guide(picture, field)
    # `screen` can refuse only what it is shown, so two eyes, or none, go to it whole.
    is_one = field.found * (1 - field.is_pair) * (0 if _needs_whole(manifest) else 1)
    square = where(is_one, circle * np.array([1, 1, MARGIN]), np.array([0.5, 0.5, 1]))
    return {"square": square, "field": circle, "aim": aim.astype(np.int32), "score": score}


def screen_graph(manifest: Manifest, shapes: Shapes) -> dict[str, Tensor]:
    """It finds the field again, so a host that draws another square than it was told loses only detail."""
    picture = Picture(screen_size(manifest))
    field = find_field(picture, expected=True)
    resolution = estimate_resolution(picture, field, manifest.min_field, _needs_whole(manifest))
    reading = Reading(manifest, shapes, picture, field, resolution)
    reading.read()
    verdict = decision.decide(manifest, reading.all_scores(), reading.defects, reading.refusals)
    measures = where(verdict.is_read, maximum(reading.reported_measures(), -1), -1)
    return {
        **verdict.outputs,
        "cup_disc_ratio": measures[0],
        "rim_widths": measures[1:].reshape(1, 4),
        "field": _circle(reading.view, picture.size),
        **draw_layers(reading, verdict),
    }


def describe(bundle: Bundle) -> dict[str, Any]:
    """What each index in the graphs' outputs stands for."""
    manifest, size = bundle.manifest, screen_size(bundle.manifest)
    lesions = (mask.name for mask in manifest.masks if mask.name not in overlay._ANATOMY)
    colours = overlay._ANATOMY | dict(zip(lesions, cycle(overlay._LESIONS)))
    return {
        "format": FORMAT_VERSION,
        "model": {"name": manifest.name, "checksum": bundle.checksum},
        "notice": NOTICE,
        "locate": {"size": LOCATE_SIZE},
        # Where a network sees the whole photograph, that must fill the picture, or its edges would be lost.
        "screen": {"size": size, "least_side": 1 if _needs_whole(manifest) else size},
        "decisions": decision.DECISIONS,
        "urgencies": decision.URGENCIES,
        "eyes": decision.EYES,
        "scales": decision.scale_names(manifest),
        "signals": [
            {"name": signal.name, "role": signal.role, "words": signal.words, "threshold": signal.threshold}
            for signal in manifest.signals
        ],
        "defects": [
            {"name": name, "words": DEFECTS.get(name, name)} for name in decision.defect_names(manifest)
        ],
        "advice": [{"name": name, "words": words} for name, words in ADVICE.items()],
        "aim": [{"name": name, "words": words} for name, words in guidance.ADVICE.items()],
        "reasons": decision.sentences(manifest),
        "masks": [
            *({"name": mask.name, "kind": "region", "colour": colours[mask.name]} for mask in manifest.masks),
            {"name": "evidence", "kind": "evidence", "colour": overlay._EVIDENCE},
        ],
    }


def _needs_whole(manifest: Manifest) -> bool:
    return any(network.view == "picture" for network in manifest.networks)


def _circle(field: Field, size: int) -> Tensor:
    return (concatenate([field.x, field.y, field.side * field.found]) / size).reshape(1, 3)
