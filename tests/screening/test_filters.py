import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps
from scipy import ndimage
from skimage import color, exposure

from fundus_runtime import shearlet
from fundus_runtime.builtin import SAMPLE_PHOTOGRAPH
from fundus_runtime.filters import PUBLISHED
from fundus_runtime.preprocess import STEPS, local_contrast, prepare


def round_field(side):
    distance = np.hypot(*(np.indices((side, side)) + 0.5 - side / 2))
    return (distance <= 0.975 * side / 2).astype(np.uint8) * np.uint8(255)


SIDE = 192
FULL = np.full((SIDE, SIDE), 255, np.uint8)
ROUND = round_field(SIDE)
FIELD = ROUND > 0
RETINA = np.array(ImageOps.fit(Image.open(SAMPLE_PHOTOGRAPH).convert("RGB"), (SIDE, SIDE), bleed=0.2))
VALUES = RETINA.astype(float)


def field_mean(values, smooth):
    return np.dstack(
        [smooth(plane * FIELD) / (smooth(FIELD * 1.0) + 1e-12) for plane in np.moveaxis(values, 2, 0)]
    )


def gaussian_mean(values, sigma):
    return field_mean(values, lambda plane: ndimage.gaussian_filter(plane, sigma, mode="mirror"))


def correlate(kernel):
    return ndimage.correlate(VALUES, np.array(kernel)[..., None], mode="mirror")


def flat_background():
    background = field_mean(VALUES, lambda plane: ndimage.uniform_filter(plane, 49, mode="mirror"))
    return VALUES - background + VALUES[FIELD].mean(axis=0)


def equalised():
    ranks = np.dstack(
        [np.searchsorted(np.sort(RETINA[FIELD][:, c]), RETINA[..., c], "right") for c in range(3)]
    )
    lowest = ranks[FIELD].min(axis=0)
    return 255 * (ranks - lowest) / (FIELD.sum() - lowest)


def sobel():
    kernel = np.outer([1, 2, 1], [-1, 0, 1])
    return 2 * np.hypot(correlate(kernel), correlate(kernel.T))


