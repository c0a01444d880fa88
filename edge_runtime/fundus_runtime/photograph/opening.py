"""Open a photograph with the one reader that its format calls for."""

import io
import os
import stat
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias, Union

import cv2
import numpy as np

from fundus_runtime.errors import PhotographError
from fundus_runtime.photograph.arrays import ArrayReader
from fundus_runtime.photograph.formats import HEAD_BYTES, format_of
from fundus_runtime.photograph.jpeg import JpegReader
from fundus_runtime.photograph.reader import Encoded, Reader, damaged

if TYPE_CHECKING:
    from PIL.Image import Image

Source: TypeAlias = Union[str, os.PathLike[str], bytes, BinaryIO, np.ndarray, "Image"]

# A 200-megapixel phone writes 16,320 × 12,240 pixels, which take 600 MB uncompressed.
MAX_PIXELS = 210_000_000
MAX_FILE_BYTES = 700_000_000
# OpenCV's warps hold coordinates in 16 bits.
_MAX_SIDE = 32_000

# For each EXIF orientation: whether to transpose, and then which way to flip (cv2.flip's codes).
_TURNS = {
    2: (False, 1),
    3: (False, -1),
    4: (False, 0),
    5: (True, None),
    6: (True, 1),
    7: (True, -1),
    8: (True, 0),
}


class Photograph:
    """An opened photograph, of which only the header has been read.

    Attributes:
        size: Its upright width and height.
        eye: "left" or "right", from a DICOM file's laterality tags. Otherwise None.
        patient_id: A DICOM file's Patient ID. Otherwise None.
    """

    def __init__(self, reader: Reader) -> None:
        width, height = reader.size
        if width * height > MAX_PIXELS or max(width, height) > _MAX_SIDE:
            raise PhotographError(
                f"The picture is too large: {width} × {height} pixels, where the limits are "
                f"{MAX_PIXELS // 10**6} megapixels and {_MAX_SIDE:,} pixels a side. Save a smaller copy."
            )
        if min(width, height) < 1:
            raise damaged("its header gives it no pixels")
        self._reader = reader
        self._transposed, self._flip = _TURNS.get(reader.orientation, (False, None))
        self.size = (height, width) if self._transposed else (width, height)
        self.eye, self.patient_id = reader.identity.eye, reader.identity.patient_id

    def decode(self, scale: float = 1.0) -> np.ndarray:
        """Upright sRGB pixels at no less than `scale` of full size, and as few as is cheap.

        Args:
            scale: The least share of the full width and height to keep.

        Raises:
            PhotographError: The file is damaged, or of a kind that is not read.
        """
        with _explained():
            pixels = self._reader.decode(scale)
            if self._transposed:
                pixels = cv2.transpose(pixels)
            return pixels if self._flip is None else cv2.flip(pixels, self._flip, pixels)


def open_photograph(source: Source) -> Photograph:
    """Open a photograph, and read its header.

    Args:
        source: A path, encoded bytes, a binary file object, a Pillow image, or an RGB `uint8` array of shape
            (height, width, 3). A file object is read from its start, and is left open.

    Raises:
        PhotographError: It cannot be read. No other error comes from here or from `decode`.

    Example:
        >>> photograph = open_photograph("exam/IM0001.dcm")
        >>> photograph.patient_id, photograph.eye, photograph.size
        ('00123', 'right', (3872, 2592))
    """
    with _explained():
        if isinstance(source, np.ndarray):
            return Photograph(ArrayReader(source))
        return Photograph(_image_reader(source) if _is_pillow_image(source) else _reader(_encoded(source)))


def source_name(source: Source) -> str | None:
    """The path of a photograph that was given as a path, an open file or an image opened from one.

    Args:
        source: Anything that `open_photograph` takes.
    """
    name = getattr(source, "filename" if _is_pillow_image(source) else "name", None)
    path = source if isinstance(source, str | os.PathLike) else name or None
    return os.fspath(path) if isinstance(path, str | os.PathLike) else None


