"""Trace the rims of several rough circles at once, as `fundus_runtime.field.rim` traces one."""

from dataclasses import dataclass

import numpy as np

from fundus_converters.portable.picture import Box, Picture, toned_colours
from fundus_converters.portable.tensors import (
    Tensor,
    best,
    constant,
    first,
    least_squares,
    maximum,
    minimum,
    where,
)
from fundus_runtime.field import rim as runtime

AROUND = runtime._AROUND
_SAMPLES = runtime._SAMPLES
_ALONG = runtime._offsets(np.arange(_SAMPLES), 1.0)
_TONED_GAINS = np.array([[24], [36]])  # bring lightness and warmth to about the scale of three bytes


@dataclass(frozen=True)
class Rims:
    circles: Tensor  # rows of x, y and radius
    sharp: Tensor  # a column: the share of each circle within the box that lies on one clean edge


def trace_rims(
    picture: Picture, rough: Tensor, reach: Tensor, box: Box, tolerance: float = 0.012, *, fine: bool = False
) -> Rims:
    """The rims within `reach` pixels of rough circles. `tolerance` is a share of the radius.

    With `fine` it is as exact as the SDK. Without, it has half the rays, and sees dark rims better.
    """
    stride = 1 if fine else 2
    rays, shifts = AROUND[::stride], runtime._SHIFTS[::stride]
    count, (x, y, radius) = rough.shape[0], rough.columns()
    strands = runtime._STRANDS.reshape(-1, 3).T if fine else rays[None]
    directions = strands.reshape(-1, 1, 1, len(rays))
    radii = radius + reach * _ALONG[:, None, None]
    colours = picture.at(
        *((c + radii * d).reshape(-1) for c, d in ((x, directions.real), (y, directions.imag)))
    )
    colours = colours.reshape(3, 3, -1).mean(1) if fine else toned_colours(colours, 0) * _TONED_GAINS
    places, found = _first_edges(colours.reshape(colours.shape[0], _SAMPLES, -1).transpose(1, 0, 2))
    offsets = reach * places.reshape(count, -1)
    found = found.reshape(count, -1) * box.holds(
        x + (radius + offsets) * rays.real, y + (radius + offsets) * rays.imag, 1
    )

    near = maximum(tolerance * radius, 0.7)
    triples = _triples(len(rays))
    through = np.zeros((len(rays), len(triples), 3))
    for number, triple in enumerate(triples):
        through[triple, number] = np.linalg.inv(shifts[triple]).T
    guesses = (offsets @ through.reshape(len(rays), -1)).reshape(count, -1, 3) @ shifts.T
    misses = guesses - offsets.reshape(count, 1, -1)
    agree = (abs(misses) < near.reshape(count, 1, 1)) * found.reshape(count, 1, -1)
    on_rim = (best(agree.sum().reshape(count, 1, -1)) @ agree).reshape(count, -1)
    is_rim = on_rim.sum() > 7.5 / stride
    terms = constant(np.broadcast_to(shifts.T, (count, *shifts.T.shape)))
    shift = least_squares(terms, offsets, on_rim, 0.02) * is_rim
    on_rim = found * (abs(shift @ shifts.T - offsets) < near)

    circles = rough + shift
    x, y, radius = circles.columns()
    in_box = box.holds(x + radius * (1.01 * rays.real), y + radius * (1.01 * rays.imag))
    # A large field may show only in the picture's corners. A small one must show most of its rim.
    fewest = len(rays) * where(radius > 0.4 * minimum(box.width, box.height), 0.4, 0.6)
    # A sensor may have cut two opposite caps off, so the rim is also judged without them.
    parts = np.stack([np.ones(len(rays)), abs(rays.real) < 0.8, abs(rays.imag) < 0.8], 1)
    shares = (on_rim * in_box) @ parts / maximum(in_box @ parts, fewest) * np.array([1, 0.85, 0.85])
    return Rims(circles, is_rim * shares.max())


def _triples(rays: int) -> np.ndarray:
    """Of rays through which a circle is tried: far apart, and near enough to fall on a short arc."""
    starts = np.arange(0, rays, 3)[:, None]
    gaps = runtime._TRIPLES[runtime._TRIPLES[:, 0] == 0] * rays // len(AROUND)
    return np.concatenate([(starts + gap) % rays for gap in gaps])


def _first_edges(colours: Tensor) -> tuple[Tensor, Tensor]:
    """Where from -1 to 1 each ray meets its first strong edge, and whether it meets one.

    `colours` is samples × channels × rays.
    """
    blur = np.mean([np.eye(_SAMPLES, k=k) for k in (-1, 0, 1)], 0)
    blur[0, 1] = blur[-1, -2] = 2 / 3
    slope = np.pad(blur[2:] - blur[:-2], ((1, 1), (0, 0)))
    steps = abs(slope @ colours).sum(1).reshape(_SAMPLES, -1)
    before, here, after = steps[:-2], steps[1:-1], steps[2:]
    # The mean of the smaller steps stands for their lower quartile, which would need a sort.
    noise = minimum(here, here.mean(0)).mean(0)
    strong = maximum(0.5 * here.max(0), 3 * noise + 1.5)
    peaks = (here >= maximum(before, strong)) * (here > after)
    peak = first(peaks.transpose(1, 0)).transpose(1, 0)
    between = ((after - before) * peak).sum(0) / maximum(((2 * here - before - after) * peak).sum(0), 1e-3)
    return _ALONG[None, 1:-1] @ peak + (between / 2).clip(-1, 1) * (_ALONG[1] - _ALONG[0]), peak.sum(0)
