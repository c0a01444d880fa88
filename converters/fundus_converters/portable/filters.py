"""The steps of `fundus_runtime.preprocess`, on planes. Each blur or resize is measured from OpenCV's own."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import add

import cv2
import numpy as np

from fundus_converters.portable.frames import Frame
from fundus_converters.portable.picture import hartley, matrix_of, separably
from fundus_converters.portable.tensors import Tensor, concatenate, hypot, maximum, minimum, where
from fundus_runtime import filters as runtime
from fundus_runtime import shearlet
from fundus_runtime.preprocess import _BACKGROUND_SIZE

_NIBBLES = np.arange(16)[:, None]
_LEVELS = np.arange(256)
_UP_TO = np.triu(np.ones((256, 256)))
# From linear sRGB to XYZ as shares of daylight's white, and from their cube roots to L*, a* and b*.
_TO_XYZ = np.array(
    [[0.412453, 0.35758, 0.180423], [0.212671, 0.71516, 0.072169], [0.019334, 0.119193, 0.950227]]
)
_TO_XYZ /= _TO_XYZ.sum(1, keepdims=True)
_TO_LAB = np.array([[0, 116 * 2.55, 0], [500, -500, 0], [0, 200, -200]])


def prepare(planes: Tensor, frame: Frame, steps: Sequence[str]) -> Tensor:
    """A network's input, which the network rounds and clips to bytes. `planes` is not yet blanked."""
    planes = planes.apply("round")
    if tuple(steps) == ("local_contrast",):  # the usual case, which needs no blanking on the way
        return local_contrast(planes, frame) * frame.inside
    planes = planes * frame.inside
    for step in steps:
        planes = STEPS[step](planes, frame).clip(0, 255).apply("round") * frame.inside
    return planes


def local_contrast(planes: Tensor, frame: Frame) -> Tensor:
    small, size = _BACKGROUND_SIZE, frame.size
    shrink = matrix_of(partial(cv2.resize, dsize=(small, small)), size)
    blur = matrix_of(partial(cv2.GaussianBlur, ksize=(0, 0), sigmaX=2), small)
    enlarge = matrix_of(partial(cv2.resize, dsize=(size, size)), small)
    read = np.flatnonzero(shrink.any(0))
    matrix, inside = blur @ shrink, frame.inside.take(read)
    light, weight = (matrix[:, read] @ part @ matrix.T for part in (planes.take(read) * inside, inside))
    # OpenCV resizes bytes in fixed point, which gains a little when it shrinks and loses when it enlarges.
    background = minimum(light / maximum(weight, 1 / 255) + 0.125, 255).apply("round")
    return 3 * planes + 64 - 2.5 * separably(background - 0.1, enlarge).apply("round")


def inverted_green(planes: Tensor, frame: Frame) -> Tensor:
    return concatenate([255 - planes[:, 1]] * 3, 1)


def flat_background(planes: Tensor, frame: Frame) -> Tensor:
    width = frame.size // 4 | 1
    return planes - _background(planes, frame, partial(cv2.blur, ksize=(width, width))) + _mean(planes, frame)


def gaussian(planes: Tensor, frame: Frame) -> Tensor:
    return _background(planes, frame, partial(runtime.blur, sigma=runtime._GAUSSIAN_SIGMA * frame.size))


def ben_graham(planes: Tensor, frame: Frame) -> Tensor:
    return runtime._MID_GREY + runtime._GRAHAM_GAIN * _detail(planes, frame)


def max_scaling(planes: Tensor, frame: Frame) -> Tensor:
    return planes * (255 / maximum(planes.reshape(-1).max(), 1))


def zero_mean(planes: Tensor, frame: Frame) -> Tensor:
    centred = planes - _mean(planes, frame)
    return runtime._MID_GREY + 32 * centred / maximum(_mean(centred * centred, frame).apply("sqrt"), 1)


def posterize(planes: Tensor, frame: Frame) -> Tensor:
    return (planes / 16).apply("floor") * 16


