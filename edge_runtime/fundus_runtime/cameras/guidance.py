"""Score a live frame without a network, and say what the operator should change.

The score only ranks frames. Whether a photograph can be graded is for the model to say.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from fundus_runtime.field import Field, find_field

ADVICE = {
    "find_retina": "Aim the camera through the pupil",
    "move_closer": "Move closer",
    "centre": "Bring the retina to the centre",
    "more_light": "Too dark: use more light",
    "less_light": "Glare: use less light, or tilt the lens",
    "focus": "Focus, and hold steady",
    "good": "Good: hold still",
}

# Frames need no more pixels than this on their shorter side.
GUIDE_SIDE = 480
_SIZE = 256
_CENTRES = (np.arange(_SIZE) + 0.5) / _SIZE * 2 - 1
_INNER = np.hypot(_CENTRES, _CENTRES[:, None]) < 0.88  # clear of the rim, which is always sharp

# Advice is given past these, which were chosen on ODIR, OTFID and IDRiD photographs and spoiled copies.
_MIN_WARMTH = 0.45  # red's share of red and blue: some cameras show a retina almost grey
_MIN_WARMTH_WITHOUT_RIM = 0.65  # above skin's
_MIN_SPAN = 0.25
_MIN_SEEN = 0.6
_MIN_LIGHT = 45
_MAX_GLARE = 0.04
_MIN_DETAIL = 0.016


@dataclass(frozen=True)
class Guidance:
    """How good a frame is, and what the operator should do next. `words` says that in a sentence."""

    advice: str  # a key of ADVICE
    score: float  # 0 to 1; higher is better, among frames of one eye

    @property
    def words(self) -> str:
        return ADVICE[self.advice]


def guide(rgb: np.ndarray) -> Guidance:
    field = find_field(rgb)
    if field is None:
        return Guidance("more_light" if rgb[::16, ::16].mean() < 10 else "find_retina", 0.0)
    square, seen = _cut(rgb, field)
    red, green, blue = square[::2, ::2][seen[::2, ::2]].astype(np.float32).T
    if red.size < 100:
        return Guidance("centre", 0.0)
    light = float(np.median(np.maximum(red, green)))
    glare = float(np.mean((green > 225) & (blue > 190)))
    warmth = float(np.median((red + 5) / (red + blue + 10)))
    detail = _detail(square[..., 1], seen) / (float(np.median(green)) + 20)
    # Each is 1 or more where it needs no advice, and they stand in the order in which to mend them.
    merits = {
        "more_light": light / _MIN_LIGHT,
        "less_light": _MAX_GLARE / max(glare, 1e-6),
        "find_retina": (warmth / (_MIN_WARMTH_WITHOUT_RIM if field.filled else _MIN_WARMTH)) ** 4,
        "move_closer": field.side / min(rgb.shape[:2]) / _MIN_SPAN,
        "centre": float(seen.sum() / _INNER.sum()) / _MIN_SEEN,
        "focus": detail / _MIN_DETAIL,
    }
    advice = next((name for name, merit in merits.items() if merit < 1), "good")
    score = detail / (detail + 2 * _MIN_DETAIL) * np.prod(np.minimum(list(merits.values()), 1))
    lit = np.mean(np.maximum(red, green) > 0.4 * light) * (1 - glare / (2 * _MAX_GLARE + glare))
    # A room or a face has more detail than any retina, but fills the picture.
    return Guidance(advice, round(float(score * lit * (0.4 if field.filled else 1)), 4))


def _cut(rgb: np.ndarray, field: Field) -> tuple[np.ndarray, np.ndarray]:
    """The field's square, and which of its pixels lie well inside both the circle and the picture."""
    double = field.side / _SIZE / 2
    left, top = field.x - field.side / 2, field.y - field.side / 2
    to_frame = np.array([[double, 0, left], [0, double, top]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    square = cv2.warpAffine(rgb, to_frame, (2 * _SIZE, 2 * _SIZE), flags=flags)
    xs, ys = field.x + _CENTRES * field.side / 2, field.y + _CENTRES * field.side / 2
    margin = 0.04 * field.side
    across = (xs > field.left + margin) & (xs < field.right - margin)
    down = (ys > field.top + margin) & (ys < field.bottom - margin)
    return cv2.resize(square, (_SIZE, _SIZE), interpolation=cv2.INTER_AREA), _INNER & across & down[:, None]


def _detail(green: np.ndarray, seen: np.ndarray) -> float:
    """The depth of fine dark lines, in grey levels.

    Vessels fill only the tail of the band-passed picture. Noise widens all of it, and so can be taken out.
    """
    fine = cv2.GaussianBlur(green.astype(np.float32), (0, 0), 0.8)
    band = (cv2.GaussianBlur(fine, (0, 0), 1.6) - fine)[seen][::2]
    low, high, tail = np.percentile(band, (25, 75, 98))
    noise = 1.52 * (high - low)  # where a normal distribution with these quartiles has its 98th percentile
    return float(np.sqrt(max(tail**2 - noise**2, 0)))