def _is_pillow_image(source: object) -> bool:
    """Whoever holds one has imported Pillow, and nobody else should wait for that."""
    return isinstance(source, getattr(sys.modules.get("PIL.Image"), "Image", ()))


def _image_reader(image: Any) -> Reader:
    from fundus_runtime.photograph.pillow import ImageReader

    if getattr(image, "tile", None):  # It is not decoded yet.
        if image.fp is None:
            raise PhotographError(
                "The Pillow image's file is closed. Pass it while it is open, or pass the path."
            )
        # Its file gives just what the path would: checked for damage, in all its bits, and faster.
        is_whole_file = image.format == "MPO" or not getattr(image, "is_animated", False)
        if is_whole_file and image.tell() == 0 and not image.decoderconfig:
            content = _content(image.fp)
            if format_of(content[:HEAD_BYTES]):
                return _reader(_encoded(content))
    return ImageReader(image)


def _content(file: Any) -> bytes:
    if getattr(file, "closed", False):
        raise PhotographError("The file object is closed. Pass it while it is open, or pass the path.")
    if isinstance(file, io.TextIOBase):
        raise PhotographError('The file is open as text. Open it with the mode "rb".')
    if getattr(file, "seekable", bool)():
        file.seek(0)
    content = io.BytesIO()
    while content.tell() <= MAX_FILE_BYTES and (piece := file.read(2**20)):
        content.write(piece)
    return content.getvalue()


def _encoded(source: object) -> Encoded:
    content: Path | bytes
    if isinstance(source, str | os.PathLike):
        content = Path(source)
        length = _file_length(content)
    elif isinstance(source, bytes | bytearray | memoryview):
        content = bytes(source)
        length = len(content)
    elif hasattr(source, "read"):
        content = _content(source)
        length = len(content)
    else:
        raise PhotographError(
            "Pass a path, encoded bytes, a binary file, a Pillow image or an RGB array, "
            f"not {type(source).__name__}."
        )
    if length == 0:
        raise damaged("it is empty")
    if length > MAX_FILE_BYTES:
        raise PhotographError(
            f"The file is too large: {length // 10**6} MB, where the limit is {MAX_FILE_BYTES // 10**6} MB. "
            "Save a smaller copy."
        )
    return Encoded(content)


def _file_length(path: Path) -> int:
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        os.scandir(path).close()  # A folder that cannot be listed is reported as that.
    if not stat.S_ISREG(status.st_mode):
        raise PhotographError(f"{path} is a folder, pipe or device. Give the path of a photograph.")
    return status.st_size


def _reader(encoded: Encoded) -> Reader:
    with encoded.open() as file:
        head = file.read(HEAD_BYTES)
    kind = format_of(head)
    if kind == "JPEG":
        return JpegReader(encoded.read())
    if kind == "DICOM":
        from fundus_runtime.photograph.dicom import DicomReader

        return DicomReader(encoded)
    if kind == "HEIF":
        from fundus_runtime.photograph.heif import HeifReader

        return HeifReader(encoded.read())
    if kind:
        from fundus_runtime.photograph.pillow import pillow_reader

        return pillow_reader(encoded, kind)
    if not any(head):
        raise damaged("it starts with a block of zeros")
    raise PhotographError(
        "The file is not an image in a known format. Use JPEG, PNG, TIFF, BMP, WebP, AVIF, HEIC or DICOM."
    )


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except PhotographError:
        raise
    except ImportError as error:
        raise PhotographError(
            f"The decoder for this file's format cannot be loaded ({error}). "
            "Run `fundus-edge doctor`, or export the photograph as a JPEG."
        ) from error
    except MemoryError as error:
        raise PhotographError("There is not enough memory for this picture. Save a smaller copy.") from error
    except Exception as error:  # Decoders answer a broken file with errors of every class.
        if isinstance(error, OSError) and error.filename is not None:
            raise PhotographError(f"Cannot open {error.filename}: {error.strerror}.") from error
        detail = textwrap.shorten(str(error), 160, placeholder="...") or type(error).__name__
        raise damaged(f"it is cut short or corrupt (the decoder says {detail!r})") from error
