import os
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from photographs import forms
from photographs.forms import FORMS, form, retina
from PIL import Image

from fundus_runtime.errors import PhotographError
from fundus_runtime.photograph import MAX_FILE_BYTES, open_photograph

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def read(source):
    return open_photograph(source).decode(0.5)


def zeroed(data, start, length):
    return data[:start] + bytes(len(data[start : start + length])) + data[start + length :]


@pytest.mark.parametrize("name", FORMS)
def test_a_file_that_is_cut_short_is_refused(name, tmp_path):
    for share in (0.001, 0.3, 0.6, 0.9):
        (tmp_path / "cut").write_bytes(form(name)[: int(share * len(form(name)))])
        for source in (tmp_path / "cut", (tmp_path / "cut").read_bytes()):
            with pytest.raises(PhotographError):
                read(source)


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize("length", [512, 4096, 16384])
def test_a_zeroed_block_is_refused_unless_it_fell_on_the_black_surround(name, length):
    data = form(name)
    try:
        pixels = read(zeroed(data, int(0.45 * len(data)), length))
    except PhotographError:
        return
    assert length == 512 and np.abs(pixels.astype(int) - read(data)).mean() < 0.03


@pytest.mark.parametrize("name", ["jpeg", "png", "bmp", "tiff", "tiff 16", "heic", "webp", "dicom rgb"])
def test_an_interrupted_copy_is_refused(name, tmp_path):
    data = form(name)
    (tmp_path / "copy").write_bytes(zeroed(data, len(data) // 2 + 1000, len(data)))
    with pytest.raises(PhotographError, match="damaged"):
        read(tmp_path / "copy")


@pytest.mark.parametrize(
    "save",
    [
        lambda a: forms.jpeg(a, optimize=True),
        lambda a: forms.jpeg(a, progressive=True),
        lambda a: forms.saved(a, "WEBP", method=2),
        lambda a: forms.tiff(a, compression="zlib", rowsperstrip=2000),
        lambda a: forms.saved(a, "BMP"),
        lambda a: forms.saved(a, "TIFF", compression="packbits"),
        forms.avif,
        forms.dicom_lossless,
        lambda a: forms.dicom_lossless(forms.deep(a, 16), bits=16),
    ],
)
def test_a_wide_black_surround_is_not_damage(save):
    picture = np.pad(retina()[60:-60], ((1100, 400), (800, 400), (0, 0)))
    picture[-300:-250] = 128  # a caption bar
    assert read(save(picture)).shape == (990, 975, 3)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"patient,eye\n1,left\n", "not an image"),
        (bytes(4096), "zeros"),
        (form("jpeg")[:40000], "cut short"),
        (form("jpeg")[:100], "cut short"),
        (zeroed(form("jpeg"), 40000, 512), "zeroed"),
        (forms.jpeg(retina(), icc_profile=b"not a profile"), "colour profile"),
        (forms.dicom(retina(), NumberOfFrames=2), "several"),
        (forms.saved(retina(), "TIFF", save_all=True, append_images=[Image.fromarray(retina())]), "several"),
        (forms.tiff(retina(), subfiletype=1), "raw data"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_error_names_the_cause(content, cause):
    with pytest.raises(PhotographError, match=cause):
        read(content)


def test_a_path_that_is_no_file_is_explained(tmp_path):
    os.mkfifo(tmp_path / "pipe.jpg")
    with (tmp_path / "huge.jpg").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    for name, cause in {
        "gone.jpg": "No such file",
        ".": "folder",
        "pipe.jpg": "pipe",
        "huge.jpg": "large",
    }.items():
        with pytest.raises(PhotographError, match=cause):
            read(tmp_path / name)


def claiming(name, width, height):
    """A small file whose header claims another size."""
    data = bytearray(form(name))
    if name == "jpeg":
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, height, width)
    elif name == "png":
        struct.pack_into(">II", data, 16, width, height)
        struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    elif name == "bmp":
        struct.pack_into("<ii", data, 18, width, height)
    elif name == "tiff":
        struct.pack_into("<I8xI", data, 18, width, height)
        data[22:30] = form(name)[22:30]
    else:
        return forms.dicom(retina(), Rows=height, Columns=width)
    return bytes(data)


@pytest.mark.parametrize("name", ["jpeg", "png", "bmp", "tiff", "dicom"])
def test_a_200_megapixel_phone_fits_the_limit(name):
    source = "dicom rgb" if name == "dicom" else name
    assert open_photograph(claiming(source, 16320, 12240)).size == (16320, 12240)
    with pytest.raises(PhotographError, match="too large: 20000 × 11000"):
        open_photograph(claiming(source, 20000, 11000))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap")
def test_a_huge_picture_is_refused_under_a_memory_cap():
    script = (
        "import resource, sys; resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31)); "
        "from fundus_runtime.view import load_view; load_view(sys.stdin.buffer.read(), 448)"
    )
    run = subprocess.run(
        [sys.executable, "-c", script], input=claiming("png", 30000, 30000), capture_output=True
    )
    assert b"PhotographError: The picture is too large" in run.stderr


SMALL = [FORMS[name](retina(80)) for name in ("jpeg p3", "png", "tiff 16", "webp", "heic", "dicom jpeg")]
SMALL += [FORMS[name](retina(80)) for name in ("bmp", "avif", "tiff lzw", "dicom rle", "dicom jpeg 2000")]


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(range(len(SMALL))), st.integers(0, 900), st.binary(min_size=1, max_size=2))
def test_a_broken_header_gives_pixels_or_our_own_error(which, start, noise):
    data = SMALL[which]
    try:
        pixels = read(data[:start] + noise + data[start + len(noise) :])
    except PhotographError:
        return
    assert pixels.dtype == np.uint8 and pixels.shape[2] == 3
