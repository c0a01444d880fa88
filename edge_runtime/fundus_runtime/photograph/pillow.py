"""PNG, TIFF, BMP, WebP, AVIF and their like, whose headers Pillow reads, and Pillow's own images.

What can be is read a band of rows at a time. Of the rest, OpenCV decodes deep files, which Pillow cuts to
8 bits, and WebP, in half the memory.
"""

import importlib
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import cv2
import numpy as np
from PIL import Image
from PIL.ExifTags import Base as Tag

from fundus_runtime.errors import PhotographError
from fundus_runtime.photograph import png
from fundus_runtime.photograph.colour import Colours, to_srgb, video_colours
from fundus_runtime.photograph.damage import refuse_zeroed_media, refuse_zeroed_webp, refuse_zeros
from fundus_runtime.photograph.exif import read_exif
from fundus_runtime.photograph.memory import whole_decode
from fundus_runtime.photograph.raster import Bands, bands_of, opaque, reduced
from fundus_runtime.photograph.reader import BAND_ROWS, Encoded, Reader, damaged, unsupported
from fundus_runtime.photograph.tiff import Tiff
from fundus_runtime.photograph.uncompressed import Plane, refuse_zeroed_rows

# For Pillow's names of the usual BMP and PPM layouts, the conversion to RGB.
_PLAIN_LAYOUTS = {"L": None, "RGB": None, "BGR": cv2.COLOR_BGR2RGB, "BGRX": cv2.COLOR_BGRA2RGB}


class ImageReader(Reader):
    """A Pillow image that the caller made."""

    def __init__(self, image: Image.Image) -> None:
        if image.mode in ("I", "F"):
            raise PhotographError(f"The Pillow image has the mode {image.mode}. Convert it to RGB.")
        image.load()  # Loading turns a TIFF upright, and so changes its size and its tags.
        self._image, self.size = image, image.size
        exif = read_exif(image.getexif().tobytes())
        self.orientation, self._colours = exif.orientation, image.info.get("icc_profile") or exif.colours

    def decode(self, scale: float) -> np.ndarray:
        return to_srgb(reduced(image_bands(self._image), self.size, scale), self._colours)


class PillowReader(Reader):
    """A file that is decoded whole, unless a subclass can do better."""

    def __init__(self, encoded: Encoded, kind: str) -> None:
        self._encoded, self._kind = encoded, kind
        self._is_checked = self._is_deep = False
        self._whole: Callable[[], Bands] | None = None
        with encoded.open() as file, _opened(file, kind) as image:
            self.size = image.size
            # A PNG's own getexif would decode all its pixels.
            self.orientation = Image.Image.getexif(image).get(Tag.Orientation, 1)
            self._colours: Colours = image.info.get("icc_profile")
            if "srgb" not in image.info:
                self._colours = self._colours or read_exif(image.info.get("exif", b"")).colours
            self._read_header(image, file)
            if not self._is_deep and image.mode.startswith(("I", "F")):
                raise unsupported(f"more than 8 bits of grey as {kind}")
            if getattr(image, "is_animated", False):
                size = image.size
                if kind == "TIFF":
                    image.seek(1)
                # A smaller second page is a thumbnail. Another photograph would go unscreened.
                if 2 * image.width > size[0]:
                    raise unsupported("several pictures")

    def decode(self, scale: float) -> np.ndarray:
        with self._encoded.open() as file:
            if not self._is_checked:
                self._refuse_damage(file)
                self._is_checked = True
            return to_srgb(reduced(self._bands(file), self.size, scale), self._colours)

    def _read_header(self, image: Any, file: BinaryIO) -> None:
        """Note what else this format's header says."""

    def _refuse_damage(self, file: BinaryIO) -> None:
        """Raise for the damage that this format's decoder would pass over."""

    def _bands(self, file: BinaryIO) -> Bands:
        # Keeping the result spares a small field a second decode.
        if self._whole is None:
            with whole_decode(self.size):
                self._whole = _decoded(file, self._kind, self.size, self._is_deep)
        return self._whole()


class _PngReader(PillowReader):
    def _read_header(self, image: Any, file: BinaryIO) -> None:
        header = png.Header.read(file)
        self._is_deep = header.bits > 8
        self._has_bands = header.has_bands and "transparency" not in image.info

    def _refuse_damage(self, file: BinaryIO) -> None:
        if not self._has_bands:
            with _opened(file, "PNG") as image:
                image.verify()  # Decoding alone does not compare the pixels' checksums.

    def _bands(self, file: BinaryIO) -> Bands:
        return png.bands(file) if self._has_bands else super()._bands(file)


