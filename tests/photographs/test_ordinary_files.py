import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from photographs import forms
from photographs.forms import FORMS, STORED, exif, form, retina
from PIL import Image

from fundus_runtime.builtin import SAMPLE_PHOTOGRAPH
from fundus_runtime.errors import PhotographError
from fundus_runtime.photograph import find_photographs, from_bgr, open_photograph
from fundus_runtime.view import frame_field, load_view


def difference(a, b):
    return np.abs(a.astype(int) - b).mean()


def framed(source, size=448):
    return frame_field(load_view(source, size), size).pixels


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_frame(name, tmp_path):
    (tmp_path / "eye").write_bytes(form(name))
    limit = 2 if name in ("gif", "png palette", "dicom palette") else 1
    assert difference(framed(form(name)), framed(retina())) < limit
    assert difference(framed(tmp_path / "eye", 160), framed(retina(), 160)) < limit


def test_ignoring_a_colour_space_would_show():
    assert difference(framed(forms.in_adobe_rgb(retina())), framed(retina())) > 4
    assert difference(framed(forms.in_p3(retina())), framed(retina())) > 4


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize(
    "save",
    [
        lambda a, o: forms.jpeg(a, exif=exif(o)),
        lambda a, o: forms.jpeg(a, exif=exif(o, "<")),
        lambda a, o: forms.saved(a, "PNG", exif=exif(o)),
        lambda a, o: forms.saved(a, "WEBP", exif=exif(o)),
        lambda a, o: forms.heic(a, exif=exif(o)),
        lambda a, o: forms.heic(a, exif=exif(o), tile_size=64),
        lambda a, o: forms.avif(a, exif=exif(o)),
        lambda a, o: forms.tiff(a, compression="lzw", rowsperstrip=30, extratags=[(274, "H", 1, o)]),
        lambda a, o: forms.tiff(a, extratags=[(274, "H", 1, o)]),
        lambda a, o: forms.tiff(forms.deep(a, 16), extratags=[(274, "H", 1, o)]),
    ],
    ids=["jpeg", "jpeg little-endian", "png", "webp", "heic", "tiles", "avif", "lzw", "tiff", "tiff 16"],
)
def test_every_orientation_comes_out_upright(save, orientation, tmp_path):
    data = save(np.ascontiguousarray(STORED[orientation](retina(200))), orientation)
    (tmp_path / "eye").write_bytes(data)
    for photograph in [open_photograph(data), open_photograph(tmp_path / "eye")] * 2:
        assert photograph.size == (250, 200)
        assert difference(photograph.decode(), retina(200)) < 3


@pytest.mark.parametrize("name", ["jpeg", "png", "tiff 16", "heic", "dicom jpeg", "dicom rgb"])
@pytest.mark.parametrize("scale", [0.1, 0.25, 0.26, 0.5, 0.99, 1, 3])
def test_a_scaled_decode_is_large_enough_and_no_more(name, scale):
    height, width, _ = open_photograph(form(name)).decode(scale).shape
    assert min(scale, 1) <= min(width / 750, height / 600) <= min(2 * scale, 1)


@pytest.mark.parametrize("gain", [0.05, 0.2])
def test_a_dark_16_bit_picture_stays_dark(gain):
    dark = (retina() * gain).astype(np.uint8)
    assert np.array_equal(open_photograph(forms.tiff(forms.deep(dark, 16))).decode(), dark)
    assert np.array_equal(open_photograph(forms.tiff(forms.deep(dark, 12))).decode(), dark)


@pytest.mark.parametrize(
    "save",
    [
        forms.jpeg,
        lambda a: forms.saved(a, "PNG"),
        lambda a: forms.saved(a, "PNG", mode="LA"),
        lambda a: forms.saved(forms.deep(a, 16), "PNG"),
        lambda a: forms.tiff(forms.deep(a, 12)),
        forms.heic,
        lambda a: forms.heic(forms.deep(a, 16)),
        forms.avif,
        lambda a: forms.saved(a, "BMP"),
        lambda a: forms.saved(a, "PPM"),
        lambda a: forms.tiff(forms.deep(a, 16), compression="lzw"),
        lambda a: forms.dicom_jpeg(255 - a, "MONOCHROME1", forms.jpeg(255 - a)),
        lambda a: forms.dicom_lossless(a, "MONOCHROME2"),
        lambda a: forms.dicom_lossless(forms.deep(a, 12), "MONOCHROME2", 12),
        lambda a: forms.dicom_jpeg_2000(forms.deep(a, 12), "MONOCHROME2", 12),
        lambda a: forms.dicom_jpeg_2000(forms.deep(a, 12), "MONOCHROME2", 16),
        lambda a: forms.dicom(a, "MONOCHROME2"),
        lambda a: forms.dicom(255 - a, "MONOCHROME1"),
    ],
)
def test_a_grey_photograph_is_read_and_known_as_grey(save):
    grey = retina()[..., 1].copy()
    view = load_view(save(grey), 600)
    assert difference(view.pixels, grey[..., None]) < 1
    assert view.grey


