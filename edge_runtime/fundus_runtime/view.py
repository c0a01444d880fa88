"""From a file to the square that a network sees: decode once, find the field, warp once."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from fundus_runtime.field import Field, find_field
from fundus_runtime.photograph import Eye, Source, open_photograph
from fundus_runtime.stopwatch import Stopwatch

# The share of the radius that is blanked: the rim's blur and colour fringe tell cameras apart.
RIM = 0.025
# A camera's field spans at least this share of the picture's shorter side.
_USUAL_SPAN = 0.9
# A second decode is worth its time only when the first fell this far short of the detail asked for.
_ENOUGH_DETAIL = 0.88


@dataclass(frozen=True)
class View:
    """A decoded photograph and its field."""

    pixels: np.ndarray  # upright RGB
    scale: float  # decoded pixels per photograph pixel
    size: tuple[int, int]  # the upright photograph's full width and height
    field: Field | None  # in the coordinates of `pixels`
    grey: bool  # the field holds no colour
    eye: Eye | None = None  # as a DICOM file's tags name it

    @property
    def filled(self) -> bool:
        """Whether there is a field and it shows no rim."""
        return self.field is not None and self.field.filled

    @property
    def circle(self) -> tuple[float, float, float] | None:
        """The field's x, y and radius in the photograph's own pixels."""
        if self.field is None:
            return None
        field = self.field.scaled(1 / self.scale)
        return field.x - 0.5, field.y - 0.5, field.radius


Retouch = Callable[[View], View]


@dataclass(frozen=True)
class Frame:
    """A square cut from a view."""

    pixels: np.ndarray  # RGB, black outside the field
    inside: np.ndarray  # 255 inside the field, else 0
    to_photograph: np.ndarray  # 2x3 affine from frame pixels to photograph pixels, as cv2.warpAffine takes it


def load_view(
    source: Source,
    detail: int,
    stopwatch: Stopwatch | None = None,
    *,
    whole: bool = False,
    inverted: bool = False,
) -> View:
    """Decode `source` so that its field is about `detail` pixels wide or more, where the file has them.

    `whole` takes the entire picture as the field, for a crop of the disc. `inverted` first turns the picture
    by 180 degrees, for a lens that shows the retina upside down.
    """
    stopwatch = stopwatch or Stopwatch()
    photograph = open_photograph(source)
    stopwatch.lap("read")

    def decode(scale: float) -> np.ndarray:
        pixels = photograph.decode(scale)
        if inverted:
            pixels = cv2.rotate(pixels, cv2.ROTATE_180)
        stopwatch.lap("decode")
        return pixels

    pixels = decode(detail / (_USUAL_SPAN * min(photograph.size)))
    height, width = pixels.shape[:2]
    field = Field.filling(width, height) if whole else find_field(pixels)
    if field and field.side < _ENOUGH_DETAIL * detail and width < photograph.size[0]:
        stopwatch.lap("field")
        pixels = decode(detail / field.side * width / photograph.size[0])
        field = field.scaled(pixels.shape[1] / width)
    grey = field is not None and _is_grey(pixels, field)
    stopwatch.lap("field")
    return View(pixels, pixels.shape[1] / photograph.size[0], photograph.size, field, grey, photograph.eye)


def frame_field(view: View, size: int) -> Frame:
    """The square that bounds the field. A view without a field gives a black frame."""
    field = view.field or Field.filling(view.pixels.shape[1], view.pixels.shape[0])
    return _frame(view, field.x, field.y, field.side, size)


def frame_picture(view: View, size: int) -> Frame:
    """The whole picture, squashed to a square and with nothing blanked, as most training scripts give it."""
    pixels, (width, height) = view.pixels, view.size
    shrinks = min(pixels.shape[:2]) > size
    pixels = cv2.resize(pixels, (size, size), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
    across, down = width / size, height / size
    to_photograph = np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2]])
    return Frame(pixels, np.full((size, size), 255, np.uint8), to_photograph)


def frame_square(view: View, x: float, y: float, side: float, size: int) -> Frame:
    """The square centred at `x`, `y`. These and `side` are in the photograph's own pixels."""
    return _frame(view, (x + 0.5) * view.scale, (y + 0.5) * view.scale, side * view.scale, size)


def _frame(view: View, x: float, y: float, side: float, size: int) -> Frame:
    left, top, step = x - side / 2, y - side / 2, side / size
    inside = _inside(view.field, left, top, step, size)
    pixels = _resample(view.pixels, left, top, step, size)
    to_photograph = _affine(left / view.scale, top / view.scale, step / view.scale)
    return Frame(cv2.copyTo(pixels, inside), inside, to_photograph)


def _affine(left: float, top: float, step: float) -> np.ndarray:
    """From a frame's pixel centres to those of the picture in which its corner lies at `left`, `top`."""
    return np.array([[step, 0, left + step / 2 - 0.5], [0, step, top + step / 2 - 0.5]])


def _resample(pixels: np.ndarray, left: float, top: float, step: float, size: int) -> np.ndarray:
    height, width = pixels.shape[:2]
    margin = 2 * step + 1
    x0, x1 = max(0, int(left - margin)), min(width, math.ceil(left + size * step + margin))
    y0, y1 = max(0, int(top - margin)), min(height, math.ceil(top + size * step + margin))
    if x1 <= x0 or y1 <= y0:
        return np.zeros((size, size, 3), np.uint8)
    pixels, left, top = pixels[y0:y1, x0:x1], left - x0, top - y0
    while step >= 2 and min(pixels.shape[:2]) >= 2:
        height, width = pixels.shape[0] // 2, pixels.shape[1] // 2
        pixels = cv2.resize(pixels[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
        left, top, step = left / 2, top / 2, step / 2
    # A pixel's own area and bilinear sampling blur by half a source pixel. Topping that up to half a
    # frame pixel stops aliasing, and leaves the frame equally sharp whatever the source's scale.
    if step > 1.05:
        weight = min(step**2 - 1, 3) / 8
        kernel = np.array([weight, 1 - 2 * weight, weight], np.float32)
        pixels = cv2.sepFilter2D(pixels, -1, kernel, kernel)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(
        pixels, _affine(left, top, step), (size, size), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )


def _inside(field: Field | None, left: float, top: float, step: float, size: int) -> np.ndarray:
    if field is None:
        return np.zeros((size, size), np.uint8)
    centres = (np.arange(size, dtype=np.float32) + 0.5) * step
    xs, ys = centres + left, centres + top
    rim = 0 if field.filled else RIM * field.radius
    across = np.where((xs >= field.left + rim) & (xs <= field.right - rim), (xs - field.x) ** 2, np.inf)
    room = np.where(
        (ys >= field.top + rim) & (ys <= field.bottom - rim),
        (field.radius - rim) ** 2 - (ys - field.y) ** 2,
        -1,
    )
    return (across <= room[:, None]).view(np.uint8) * np.uint8(255)


def _is_grey(pixels: np.ndarray, field: Field) -> bool:
    reach = 0.65 * field.radius
    top, bottom = int(max(field.top, field.y - reach)), math.ceil(min(field.bottom, field.y + reach))
    left, right = int(max(field.left, field.x - reach)), math.ceil(min(field.right, field.x + reach))
    stride = max(1, int(reach / 12))
    red, green, blue = np.moveaxis(pixels[top:bottom:stride, left:right:stride].astype(np.int16), 2, 0)
    # Compression leaves a level or two of false colour, and coloured annotations cover a few pixels.
    coloured = np.abs(red - green) + np.abs(green - blue) > 2
    return bool(coloured.sum() <= 0.05 * coloured.size)
