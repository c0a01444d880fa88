"""The papers' preprocessing steps. `preprocess.STEPS` lists them. Each takes and gives square RGB bytes."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from fundus_runtime import shearlet

Filter = Callable[[np.ndarray, np.ndarray], np.ndarray]

_MID_GREY = 128
_LEVELS = np.arange(256, dtype=np.float32)[:, None]
# OpenCV gives a kernel of 51 a deviation of 8, and OTFID's full-size photographs are 2056 high.
_GAUSSIAN_SIGMA = 8 / 2056
# Ben Graham's Kaggle entry: four times the difference from a blur of a thirtieth of the field's radius.
_GRAHAM_GAIN, _GRAHAM_SIGMA = 4, 1 / 60
_EMBOSS = np.array([[-1, -1, 0], [-1, 0, 1], [0, 1, 1]], np.float32)


def blur(pixels: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur whose cost does not grow with its width."""
    if sigma < 4:
        return cv2.GaussianBlur(pixels, (0, 0), sigma)
    height, width = pixels.shape[:2]
    shrink = int(sigma / 2)
    small = cv2.resize(
        pixels, (max(1, width // shrink), max(1, height // shrink)), interpolation=cv2.INTER_AREA
    )
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma / shrink), (width, height))


def _bytes(values: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(np.maximum(values, 0))


def _background(
    pixels: np.ndarray, inside: np.ndarray, smooth: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """A local mean of the field's pixels alone."""
    weight = np.maximum(smooth(inside.astype(np.float32) / 255), 1e-6)
    return smooth(pixels.astype(np.float32)) / (weight if pixels.ndim == 2 else cv2.merge([weight] * 3))


def _mirrored(pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """The field reflected about its rim into the surround, for operations that take no mask."""
    outside = inside == 0
    if not outside.any():
        return pixels
    size = len(inside)
    labels = cv2.distanceTransformWithLabels(
        outside.view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )[1]
    gaps = np.flatnonzero(outside)
    rim = np.flatnonzero(inside)[labels.ravel()[gaps] - 1]  # labels count the field's pixels row by row
    rows, columns = np.clip(2 * np.array(np.divmod(rim, size)) - np.divmod(gaps, size), 0, size - 1)
    source = np.arange(size * size)
    source[gaps] = np.where(outside[rows, columns], rim, rows * size + columns)
    return pixels.reshape(size * size, -1).take(source, axis=0).reshape(pixels.shape)


def _clahe(plane: np.ndarray) -> np.ndarray:
    # OpenCV rounds the clip limit down to a whole count, so tiles keep at least 16 pixels a side.
    tiles = int(np.clip(len(plane) // 16, 1, 8))
    return cv2.createCLAHE(2.0, (tiles, tiles)).apply(plane)


def _relit(pixels: np.ndarray, change: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Change L* and keep a* and b*."""
    lightness, *colour = cv2.split(cv2.cvtColor(pixels, cv2.COLOR_RGB2LAB))
    return cv2.cvtColor(cv2.merge([change(lightness), *colour]), cv2.COLOR_LAB2RGB)


def _detail(pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    return pixels - _background(pixels, inside, partial(blur, sigma=_GRAHAM_SIGMA * len(pixels)))


def inverted_green(pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    return cv2.merge([255 - pixels[..., 1]] * 3)


def flat_background(pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Subtract a mean-filtered background and add back the field's mean."""
    width = len(pixels) // 4 | 1  # wider than the disc and most scars, which would otherwise be hollowed
    background = _background(pixels, inside, partial(cv2.blur, ksize=(width, width)))
    return _bytes(cv2.add(pixels - background, cv2.mean(pixels, inside)))


def clahe(pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    return cv2.merge([_clahe(plane) for plane in cv2.split(_mirrored(pixels, inside))])


def clahe_lab(pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    return _relit(pixels, lambda lightness: _clahe(_mirrored(lightness, inside)))


def gaussian(pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    return _bytes(_background(pixels, inside, partial(blur, sigma=_GAUSSIAN_SIGMA * len(pixels))))


def non_local_means(pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    return cv2.fastNlMeansDenoising(_mirrored(pixels, inside), h=6, templateWindowSize=3, searchWindowSize=7)


def max_scaling(pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(pixels, alpha=255 / max(int(pixels.max()), 1))


def zero_mean(pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Standardise each channel. A deviation is 32 levels, so bytes hold four either side of the mean."""
    mean, deviation = (value.ravel() for value in cv2.meanStdDev(pixels, mask=inside))
    return cv2.LUT(pixels, _bytes(_MID_GREY + 32 * (_LEVELS - mean) / np.maximum(deviation, 1))[None])


def equalise(pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Flatten each channel's histogram."""
    field = inside > 0
    planes = [plane.copy() for plane in cv2.split(pixels)]
    for plane in planes:
        plane[field] = cv2.equalizeHist(plane[field][None]).ravel()
    return cv2.merge(planes)


def sobel(pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Each channel's gradient magnitude."""
    whole = _mirrored(pixels, inside)
    across, down = cv2.Sobel(whole, cv2.CV_32F, 1, 0), cv2.Sobel(whole, cv2.CV_32F, 0, 1)
    return cv2.convertScaleAbs(np.sqrt(across**2 + down**2), alpha=2)


def emboss(pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """A diagonal relief around mid-grey."""
    return cv2.filter2D(_mirrored(pixels, inside), -1, _EMBOSS, delta=_MID_GREY)


def posterize(pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Keep four bits of each channel. With three, most vessels vanish."""
    return pixels & 0b11110000


def ben_graham(pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    return _bytes(_MID_GREY + _GRAHAM_GAIN * _detail(pixels, inside))


def shearlet_graham(pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Ben Graham's correction on the shearlet subbands of L*, with the finest ones shrunk towards zero.

    The correction is a convolution, so applying it once before the transform corrects every subband.
    Alone it would amplify grain as much as lesions, hence the shrinkage of coefficients as small as noise.
    """
    size = len(pixels)
    field = np.flatnonzero(inside)
    sample = field[:: 1 + len(field) // 4096]

    def noise(subband: np.ndarray) -> np.ndarray:
        # Donoho and Johnstone's estimate: the median magnitude is 0.6745 deviations.
        variance = max(float(np.median(np.abs(subband.take(sample)))) / 0.6745, 1e-3) ** 2
        return subband * variance / (subband * subband + variance)

    def correct(lightness: np.ndarray) -> np.ndarray:
        detail = cv2.copyTo(_detail(lightness, inside), inside)
        grain = shearlet.inverse(
            map(noise, shearlet.transform(detail, shearlet.FINEST)), size, shearlet.FINEST
        )
        return _bytes(_MID_GREY + _GRAHAM_GAIN * (detail - grain))

    return _relit(pixels, correct)


def _in_field(step: Filter, pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Every step starts from a black surround, and leaves one."""
    if not inside.any():
        return np.zeros_like(pixels)
    return cv2.copyTo(step(cv2.copyTo(pixels, inside), inside), inside)


_PUBLISHED = (
    inverted_green,
    flat_background,
    clahe,
    gaussian,
    non_local_means,
    max_scaling,
    zero_mean,
    clahe_lab,
    equalise,
    sobel,
    emboss,
    posterize,
    ben_graham,
    shearlet_graham,
)
PUBLISHED: dict[str, Filter] = {step.__name__: partial(_in_field, step) for step in _PUBLISHED}
