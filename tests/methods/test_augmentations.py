import numpy as np
import pytest

from fundus_training.augment.basic import AUGMENTATIONS, augmented
from fundus_training.augment.paint import distance, round_field
from fundus_training.example import Example

SIDE = 96
MOVES = ["quarter_turns", "flips", "mirror", "zoom", "tilt", "rotation", "shift", "shear"]
FULL = np.full((SIDE, SIDE), 255, np.uint8)


def eye(inside):
    """Even red, and a spot in green that is also the mask."""
    spot = (distance(SIDE, 0.45, -0.2) < 0.12).astype(np.uint8) * 255
    pixels = np.dstack([np.full_like(spot, 150), spot, np.full_like(spot, 40)]) * (inside[..., None] > 0)
    return Example(pixels, inside, {"dr": 1.0}, {"lesion": spot, "disc": None})


def draws(name, example, count=12):
    return [augmented(np.random.default_rng(seed), example, [name]) for seed in range(count)]


@pytest.mark.parametrize("name", AUGMENTATIONS)
def test_keeps_size_labels_and_a_black_surround(name):
    example = eye(round_field(SIDE))
    results = draws(name, example)
    for result, again in zip(results, draws(name, example), strict=True):
        assert (result.pixels.shape, result.pixels.dtype) == ((SIDE, SIDE, 3), np.uint8)
        assert result.labels == {"dr": 1.0} and result.masks["disc"] is None
        assert set(np.unique(result.inside)) == {0, 255}
        assert not result.pixels[result.inside == 0].any()
        assert np.array_equal(result.pixels, again.pixels)
    assert len({result.pixels.tobytes() for result in results}) > 1
    assert np.array_equal(example.pixels, eye(round_field(SIDE)).pixels)


@pytest.mark.parametrize("name", MOVES)
def test_masks_follow_pixels(name):
    for result in draws(name, eye(round_field(SIDE))):
        assert result.masks["lesion"].any()
        assert np.abs(result.masks["lesion"].astype(int) - result.pixels[..., 1]).max() <= 1


@pytest.mark.parametrize("name", [*MOVES, "blur"])
def test_the_rim_does_not_darken(name):
    for result in draws(name, eye(round_field(SIDE))):
        assert np.abs(result.pixels[result.inside > 0][:, 0].astype(int) - 150).max() <= 2


@pytest.mark.parametrize("name", MOVES)
def test_a_crop_gains_no_black_corners(name):
    for result in draws(name, eye(FULL)):
        assert result.inside.all() and result.pixels[..., 0].min() >= 149


@pytest.mark.parametrize(("name", "views"), [("mirror", 2), ("flips", 4), ("quarter_turns", 4)])
def test_every_view_is_drawn(name, views):
    assert len({result.pixels.tobytes() for result in draws(name, eye(FULL), 40)}) == views


def test_tilt_stays_within_fifteen_degrees():
    def bearing(example):
        rows, columns = np.nonzero(example.masks["lesion"] > 127)
        return np.degrees(np.arctan2(rows.mean() - 47.5, columns.mean() - 47.5))

    turns = [abs(bearing(result) - bearing(eye(FULL))) for result in draws("tilt", eye(FULL), 40)]
    assert 12 < max(turns) < 15.5
