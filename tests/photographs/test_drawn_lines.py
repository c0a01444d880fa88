"""In an uncompressed file, a drawn line and a zeroed block are both runs of zeros."""

from functools import partial

import numpy as np
import pytest
from photographs import forms
from photographs.forms import FORMS, form, retina
from PIL import Image, ImageDraw

from fundus_runtime.errors import PhotographError
from fundus_runtime.photograph import open_photograph

PLAIN = ["bmp", "bmp 32", "ppm", "tiff", "tiff planar", "tiff tiles", "tiff 16", "dicom rgb", "dicom planar"]
DRAWINGS = {
    "hairline": lambda pen, ink: pen.line((150, 300, 480, 300), ink),
    "scale bar": lambda pen, ink: pen.line((300, 480, 400, 480), ink, 2),
    "thick line": lambda pen, ink: pen.line((100, 250, 560, 250), ink, 3),
    "off the field": lambda pen, ink: pen.line((300, 350, 749, 350), ink, 2),
    "nearly level": lambda pen, ink: pen.line((90, 300, 570, 302), ink),
    "box": lambda pen, ink: pen.rectangle((180, 200, 470, 400), outline=ink),
    "covered name": lambda pen, ink: pen.rectangle((150, 150, 500, 190), ink),
    "ring": lambda pen, ink: pen.ellipse((100, 200, 560, 400), outline=ink, width=2),
}


@pytest.mark.parametrize("name", [*PLAIN, "tiff packbits"])
@pytest.mark.parametrize("ink", ["black", "lime", "yellow"])
def test_a_drawing_is_no_damage(name, ink):
    for drawing, draw in DRAWINGS.items():
        if (name, ink) == ("tiff tiles", "black") and drawing in ("off the field", "nearly level"):
            continue  # Within one tile, these are the very bytes that a zeroed block leaves.
        image = Image.fromarray(retina())
        draw(ImageDraw.Draw(image), ink)
        assert np.array_equal(open_photograph(FORMS[name](np.asarray(image))).decode(), image)


@pytest.mark.parametrize("save", [partial(forms.saved, kind="BMP"), forms.tiff, forms.dicom])
@pytest.mark.parametrize(("ink", "floor"), [((0, 255, 0), 0), ((0, 0, 0), 2)])
@pytest.mark.parametrize("rows", [1, 2, 6])
def test_a_line_from_edge_to_edge_is_read_where_its_ends_show(save, ink, floor, rows):
    picture = np.maximum(retina(), floor)
    picture[200 : 200 + rows] = picture[:, 330] = ink
    assert np.array_equal(open_photograph(save(picture)).decode(), picture)


def test_a_line_that_could_be_a_zeroed_block_is_refused_with_a_way_out():
    picture = retina().copy()
    picture[200] = 0  # Its ends are lost in the black surround.
    with pytest.raises(PhotographError, match=r"black line.*PNG"):
        open_photograph(forms.tiff(picture)).decode()


@pytest.mark.parametrize("name", [*PLAIN, "tiff cmyk", "dicom ybr 422"])
def test_a_zeroed_block_in_a_lit_picture_is_refused_wherever_it_falls(name):
    data, random = FORMS[name](retina()[44:556, 74:586] // 2 + 40), np.random.default_rng(0)
    refused = 0
    for trial in range(40):
        length = int(random.choice([512, 1024, 1536, 4096, 16384]))
        start = int(random.integers(len(data) // 8, len(data) // 5)) // (trial % 2 * 511 + 1)
        start *= trial % 2 * 511 + 1  # Every other block lies on a sector's boundary.
        try:
            open_photograph(data[:start] + bytes(length) + data[start + length :]).decode(0.1)
        except PhotographError:
            refused += 1
    assert refused == 40


@pytest.mark.parametrize("length", [700, 1000, 3000, 10_000])
def test_zeros_of_another_length_show_by_a_torn_pixel_or_a_wrapped_row(length):
    data = form("ppm")
    start = data.index(b"255\n") + 4 + 3 * (300 * 750 + 150) + 1
    with pytest.raises(PhotographError, match="zeroed"):
        open_photograph(data[:start] + bytes(length) + data[start + length :]).decode()
