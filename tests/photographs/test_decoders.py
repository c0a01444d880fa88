"""Our band-wise and plane-wise decoding against the libraries' own, and what it is for."""

import io
import subprocess
import sys

import cv2
import imagecodecs
import numpy as np
import pi_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from photographs import forms
from photographs.forms import FORMS, form, retina
from PIL import Image, ImageCms
from pydicom import uid
from pydicom.encaps import encapsulate

from fundus_runtime.photograph import open_photograph


def read(source, scale=1):
    return open_photograph(source).decode(scale)


LOSSLESS = {
    **{
        name: FORMS[name] for name in ("png", "png 16", "bmp", "ppm", "tiff strips", "tiff lzw", "tiff tiles")
    },
    **{name: FORMS[name] for name in ("tiff 16 lzw", "dicom planar", "dicom rle 16", "dicom lossless")},
    "png with every filter": lambda a: imagecodecs.png_encode(forms.deep(a, 16)),
}


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(list(LOSSLESS)), st.integers(5, 200), st.integers(5, 200))
def test_a_lossless_file_of_any_size_gives_its_pixels(name, width, height):
    picture = retina()[200 : 200 + height, 200 : 200 + width].copy()
    data = LOSSLESS[name](picture)
    assert np.array_equal(read(data), picture)
    small = read(data, 0.2)
    factor = 2 ** round(np.log2(width / small.shape[1] - 0.01) - 0.3)
    blocks = picture[: len(small) * factor, : small.shape[1] * factor].reshape(
        len(small), factor, -1, factor, 3
    )
    assert np.abs(small - blocks.mean((1, 3))).max() <= 1


@pytest.mark.parametrize("width", range(200, 208))
def test_jpeg_2000_of_any_size_is_reduced(width):
    picture = cv2.GaussianBlur(retina()[200:400, 200 : 200 + width], (0, 0), 4)
    small = read(forms.dicom_jpeg_2000(picture, "YBR_RCT"), 0.12)
    assert 24 <= len(small) <= 50
    assert (
        cv2.absdiff(small, cv2.resize(picture, small.shape[1::-1], interpolation=cv2.INTER_AREA)).mean() < 2
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"chroma": 444},
        {"chroma": 422},
        {"matrix_coefficients": 1},
        {"matrix_coefficients": 1, "full_range_flag": 0},
        {"matrix_coefficients": 0, "chroma": 444},
        {"matrix_coefficients": 1, "full_range_flag": 0, "tile_size": 64},
        {"save_nclx_profile": False},
        {"icc_profile": ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), "tile_size": 64},
        {"exif": forms.exif(6)},
    ],
    ids=lambda options: " ".join(f"{key}={str(value)[:3]}" for key, value in options.items()),
)
@pytest.mark.parametrize(("size", "bits"), [((250, 200), 8), ((249, 199), 8), ((250, 200), 16)])
def test_heic_planes_give_colours_as_true_as_libheif_gives(options, size, bits):
    picture = retina(200)[: size[1], : size[0]]
    data = forms.heic(forms.deep(picture, 16) if bits == 16 else picture, **options)
    ours, theirs = read(data), np.asarray(pi_heif.open_heif(data).to_pillow())
    original = np.rot90(picture, 3) if "exif" in options else picture
    assert cv2.absdiff(ours, original.copy()).mean() < cv2.absdiff(theirs, original.copy()).mean() + 0.1


def test_a_transparent_heic_has_a_black_surround():
    pixels = read(forms.heic(forms.transparent(retina(200)), chroma=444))
    assert cv2.absdiff(pixels, retina(200)).mean() < 2


