"""Find the field of view inside a graph, by the rules of `fundus_runtime.field` on a fixed set of circles."""

from dataclasses import dataclass

import numpy as np

from fundus_converters.portable.circles import proposed_circles
from fundus_converters.portable.lit import Lit, lit_shape
from fundus_converters.portable.picture import THUMBNAIL, Box, Picture, span
from fundus_converters.portable.rims import AROUND, trace_rims
from fundus_converters.portable.tensors import Tensor, best, concatenate, hypot, maximum, minimum, where
from fundus_runtime.field import choice, search, second
from fundus_runtime.field.choice import FAINT, FLAWLESS, NEUTRAL
from fundus_runtime.field.rim import _DEEPEST_CUT

# `locate` leaves this much room round the field, so that `screen` can trace its rim in more detail.
MARGIN = 1.06
# How many circles to try, and on how fine a grid. A field that has been located needs fewer.
_FAR, _NEAR = (12, 64), (5, 48)
# Black on one side only may be the photograph's edge or an eyelid. Deeper than this, it stays in the field.
_DEEPEST_LONE_CUT = 0.75


@dataclass(frozen=True)
class Field:
    """As `fundus_runtime.field.Field`, with what the search also learned."""

    x: Tensor
    y: Tensor
    radius: Tensor
    box: Box
    side: Tensor
    filled: Tensor
    found: Tensor
    is_pair: Tensor  # the picture shows two fields
    content: Box


def find_field(picture: Picture, *, expected: bool = False) -> Field:
    """With `expected`, also try the circle that `locate` would have put in the picture's middle."""
    lit = lit_shape(picture)
    rough = proposed_circles(picture, *(_NEAR if expected else _FAR))
    if expected:
        rough = concatenate([rough, picture.size / 2 * np.array([[1, 1, 1 / MARGIN]])], 0)
    slack = 1.5 * maximum(lit.content.width, lit.content.height) / search._THUMBNAIL
    soft = trace_rims(picture, rough, 0.1 * rough[:, 2] + picture.size / THUMBNAIL, lit.content, 0.03)
    rough = concatenate([lit.circle, soft.circles], 0)
    rims = trace_rims(picture, rough, slack + 0.04 * rough[:, 2], lit.content)

    is_lit = np.eye(rough.shape[0], 1)
    is_round = lit.roundness >= 0.7
    sharp = where(is_round * is_lit, maximum(lit.roundness, FLAWLESS), rims.sharp)
    circles = where(is_lit * (rims.sharp < maximum(lit.roundness - 0.3, 0.4)), rough, rims.circles)
    softly = concatenate([np.zeros((1, 1)), soft.sharp], 0)
    chosen, is_pair = _choose(picture, circles, sharp, softly, lit)

    circle = chosen @ circles
    rim = trace_rims(picture, circle, slack + 0.04 * circle[:, 2], lit.content, fine=True)
    is_traced = rim.sharp >= maximum(chosen[:, 0] * lit.roundness - 0.3, 0.4)
    x, y, radius = where(is_traced, rim.circles, circle).reshape(3).columns()

    filled, box = 1 - chosen.sum().reshape(1), lit.box
    x, y = where(filled, box.centre[0], x), where(filled, box.centre[1], y)
    radius = maximum(where(filled, hypot(box.width, box.height) / 2, radius), 1)
    box = _cut(picture, x, y, radius, filled, lit)
    longer, shorter = maximum(box.width, box.height), minimum(box.width, box.height)
    is_long = filled * (longer >= second._PAIR_ASPECT * shorter)
    return Field(
        x,
        y,
        radius,
        box,
        maximum(where(filled, longer, 2 * radius), 1),
        filled,
        shorter > search._SMALLEST_FIELD / 2 * picture.size,
        maximum(maximum(is_pair, is_long), _has_twin(picture, x, y, radius, lit.content)),
        lit.content,
    )


