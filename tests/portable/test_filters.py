"""Each filter and each kind of frame, against the SDK's own."""

from dataclasses import replace

import numpy as np
import pytest
from portable.pictures import FORMATS, eye, runner

from fundus_converters.portable import filters, finder
from fundus_converters.portable.frames import Frame
from fundus_converters.portable.picture import Box, Picture, to_pixels
from fundus_converters.portable.tensors import constant
from fundus_runtime.field import Field
from fundus_runtime.preprocess import STEPS, prepare
from fundus_runtime.view import frame_field, frame_picture, frame_square, load_view

SIDE = 320
FIELD = Field(160.3, 159.6, 155.0, 5.3, 20.0, 315.3, 300.0)


def view():
    return replace(load_view(eye(SIDE), SIDE), field=FIELD)


def frame(x, y, side, size):
    centre, radius, *edges = (
        (constant([FIELD.x]), constant([FIELD.y])),
        *map(constant, list(vars(FIELD).values())[2:]),
    )
    field = finder.Field(*centre, radius, Box(*edges), 2 * radius, constant([0]), None, None, None)
    return Frame.in_field(Box.square(*map(constant, (x, y, side))), size, field)


def difference(planes, kind, expected, picture):
    got = runner({"pixels": to_pixels(planes)}, kind)(picture)["pixels"][0]
    return abs(np.rint(got).clip(0, 255) - expected)


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize(
    ("x", "y", "side", "size"), [(160, 160, 310, 224), (50, 145, 77, 100), (9, 9, 300, 72)]
)
def test_a_frame_is_the_sdks(kind, x, y, side, size):
    cut = frame(x, y, side, size)
    planes = Picture(SIDE).resample(cut.box, size, SIDE, 1) * cut.inside
    expected = frame_square(view(), x - 0.5, y - 0.5, side, size).pixels
    assert difference(planes, kind, expected, eye(SIDE)).mean() < 0.25


def test_a_box_wider_than_promised_is_still_drawn():
    cut = frame(160, 160, 400, 96)
    planes = Picture(SIDE).resample(cut.box, 96, 100, 1) * cut.inside
    assert (
        difference(planes, "tflite", frame_square(view(), 159.5, 159.5, 400, 96).pixels, eye(SIDE)).mean()
        < 1.5
    )


def test_the_whole_picture_is_averaged_as_the_sdk_does_it():
    planes = Picture(SIDE).resample(Box(*map(constant, (0, 0, SIDE, SIDE))), 100, SIDE, None)
    assert difference(planes, "tflite", frame_picture(view(), 100).pixels, eye(SIDE)).max() <= 1


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize(
    "steps", [*([name] for name in STEPS), ["inverted_green", "clahe", "zero_mean"]], ids="+".join
)
def test_a_filter_is_the_sdks(kind, steps):
    size = 150
    source, cut = frame_field(view(), size), frame(FIELD.x, FIELD.y, FIELD.side, size)
    planes = Picture(size).resample(Box(*map(constant, (0, 0, size, size))), size, size, 0)
    expected = prepare(source.pixels, source.inside, steps)
    assert difference(filters.prepare(planes, cut, steps), kind, expected, source.pixels).mean() < 0.6