def sobel(planes: Tensor, frame: Frame) -> Tensor:
    whole, kernel = frame.mirrored(planes), np.outer([1, 2, 1], [-1, 0, 1])
    return 2 * hypot(_convolved(whole, kernel), _convolved(whole, kernel.T))


def emboss(planes: Tensor, frame: Frame) -> Tensor:
    return _convolved(frame.mirrored(planes), runtime._EMBOSS) + runtime._MID_GREY


def equalise(planes: Tensor, frame: Frame) -> Tensor:
    levels = planes + (frame.inside - 1) * 256  # what is below zero is not counted
    counts = _histograms(levels.transpose(1, 0, 2).reshape(3, -1)) @ _UP_TO
    darkest = (counts + 1e9 * (counts < 0.5)).min()
    tables = 255 * (counts - darkest) / maximum(counts.max() - darkest, 1)
    return tables.reshape(-1).take(planes + 256 * np.arange(3)[:, None])


def clahe(planes: Tensor, frame: Frame) -> Tensor:
    return _clahe(frame.mirrored(planes))


def clahe_lab(planes: Tensor, frame: Frame) -> Tensor:
    return _relit(frame.mirrored(planes), _clahe)


def non_local_means(planes: Tensor, frame: Frame) -> Tensor:
    """A mean of the 7 × 7 pixels around, each weighed by how like this pixel's 3 × 3 patch its own is."""
    size, reach, strength = frame.size, 4, 6
    padded, wider = _reflected(frame.mirrored(planes), reach, reach), size + 2
    own = padded[3:-3, :, 3:-3]
    parts = []
    for x, y in np.ndindex(7, 7):
        other = padded[x : x + wider, :, y : y + wider]
        unlike = ((other - own) * (other - own)).mean(1)
        unlike = unlike[:-2] + unlike[1:-1] + unlike[2:]
        unlike = unlike[..., :-2] + unlike[..., 1:-1] + unlike[..., 2:]
        weight = (unlike / (-9 * strength**2)).apply("exp")
        parts.append(concatenate([other[1:-1, :, 1:-1] * weight, weight], 1))
    sums = reduce(add, parts)
    return sums[:, :3] / sums[:, 3]


