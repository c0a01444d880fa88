"""A TIFF's strips or tiles, so that it can be checked and decoded a band of rows at a time."""

import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from PIL.ExifTags import Base as Tag

from fundus_runtime.photograph.damage import SECTOR, refuse_zeroed_deflate, refuse_zeros
from fundus_runtime.photograph.jpeg import JpegReader
from fundus_runtime.photograph.raster import opaque
from fundus_runtime.photograph.reader import BAND_ROWS, read_at
from fundus_runtime.photograph.uncompressed import Plane, interleaved, refuse_zeroed_rows

# Values of the tags for compression, colour and extra samples, from TIFF 6.0.
_UNCOMPRESSED, _LZW, _OLD_JPEG, _JPEG, _PACKBITS, _DEFLATE = 1, 5, 6, 7, 32773, (8, 32946)
_GREY, _RGB, _YCBCR = 1, 2, 6
_STRAIGHT_ALPHA = (2,)
_STRIPS, _TILES = (Tag.StripOffsets, Tag.StripByteCounts), (Tag.TileOffsets, Tag.TileByteCounts)
# What a decoder needs to know of a strip or tile, beside its place.
_LAYOUT_TAGS = (
    Tag.ImageWidth, Tag.BitsPerSample, Tag.Compression, Tag.PhotometricInterpretation, Tag.FillOrder,
    Tag.SamplesPerPixel, Tag.RowsPerStrip, Tag.PlanarConfiguration, Tag.Predictor, Tag.ColorMap,
    Tag.TileWidth, Tag.TileLength, Tag.InkSet, Tag.ExtraSamples, Tag.SampleFormat, Tag.JPEGTables,
    Tag.YCbCrSubSampling,
)  # fmt: skip


class Tiff:
    """The first page of a TIFF, from the tags that Pillow read. A chunk is a strip or a tile."""

    def __init__(self, tags: Any) -> None:
        self._tags: dict[int, Any] = {
            tag: tags[tag] for tag in (*_LAYOUT_TAGS, *_STRIPS, *_TILES) if tag in tags
        }
        self.size = width, height = tags[Tag.ImageWidth], tags[Tag.ImageLength]
        self.bits = max(tags.get(Tag.BitsPerSample, (1,)))
        self._order = "<" if tags.prefix == b"II" else ">"
        self._compression = tags.get(Tag.Compression, _UNCOMPRESSED)
        self._colours = tags.get(Tag.PhotometricInterpretation)
        self._channels = tags.get(Tag.SamplesPerPixel, 1)
        self._planes = self._channels if tags.get(Tag.PlanarConfiguration) == 2 else 1
        self._is_tiled = Tag.TileOffsets in tags
        if self._is_tiled:
            self._places = _TILES
            self._chunk = tags[Tag.TileWidth], tags[Tag.TileLength]
        else:
            self._places = _STRIPS
            self._chunk = width, min(height, tags.get(Tag.RowsPerStrip) or height)
        is_ycbcr = self._colours == _YCBCR
        self._has_rows = self._compression == _UNCOMPRESSED and self.bits in (8, 16) and not is_ycbcr
        # Whether its samples are pixels as they stand.
        self.is_plain = (
            self._has_rows
            and not self._is_tiled
            and (self._colours, self._channels) in ((_GREY, 1), (_RGB, 3), (_RGB, 4))
            and set(tags.get(Tag.SampleFormat, ())) <= {1}
        )
        # Old-style JPEG keeps tables elsewhere in the file, and YCbCr may have its own coefficients.
        self.has_parts = self._compression != _OLD_JPEG and (not is_ycbcr or self._compression == _JPEG)

    def refuse_damage(self, file: BinaryIO) -> None:
        if self._has_rows:
            for plane in self._stored_planes():
                refuse_zeroed_rows(plane, file)
            return
        for start, length in zip(*(self._tags[tag] for tag in self._places), strict=True):
            chunk = read_at(file, start, length)
            if self._compression in _DEFLATE:
                refuse_zeroed_deflate(chunk)
            elif self._compression in (_LZW, _PACKBITS):
                refuse_zeros(chunk)
            elif self._compression == _JPEG and SECTOR in chunk:
                JpegReader(self._tags.get(Tag.JPEGTables, b"\xff\xd8\xff\xd9")[:-2] + chunk[2:]).samples(0)

    def bands(self, file: BinaryIO) -> Iterator[np.ndarray]:
        """The rows of a TIFF that `is_plain`."""
        has_alpha = self._tags.get(Tag.ExtraSamples, _STRAIGHT_ALPHA) == _STRAIGHT_ALPHA
        for band in interleaved(self._stored_planes(), file):
            yield opaque(band) if has_alpha else band[..., :3]

    def parts(self, file: BinaryIO) -> Iterator[tuple[bytes, tuple[int, int]]]:
        """Small TIFF files that hold a few rows of chunks each, from top to bottom, and their sizes."""
        starts, lengths = (self._by_place(tag) for tag in self._places)
        rows = self._chunk[1]
        step = -(-BAND_ROWS // rows)
        for first in range(0, starts.shape[1], step):
            places = (values[:, first : first + step].ravel().tolist() for values in (starts, lengths))
            chunks = [read_at(file, start, length) for start, length in zip(*places, strict=True)]
            height = min(step * rows, self.size[1] - first * rows)
            yield self._file_of(chunks, height), (self.size[0], height)

    def _by_place(self, tag: int) -> np.ndarray:
        """A value for each chunk, by plane, row and column."""
        across, down = (-(-side // chunk) for side, chunk in zip(self.size, self._chunk, strict=True))
        values = np.array(self._tags[tag][: self._planes * down * across], np.int64)
        return values.reshape(self._planes, down, across)

    def _stored_planes(self) -> list[Plane]:
        """Each tile, or the strips of each plane together."""
        channels, dtype = self._channels // self._planes, f"{self._order}u{self.bits // 8}"
        starts = self._by_place(self._places[0])
        if self._is_tiled:
            return [Plane.at(start, self._chunk, channels, dtype) for start in starts.ravel().tolist()]
        in_strip = Plane.at(0, self._chunk, channels, dtype).starts
        width, height = self.size
        return [Plane((strips + in_strip).ravel()[:height], width, channels, dtype) for strips in starts]

    def _file_of(self, chunks: list[bytes], height: int) -> bytes:
        lengths = [len(chunk) for chunk in chunks]
        tags = {tag: value for tag, value in self._tags.items() if tag in _LAYOUT_TAGS}
        tags[Tag.ImageLength] = height
        tags[self._places[0]], tags[self._places[1]] = np.cumsum([8, *lengths[:-1]]).tolist(), lengths
        # The file is its header, the chunks, the values too long for the directory, and the directory.
        end, values, entries = 8 + sum(lengths), [], []
        for tag, value in sorted(tags.items()):
            is_bytes = isinstance(value, bytes)
            data = value if is_bytes else np.array(value, f"{self._order}u4").tobytes()
            kind, count = (7, len(data)) if is_bytes else (4, len(data) // 4)
            if len(data) > 4:
                values.append(data)
                data, end = struct.pack(f"{self._order}I", end), end + len(data)
            entries.append(struct.pack(f"{self._order}HHI4s", tag, kind, count, data))
        header = (b"II" if self._order == "<" else b"MM") + struct.pack(f"{self._order}HI", 42, end)
        return b"".join(
            [header, *chunks, *values, struct.pack(f"{self._order}H", len(tags)), *entries, bytes(4)]
        )
