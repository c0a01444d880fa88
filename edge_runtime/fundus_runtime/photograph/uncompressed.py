"""Uncompressed pixels, as BMP, PPM, TIFF and DICOM hold them: read in bands, and searched for zeroed blocks.

A zeroed block is one run of zeros in the order of the file, with lit pixels above and below it. So is a thin
black line that somebody drew. But a block is a whole number of sectors, and ignores pixels and rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

import numpy as np

from fundus_runtime.photograph.damage import SECTOR, zeroed
from fundus_runtime.photograph.raster import eight_bits, white_level
from fundus_runtime.photograph.reader import BAND_ROWS, damaged, read_at

# A zeroed sector blacks out 64 pixels or more, so one column in sixteen shows it.
_COLUMN_STRIDE = 16
_SHORTEST_RUN = 48
# Lit, but not the white of a page, on which black rules and frames are usual.
_DIMMEST, _BRIGHTEST = 24, 245
_THIN, _THICKEST_LINE = 3, 64  # rows


@dataclass(frozen=True)
class Plane:
    """Rows of pixels in a file, in the order in which they are stored."""

    starts: np.ndarray  # where each row begins
    width: int
    channels: int
    dtype: str = "u1"

    @classmethod
    def at(
        cls, start: int, size: tuple[int, int], channels: int, dtype: str = "u1", stride: int = 0
    ) -> "Plane":
        """Rows that follow each other, `stride` bytes apart if they are padded."""
        stride = stride or size[0] * channels * np.dtype(dtype).itemsize
        return cls(start + stride * np.arange(size[1], dtype=np.int64), size[0], channels, dtype)

    @property
    def pixel_bytes(self) -> int:
        return self.channels * np.dtype(self.dtype).itemsize

    def rows(self, file: BinaryIO, top: int, bottom: int) -> np.ndarray:
        starts, length = self.starts[top:bottom].tolist(), self.width * self.pixel_bytes
        if starts == list(range(starts[0], starts[-1] + 1, length)):
            data = read_at(file, starts[0], len(starts) * length)
        else:
            data = b"".join(read_at(file, start, length) for start in starts)
        samples = np.frombuffer(data, self.dtype).reshape(len(starts), self.width, self.channels)
        return samples.astype(samples.dtype.newbyteorder("="), copy=False)

    def bands(self, file: BinaryIO, *, bottom_up: bool = False) -> Iterator[np.ndarray]:
        if bottom_up:
            for bottom in range(len(self.starts), 0, -BAND_ROWS):
                yield self.rows(file, max(0, bottom - BAND_ROWS), bottom)[::-1]
        else:
            for top in range(0, len(self.starts), BAND_ROWS):
                yield self.rows(file, top, top + BAND_ROWS)


def interleaved(planes: list[Plane], file: BinaryIO) -> Iterator[np.ndarray]:
    """The bands of a picture whose channels are stored in one plane, or in a plane each."""
    for parts in zip(*(plane.bands(file) for plane in planes), strict=True):
        yield np.dstack(parts) if len(parts) > 1 else parts[0]


class _Gap(NamedTuple):
    """A run of zeros that interrupts lit pixels. Places count pixels in the order of the file."""

    start: int
    end: int
    first: int  # the first and last of its pixels that must once have been lit
    last: int


def refuse_zeroed_rows(plane: Plane, file: BinaryIO) -> None:
    """Raise where exact zeros interrupt lit rows, as no lens or shadow does, unless they are a drawn line."""
    columns = np.concatenate([band[:, ::_COLUMN_STRIDE].copy() for band in plane.bands(file)])
    white = 255
    if columns.dtype == np.uint16:
        colours = columns[..., :3]
        white = white_level(int(colours.max()), len(np.unique(colours[::8])))
    lit, zero = _lit_and_zero(columns, white)
    if _stops_mid_row(lit, zero) or _stops_mid_row(lit[::-1], zero[::-1]):
        raise zeroed()
    for gap in _gaps(lit, zero, _SHORTEST_RUN // _COLUMN_STRIDE):
        top, bottom = gap.first // lit.shape[1] - 1, gap.last // lit.shape[1] + 2
        if bottom - top > _THICKEST_LINE + 2:
            raise zeroed()
        # The run may reach a little way into the rows beside, between two of the columns searched.
        top, bottom = max(0, top - 1), bottom + 1
        samples = plane.rows(file, top, bottom)
        for exact in _gaps(*_lit_and_zero(samples, white), _SHORTEST_RUN):
            _refuse_unless_drawn(exact, samples, plane.starts[top:bottom], white)


def _lit_and_zero(samples: np.ndarray, white: int) -> tuple[np.ndarray, np.ndarray]:
    channels = list(np.moveaxis(samples, 2, 0))
    brightest, dimmest = channels[0], channels[0]
    for colour in channels[1:3]:
        brightest, dimmest = np.maximum(brightest, colour), np.minimum(dimmest, colour)
    zero = brightest == 0
    for other in channels[3:]:
        zero, dimmest = zero & (other == 0), np.minimum(dimmest, other)
    return (brightest > _DIMMEST * white // 255) & (dimmest < _BRIGHTEST * white // 255), zero


def _gaps(lit: np.ndarray, zero: np.ndarray, shortest: int) -> Iterator[_Gap]:
    width = lit.shape[1]
    tops, bottoms = np.flatnonzero(zero[1:] & lit[:-1]) + width, np.flatnonzero(zero[:-1] & lit[1:])
    if min(len(tops), len(bottoms)) < shortest:
        return
    starts, ends = np.flatnonzero(np.diff(zero.ravel(), prepend=False, append=False)).reshape(-1, 2).T
    top_runs, bottom_runs = (np.searchsorted(starts, places, "right") - 1 for places in (tops, bottoms))
    # The columns in which one and the same run has a lit pixel above it and another below it.
    shared, in_tops, in_bottoms = np.intersect1d(
        top_runs * width + tops % width, bottom_runs * width + bottoms % width, return_indices=True
    )
    for run, index, count in zip(
        *np.unique(shared // width, return_index=True, return_counts=True), strict=True
    ):
        if count < shortest:
            continue
        first, last = (
            tops[in_tops[index : index + count]].min(),
            bottoms[in_bottoms[index : index + count]].max(),
        )
        if last - first > _THIN * width:
            # A wide gap must break into a shape that goes on below it, unlike the gap above a caption.
            either = np.count_nonzero(top_runs == run) + np.count_nonzero(bottom_runs == run) - count
            if count < max(lit.sum(1).max() // 4, either / 2):
                continue
        yield _Gap(int(starts[run]), int(ends[run]), int(first), int(last))


def _refuse_unless_drawn(gap: _Gap, samples: np.ndarray, row_starts: np.ndarray, white: int) -> None:
    width, pixel_bytes = samples.shape[1], samples[0, 0].nbytes
    pixels = samples.reshape(-1, samples.shape[2])

    def length(first: int, last: int) -> int:
        rows = int(row_starts[last // width] - row_starts[first // width])
        return rows + (last % width - first % width + 1) * pixel_bytes

    if gap.start % width == gap.end % width == 0 and length(gap.start, gap.end - 1) % len(SECTOR):
        return  # Whole rows, from edge to edge.
    # A block may end within a pixel, and so take a channel from it that the pixels above and below have.
    is_torn, spare = False, 0
    for place, towards_gap in ((gap.start - 1, -1), (gap.end, 1)):
        if width <= place < len(pixels) - width:
            column = eight_bits(pixels[[place - width, place, place + width], ::towards_gap], white)
            lost = int(np.argmax(pixels[place, ::towards_gap] > 0))
            is_torn |= bool((column[::2, :lost] > _DIMMEST // 2).all(0).any())
            spare += (lost + 1) * samples.itemsize - 1
    shortest, longest = length(gap.first, gap.last), length(gap.start, gap.end - 1) + spare
    if longest < len(SECTOR):
        return
    ends_in_the_light = (gap.start == gap.first and gap.start % width) or (
        gap.end == gap.last + 1 and gap.end % width
    )
    if is_torn or (ends_in_the_light and gap.first // width != gap.last // width):
        raise zeroed()
    if longest // len(SECTOR) * len(SECTOR) >= shortest:
        raise damaged(
            "a block of it is zeroed, or a black line on it looks just like one (if so, save it as PNG)"
        )


def _stops_mid_row(lit: np.ndarray, zero: np.ndarray) -> bool:
    """Whether the picture stops partway along a wide row, as where a copy was interrupted."""
    last = np.flatnonzero(~zero.all(1)).max(initial=0)
    if not 2 <= last < len(lit) - 1:
        return False
    before, whole = lit[last - 2].sum(), lit[last - 1].sum()
    is_wide = whole >= max(256 // _COLUMN_STRIDE, lit.shape[1] // 4)
    is_steady = abs(whole - before) <= max(1, 0.03 * whole)
    return bool(
        is_wide and is_steady and lit[last].any() and (lit[last - 1] & zero[last]).sum() > 0.1 * whole
    )
