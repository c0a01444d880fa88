"""A band-limited, cone-adapted discrete shearlet transform of square planes, by FFT.

The squared windows sum to one at every frequency. So the subbands are a Parseval frame: they keep
the plane's energy, and the transform's adjoint is its inverse.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np
from numpy import fft

# Subbands in each octave, from coarse to fine. Parabolic scaling doubles them every second octave.
DIRECTIONS = (4, 4, 8)
FINEST = slice(-DIRECTIONS[-1], None)


def _fall(x: np.ndarray) -> np.ndarray:
    """Meyer's squared window: one up to 0, zero from 1, and `_fall(x) + _fall(1 - x) == 1`."""
    x = np.clip(x, 0, 1)
    return (1 + np.cos(np.pi * x**4 * (35 - 84 * x + 70 * x**2 - 20 * x**3))) / 2


@lru_cache(maxsize=4)
def windows(size: int) -> np.ndarray:
    """Frequency responses in `rfft2` layout: the low-pass one, then each octave's directions.

    An octave's first direction holds vertical edges, and the one halfway through holds horizontal edges.
    """
    across, down = np.meshgrid(fft.fftfreq(size), fft.fftfreq(size))
    radius = np.maximum(np.abs(across), np.abs(down))
    # The shear runs from -1 to 1 through the horizontal cone and on to 3 through the vertical one.
    # It has a period of 4, which joins the two cones' windows on the diagonals.
    slope = across * down / np.maximum(radius**2, 1e-12)
    shear = np.where(np.abs(down) <= np.abs(across), slope, 2 - slope)
    below = [_fall(radius * 2 ** (octave + 2) - 1) for octave in range(len(DIRECTIONS), 0, -1)]
    squares = [below[0]]
    for count, inner, outer in zip(DIRECTIONS, below, [*below[1:], np.ones_like(radius)], strict=True):
        for direction in range(count):
            away = np.abs((shear - 4 * direction / count + 2) % 4 - 2)
            squares.append(np.maximum(outer - inner, 0) * _fall(away * count / 4))
    # At an even size the highest frequency is its own negative. Real subbands need symmetry there too.
    opposite = -np.arange(size) % size
    halves = [(square + square[opposite][:, opposite])[:, : size // 2 + 1] / 2 for square in squares]
    return np.sqrt(halves).astype(np.float32)


def transform(plane: np.ndarray, bands: slice = slice(None)) -> Iterator[np.ndarray]:
    """A subband of the plane's size for each of `windows`, one at a time so that each stays in the cache."""
    spectrum = fft.rfft2(plane.astype(np.float32, copy=False))
    for window in windows(len(plane))[bands]:
        yield fft.irfft2(spectrum * window, plane.shape).astype(np.float32, copy=False)


def inverse(subbands: Iterable[np.ndarray], size: int, bands: slice = slice(None)) -> np.ndarray:
    """The plane that has these subbands. Those outside `bands` count as zero."""
    spectrum = np.zeros(windows(size).shape[1:], np.complex64)
    for subband, window in zip(subbands, windows(size)[bands], strict=True):
        spectrum += fft.rfft2(subband) * window
    return fft.irfft2(spectrum, (size, size)).astype(np.float32, copy=False)
