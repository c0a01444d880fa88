"""Clinical measures of the optic disc."""

from dataclasses import dataclass

import cv2
import numpy as np

from fundus_runtime.photograph import Eye as Eye
from fundus_runtime.regions import Region

# Outlines are measured on maps enlarged this much, to resolve a hundredth of a disc. Being odd, it keeps
# each cell's own value, so a region of one cell cannot vanish.
_FINE = 5


@dataclass(frozen=True)
class DiscMeasures:
    """Rim widths are fractions of the disc's diameter along the same axis."""

    cup_disc_ratio: float  # vertical
    inferior: float
    superior: float
    nasal: float | None  # which side is nasal depends on the eye
    temporal: float | None

    @property
    def follows_isnt(self) -> bool | None:
        if self.nasal is None or self.temporal is None:
            return None
        return self.inferior >= self.superior >= self.nasal >= self.temporal


def measure_disc(disc: Region, cup: Region, eye: Eye | None) -> DiscMeasures:
    """Both regions lie on the same map, and the cup lies within the disc."""
    x, y, width, height = _box(disc)
    cup_x, cup_y, cup_width, cup_height = _box(cup)
    left, right = (cup_x - x) / width, (x + width - cup_x - cup_width) / width
    # In an upright photograph of a right eye, the nose is to the right.
    nasal, temporal = {"right": (right, left), "left": (left, right), None: (None, None)}[eye]
    inferior = (y + height - cup_y - cup_height) / height
    return DiscMeasures(cup_height / height, inferior, (cup_y - y) / height, nasal, temporal)


def cup_size(ratio: float) -> float:
    """A cup-to-disc ratio on about the scale of a logit for glaucoma, so that readouts can weigh the two."""
    return 12 * (ratio - 0.6)


def _box(region: Region) -> tuple[float, ...]:
    fine = cv2.resize(region.logits, None, fx=_FINE, fy=_FINE, interpolation=cv2.INTER_LINEAR)
    return tuple(cv2.boundingRect((fine > 0).view(np.uint8)))
