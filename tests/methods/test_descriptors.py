import numpy as np
import pytest
from scipy import signal
from skimage.filters import gabor_kernel

from fundus_training.recipes.teachers.svm import DESCRIPTORS

CROP = np.random.default_rng(0).integers(0, 128, (120, 120, 3), np.uint8)
GREEN = (CROP[..., 1] - CROP[..., 1].mean()) / CROP[..., 1].std()


def test_hog_matches_an_independent_calculation():
    down, across = np.gradient(CROP[..., 1].astype(float))
    down[[0, -1]] = across[:, [0, -1]] = 0
    bins = (np.degrees(np.arctan2(down, across)) % 180 // 20).astype(int)
    cells = np.zeros((6, 6, 9))
    np.add.at(cells, (*np.indices(bins.shape) // 20, bins), np.hypot(down, across))
    blocks = np.array([cells[y : y + 2, x : x + 2].ravel() for y, x in np.ndindex(5, 5)])
    blocks = np.minimum(blocks / np.linalg.norm(blocks, axis=1, keepdims=True), 0.2)
    blocks /= np.linalg.norm(blocks, axis=1, keepdims=True)
    assert np.allclose(DESCRIPTORS["hog"](CROP), blocks.ravel(), atol=1e-4)


@pytest.mark.parametrize(("scale", "orientation"), [(0, 0), (1, 2), (2, 5)])
def test_gabor_matches_direct_convolution(scale, orientation):
    kernel = gabor_kernel(1 / (4 * 2**scale), orientation * np.pi / 6)
    cells = np.abs(signal.convolve2d(GREEN, kernel, "same", "symm")).reshape(5, 24, 5, 24)
    result = DESCRIPTORS["gabor"](CROP).reshape(2, 3, 6, 5, 5)[:, scale, orientation]
    assert np.allclose(result, [cells.mean(axis=(1, 3)), cells.std(axis=(1, 3))], atol=1e-5)


def test_the_two_halves_weigh_the_same():
    for half, name in zip(np.split(DESCRIPTORS["hog_gabor"](CROP), 2), ["hog", "gabor"], strict=True):
        alone = DESCRIPTORS[name](CROP)
        assert np.allclose(half, alone / np.linalg.norm(alone))


@pytest.mark.parametrize("name", DESCRIPTORS)
@pytest.mark.parametrize("side", [96, 131, 224])
def test_size_and_exposure_do_not_matter(name, side):
    pixels = np.random.default_rng(side).integers(0, 128, (side, side, 3), np.uint8)
    vector = DESCRIPTORS[name](pixels)
    assert (vector.shape, vector.dtype) == (DESCRIPTORS[name](CROP).shape, np.float32)
    assert np.allclose(vector, DESCRIPTORS[name](pixels * 2), atol=0.02)
    assert not DESCRIPTORS[name](np.full_like(pixels, 77)).any()
