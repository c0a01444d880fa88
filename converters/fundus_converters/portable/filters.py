"""The steps of `fundus_runtime.preprocess`, on planes. Each blur or resize is measured from OpenCV's own."""

from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np

from fundus_converters.portable.frames import Frame
from fundus_converters.portable.picture import matrix_of, separably
from fundus_converters.portable.tensors import Tensor, concatenate, hypot, maximum, minimum
from fundus_runtime import filters as runtime
from fundus_runtime.preprocess import _BACKGROUND_SIZE

_NIBBLES = np.arange(16)[:, None]
_LEVELS = np.arange(256)
_UP_TO = np.triu(np.ones((256, 256)))


def prepare(planes: Tensor, frame: Frame, steps: Sequence[str]) -> Tensor:
    """A network's input, which the network rounds and clips to bytes. `planes` is not yet blanked."""
    if tuple(steps) == ("local_contrast",):  # the usual case, which needs no rounding on the way
        return local_contrast(planes, frame) * frame.inside
    planes = planes * frame.inside
    for step in steps:
        planes = STEPS[step](planes.clip(0, 255).apply("round"), frame) * frame.inside
    return planes


def local_contrast(planes: Tensor, frame: Frame) -> Tensor:
    small, size = _BACKGROUND_SIZE, frame.size
    shrink = matrix_of(partial(cv2.resize, dsize=(small, small)), size)
    blur = matrix_of(partial(cv2.GaussianBlur, ksize=(0, 0), sigmaX=2), small)
    enlarge = matrix_of(partial(cv2.resize, dsize=(size, size)), small)
    read = np.flatnonzero(shrink.any(0))
    matrix, inside = blur @ shrink, frame.inside.take(read)
    light, weight = (matrix[:, read] @ part @ matrix.T for part in (planes.take(read) * inside, inside))
    background = minimum(light / maximum(weight, 1 / 255), 255)
    return 3 * planes + separably(64 - 2.5 * background, enlarge)


def inverted_green(planes: Tensor, frame: Frame) -> Tensor:
    return concatenate([255 - planes[:, 1]] * 3, 1)


def flat_background(planes: Tensor, frame: Frame) -> Tensor:
    width = frame.size // 4 | 1
    return planes - _background(planes, frame, partial(cv2.blur, ksize=(width, width))) + _mean(planes, frame)


def gaussian(planes: Tensor, frame: Frame) -> Tensor:
    return _background(planes, frame, partial(runtime.blur, sigma=runtime._GAUSSIAN_SIGMA * frame.size))


def ben_graham(planes: Tensor, frame: Frame) -> Tensor:
    background = _background(planes, frame, partial(runtime.blur, sigma=runtime._GRAHAM_SIGMA * frame.size))
    return runtime._MID_GREY + runtime._GRAHAM_GAIN * (planes - background)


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
    """As OpenCV does it: a clipped histogram a tile, and a blend of the four nearest tiles' tables."""
    whole, size = frame.mirrored(planes), frame.size
    tiles = int(np.clip(size // 16, 1, 8))
    side = -(-size // tiles)
    padded = _take_both(whole, *[np.pad(np.arange(size), (0, tiles * side - size), "reflect")] * 2)
    by_tile = padded.reshape(tiles, side, 3 * tiles, side).transpose(0, 2, 1, 3).reshape(-1, side * side)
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
    first, *others = (
        tables.take(whole + 256 * tiles * (3 * column[:, None, None] + np.arange(3)[:, None]) + 256 * row)
        * across[:, None, None]
        * down
        for column, across in nearest
        for row, down in nearest
    )
    return sum(others, first)


def _histograms(rows: Tensor) -> Tensor:
    """Of each row's bytes. A level is a pair of nibbles, so a matrix product counts all 256."""
    rows = rows.reshape(rows.shape[0], 1, -1)
    high = (rows / 16).apply("floor")
    highs, lows = (maximum(1 - abs(nibble - _NIBBLES), 0) for nibble in (high, rows - 16 * high))
    return (highs @ lows.transpose(0, 2, 1)).reshape(-1, 256)


def _mean(planes: Tensor, frame: Frame) -> Tensor:
    return (planes * frame.inside).sum(0).sum() / maximum(frame.inside.sum(0).sum(), 1)


def _background(planes: Tensor, frame: Frame, smooth: Callable[[np.ndarray], np.ndarray]) -> Tensor:
    matrix = matrix_of(smooth, frame.size)
    return separably(planes, matrix) / maximum(separably(frame.inside, matrix), 1e-6)


def _take_both(planes: Tensor, columns: np.ndarray, rows: np.ndarray) -> Tensor:
    return planes.take(columns).transpose(2, 1, 0).take(rows).transpose(2, 1, 0)


def _convolved(planes: Tensor, kernel: np.ndarray) -> Tensor:
    size = planes.shape[0]
    padded = _take_both(planes, *[np.pad(np.arange(size), 1, "reflect")] * 2)
    first, *others = (
        padded[x : x + size, :, y : y + size] * float(kernel[y, x]) for y, x in np.argwhere(kernel).tolist()
    )
    return sum(others, first)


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
    )
}
