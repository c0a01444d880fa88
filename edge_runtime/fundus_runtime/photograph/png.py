"""Decode a PNG a band of rows at a time, where Pillow and OpenCV would hold all of it."""

import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import Image

from fundus_runtime.photograph.raster import opaque
from fundus_runtime.photograph.reader import BAND_ROWS, cut_short, damaged, read_at

_MODES = {0: "L", 2: "RGB", 4: "LA", 6: "RGBA"}
_PIECE_BYTES = 2**17


class Header(NamedTuple):
    width: int
    height: int
    bits: int
    colour_type: int
    is_interlaced: bool

    @classmethod
    def read(cls, file: BinaryIO) -> "Header":
        return cls(*struct.unpack(">IIBB2x?", read_at(file, 16, 13)))

    @property
    def has_bands(self) -> bool:
        return self.bits >= 8 and self.colour_type in _MODES and not self.is_interlaced


def bands(file: BinaryIO) -> Iterator[np.ndarray]:
    """The rows of a PNG whose header `has_bands`. Every checksum is compared on the way."""
    width, height, bits, colour_type, _ = Header.read(file)
    mode, depth = _MODES[colour_type], bits // 8
    row_bytes = 1 + width * len(mode) * depth
    # A row is its filter's number and then its bytes, which the filter predicts from the row above. So each
    # band goes to Pillow below the last row of the band before, unfiltered. Filters keep the high and low
    # bytes of 16 bits apart, so that those are two 8-bit pictures.
    lanes = np.zeros((depth, 1 + BAND_ROWS, 1 + width * len(mode)), np.uint8)
    for data in _inflated(file, height * row_bytes, BAND_ROWS * row_bytes):
        filtered = np.frombuffer(data, np.uint8).reshape(-1, row_bytes)
        unfiltered = []
        for index, lane in enumerate(lanes[:, : 1 + len(filtered)]):
            lane[1:, 0], lane[1:, 1:] = filtered[:, 0], filtered[:, 1 + index :: depth]
            image = Image.frombytes(mode, (width, len(lane)), zlib.compress(lane.data, 0), "zip", mode)
            unfiltered.append(np.asarray(image)[1:])
            lane[0, 1:] = unfiltered[-1][-1].ravel()
        yield opaque(unfiltered[0] if depth == 1 else unfiltered[0].astype(np.uint16) << 8 | unfiltered[1])


def _inflated(file: BinaryIO, total: int, step: int) -> Iterator[bytearray]:
    stream, band = zlib.decompressobj(), bytearray()
    for piece in _pixel_data(file):
        while total and (more := stream.decompress(piece, min(step, total) - len(band))):
            band += more
            piece = stream.unconsumed_tail
            if len(band) == min(step, total):
                yield band
                total, band = total - len(band), bytearray()
    if total:
        raise cut_short()


def _pixel_data(file: BinaryIO) -> Iterator[bytes]:
    start = 8
    while True:
        length, kind = struct.unpack(">I4s", read_at(file, start, 8))
        if kind == b"IEND":
            return
        end, checksum = start + 8 + length, zlib.crc32(kind)
        for offset in range(start + 8, end, _PIECE_BYTES):
            piece = read_at(file, offset, min(_PIECE_BYTES, end - offset))
            checksum = zlib.crc32(piece, checksum)
            if kind == b"IDAT":
                yield piece
        if read_at(file, end, 4) != checksum.to_bytes(4, "big"):
            raise damaged("a checksum in it is wrong")
        start = end + 4
