"""Pillow images and file objects."""

import io
import os
import tempfile
import zipfile

import numpy as np
import pytest
from photographs import forms
from photographs.forms import STORED, form, retina
from PIL import Image, ImageOps

from fundus_runtime.errors import PhotographError
from fundus_runtime.photograph import open_photograph, source_name


def read(source):
    return open_photograph(source).decode()


@pytest.mark.parametrize("name", ["jpeg p3", "mpo", "png 12 in 16", "tiff 12 in 16", "bmp", "avif"])
def test_an_opened_image_or_file_gives_what_its_path_gives(name, tmp_path):
    (path := tmp_path / "eye").write_bytes(form(name))
    with Image.open(path) as image, path.open("rb") as file:
        for source in (image, file, image, file):
            assert np.array_equal(read(source), read(path))
            assert source_name(source) == source_name(path) == str(path)
        assert np.asarray(image).shape == retina().shape  # The caller can still load it.


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "RGBX", "CMYK", "YCbCr", "HSV", "P"])
def test_an_image_of_any_mode_is_read(mode):
    image = Image.fromarray(retina()).convert(mode)
    assert np.array_equal(read(image), image.convert("RGB"))
    assert source_name(image) is None


def test_a_16_bit_grey_image_keeps_its_levels():
    grey = retina()[..., 1]
    assert np.array_equal(read(Image.fromarray(forms.deep(grey, 16)))[..., 0], grey)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "JPEG"])
def test_an_image_is_turned_upright_once(kind):
    data = forms.saved(np.ascontiguousarray(STORED[6](retina(200))), kind, exif=forms.exif(6))
    loaded = Image.open(io.BytesIO(data))
    loaded.load()
    for image in (
        Image.open(io.BytesIO(data)),
        loaded,
        loaded.convert("RGB"),
        ImageOps.exif_transpose(loaded),
    ):
        assert np.array_equal(read(image), read(data))


@pytest.mark.parametrize("name", ["jpeg p3", "jpeg adobe rgb by exif"])
def test_a_loaded_image_keeps_its_colour_space(name):
    assert np.array_equal(read(Image.open(io.BytesIO(form(name))).convert("RGB")), read(form(name)))


def test_an_image_is_read_as_its_caller_left_it():
    pages = Image.open(
        io.BytesIO(
            forms.saved(
                retina(), "TIFF", save_all=True, append_images=[second := Image.fromarray(retina() // 2)]
            )
        )
    )
    assert np.array_equal(read(pages), retina())
    pages.seek(1)
    assert np.array_equal(read(pages), second)
    edited = Image.open(io.BytesIO(form("jpeg")))
    edited.paste("blue", (0, 0, 9, 9))
    assert read(edited)[0, 0].tolist() == [0, 0, 255]


def test_a_damaged_file_is_refused_through_pillow_too():
    data = form("jpeg")
    with pytest.raises(PhotographError, match="zeroed"):
        read(Image.open(io.BytesIO(data[:40000] + bytes(512) + data[40512:])))


def test_every_kind_of_binary_file_is_read():
    data = forms.jpeg(retina(100))
    with zipfile.ZipFile(io.BytesIO(), "w") as archive, tempfile.SpooledTemporaryFile() as upload:
        archive.writestr("eye.jpg", data)
        upload.write(data)  # It now stands at its end.
        out, into = os.pipe()
        os.write(into, data)
        os.close(into)
        with os.fdopen(out, "rb", buffering=0) as pipe:
            for file in (archive.open("eye.jpg"), upload, pipe, io.BytesIO(data)):
                assert np.array_equal(read(file), read(data))
            assert source_name(pipe) is None


def test_what_cannot_be_read_is_explained(tmp_path):
    (path := tmp_path / "eye.jpg").write_bytes(form("jpeg"))
    with path.open() as text, pytest.raises(PhotographError, match='"rb"'):
        read(text)
    with Image.open(path) as image, path.open("rb") as file:
        pass
    for source, cause in (
        (image, "closed"),
        (file, "closed"),
        (io.BytesIO(), "empty"),
        (Image.new("F", (9, 9)), "mode F"),
    ):
        with pytest.raises(PhotographError, match=cause):
            read(source)