def _choose(
    picture: Picture, circles: Tensor, sharp: Tensor, softly: Tensor, lit: Lit
) -> tuple[Tensor, Tensor]:
    """A row with 1 for the field's circle, if there is one, and whether another field lies beside it."""
    count, (x, y, radius) = circles.shape[0], circles.columns()
    rings = np.append(choice._INSIDE_AND_OUT, search._RINGS[-1])[:, None, None] * AROUND[::3]
    xs, ys = x + radius * rings.real, y + radius * rings.imag
    seen = lit.content.holds(xs, ys)
    colours = _typical(picture.at(xs, ys), seen).reshape(3, -1, count).transpose(2, 1, 0)
    within, around = (part.mean(1).reshape(count, 3) for part in (colours[:, :3], colours[:, 3:5]))
    warmth, warmth_around = _warmth(within), _warmth(around)
    is_whole = 1 - (within.max() < 16) * (within.max() <= around.max())
    contrast = abs(colours[:, 2] - colours[:, 4]).max() / (colours[:, 2:5].max().max(1) + 8)
    stands_apart = contrast.reshape(count, 1) > choice._CONTRAST
    is_possible = is_whole * (radius > search._SMALLEST_FIELD / 2 * picture.size) * lit.content.holds(x, y)

    # A disc or a scar is round too, but has retina around it.
    needed = where(
        warmth_around < NEUTRAL,
        where((warmth > 0.2) * stands_apart, FAINT, choice._SHARP),
        where(warmth > warmth_around + 0.15, choice._SHARP, FLAWLESS),
    )
    may_be = is_possible * (sharp >= needed)
    is_soft = is_possible * (softly >= 0.7) * (warmth_around < 2 * NEUTRAL) * stands_apart
    merit = maximum(may_be * sharp, is_soft * 0.01) * maximum(radius, 0).apply("sqrt")
    merit = (merit * (1 + 3 * warmth.clip(0, 0.3))).reshape(1, count)
    chosen = best(merit) * (merit > 0)

    # Rows are the outer circles, and columns the inner ones.
    def inner(column: Tensor) -> Tensor:
        return column.reshape(1, count)

    gap, apart = radius - inner(radius), hypot(x - inner(x), y - inner(y))
    stands_out = (abs(warmth_around) < NEUTRAL) * (warmth > NEUTRAL + 0.05)
    is_clear = where(
        inner(radius) < 0.3 * radius,
        inner(stands_out * (sharp >= 0.9)),
        inner(sharp >= where(stands_out, 0.45, 0.7)),
    )
    held = (gap > 0.025 * radius) * (apart < 0.75 * gap) * is_clear * inner(may_be * sharp)
    for _ in range(2):  # a mount round a lens round the field
        inside = chosen @ held
        chosen = where(inside.max() > 0, best(inside), chosen)

    is_large = 2 * radius[0] >= 0.5 * minimum(lit.content.width, lit.content.height)
    is_camera = (lit.roundness >= 0.7) * is_large * (_warmth(colours[0, 5].reshape(1, 3)) > NEUTRAL)
    is_only = maximum(is_camera, (1 - chosen.sum()) * (lit.roundness > 0))
    chosen = where(is_only, np.eye(1, count), chosen)

    is_beside = (apart > 0.9 * (radius + inner(radius))) * (inner(radius) > second._SMALLEST_SECOND * radius)
    is_eye = may_be * (sharp >= choice._SHARP) * (warmth > NEUTRAL)
    return chosen, (chosen @ (is_beside * inner(is_eye))).max().reshape(1)


def _has_twin(picture: Picture, x: Tensor, y: Tensor, radius: Tensor, content: Box) -> Tensor:
    """A page sets two photographs evenly, so a second whose rim was missed shows as a patch opposite."""
    across, down = 2 * (content.centre[0] - x), 2 * (content.centre[1] - y)
    rings, is_opposite = np.array([[0.4], [1.15]]) * AROUND[::3], np.array([[1], [0]])
    xs, ys = x + across * is_opposite + radius * rings.real, y + down * is_opposite + radius * rings.imag
    colours = _typical(picture.at(xs, ys), content.holds(xs, ys)).reshape(3, 2).transpose(1, 0)
    warmths = _warmth(colours)
    stands_out = maximum(warmths[0] > warmths[1] + 0.15, colours[0].max() > 2 * colours[1].max() + 16)
    is_long = maximum(content.width, content.height) > 1.8 * minimum(content.width, content.height)
    return is_long * (maximum(abs(across), abs(down)) > 1.4 * radius) * stands_out.reshape(1)


def _typical(colours: Tensor, seen: Tensor) -> Tensor:
    """A mean along the last axis that, like a median, pays little heed to a glint or a shadow."""
    away = abs(colours - colours.mean(weights=seen)).sum(0)
    return colours.mean(weights=seen * (away <= away.mean(weights=seen) + 1))


def _warmth(colours: Tensor) -> Tensor:
    return (colours[:, 0] - colours[:, 2]) / (colours.max() + 8)


def _cut(picture: Picture, x: Tensor, y: Tensor, radius: Tensor, filled: Tensor, lit: Lit) -> Box:
    """The box to which a sensor, a crop or the photograph's own edge cuts the circle, to the pixel."""
    along, chord = np.arange(picture.size) + 0.5, np.linspace(-0.4, 0.4, 3)[:, None]
    middle = concatenate([x, y]).reshape(2, 1)
    still = radius * 0 + along
    lines = concatenate([picture.at(still, y + radius * chord), picture.at(x + radius * chord, still)], 1)
    profiles = lines.max(0).reshape(2, len(chord), -1).max(1).reshape(2, -1)
    starts, ends = span(profiles > lit.threshold)
    near, far = (middle - starts) / radius, (ends - middle) / radius
    # A sensor cuts opposite sides about equally.
    is_even = (abs(near - far) < 0.15) * (minimum(near, far) > _DEEPEST_CUT) * (maximum(near, far) < 0.99)
    is_even = maximum(is_even, filled)
    lone_start, lone_end = span(profiles > 0)
    depths = concatenate([middle - lone_start, lone_end - middle]) / radius
    depths = where(is_even, concatenate([near, far]), where(depths > _DEEPEST_LONE_CUT, depths, 1))
    edges = middle + minimum(depths, 1) * radius * np.array([-1, 1])
    left, right, top, bottom = edges.clip(0, picture.size).reshape(4).columns()
    return Box(left, top, right, bottom)
