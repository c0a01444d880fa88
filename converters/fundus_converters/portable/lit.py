"""The field as a lit shape on a dark, even surround, as `fundus_runtime.field.dark` finds it."""

from dataclasses import dataclass

import numpy as np

from fundus_converters.portable.picture import THUMBNAIL, Box, Picture, span
from fundus_converters.portable.tensors import (
    Tensor,
    best,
    concatenate,
    hypot,
    least_squares,
    maximum,
    minimum,
    sqrt,
    where,
)
from fundus_runtime.field import dark as runtime
from fundus_runtime.field.search import _THUMBNAIL

_CENTRES = np.arange(THUMBNAIL) + 0.5
_AROUND = np.exp(2j * np.pi * (np.arange(96) + 0.5) / 96)
_ALONG = np.linspace(0.38, 1.02, 96)  # of the lit box's half diagonal
# A field that is cut on all four sides shows its rim only in the corners, a quarter turn apart.
_QUARTERS = (np.arange(6, 96, 24)[:, None] + np.arange(0, 12, 2)).ravel() + np.array([[0], [24], [48]])
_TRIPLES = np.hstack([(runtime._TRIPLES * len(_AROUND)).astype(int), _QUARTERS % len(_AROUND)])


@dataclass(frozen=True)
class Lit:
    content: Box  # all that is not pure black: the photograph, without the host's padding
    box: Box  # all that is brighter than the surround
    threshold: Tensor  # above which a pixel is
    circle: Tensor  # one row of x, y and radius
    roundness: Tensor  # the share of the shape's outline that follows the circle; 0 if the surround is lit


def lit_shape(picture: Picture) -> Lit:
    value = picture.thumbnail.max(1).reshape(THUMBNAIL, THUMBNAIL)
    columns, rows = value.max(1).reshape(-1), value.max(0).reshape(-1)

    def box_above(threshold: Tensor | float) -> Box:
        (left, right), (top, bottom) = span(columns > threshold), span(rows > threshold)
        return Box(*(edge * (picture.size / THUMBNAIL) for edge in (left, top, right, bottom)))

    content = box_above(0.1)
    x, y = content.centre
    x = x + content.width * (np.array([-1, 1, -1, 1]) * np.array([[0.485], [0.47]])).ravel()
    y = y + content.height * (np.array([-1, -1, 1, 1]) * np.array([[0.485], [0.47]])).ravel()
    # Burned-in text sits in the corners too, so the brightest of these places are passed over.
    corners = picture.at(x, y).max(0).reshape(-1).largest(8)
    floor, values = corners[6], value.reshape(-1)
    brightest = minimum(minimum(value[:-4, :-4], value[4:, 4:]), value[2:-2, 2:-2]).reshape(-1).max()
    is_dark = (
        (1 - (floor > 8) * (corners[3] - corners[7] > 4))
        * (floor <= runtime._DARKEST_LIT_SURROUND)
        * (brightest >= maximum(2 * floor, floor + 3))
    )
    bright = values > floor + 0.15 * (brightest - floor)
    level = values.mean(weights=bright) - floor
    # The first threshold passes over the glow around a bright field, the second follows a rim into shadow.
    thresholds = is_dark * (floor + maximum(level * np.array([0.15, 0.03]), 1.5))
    box = box_above(maximum(thresholds[1], 0.1))

    bright = bright.reshape(THUMBNAIL, THUMBNAIL)
    x, y = (
        (along.reshape(-1) * _CENTRES).sum()
        / maximum(along.reshape(-1).sum(), 1)
        * (picture.size / THUMBNAIL)
        for along in (bright.sum(1), bright.sum(0))
    )
    unit = maximum(hypot(box.width, box.height) / 2, 1)
    rays = _AROUND * _ALONG[:, None]
    xs, ys = x + unit * rays.real, y + unit * rays.imag
    samples = picture.at(xs, ys).max(0).reshape(len(_ALONG), -1) * box.holds(xs, ys)
    # Taking the least of three samples passes over specks in the surround.
    samples = minimum(minimum(samples[:-2], samples[1:-1]), samples[2:])
    reach = ((samples > thresholds.reshape(2, 1, 1)) * _ALONG[2:, None]).max(1).reshape(2, -1)
    across, down = reach * _AROUND.real, reach * _AROUND.imag
    # The runs along the box are where a sensor or a crop cut the circle.
    used = box.holds(x + unit * across, y + unit * down, picture.size / THUMBNAIL)
    longer = maximum(content.width, content.height)
    tolerance = maximum(runtime._TOLERANCE / _THUMBNAIL * longer, 1) / unit

    circles, ellipses = _circles(across, down, used, tolerance), _in_ellipses(across, down, used, tolerance)
    shapes = where((circles[:, 3] < 0.95) * (ellipses[:, 3] > circles[:, 3]), ellipses, circles)
    shape = where((shapes[0, 3] < 0.85) * (shapes[1, 3] > shapes[0, 3]), shapes[1], shapes[0])
    circle = shape[:, :3].clip(-2, 2) * unit + concatenate([x, y, np.zeros(1)])
    share = shape[0, 3].reshape(1)
    return Lit(content, box, thresholds[1], circle, is_dark * share * (share > 0.3))


