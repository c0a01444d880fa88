"""The two things that EXIF says about a picture's pixels. Reading them here spares a JPEG Pillow's import."""

import io
import struct
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from fundus_runtime.photograph.colour import ADOBE_RGB, ColourSpace

_ORIENTATION, _PRIMARIES, _EXIF_DIRECTORY = 0x0112, 0x013F, 0x8769
_COLOUR_SPACE, _INTEROPERABILITY_DIRECTORY, _INTEROPERABILITY_INDEX = 0xA001, 0xA005, 0x0001
_SHORT = 3
# The standard has only sRGB (1) and "uncalibrated". Some cameras write 2 for Adobe RGB.
_ADOBE, _UNCALIBRATED = 2, 0xFFFF
_ADOBE_PRIMARIES = [0.64, 0.33, 0.21, 0.71, 0.15, 0.06]


class Exif(NamedTuple):
    orientation: int = 1
    colours: ColourSpace | None = None


def read_exif(source: bytes | BinaryIO) -> Exif:
    """Read an EXIF block or an open TIFF file. Like a viewer, this passes over what is broken in it."""
    file = io.BytesIO(source.removeprefix(b"Exif\0\0")) if isinstance(source, bytes) else source
    file.seek(0)
    order = "<" if file.read(2) == b"II" else ">"

    def unpack(layout: str, start: int) -> tuple[int, ...]:
        file.seek(start)
        return struct.unpack(order + layout, file.read(struct.calcsize(order + layout)))

    def directory(start: int) -> dict[int, int]:
        """Each tag's value where that fits in four bytes, and else the place of its value."""
        (count,) = unpack("H", start)
        table = file.read(12 * count)
        return {
            tag: struct.unpack_from(order + ("H" if kind == _SHORT else "I"), value)[0]
            for tag, kind, value in struct.iter_unpack(f"{order}HH4x4s", table[: len(table) // 12 * 12])
        }

    def is_adobe_rgb(tags: dict[int, int]) -> bool:
        """The camera standard, DCF 2.0, marks it as uncalibrated, with the index R03 and its primaries."""
        camera = directory(tags[_EXIF_DIRECTORY])
        if camera[_COLOUR_SPACE] != _UNCALIBRATED:
            return camera[_COLOUR_SPACE] == _ADOBE
        if _PRIMARIES in tags:
            parts = unpack("12I", tags[_PRIMARIES])
            return [round(a / b, 2) for a, b in zip(parts[::2], parts[1::2], strict=True)] == _ADOBE_PRIMARIES
        index = directory(camera[_INTEROPERABILITY_DIRECTORY])[_INTEROPERABILITY_INDEX]
        return struct.pack(f"{order}I", index) == b"R03\0"

    orientation, colours = 1, None
    with suppress(struct.error, KeyError, ZeroDivisionError):
        tags = directory(unpack("I", 4)[0])
        orientation = tags.get(_ORIENTATION, 1)
        colours = ADOBE_RGB if is_adobe_rgb(tags) else None
    return Exif(orientation, colours)
