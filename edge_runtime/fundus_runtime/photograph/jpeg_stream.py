"""Take a JPEG stream apart, and tell the liberties that cameras take with it from damage.

libjpeg gives the same warning for a webcam's padding as for data that a zeroed block has pushed out of step,
and it reports only its first warning. So a stream that it refuses is rebuilt here without the liberties, and
the rest is settled by trying which bytes the picture depends on.
"""

import re
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fundus_runtime.photograph.damage import SECTOR, zeroed
from fundus_runtime.photograph.reader import cut_short, damaged

# Markers, from ITU-T T.81 table B.1.
SEQUENTIAL, LOSSLESS = (0xC0, 0xC1), (0xC3, 0xC7, 0xCB, 0xCF)
FRAMES = (*SEQUENTIAL, *LOSSLESS, 0xC2, 0xC5, 0xC6, 0xC9, 0xCA, 0xCD, 0xCE)
HUFFMAN, SCAN, JFIF, EXIF, PROFILE, ADOBE = 0xC4, 0xDA, 0xE0, 0xE1, 0xE2, 0xEE
_FIRST_RESTART, _START, _END = 0xD0, 0xD8, 0xD9
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")
_RESTART = re.compile(rb"\xff([\xd0-\xd7])")
_MOST_SEGMENTS = 4096
# Webcams leave a few bytes of any value before a marker. More than this is data that lost its place.
_MOST_STRAY_BYTES = 32
# Bytes that change the picture if the decoder reads them.
_PROBE = bytes.fromhex("e5b7d96ec3a7f19d") * 4


class Segment(NamedTuple):
    marker: int
    body: bytes
    end: int

    def encoded(self) -> bytes:
        return bytes([0xFF, self.marker]) + (len(self.body) + 2).to_bytes(2, "big") + self.body


class _Scan(NamedTuple):
    header: bytes  # the segments since the last scan
    intervals: list[bytes]  # the coded data, split at its restart markers


def segments(data: bytes) -> Iterator[Segment]:
    """Each segment before the picture's end, passing over the padding and the coded data between them."""
    start, marker = 2, _START
    for _ in range(_MOST_SEGMENTS):
        if not (match := _MARKER.search(data, start)):
            raise cut_short()
        found, body = match.span()
        is_padded = found > start and marker != SCAN
        # A block that begins inside a segment may have wiped out the next ones.
        if is_padded and SECTOR in data[max(0, start + 1 - len(SECTOR)) : found]:
            raise zeroed()
        marker, length = data[found + 1], int.from_bytes(data[body : body + 2], "big")
        if marker == _END:
            yield Segment(marker, b"", body)
            return
        # Some webcams start twice. After stray bytes, a start is that of a thumbnail.
        if marker == _START and found == start:
            start = body
            continue
        start = body + max(length, 2)
        if start > len(data):
            raise cut_short()
        if marker == _START:
            break
        yield Segment(marker, data[body + 2 : start], start)
    raise damaged("its JPEG header is broken")


def with_colours(data: bytes, *, ycbcr: bool) -> bytes:
    """The stream, marked as holding YCbCr or as holding channels that need no conversion."""
    adobe = Segment(ADOBE, b"Adobe\0\x64\0\0\0\0" + bytes([ycbcr]), 0)
    kept = [b"\xff\xd8", adobe.encoded()]
    for segment in segments(data):
        if segment.marker not in (JFIF, ADOBE):
            kept.append(segment.encoded())
        if segment.marker == SCAN:
            break
    return b"".join([*kept, memoryview(data)[segment.end :]])


def decode_mended(data: bytes, decode: Callable[..., np.ndarray], *, zeros_are_damage: bool) -> np.ndarray:
    """Decode a stream that is sound but for its header or its padding, and raise for any other.

    `decode` takes a stream and `strict`, and raises ValueError with libjpeg's first warning.
    """
    whole = _scans(data)
    tried, failure = [], ValueError()
    # Coded data may itself end in a zero or two, or in very many where they stand for black.
    for scans in (_unpadded(whole, 2), _unpadded(whole, 0), whole):
        if scans in tried:
            continue
        tried.append(scans)
        has_zeros = any(SECTOR in interval for scan in scans for interval in scan.intervals)
        if has_zeros and zeros_are_damage:
            raise zeroed()
        stream = _joined(scans)
        try:
            return decode(stream, strict=True)
        except ValueError as error:
            failure = error
        if not has_zeros and _is_padding(str(failure), scans):
            pixels = decode(stream, strict=False)
            if np.array_equal(pixels, decode(_joined(_extended(scans)), strict=False)):
                return pixels
    raise failure