def test_a_hazy_or_dark_colour_photograph_is_not_grey():
    assert not load_view(cv2.convertScaleAbs(retina(), alpha=0.1, beta=150), 448).grey
    assert not load_view(retina() // 20, 448).grey


@pytest.mark.parametrize("name", ["œil gauche é.PNG", "眼底.jpg", "no extension", "wrong.dcm"])
@pytest.mark.parametrize("kind", ["jpeg", "tiff 16", "bmp"])
def test_names_do_not_matter(tmp_path, name, kind):
    (tmp_path / name).write_bytes(form(kind))
    assert np.array_equal(open_photograph(tmp_path / name).decode(), open_photograph(form(kind)).decode())


def test_bgr_frames_have_a_way_in():
    rgb = np.asarray(Image.open(SAMPLE_PHOTOGRAPH))
    assert difference(from_bgr(cv2.imread(str(SAMPLE_PHOTOGRAPH))), rgb) < 0.5


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((8, 8, 3)), "float64"),
        (np.zeros((8, 8, 3), np.uint16), "uint16"),
        (np.zeros((8, 8), np.uint8), "shape"),
        (np.zeros((3, 8, 8), np.uint8), "shape"),
        (np.zeros((8, 8, 4), np.uint8), "shape"),
        (np.zeros((0, 8, 3), np.uint8), "shape"),
        (None, "NoneType"),
    ],
)
@pytest.mark.parametrize("read", [open_photograph, from_bgr])
def test_a_wrong_array_is_explained(read, array, cause):
    with pytest.raises(PhotographError, match=cause):
        read(array)


def test_threads_get_what_one_thread_gets():
    files = [form(name) for name in ("jpeg", "jpeg p3", "png p3", "heic", "dicom ybr")] * 3
    with ThreadPoolExecutor(4) as pool:
        assert all(map(np.array_equal, pool.map(framed, files), map(framed, files)))


def test_a_jpeg_needs_no_other_reader():
    script = (
        "import sys; from fundus_runtime.view import load_view; load_view(sys.stdin.buffer.read(), 448); "
        "assert not {'PIL', 'pydicom', 'pi_heif'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], input=forms.jpeg(retina(), exif=exif(6)), check=True)


def test_folders_give_photographs_and_pass_over_the_rest(tmp_path):
    wanted = {
        "A.JPG": form("jpeg"),
        "b/IM0001": form("dicom jpeg"),
        "b/wrong.txt": form("png"),
        "empty.png": b"",
    }
    junk = {
        "._A.JPG": b"\0\5\26\7",
        ".DS_Store": b"\0",
        "Thumbs.db": b"\xd0\xcf",
        "BMI.csv": b"BMI,age\n" * 9,
    }
    junk |= {"__MACOSX/a.jpg": b"\0", ".Trashes/a.jpg": form("jpeg"), "b/DICOMDIR": form("dicom jpeg")}
    for name, content in (wanted | junk).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    os.mkfifo(tmp_path / "pipe")
    assert list(find_photographs([tmp_path])) == [str(tmp_path / name) for name in wanted]
    given = [str(tmp_path / "BMI.csv"), "./missing.jpg"]
    assert list(find_photographs(given)) == given


def test_links_are_followed_without_looping(tmp_path):
    (tmp_path / "clinic").mkdir()
    (tmp_path / "card").mkdir()
    (tmp_path / "card" / "eye.jpg").touch()
    (tmp_path / "clinic" / "card").symlink_to(tmp_path / "card")
    (tmp_path / "card" / "back").symlink_to(tmp_path / "clinic")
    (tmp_path / "clinic" / "gone.jpg").symlink_to(tmp_path / "nowhere")
    found = list(find_photographs([tmp_path / "clinic"]))
    assert found == [str(tmp_path / "clinic" / name) for name in ("card/eye.jpg", "gone.jpg")]


def test_folders_may_be_nested_deeper_than_calls(tmp_path):
    deep = tmp_path.joinpath(*"d" * 300)
    deep.mkdir(parents=True)
    (deep / "eye.jpg").touch()
    script = (
        "import sys; from fundus_runtime.photograph import find_photographs; sys.setrecursionlimit(200); "
        "print(*find_photographs(sys.argv[1:]))"
    )
    found = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    assert found == f"{deep / 'eye.jpg'}\n"