def _circles(x: Tensor, y: Tensor, used: Tensor, tolerance: Tensor) -> Tensor:
    """For each outline, the circle that most of it follows, and that share. Little juts out of a field."""
    count, points = x.shape
    a, b, c = (np.eye(points)[:, corner] for corner in _TRIPLES)
    bx, by, cx, cy = x @ (b - a), y @ (b - a), x @ (c - a), y @ (c - a)
    bb, cc, area = bx * bx + by * by, cx * cx + cy * cy, 2 * (bx * cy - by * cx)
    inverse = area / (area * area + 1e-9)
    dx, dy = (cy * bb - by * cc) * inverse, (bx * cc - cx * bb) * inverse
    radii = hypot(dx, dy)

    def each(values: Tensor) -> Tensor:
        return values.reshape(count, -1, 1)

    def every(values: Tensor) -> Tensor:
        return values.reshape(count, 1, -1)

    beyond = hypot(every(x) - each(x @ a + dx), every(y) - each(y @ a + dy)) - each(radii)
    follows = (abs(beyond) < tolerance) * every(used)
    votes = every((follows - 2 * (beyond > 2 * tolerance) * every(used)).sum())
    votes = votes * every(abs(radii - 1.025) < 0.575)
    arc = (best(votes) @ follows).reshape(count, -1)
    terms = concatenate([every(2 * x), every(2 * y), np.ones((count, 1, points))], 1)
    cx, cy, rest = least_squares(terms, x * x + y * y, arc, 1e-4).columns()
    votes = votes.max().reshape(count, 1)
    return concatenate([cx, cy, sqrt(rest + cx * cx + cy * cy), votes * (votes > 7) / maximum(used.sum(), 1)])


def _in_ellipses(x: Tensor, y: Tensor, used: Tensor, tolerance: Tensor) -> Tensor:
    """Likewise, the largest circle in a field that was stretched by resizing its picture to a square."""
    count, points = x.shape
    terms = concatenate([x, y, np.ones((count, points)), y * y]).reshape(count, 4, points)
    weights, squares = used, x * x
    for _ in range(2):
        fit = least_squares(terms, -squares, weights, 1e-4)
        a, b, c, d = fit.columns()
        error = (fit.reshape(count, 1, 4) @ terms).reshape(count, -1) + squares
        distance = abs(error) / (hypot(2 * x + a, 2 * d * y + b) + 1e-6)
        weights = used * (distance < maximum(tolerance, 1.3 * distance.mean(weights=used)))
    share, stretch = (distance < tolerance).mean(weights=used), d.clip(0.3, 3.3)
    cx, cy = a / -2, b / stretch / -2
    radius = sqrt((cx * cx + stretch * cy * cy - c) / maximum(stretch, 1))
    is_sound = (share > 0.7) * (abs(d - 1.8) < 1.5) * (hypot(cx, cy) < 0.08) * (used.sum() > 11)
    return concatenate([cx, cy, radius, share * is_sound])
