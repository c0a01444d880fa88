"""Where a second eye would be, in a picture that sets two photographs side by side."""

import numpy as np

from fundus_runtime.field.search import find_field
from fundus_runtime.field.shape import Field

_SMALLEST_SECOND = 0.5  # of the first field's side
_PAIR_ASPECT = 1.8  # a filled picture this long may be two photographs that touch; 16:9 is 1.78


def second_fields(rgb: np.ndarray, field: Field) -> list[Field]:
    """The picture shows two eyes if all of these show a retina with its disc. Most pictures give none."""
    left, top, right, bottom = (round(edge) for edge in (field.left, field.top, field.right, field.bottom))
    across, down = right - left, bottom - top
    if across >= _PAIR_ASPECT * down:
        halves = [(left, top, left + across // 2, bottom), (left + across // 2, top, right, bottom)]
    elif down >= _PAIR_ASPECT * across:
        halves = [(left, top, right, top + down // 2), (left, top + down // 2, right, bottom)]
    else:
        return _beside(rgb, (left, top, right, bottom), _SMALLEST_SECOND * field.side) or _opposite(
            rgb, field
        )
    found = [half for box in halves if (half := _field_in(rgb, box))]
    return found if len(found) == 2 else []


def _beside(rgb: np.ndarray, box: tuple[int, int, int, int], least: float) -> list[Field]:
    (height, width), (left, top, right, bottom) = rgb.shape[:2], box
    strips = ((0, 0, left, height), (right, 0, width, height), (0, 0, width, top), (0, bottom, width, height))
    roomy = (strip for strip in strips if min(strip[2] - strip[0], strip[3] - strip[1]) >= least)
    fields = (field for strip in roomy if (field := _field_in(rgb, strip)))
    return [field for field in fields if field.side >= least and not field.filled][:1]


def _opposite(rgb: np.ndarray, field: Field) -> list[Field]:
    """A page sets two photographs evenly, so the second may be guessed where its frame hid it."""
    across, down = rgb.shape[1] - 2 * field.x, rgb.shape[0] - 2 * field.y
    return [field.moved(across, down)] if max(abs(across), abs(down)) >= field.side else []


def _field_in(rgb: np.ndarray, box: tuple[int, int, int, int]) -> Field | None:
    left, top, right, bottom = box
    field = find_field(rgb[top:bottom, left:right])
    return field and field.moved(left, top)
