"""JPEG and MPO, decoded strictly and straight to the scale asked for."""

import io
import struct
from contextlib import suppress
from functools import partial

import numpy as np
import simplejpeg

from fundus_runtime.photograph import jpeg_stream as stream
from fundus_runtime.photograph.colour import Colours, to_srgb
from fundus_runtime.photograph.damage import SECTOR
from fundus_runtime.photograph.exif import Exif, read_exif
from fundus_runtime.photograph.raster import bands_of, reduced
from fundus_runtime.photograph.reader import Reader, halvings, unsupported


class JpegReader(Reader):
    def __init__(self, data: bytes, colours: Colours = None) -> None:
        self._data = data
        self.size, self.bits = (0, 0), 8
        self.is_subsampled = self.names_colours = False
        self._frame = self._channels = self._scan = 0
        exif, profile_parts, zeros_are_detail = Exif(), [], None
        for marker, body, self._scan in stream.segments(data):
            if marker in stream.FRAMES:
                self.bits, height, width, self._channels = struct.unpack_from(">BHHB", body)
                self.size, self._frame = (width, height), marker
                self.is_subsampled = len(set(body[7::3])) > 1
            elif marker == stream.HUFFMAN:
                zeros_are_detail = zeros_are_detail or _codes_detail_as_zeros(body)
            elif marker == stream.EXIF and body.startswith(b"Exif\0") and exif == Exif():
                exif = read_exif(body[6:])
            elif marker == stream.PROFILE and body.startswith(b"ICC_PROFILE\0"):
                profile_parts.append(body[12:])
            elif marker in (stream.JFIF, stream.ADOBE):
                # libjpeg passes over one that is too short to name them.
                self.names_colours |= body.startswith((b"JFIF\0", b"Adobe")) and len(body) >= 12
            elif marker == stream.SCAN:
                break
        self.orientation = exif.orientation
        self.colours = colours or b"".join(part[2:] for part in sorted(profile_parts)) or exif.colours
        self.is_lossless = self._frame in stream.LOSSLESS
        # A webcam's frame has no tables, and means the standard ones.
        self._zeros_are_damage = self._frame in stream.SEQUENTIAL and zeros_are_detail is not False

    def decode(self, scale: float) -> np.ndarray:
        return to_srgb(self.samples(scale), self.colours)

    def samples(self, scale: float) -> np.ndarray:
        """RGB or CMYK, still in the file's own colour space."""
        if self.bits != 8:
            raise unsupported(f"a {self.bits}-bit JPEG")
        if self.is_lossless:
            return reduced(bands_of(self._decoded(0)), self.size, scale)
        # libjpeg's other scales, such as 3/8, are not vectorised and take longer than the next larger half.
        pixels = self._decoded(min(3, halvings(self.size, scale)))
        if self._channels == 4:
            np.invert(pixels, out=pixels)  # Adobe stores 255 for no ink, and other writers follow it.
        return pixels

    def _decoded(self, times_halved: int) -> np.ndarray:
        width, height = (-(-side >> times_halved) for side in self.size)
        space = {4: "CMYK", 1: "GRAY" if self.is_lossless else "RGB"}.get(self._channels, "RGB")
        # Without a least size nothing is scaled, which a lossless stream could not be.
        least = {"min_width": width, "min_height": height} if times_halved else {}
        decode = partial(simplejpeg.decode_jpeg, colorspace=space, **least)
        # libjpeg misses a zeroed block whenever the count of blocks happens to come out right.
        zeros = self._data.find(SECTOR, self._scan) if self._zeros_are_damage else -1
        if zeros < 0 or self._data.find(b"\xff\xd9", self._scan, zeros) >= 0:
            with suppress(ValueError):
                return decode(self._data, strict=True)
        try:
            return stream.decode_mended(self._data, decode, zeros_are_damage=self._zeros_are_damage)
        except ValueError as error:
            if "subsampling" not in str(error) or self._channels != 3:
                raise
        # simplejpeg takes only the usual kinds of subsampling. 4:1:0, for one, is just as valid.
        return stream.decode_checked(self._data, partial(_by_pillow, times_halved))


def _by_pillow(times_halved: int, data: bytes) -> np.ndarray:
    from PIL.JpegImagePlugin import JpegImageFile

    image = JpegImageFile(io.BytesIO(data))
    image.draft("RGB", (image.width >> times_halved, image.height >> times_halved))
    return np.array(image)


def _codes_detail_as_zeros(tables: bytes) -> bool:
    """Whether zero bits mean a coefficient. Where they end a block instead, sound black is all zeros."""
    while len(tables) > 17:
        if tables[0] == 0x10:
            return tables[17] != 0
        tables = tables[17 + sum(tables[1:17]) :]
    return False