class _TiffReader(PillowReader):
    def _read_header(self, image: Any, file: BinaryIO) -> None:
        tags = image.tag_v2
        self._tiff = Tiff(tags)
        self.size, self._is_deep = self._tiff.size, self._tiff.bits > 8
        self._colours = self._colours or read_exif(file).colours
        if not self._tiff.has_parts:  # Given the whole file, both libraries turn it upright themselves.
            self.size, self.orientation = self.size[:: -1 if self.orientation > 4 else 1], 1
        if tags.get(Tag.NewSubfileType, 0) & 1:
            raise unsupported("a camera's raw data behind a preview")
        is_planar = tags.get(Tag.PlanarConfiguration) == 2 and len(image.getbands()) > 1
        if self._is_deep and not self._tiff.is_plain and (is_planar or image.mode == "CMYK"):
            raise unsupported("16-bit samples as CMYK, or compressed in separate planes")

    def _refuse_damage(self, file: BinaryIO) -> None:
        self._tiff.refuse_damage(file)

    def _bands(self, file: BinaryIO) -> Iterator[np.ndarray]:
        if self._tiff.is_plain:
            yield from self._tiff.bands(file)
        elif self._tiff.has_parts:
            for part, size in self._tiff.parts(file):
                with whole_decode(size):  # One strip may hold all of the picture.
                    bands = _decoded(io.BytesIO(part), "TIFF", size, self._is_deep)
                yield from bands()
        else:
            yield from super()._bands(file)


class _BitmapReader(PillowReader):
    """BMP, PPM and GIF: plain rows, or a code in which a zeroed block stands out."""

    _stride: int

    def _read_header(self, image: Any, file: BinaryIO) -> None:
        self._codec, _, self._start, arguments = image.tile[0]
        self._layout, self._stride, direction = arguments if self._kind == "BMP" else (image.mode, 0, 1)
        self._is_bottom_up = direction < 0
        self._pixel_bytes = self._stride // image.width if self._kind == "BMP" else len(image.getbands())
        if self._layout in _PLAIN_LAYOUTS:
            self._pixel_bytes = len(self._layout)
        if self._codec == "ppm" and arguments[-1] > 255:
            self._pixel_bytes *= 2

    def _plane(self) -> Plane:
        return Plane.at(self._start, self.size, self._pixel_bytes, stride=self._stride)

    def _refuse_damage(self, file: BinaryIO) -> None:
        if self._codec not in ("raw", "ppm"):
            refuse_zeros(self._encoded.read().rstrip(b"\0"), self._start)
        elif self._pixel_bytes:
            refuse_zeroed_rows(self._plane(), file)

    def _bands(self, file: BinaryIO) -> Bands:
        if self._codec != "raw" or self._layout not in _PLAIN_LAYOUTS:
            return super()._bands(file)
        bands, code = self._plane().bands(file, bottom_up=self._is_bottom_up), _PLAIN_LAYOUTS[self._layout]
        return bands if code is None else (cv2.cvtColor(band, code) for band in bands)


class _AvifReader(PillowReader):
    def _read_header(self, image: Any, file: BinaryIO) -> None:
        data = self._encoded.read()
        # Pillow does not pass on the box that names the colours.
        if named := re.search(rb"colrnclx\0(.)\0(.)", data[: data.find(b"mdat")], re.DOTALL):
            self._colours = video_colours(ord(named[1]), ord(named[2])) or self._colours
        self._metadata = [image.info.get("exif", b"").removeprefix(b"Exif\0\0"), image.info.get("xmp")]

    def _refuse_damage(self, file: BinaryIO) -> None:
        refuse_zeroed_media(self._encoded.read(), self._metadata)


_READERS = {
    "PNG": _PngReader,
    "TIFF": _TiffReader,
    "AVIF": _AvifReader,
    "WEBP": PillowReader,
    **dict.fromkeys(("BMP", "PPM", "GIF"), _BitmapReader),
}


def pillow_reader(encoded: Encoded, kind: str) -> Reader:
    return _READERS[kind](encoded, kind)


def image_bands(image: Image.Image) -> Iterator[np.ndarray]:
    is_kept = image.mode == "CMYK" or image.mode.startswith("I;16")
    mode = image.mode if is_kept else "RGBA" if image.has_transparency_data else "RGB"
    for top in range(0, image.height, BAND_ROWS):
        rows = image.crop((0, top, image.width, min(image.height, top + BAND_ROWS)))
        band = np.asarray(rows if rows.mode == mode else rows.convert(mode))
        yield opaque(band) if mode == "RGBA" else band.astype(band.dtype.newbyteorder("="), copy=False)


@contextmanager
def _opened(file: BinaryIO, kind: str) -> Iterator[Any]:
    """Open by the format's own class: `Image.open` would apply its pixel limit, which is below ours."""
    name = "WebP" if kind == "WEBP" else kind.title()
    image_class = getattr(importlib.import_module(f"PIL.{name}ImagePlugin"), f"{name}ImageFile")
    file.seek(0)
    try:
        yield image_class(file)
    except Image.DecompressionBombError as error:
        raise unsupported(f"a {kind} picture that is too large for its decoder") from error


def _decoded(file: BinaryIO, kind: str, size: tuple[int, int], is_deep: bool) -> Callable[[], Bands]:
    """Decode a whole file, and give a way to go through its rows."""
    if not is_deep and kind != "WEBP":
        with _opened(file, kind) as image:
            image.load()
        return lambda: image_bands(image)
    file.seek(0)
    data = file.read()
    samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None or samples.shape[1::-1] != size:
        raise damaged("its pixels are cut short or corrupt")
    if samples.dtype not in (np.uint8, np.uint16):
        raise unsupported(f"samples of type {samples.dtype}")
    if kind == "WEBP":
        refuse_zeroed_webp(data, samples)
    return lambda: (cv2.cvtColor(opaque(band), cv2.COLOR_BGR2RGB) for band in bands_of(samples))
