"""Bring other colour spaces to sRGB."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any

import cv2
import numpy as np

from fundus_runtime.photograph.raster import bands_of
from fundus_runtime.photograph.reader import damaged, unsupported

Conversion = Callable[[np.ndarray], np.ndarray]

_LEVELS = np.arange(256) / 255
_SRGB_CURVE = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4)
# Code points from ITU-T H.273.
_BT2020_PRIMARIES, _DISPLAY_P3_PRIMARIES = 9, 12
_HDR_TRANSFERS = (16, 18)


@dataclass(frozen=True, eq=False)
class ColourSpace:
    """An RGB space with sRGB's white. Called on rows of its pixels, it gives them in sRGB."""

    linear: np.ndarray  # the light that each level stands for, in 16 bits
    matrix: np.ndarray  # from its primaries to sRGB's

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return _srgb_levels().take(np.asarray(cv2.transform(cv2.LUT(rows, self.linear), self.matrix), "u2"))


DISPLAY_P3 = ColourSpace(
    (_SRGB_CURVE * 65535).round().astype(np.uint16),
    np.array([[1.22494, -0.22494, 0], [-0.04206, 1.04206, 0], [-0.01964, -0.07864, 1.09828]]),
)
ADOBE_RGB = ColourSpace(
    (_LEVELS ** (563 / 256) * 65535).round().astype(np.uint16),
    np.array([[1.39836, -0.39836, 0], [0, 1, 0], [0, -0.04293, 1.04293]]),
)

# An ICC profile, or a space that the file names. None means sRGB, or plain inks.
Colours = bytes | ColourSpace | None


def to_srgb(pixels: np.ndarray, colours: Colours) -> np.ndarray:
    """RGB (converted in place) or CMYK pixels as sRGB."""
    is_cmyk = pixels.shape[2] == 4
    convert: Conversion | None
    if isinstance(colours, ColourSpace):
        convert = None if is_cmyk else colours
    else:
        convert = _conversion(colours, "CMYK" if is_cmyk else "RGB") if colours else None
    if is_cmyk:
        return np.concatenate(list(map(convert or partial(_by_pillow, None), bands_of(pixels))))
    if convert:
        for rows in bands_of(pixels):
            rows[:] = convert(rows)
    return pixels


def video_colours(primaries: int, transfer: int) -> ColourSpace | None:
    """The space that a HEIC or AVIF file names by its code points."""
    if primaries == _BT2020_PRIMARIES or transfer in _HDR_TRANSFERS:
        raise unsupported("HDR video colours")
    return DISPLAY_P3 if primaries == _DISPLAY_P3_PRIMARIES else None


@cache
def _srgb_levels() -> np.ndarray:
    return np.interp(np.arange(2**16), _SRGB_CURVE * 65535, np.arange(256)).round().astype(np.uint8)


@lru_cache(maxsize=8)
def _conversion(profile: bytes, mode: str) -> Conversion | None:
    # Editors that change a picture's mode often leave its old profile in, and viewers pass over it.
    is_for_other_mode = profile[16:20] in {b"RGB ", b"CMYK", b"GRAY", b"Lab "} - {mode.ljust(4).encode()}
    if is_for_other_mode or b"sRGB IEC61966" in profile[:1024]:
        return None
    from PIL import ImageCms

    try:
        # Without its cache of the last pixel, one transform serves all threads.
        transform = ImageCms.buildTransform(
            io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE
        )
    except ImageCms.PyCMSError as error:
        raise damaged("its colour profile cannot be read") from error
    convert = partial(_by_pillow, transform)
    return _fastest_equal(convert) if mode == "RGB" else convert


def _fastest_equal(convert: Conversion) -> Conversion | None:
    """Nearly every profile is one of three spaces under some name, and their tables are far faster."""
    lattice = np.ascontiguousarray(np.mgrid[:256:15, :256:15, :256:15].reshape(3, 18, -1).T, np.uint8)
    wanted = convert(lattice)
    for space in (None, DISPLAY_P3, ADOBE_RGB):
        error = cv2.absdiff(space(lattice) if space else lattice, wanted)
        if error.mean() < 0.1 and error.max() <= 2:
            return space
    return convert


def _by_pillow(transform: Any, rows: np.ndarray) -> np.ndarray:
    from PIL import Image

    band = Image.frombytes("CMYK" if rows.shape[2] == 4 else "RGB", rows.shape[1::-1], rows.tobytes())
    return np.asarray(transform.apply(band) if transform else band.convert("RGB"))
