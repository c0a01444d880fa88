"""What every family of formats provides."""

import io
import math
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol

import numpy as np

from fundus_runtime.errors import PhotographError
from fundus_runtime.photograph.identity import Identity

# Large pictures are read and converted this many rows at a time, so that their temporary copies stay small.
BAND_ROWS = 64


class Reader(Protocol):
    """Making a reader reads the header alone, so that a picture past the limits costs nothing."""

    size: tuple[int, int]  # width and height as stored
    orientation: int = 1  # EXIF's 1 to 8
    identity: Identity = Identity()

    def decode(self, scale: float) -> np.ndarray:
        """sRGB pixels as stored, at no less than `scale` of full size."""


@dataclass(frozen=True)
class Encoded:
    """A file's content, on disk or in memory."""

    content: Path | bytes

    def open(self) -> BinaryIO:
        return io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb")

    def read(self) -> bytes:
        return self.content if isinstance(self.content, bytes) else self.content.read_bytes()


def read_at(file: BinaryIO, start: int, length: int) -> bytes:
    """Exactly `length` bytes of a file. A length that a broken header claims is never allocated."""
    if start + length > file.seek(0, io.SEEK_END):
        raise cut_short()
    file.seek(start)
    return file.read(length)


def halvings(size: tuple[int, int], scale: float) -> int:
    """How often a picture can be halved and keep `scale` of its size. Decoders do halves fastest."""
    factor = min(side // min(side, max(1, math.ceil(side * scale))) for side in size)
    return factor.bit_length() - 1


def damaged(cause: str) -> PhotographError:
    return PhotographError(f"The file is damaged: {cause}. Copy it from the camera again, or take it again.")


def cut_short() -> PhotographError:
    return damaged("it is cut short")


def unsupported(what: str) -> PhotographError:
    return PhotographError(f"The file holds {what}. Export each photograph as a JPEG or PNG of its own.")