def _is_padding(warning: str, scans: list[_Scan]) -> bool:
    """Whether the bytes that libjpeg found left over are padding, rather than data that lost its place."""
    match = re.search(r"(\d+) extraneous bytes before marker 0x(..)", warning)
    if not match or int(match[1]) > _MOST_STRAY_BYTES:
        return False
    marker = int(match[2], 16)
    if marker == _END:
        suspects = scans[-1].intervals[-1:]
    elif 0 <= marker - _FIRST_RESTART < 8:
        suspects = [part for scan in scans for part in scan.intervals[marker - _FIRST_RESTART : -1 : 8]]
    else:
        suspects = [scan.intervals[-1] for scan in scans[:-1]]
    # A picture ends in its plain surround, so its own data repeats itself up to its last, filled-up byte.
    left_over = int(match[1]) + 8  # libjpeg does not count what it has read ahead
    return any(part.find(part[-4:-1], -4096, -left_over) < 0 for part in suspects)


def decode_checked(data: bytes, decode: Callable[[bytes], np.ndarray]) -> np.ndarray:
    """Decode with a decoder that gives no warnings, and raise unless the data just fills the picture."""
    scans = _scans(data)
    # Only checksums are kept, since each picture may be large.
    extended, altered = zlib.crc32(decode(_joined(_extended(scans))).data), None
    if any(SECTOR in interval for scan in scans for interval in scan.intervals):
        *earlier, (header, intervals) = scans
        other_end = _Scan(header, [*intervals[:-1], intervals[-1][: -len(_PROBE)] + _PROBE])
        altered = zlib.crc32(decode(_joined([*earlier, other_end])).data)
    samples = decode(_joined(scans))
    checksum = zlib.crc32(samples.data)
    if checksum != extended:
        raise damaged("a part of it is missing")
    if checksum == altered:
        raise zeroed()
    return samples


def _scans(data: bytes) -> list[_Scan]:
    """The stream's scans, under headers that hold only what decoding needs, in the standard's form."""
    scans: list[_Scan] = []
    header: list[bytes] = []
    coded_from, is_sequential = 0, False
    for marker, body, end in segments(data):
        if coded_from:
            next_marker = _MARKER.search(data, coded_from)
            assert next_marker
            scans.append(_Scan(b"".join(header), _intervals(data[coded_from : next_marker.start()])))
            header, coded_from = [], 0
        is_sequential |= marker in SEQUENTIAL
        if marker == SCAN:
            # A sequential scan always holds coefficients 0 to 63. Some Samsung phones write zeros there.
            body, coded_from = body[:-3] + b"\0\x3f\0" if is_sequential else body, end
        elif marker == JFIF and body.startswith(b"JFIF\0"):
            body = b"JFIF\0\1\1\0\0\1\0\1\0\0"
        elif marker == ADOBE and body[11:12] > b"\2":
            continue  # It names an unknown colour transform, for which viewers take YCbCr.
        elif marker == _END or (marker >= JFIF and marker != ADOBE):
            continue
        header.append(Segment(marker, body, end).encoded())
    return scans


def _intervals(coded: bytes) -> list[bytes]:
    parts = _RESTART.split(coded)
    if any(marker[0] != _FIRST_RESTART + index % 8 for index, marker in enumerate(parts[1::2])):
        raise damaged("a part of it is missing")
    return [part.rstrip(b"\xff") for part in parts[::2]]


def _unpadded(scans: list[_Scan], most_zeros: int) -> list[_Scan]:
    def unpadded(interval: bytes) -> bytes:
        coded = interval.rstrip(b"\0")
        return interval[: len(coded) + coded.endswith(b"\xff") + most_zeros]  # a zero follows each coded 255

    # Cameras that pad write one scan. Of several, the earlier ones often end in zeros of their own.
    return [*scans[:-1], _Scan(scans[-1].header, list(map(unpadded, scans[-1].intervals)))]


def _extended(scans: list[_Scan]) -> list[_Scan]:
    """More data after each interval, and one more interval. Only a decoder that ran short reads them."""
    return [_Scan(header, [part + _PROBE for part in (*intervals, b"")]) for header, intervals in scans]


def _joined(scans: list[_Scan]) -> bytes:
    parts = [b"\xff\xd8"]
    for header, (first, *others) in scans:
        parts += [header, first]
        for index, interval in enumerate(others):
            parts += [bytes([0xFF, _FIRST_RESTART + index % 8]), interval]
    return b"".join([*parts, b"\xff\xd9"])