@pytest.mark.parametrize(
    ("exif", "is_adobe"),
    [
        (forms.adobe_exif(), True),
        (forms.adobe_exif("<"), True),
        (forms.adobe_exif(space=2, index=None), True),
        (forms.adobe_exif(index=None, primaries=(0.64, 0.33, 0.21, 0.71, 0.15, 0.06)), True),
        (forms.adobe_exif(index=None, primaries=(0.64, 0.33, 0.30, 0.60, 0.15, 0.06)), False),
        (forms.adobe_exif(index=None), False),
        (forms.adobe_exif(index="R98"), False),
        (forms.adobe_exif(space=1), False),
        (forms.adobe_exif()[:40], False),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_exif_marks_adobe_rgb_unless_a_profile_says_otherwise(exif, is_adobe, kind):
    orange, plain = np.full((16, 16, 3), (200, 100, 50), np.uint8), [200, 100, 50]
    wanted = [227, 100, 42] if is_adobe else plain
    assert np.abs(read(forms.saved(orange, kind, exif=exif))[0, 0] - np.array(wanted)).max() <= 2
    profiled = forms.saved(orange, kind, exif=exif, icc_profile=forms.p3_profile(forms.SRGB))
    assert np.abs(read(profiled)[0, 0] - np.array(plain)).max() <= 2


@pytest.mark.parametrize("profile", [(forms.P3,), (forms.SRGB,), (forms.ADOBE, 563 / 256), (forms.SRGB, 2.2)])
def test_a_known_profile_gives_the_colours_that_littlecms_gives(profile):
    noise, profile = (
        np.random.default_rng(0).integers(256, size=(99, 99, 3), dtype="u1"),
        forms.p3_profile(*profile),
    )
    theirs = ImageCms.profileToProfile(
        Image.fromarray(noise), io.BytesIO(profile), ImageCms.createProfile("sRGB")
    )
    assert cv2.absdiff(read(forms.saved(noise, "PNG", icc_profile=profile)), np.asarray(theirs)).max() <= 2


@pytest.mark.parametrize(
    "name", ["dicom jpeg-ls", "dicom lossless 16", "dicom jpeg 12", "dicom jpeg 2000 16"]
)
def test_without_the_extra_the_error_names_it(name, monkeypatch):
    data = form(name)
    monkeypatch.setitem(sys.modules, "imagecodecs", None)
    with pytest.raises(ValueError, match=r'pip install "\.\[dicom\]"'):
        read(data)


@pytest.mark.parametrize("name", ["dicom lossless", "dicom jpeg 2000 rct", "dicom rle", "tiff lzw"])
def test_8_bit_files_mostly_need_no_extra(name, monkeypatch):
    data = form(name)
    monkeypatch.setitem(sys.modules, "imagecodecs", None)
    assert np.array_equal(read(data), retina())


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize("name", ["png", "tiff 16", "tiff lzw", "bmp", "dicom rgb"])
def test_a_large_file_is_never_held_whole(name, tmp_path):
    (tmp_path / "small").write_bytes(form(name))
    (tmp_path / "large").write_bytes(FORMS[name](cv2.resize(retina(), (3000, 3000))))
    script = (
        "import re, sys; from fundus_runtime.photograph import open_photograph\n"
        "for path in sys.argv[1:]:\n"
        "    open_photograph(path).decode(0.2)\n"
        "    print(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1])"
    )
    paths = tmp_path / "small", tmp_path / "large"
    small, large = map(int, subprocess.check_output([sys.executable, "-c", script, *paths]).split())
    assert large - small < 20_000  # kB, where its pixels take 27 MB or more


def test_run_lengths_may_go_on_into_the_next_row():
    picture = retina(100)
    packed = [imagecodecs.packbits_encode(picture[..., channel].tobytes()) for channel in range(3)]
    starts = np.cumsum([64, *map(len, packed[:2])])
    frame = np.array([3, *starts, *[0] * 12], "<u4").tobytes() + b"".join(packed)
    data = forms.dicom(picture, "RGB", uid.JPEGLSLossless, encapsulate([frame]))
    data = data.replace(uid.JPEGLSLossless.encode(), uid.RLELossless.encode().ljust(22, b"\0"))
    assert np.array_equal(read(data), picture)