EXPECTED = {
    "inverted_green": (ROUND, lambda: 255 - VALUES[..., [1, 1, 1]]),
    "flat_background": (ROUND, flat_background),
    "gaussian": (ROUND, lambda: gaussian_mean(VALUES, 8 * SIDE / 2056)),
    "max_scaling": (ROUND, lambda: 255 * VALUES / VALUES[FIELD].max()),
    "zero_mean": (ROUND, lambda: 128 + 32 * (VALUES - VALUES[FIELD].mean(0)) / VALUES[FIELD].std(0)),
    "equalise": (ROUND, equalised),
    "sobel": (FULL, sobel),
    "emboss": (FULL, lambda: 128 + correlate([[-1, -1, 0], [-1, 0, 1], [0, 1, 1]])),
    "posterize": (ROUND, lambda: np.array(ImageOps.posterize(Image.fromarray(RETINA), 4))),
    "ben_graham": (ROUND, lambda: 128 + 4 * (VALUES - gaussian_mean(VALUES, SIDE / 60))),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_filter_matches_an_independent_calculation(name):
    inside, expected = EXPECTED[name]
    error = STEPS[name](RETINA, inside) - np.clip(expected(), 0, 255).astype(float)
    assert np.abs(error[inside > 0]).max() < 0.6


def adaptive(plane):
    """Zuiderveld's CLAHE with 8 by 8 tiles and a clip limit of 2."""
    tile = SIDE // 8
    tables = np.zeros((8, 8, 256))
    for row, column in np.ndindex(8, 8):
        counts = np.bincount(plane.reshape(8, tile, 8, tile)[row, :, column].ravel(), minlength=256)
        clipped = np.minimum(counts, 2 * tile**2 // 256)
        tables[row, column] = np.cumsum(clipped + (tile**2 - clipped.sum()) / 256) * 255 / tile**2
    return ndimage.map_coordinates(
        tables, [*(np.indices(plane.shape) / tile - 0.5), plane], order=1, mode="nearest"
    )


def test_clahe_matches_an_independent_calculation():
    result = STEPS["clahe"](RETINA, FULL)[..., 1]
    expected = adaptive(RETINA[..., 1])
    # OpenCV hands the clipped counts back in whole numbers, which shifts levels but keeps their order.
    assert np.corrcoef(result.ravel(), expected.ravel())[0, 1] > 0.97
    assert result.std() == pytest.approx(expected.std(), rel=0.15)


def test_clahe_lab_changes_lightness_alone():
    muted = RETINA // 2 + 50  # stays in gamut
    before, after = color.rgb2lab(muted), color.rgb2lab(STEPS["clahe_lab"](muted, FULL))
    expected = adaptive(np.round(before[..., 0] * 2.55).astype(int))
    assert np.corrcoef(after[..., 0].ravel(), expected.ravel())[0, 1] > 0.95
    assert np.abs(after - before)[..., 1:].mean() < 1


def test_non_local_means_matches_an_independent_calculation():
    noisy = np.clip(VALUES + np.random.default_rng(0).normal(0, 4, VALUES.shape), 0, 255).round()
    total, weights = 0, 0
    for step in np.ndindex(7, 7):
        other = np.roll(noisy, np.subtract(step, 3), (0, 1))
        weight = np.exp(-ndimage.uniform_filter(((other - noisy) ** 2).mean(axis=2), 3) / 6**2)[..., None]
        total, weights = total + weight * other, weights + weight
    error = STEPS["non_local_means"](noisy.astype(np.uint8), FULL) - total / weights
    assert np.abs(error[4:-4, 4:-4]).mean() < 0.4


def test_shearlet_graham_equals_correcting_every_subband():
    grey = np.dstack([RETINA[..., 1]] * 3)
    lightness = cv2.cvtColor(grey, cv2.COLOR_RGB2LAB)[..., 0]
    subbands = [b - ndimage.gaussian_filter(b, SIDE / 60, mode="wrap") for b in shearlet.transform(lightness)]
    for subband in subbands[shearlet.FINEST]:
        subband *= subband**2 / (subband**2 + (np.median(np.abs(subband)) / 0.6745) ** 2)
    expected = np.clip(128 + 4 * shearlet.inverse(subbands, SIDE), 0, 255)
    result = color.rgb2lab(STEPS["shearlet_graham"](grey, FULL))[..., 0] * 2.55
    assert np.abs(result - expected)[20:-20, 20:-20].mean() < 0.7


def test_shearlet_graham_makes_small_lesions_stand_out():
    side = 384
    spots = np.zeros((side, side))
    spots[40:-40:38, 40:-40:38] = 1
    lesions = exposure.rescale_intensity(ndimage.gaussian_filter(spots, 1.2))
    grey = np.linspace(90, 150, side) - 15 * lesions + np.random.default_rng(0).normal(0, 2, spots.shape)
    pixels = np.dstack([grey.astype(np.uint8)] * 3)

    def clarity(names):
        green = prepare(pixels, np.full((side, side), 255, np.uint8), names)[..., 1]
        return (green[lesions == 0].mean() - green[spots > 0].mean()) / green[lesions == 0].std()

    assert clarity(["shearlet_graham"]) > 1.2 * clarity(["ben_graham"]) > clarity([])


@pytest.mark.parametrize("name", PUBLISHED)
@pytest.mark.parametrize("side", [48, 97, 224])
def test_surround_stays_black_and_does_not_leak(name, side):
    inside = round_field(side)
    pixels = np.random.default_rng(side).integers(0, 256, (side, side, 3), np.uint8)
    before = pixels.copy()
    result = STEPS[name](pixels, inside)
    assert (result.shape, result.dtype) == (pixels.shape, np.uint8)
    assert not result[inside == 0].any()
    assert np.array_equal(result, STEPS[name](pixels * (inside[..., None] > 0), inside))
    assert np.array_equal(pixels, before)
    assert not STEPS[name](pixels, np.zeros_like(inside)).any()


@pytest.mark.parametrize("name", STEPS)
@pytest.mark.parametrize("side", [48, 250])
def test_an_even_field_gains_no_halo(name, side):
    inside = round_field(side).copy()
    inside[: side // 8] = 0
    result = STEPS[name](cv2.copyTo(np.full((side, side, 3), (170, 90, 40), np.uint8), inside), inside)
    assert np.ptp(result[inside > 0], axis=0).max() <= 1


def test_filters_apply_in_order():
    expected = local_contrast(cv2.copyTo(RETINA // 16 * 16, ROUND), ROUND)
    assert np.array_equal(prepare(RETINA, ROUND, ["posterize", "local_contrast"]), expected)


@pytest.mark.parametrize("side", [48, 49, 64, 101])
def test_shearlets_are_a_parseval_frame(side):
    plane = np.random.default_rng(side).normal(size=(side, side))
    subbands = list(shearlet.transform(plane))
    assert np.sum(np.square(subbands)) == pytest.approx(np.sum(plane**2), rel=1e-5)
    assert np.allclose(shearlet.inverse(subbands, side), plane, atol=1e-5)


@pytest.mark.parametrize(
    ("direction", "normal"),
    list(enumerate([(1, 0), (2, 1), (1, 1), (1, 2), (0, 1), (-1, 2), (-1, 1), (-2, 1)])),
)
def test_an_edge_lands_in_the_matching_shear(direction, normal):
    rows, columns = np.indices((128, 128))
    edges = np.tanh(6 * np.sin(2 * np.pi * (normal[0] * columns + normal[1] * rows) / 32))
    energy = np.square(list(shearlet.transform(edges, shearlet.FINEST))).sum(axis=(1, 2))
    assert energy[direction] > 0.9 * energy.sum()
