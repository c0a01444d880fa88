"""The onnx backend against litert, and two eyes on the cores that this machine has.

python benchmarks/backends.py CAMERA_FILES
"""

import random
import sys
import time
from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise

import cv2
import numpy as np

from fundus_runtime.backends.onnx import sums_saturate
from fundus_runtime.photograph import find_photographs
from fundus_runtime.screener import Screener, usable_cores

ROUNDS = 7


def race(ways: Mapping[str, Callable], inputs: list) -> None:
    """The ways take turns on each input. Ratios are to the first, with a bootstrap interval over inputs."""
    times = np.zeros((len(ways), len(inputs), ROUNDS + 1))
    turns, shuffle = list(enumerate(ways.values())), random.Random(0).shuffle
    for round_, place in np.ndindex(ROUNDS + 1, len(inputs)):
        shuffle(turns)
        for row, way in turns:
            start = time.perf_counter()
            way(inputs[place])
            times[row, place, round_] = 1000 * (time.perf_counter() - start)
    medians = np.median(times[..., 1:], axis=2)  # the first round warms up
    resampled = medians[:, np.random.default_rng(0).integers(len(inputs), size=(2000, len(inputs)))].mean(2)
    for name, row, means in zip(ways, medians, resampled, strict=True):
        low, high = np.percentile(means / resampled[0], (2.5, 97.5))
        ratio = row.mean() / medians[0].mean()
        print(f"{name:32} {row.mean():6.1f} ms, ratio {ratio:.2f} ({low:.2f} to {high:.2f}), n={len(inputs)}")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    photographs, cores = list(find_photographs(sys.argv[1:] or sys.exit(__doc__))), usable_cores()
    print(f"{cores} cores; onnxruntime's fast int8 kernels are {'off' if sums_saturate() else 'on'}")
    one, every, default = Screener(threads=1), Screener(threads=cores), Screener()
    race({"litert": one.screen, "onnx": Screener(backend="onnx", threads=1).screen}, photographs)
    race({"one eye, one thread": one.screen, f"one eye, {cores} threads": every.screen}, photographs)

    def each(screener: Screener, eyes: tuple[str, str]) -> list:
        return list(map(screener.screen, eyes))

    ways = {
        "two eyes in turn, one thread": partial(each, one),
        f"two eyes in turn, {cores} threads": partial(each, every),
        "two eyes, screen_many": lambda eyes: list(default.screen_many(eyes)),
    }
    race(ways, list(pairwise(photographs)))
