"""JPEG streams that break the standard harmlessly, and the damage that must not hide behind them."""

import io
import re
import struct
from functools import cache

import numpy as np
import pytest
import simplejpeg
from photographs import forms
from photographs.forms import retina
from PIL import Image

from fundus_runtime.errors import PhotographError
from fundus_runtime.photograph import open_photograph

KINDS = {
    "baseline": {},
    "optimised": {"optimize": True},
    "progressive": {"progressive": True},
    "restarts": {"restart_marker_rows": 1, "subsampling": 1},
}
JUNK = bytes(range(1, 31))


@cache
def stream(kind):
    return forms.jpeg(retina(400), exif=forms.exif(6), **KINDS[kind])


def read(data):
    return open_photograph(data).decode(0.5)


def before(markers, padding):
    return lambda data: re.sub(b"(?=\xff[%b])" % markers, lambda _: padding, data)


def zeros_in_scan_header(data):
    if b"\xff\xc2" in data:
        return data
    end = data.index(b"\xff\xda") + 14
    return data[: end - 3] + bytes(3) + data[end:]


def like_a_webcam(data):
    """No Huffman tables, and a different number of stray bytes after each interval."""
    random = np.random.default_rng(0)
    data = data[: data.index(b"\xff\xc4")] + data[data.index(b"\xff\xdd") :]
    return re.sub(b"(?=\xff[\xd0-\xd7\xd9])", lambda _: JUNK[: random.integers(12)], data)


LIBERTIES = {
    "zeros in the scan header": zeros_in_scan_header,
    "zeros between segments": before(b"\xdb\xc0\xc2\xc4\xda", bytes(3)),
    "junk between segments": before(b"\xdb\xc0", JUNK * 20),
    "fill bytes": before(b"\xdb\xd0-\xd7\xd9", b"\xff" * 5000),
    "a zero before each restart": before(b"\xd0-\xd7", bytes(1)),
    "zeros before each restart": before(b"\xd0-\xd7", bytes(600)),
    "junk before each restart": before(b"\xd0-\xd7", JUNK),
    "zeros before the end": before(b"\xd9", bytes(40)),
    "sectors of zeros before the end": before(b"\xd9", bytes(4096)),
    "junk before the end": before(b"\xd9", JUNK),
    "a pattern before the end": before(b"\xd9", b"\xaa\x55" * 15),
    "two starts": lambda data: data[:2] + data,
    "a future JFIF": lambda data: data.replace(b"JFIF\0\1", b"JFIF\0\7"),
    "an empty segment": lambda data: data[:2] + b"\xff\xe3\0\0" + data[2:],
    "an unknown transform": lambda data: data[:2] + b"\xff\xee\0\x0eAdobe\0d\0\0\0\0\7" + data[20:],
    "a trailer": lambda data: zeros_in_scan_header(data) + bytes(900) + data[:3000],
    "all at once": lambda data: before(b"\xdb\xd0-\xd7\xd9", bytes(9))(zeros_in_scan_header(data)),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("liberty", LIBERTIES)
def test_a_liberty_changes_no_pixel(kind, liberty):
    assert np.array_equal(read(LIBERTIES[liberty](stream(kind))), read(stream(kind)))


def test_a_webcam_frame_is_read():
    assert np.array_equal(read(like_a_webcam(stream("restarts"))), read(stream("restarts")))


def test_a_misnumbered_profile_is_still_applied():
    data = forms.form("jpeg p3")
    assert np.array_equal(read(data.replace(b"ICC_PROFILE\0\1\1", b"ICC_PROFILE\0\0\0")), read(data))


@pytest.mark.parametrize("options", [{"optimize": True}, {"progressive": True}])
def test_padding_is_told_from_the_zeros_that_code_a_black_surround(options):
    data = forms.jpeg(np.pad(retina(400), ((900, 900), (400, 400), (0, 0))), **options)
    assert bytes(512) in data
    assert np.array_equal(read(data[:-2] + bytes(700) + data[-2:]), read(data))


# A progressive stream's last scans can swallow a zeroed block with or without a liberty, as the manual says.
@pytest.mark.parametrize("kind", ["baseline", "optimised", "restarts"])
@pytest.mark.parametrize("liberty", ["junk before each restart", "junk before the end", "all at once"])
def test_damage_does_not_hide_behind_a_liberty(kind, liberty):
    data = LIBERTIES[liberty](stream(kind))
    for place in np.random.default_rng(1).integers(1000, len(data) - 3000, 6):
        for broken in (
            data[:place],
            data[:place] + b"\xff\xd9",
            data[:place] + bytes(512) + data[place + 512 :],
            data[:place] + bytes(len(data) - place - 2) + b"\xff\xd9",
        ):
            with pytest.raises(PhotographError, match="damaged"):
                read(broken)


@pytest.mark.parametrize("intervals", [1, 3, 8, 16])
def test_a_webcam_frame_that_lost_intervals_is_refused(intervals):
    data = like_a_webcam(stream("restarts"))
    restarts = [match.start() for match in re.finditer(b"\xff[\xd0-\xd7]", data)]
    for broken in (
        data[: restarts[20]] + data[restarts[20 + intervals] :],
        data[: restarts[-intervals]] + b"\xff\xd9",
        data[: restarts[20] - 300] + data[restarts[20] :],
    ):
        with pytest.raises(PhotographError, match="damaged"):
            read(broken)


def test_a_zeroed_block_in_the_header_is_not_padding():
    data = stream("baseline")
    comment = b"\xff\xfe\x02\x02" + b"x" * 512
    data = data[:2] + comment + data[2:]
    end = data.index(b"\xff\xdb")
    with pytest.raises(PhotographError, match="zeroed"):
        read(data[: end - 512] + bytes(512) + data[end:])  # It takes the orientation with it.


def test_data_that_garbage_pushed_out_of_step_is_not_padding():
    data, random = forms.jpeg(np.pad(retina(400), ((0, 32), (0, 0), (0, 0)))), np.random.default_rng(0)
    left_over = 0
    for place in random.integers(1000, len(data) - 3000, 40):
        broken = data[:place] + bytes(random.integers(255, size=99, dtype="u1")) + data[place + 99 :]
        try:
            simplejpeg.decode_jpeg(broken, strict=True)
        except ValueError as warning:
            left_over += "extraneous" in str(warning)
            with pytest.raises(PhotographError, match="damaged"):
                read(broken)
    assert left_over >= 5


def test_rare_subsampling_is_read_and_checked():
    # No encoder at hand writes 4:1:0. But all 1,800 blocks here share their tables, so they can be regrouped.
    data = forms.jpeg(retina()[200:360, 200:440].copy(), keep_rgb=True)
    data = data.replace(
        struct.pack(">HH3B", 160, 240, 3, 82, 0x11), struct.pack(">HH3B", 192, 480, 3, 82, 0x42)
    )
    assert np.array_equal(open_photograph(data).decode(), Image.open(io.BytesIO(data)))
    assert read(data).shape == (96, 240, 3)
    for broken in (data[:3000], data[:3000] + b"\xff\xd9", data[:3000] + bytes(512) + data[3512:]):
        with pytest.raises(PhotographError, match="damaged"):
            read(broken)
