"""Find the zeroed blocks that a failing card leaves in compressed data, where the decoder would pass them."""

import zlib
from collections.abc import Iterable

import numpy as np

from fundus_runtime.errors import PhotographError
from fundus_runtime.photograph.reader import cut_short, damaged

# A card's smallest sector.
SECTOR = bytes(512)


def zeroed() -> PhotographError:
    return damaged("a block of it is zeroed")


def refuse_zeros(data: bytes, start: int = 0) -> None:
    """For codes that give even flat black as something other than zeros: run lengths, LZW and JPEG-LS."""
    if data.find(SECTOR, start) >= 0:
        raise zeroed()


def refuse_zeroed_deflate(data: bytes) -> None:
    """Verify deflated data where it holds zeros: libtiff stops reading before the checksum."""
    if SECTOR in data:
        stream = zlib.decompressobj()
        # Black deflates to zeros too. The output is dropped piece by piece, since it may be huge.
        for start in range(0, len(data), 4096):
            stream.decompress(data[start : start + 4096])
        if not stream.eof:
            raise zeroed()


def refuse_zeroed_webp(data: bytes, samples: np.ndarray) -> None:
    """Raise where lossy WebP data holds more zeros than the picture's featureless rows can explain."""
    start = 12
    while start < len(data) and data[start : start + 4] != b"VP8 ":
        start += 8 + (int.from_bytes(data[start + 4 : start + 8], "little") + 1) // 2 * 2
    end = start + 8 + int.from_bytes(data[start + 4 : start + 8], "little")
    if sectors := data.count(SECTOR, start, end):
        columns = samples[:, ::8, 1]
        flat_pixels = (columns[1:] == columns[:-1]).all(1).sum() * samples.shape[1]
        # A featureless macroblock of 16 × 16 pixels takes less than a byte.
        if flat_pixels < sectors * len(SECTOR) * 16 * 16:
            raise zeroed()


def refuse_zeroed_media(data: bytes, metadata: Iterable[bytes | None]) -> None:
    """Raise where a HEIC or AVIF file's media box holds zeros outside its metadata."""
    start = 0
    while start + 16 <= len(data):
        length = int.from_bytes(data[start : start + 4], "big")
        if length == 1:
            length = int.from_bytes(data[start + 8 : start + 16], "big")
        end = start + length if length >= 8 else len(data)
        if data[start + 4 : start + 8] == b"mdat":
            if end > len(data):
                raise cut_short()
            if data.find(SECTOR, start, end) >= 0:
                media = data[start:end]
                for item in filter(None, metadata):
                    media = media.replace(item, b"\xff")
                refuse_zeros(media)
            return
        start = end
