"""What the operator should change, by the rules of `fundus_runtime.cameras.guidance` on a smaller picture."""

from functools import partial

import cv2
import numpy as np

from fundus_converters.portable.finder import Field
from fundus_converters.portable.picture import Box, Picture, matrix_of, separably
from fundus_converters.portable.tensors import Tensor, concatenate, first, maximum, minimum, sqrt, where
from fundus_runtime.cameras import guidance as runtime
from fundus_runtime.cameras.guidance import ADVICE

_SIZE = 96
_CENTRES = (np.arange(_SIZE) + 0.5) / _SIZE - 0.5
_INNER = np.hypot(_CENTRES, _CENTRES[:, None]) < 0.44  # clear of the rim, which is always sharp
_DETAIL_GAIN = 0.78  # brings the detail seen at this size to the scale of the SDK's


def guide(picture: Picture, field: Field) -> tuple[Tensor, Tensor]:
    """An index in ADVICE, and a score from 0 to 1 that ranks the frames of one eye."""
    square = picture.resample(Box.square(field.x, field.y, field.side), _SIZE, picture.size, None)
    xs, ys = field.x + field.side * _CENTRES[:, None], field.y + field.side * _CENTRES
    seen = (field.box.holds(xs, ys, 0.04 * field.side) * _INNER).reshape(-1)
    red, green, blue = (square[:, channel].reshape(-1) for channel in range(3))
    brighter = maximum(red, green)
    light = brighter.mean(weights=seen)
    glare = (minimum(green - 225, blue - 190) > 0).mean(weights=seen)
    warmth = ((red + 5) / (red + blue + 10)).mean(weights=seen)
    warmth = warmth / where(field.filled, runtime._MIN_WARMTH_WITHOUT_RIM, runtime._MIN_WARMTH)
    detail = _detail(square[:, 1], seen) / (green.mean(weights=seen) + 20)
    # A frame's own black cannot be told from the host's, but no video is narrower than 16:9.
    shorter = maximum(minimum(field.content.width, field.content.height), 9 / 16 * picture.size)
    # Each is 1 or more where it needs no advice, and they stand in the order in which to mend them.
    merits = {
        "more_light": light / runtime._MIN_LIGHT,
        "less_light": runtime._MAX_GLARE / maximum(glare, 1e-6),
        "find_retina": field.found * warmth * warmth * warmth * warmth,
        "move_closer": field.side / shorter / runtime._MIN_SPAN,
        "centre": seen.sum() / float(_INNER.sum()) / runtime._MIN_SEEN,
        "focus": detail / runtime._MIN_DETAIL,
    }
    lacking = first(concatenate([concatenate(merits.values()) < 1, np.ones(1)]))
    advice = (lacking * np.array([list(ADVICE).index(name) for name in (*merits, "good")])).sum()
    score = detail / (detail + 2 * runtime._MIN_DETAIL) * (brighter > 0.4 * light).mean(weights=seen)
    for merit in merits.values():
        score = score * minimum(merit, 1)
    # A room or a face has more detail than any retina, but fills the picture.
    return advice, score * (1 - glare / (2 * runtime._MAX_GLARE + glare)) * (1 - 0.6 * field.filled)


def _detail(green: Tensor, seen: Tensor) -> Tensor:
    """The depth of fine dark lines. Vessels fill the band-passed picture's tail, and noise all of it."""
    blur = matrix_of(partial(cv2.GaussianBlur, ksize=(0, 0), sigmaX=0.8), _SIZE)
    band = (separably(green, blur) - green).reshape(-1) * seen
    tail = band.largest(int(0.02 * _INNER.sum()))[-1]
    # Where a normal distribution with this trimmed mean has its 98th percentile.
    noise = 3.7 * minimum(abs(band), abs(band).mean(weights=seen)).mean(weights=seen)
    return _DETAIL_GAIN * sqrt(tail * tail - noise * noise)
