"""The small round marks of one photograph. `dust` compares them between patients."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from fundus_runtime.view import View

# Spots are sought in a copy with this many pixels on its shorter side, and lengths are in those pixels.
SIDE = 448
MAX_SPOTS = 40  # a photograph's deepest

# Each step halves the copy. A spot lies within 4 of that step's pixels, so none is over 8 in radius, while a
# disc is about 30. A fovea is about as small at its centre, but goes on fading far beyond it.
_STEPS = 1, 2
_NEAR, _FAR = 4, 7
_RING = np.exp(2j * np.pi * np.arange(16) / 16)
_MIN_DEPTH = 0.03
_ALONE = 0.55  # of its depth must show in every direction, which it does not along a vessel
_CONTAINED = 0.7  # of its depth against the far ring must show against the near one
_PATCH = (np.arange(-3, 4) + 1j * np.arange(-3, 4)[:, None]).ravel()
_GRID = (np.linspace(-0.6, 0.6, 32) + 1j * np.linspace(-0.6, 0.6, 32)[:, None]).reshape(1, -1)
# In logarithms a speck is equally deep in a dark photograph and a bright one. The offset quiets the noise.
_LOGARITHM = np.log(np.arange(256, dtype=np.float32) + 20)


class Spot(NamedTuple):
    """A mark's centre and radius, in 448ths of the picture's shorter side, and its depth.

    The depth is the logarithm of its light over that of its surroundings, so a dark spot's is negative.
    """

    x: float
    y: float
    radius: float
    depth: float


@dataclass(frozen=True)
class Spots:
    """What the dust check keeps of a photograph.

    Attributes:
        size: The upright photograph's width and height. Pictures of other sizes are another camera's.
        spots: The deepest spots.
        vessels: A bit for each of 1,024 places, set where it is darker than its surroundings. It tells
            when one picture has been given for several patients.
    """

    size: tuple[int, int]
    spots: tuple[Spot, ...]
    vessels: int


def find_spots(view: View) -> Spots:
    """The spots within a decoded photograph's field."""
    if view.field is None:
        return Spots(view.size, (), 0)
    scale = SIDE / min(view.pixels.shape[:2])
    if max(view.pixels.shape[:2]) * scale > 4 * SIDE:  # a sliver of a picture
        return Spots(view.size, (), 0)
    field, light = view.field.scaled(scale), green_light(view)
    found = []
    for step in _STEPS:
        smooth = _smooth(light, step)
        relief = smooth - cv2.blur(smooth, (7, 7))
        strength = np.abs(relief)
        peaks = (strength > 0.4 * _MIN_DEPTH) & (strength == cv2.dilate(strength, np.ones((3, 3), np.uint8)))
        rows, columns = np.divmod(np.flatnonzero(peaks), peaks.shape[1])
        places = (columns + 1j * rows)[np.argsort(-strength[rows, columns])[:2000]]
        inside = np.abs((places + 0.5 + 0.5j) * step - complex(field.x, field.y)) < field.radius - _FAR * step
        found.append(_measure(smooth, places[inside], step, 0))
    spots: list[Spot] = []
    for spot in sorted(map(Spot._make, np.vstack(found).round(3).tolist()), key=lambda one: -abs(one.depth)):
        if len(spots) < MAX_SPOTS and all(abs(spot.x - one.x) + abs(spot.y - one.y) > _NEAR for one in spots):
            spots.append(spot)
    darker = _sample(relief, (complex(field.x, field.y) + _GRID * field.side / 2) / _STEPS[-1]) < 0
    return Spots(view.size, tuple(spots), int.from_bytes(np.packbits(darker).tobytes(), "big"))


def spots_at(view: View, places: np.ndarray) -> list[Spot]:
    """The spots at or beside `places`, given as x + iy. These may touch a vessel."""
    light = green_light(view)
    found = [_measure(_smooth(light, step), places / step - 0.5 - 0.5j, step, 4) for step in _STEPS]
    return list(map(Spot._make, np.vstack(found).tolist()))


def green_light(view: View) -> np.ndarray:
    """Blood and dust both show best in green."""
    height, width = view.pixels.shape[:2]
    size = round(width * SIDE / min(height, width)), round(height * SIDE / min(height, width))
    method = cv2.INTER_AREA if size[0] < width / 1.5 else cv2.INTER_LINEAR
    return cv2.LUT(cv2.resize(cv2.extractChannel(view.pixels, 1), size, interpolation=method), _LOGARITHM)


def _smooth(light: np.ndarray, step: int) -> np.ndarray:
    if step > 1:
        light = cv2.resize(light, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
    return cv2.GaussianBlur(light, (5, 5), 0.9)


def _measure(smooth: np.ndarray, places: np.ndarray, step: int, blocked: int) -> np.ndarray:
    """A row for each of the places that holds a spot. `blocked` of the 16 directions may hold a vessel."""
    if not len(places):
        return np.empty((0, 4))
    places = places[:, None]
    centre = _sample(smooth, places)
    near, far = (centre - _sample(smooth, places + reach * _RING) for reach in (_NEAR, _FAR))
    depth = np.median(near, axis=1, keepdims=True)
    safe = np.where(np.abs(depth) > _MIN_DEPTH, depth, np.inf)
    is_spot = np.sort(near / safe)[:, blocked] > _ALONE
    is_spot &= np.median(far / safe, axis=1) < 1 / _CONTAINED
    if not is_spot.any():
        return np.empty((0, 4))
    places, centre, depth = places[is_spot], centre[is_spot], depth[is_spot]
    # What lies deeper than half of the depth gives the centre, to a fraction of a pixel, and the size.
    weight = np.maximum(0.5 - (centre - _sample(smooth, places + _PATCH)) / depth, 0)
    middle = (places[:, 0] + (weight * _PATCH).sum(axis=1) / weight.sum(axis=1) + 0.5 + 0.5j) * step
    radius = np.sqrt((weight > 0).sum(axis=1) / np.pi) * step
    return np.column_stack([middle.real, middle.imag, radius, depth[:, 0]])


def _sample(picture: np.ndarray, places: np.ndarray) -> np.ndarray:
    xs, ys = places.real.astype(np.float32), places.imag.astype(np.float32)
    return cv2.remap(picture, xs, ys, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