def shearlet_graham(planes: Tensor, frame: Frame) -> Tensor:
    size = frame.size
    halves = shearlet.windows(size)[shearlet.FINEST]
    opposite = halves[:, -np.arange(size) % size, (size - 1) // 2 : 0 : -1]
    windows = np.concatenate([halves, opposite], 2).transpose(2, 0, 1)
    grid = np.linspace(0.16 * size, 0.84 * size, 45).astype(int)  # within the field

    def correct(lightness: Tensor) -> Tensor:
        detail = _detail(lightness * frame.inside, frame) * frame.inside
        subbands = hartley(hartley(detail) * windows)
        sample = abs(_take_both(subbands, grid, grid)).transpose(1, 0, 2).reshape(len(halves), -1)
        deviation = maximum(sample.largest(len(grid) ** 2 // 2 + 1)[:, -1] / 0.6745, 1e-3)
        noise = subbands * deviation**2 / (subbands * subbands + deviation**2)
        grain = hartley((hartley(noise) * windows).sum(1))
        return (runtime._MID_GREY + runtime._GRAHAM_GAIN * (detail - grain)).clip(0, 255).apply("round")

    return _relit(planes, correct)


def _relit(planes: Tensor, change: Callable[[Tensor], Tensor]) -> Tensor:
    """Change L* and keep a* and b*, each in whole steps as OpenCV stores them in bytes."""

    def mixed(matrix: np.ndarray, colours: Tensor) -> Tensor:
        return (matrix @ colours.transpose(1, 0, 2)).transpose(1, 0, 2)

    colours = planes / 255
    xyz = mixed(_TO_XYZ, where(colours > 0.04045, ((colours + 0.055) / 1.055) ** 2.4, colours / 12.92))
    lab = mixed(_TO_LAB, where(xyz > 0.008856, xyz ** (1 / 3), 7.787 * xyz + 16 / 116) - 16 / 116).apply(
        "round"
    )
    roots = mixed(np.linalg.inv(_TO_LAB), concatenate([change(lab[:, 0]), lab[:, 1:]], 1)) + 16 / 116
    xyz = where(roots > 6 / 29, roots * roots * roots, (roots - 16 / 116) / 7.787)
    linear = mixed(np.linalg.inv(_TO_XYZ), xyz).clip(0, 1)
    return 255 * where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear)


def _clahe(whole: Tensor) -> Tensor:
    """As OpenCV does it: a clipped histogram a tile, and a blend of the four nearest tiles' tables."""
    size, channels, _ = whole.shape
    tiles = int(np.clip(size // 16, 1, 8))
    side = -(-size // tiles)
    padded = _reflected(whole, 0, tiles * side - size)
    by_tile = (
        padded.reshape(tiles, side, channels * tiles, side).transpose(0, 2, 1, 3).reshape(-1, side * side)
    )
    counts = minimum(_histograms(by_tile), max(2 * side * side // 256, 1))
    spare = side * side - counts.sum()
    each = (spare / 256).apply("floor")
    rest = spare - 256 * each
    turns = (_LEVELS + 0.5) / (256 / maximum(rest, 1)).apply("floor")
    spread = each * (_LEVELS + 1) + minimum(turns.apply("floor") + 1, rest)
    tables = ((counts @ _UP_TO + spread) * (255 / side**2)).apply("round").reshape(-1)
    places = np.arange(size) / side - 0.5
    nearest = [
        (np.clip(np.floor(places) + k, 0, tiles - 1), 1 - abs(np.floor(places) + k - places)) for k in (0, 1)
    ]
    starts = whole + 256 * tiles * np.arange(channels)[:, None]
    parts = (
        tables.take(starts + 256 * (tiles * channels * column[:, None, None] + row))
        * (across[:, None, None] * down)
        for column, across in nearest
        for row, down in nearest
    )
    return reduce(add, parts)


def _histograms(rows: Tensor) -> Tensor:
    """Of each row's bytes. A level is a pair of nibbles, so a matrix product counts all 256."""
    rows = rows.reshape(rows.shape[0], 1, -1)
    high = (rows / 16).apply("floor")
    highs, lows = (maximum(1 - abs(nibble - _NIBBLES), 0) for nibble in (high, rows - 16 * high))
    return (highs @ lows.transpose(0, 2, 1)).reshape(-1, 256)


def _mean(planes: Tensor, frame: Frame) -> Tensor:
    return (planes * frame.inside).sum(0).sum() / maximum(frame.inside.sum(0).sum(), 1)


def _detail(planes: Tensor, frame: Frame) -> Tensor:
    return planes - _background(
        planes, frame, partial(runtime.blur, sigma=runtime._GRAHAM_SIGMA * frame.size)
    )


def _background(planes: Tensor, frame: Frame, smooth: Callable[[np.ndarray], np.ndarray]) -> Tensor:
    matrix = matrix_of(smooth, frame.size)
    return separably(planes, matrix) / maximum(separably(frame.inside, matrix), 1e-6)


def _take_both(planes: Tensor, columns: np.ndarray, rows: np.ndarray) -> Tensor:
    return planes.take(columns).transpose(2, 1, 0).take(rows).transpose(2, 1, 0)


def _reflected(planes: Tensor, before: int, after: int) -> Tensor:
    lines = np.pad(np.arange(planes.shape[0]), (before, after), "reflect")
    return _take_both(planes, lines, lines)


def _convolved(planes: Tensor, kernel: np.ndarray) -> Tensor:
    size, padded = planes.shape[0], _reflected(planes, 1, 1)
    taps = np.argwhere(kernel).tolist()
    return reduce(add, (padded[x : x + size, :, y : y + size] * float(kernel[y, x]) for y, x in taps))


STEPS: dict[str, Callable[[Tensor, Frame], Tensor]] = {
    step.__name__: step
    for step in (
        local_contrast,
        inverted_green,
        flat_background,
        gaussian,
        ben_graham,
        max_scaling,
        zero_mean,
        posterize,
        sobel,
        emboss,
        equalise,
        clahe,
        clahe_lab,
        non_local_means,
        shearlet_graham,
    )
}
