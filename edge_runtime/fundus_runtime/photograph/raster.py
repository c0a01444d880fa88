"""Turn a picture of any depth into 8 bits at a smaller size, a band of rows at a time."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from fundus_runtime.photograph.reader import BAND_ROWS, cut_short, halvings

# A picture's rows from top to bottom, a few at a time: 8 or 16 bits of grey, RGB or CMYK, with no alpha.
Bands = Iterable[np.ndarray]


def bands_of(samples: np.ndarray) -> Iterator[np.ndarray]:
    return (samples[top : top + BAND_ROWS] for top in range(0, len(samples), BAND_ROWS))


def reduced(bands: Bands, size: tuple[int, int], scale: float, white: int | None = None) -> np.ndarray:
    """8-bit RGB or CMYK, halved as often as `scale` allows. Without `white`, the samples show it."""
    times = halvings(size, scale)
    width, height = size[0] >> times, size[1] >> times
    pixels, spare = None, np.empty(0)
    top = brightest = 0
    used = np.zeros(2**16, bool)
    for band in bands:
        if pixels is None:
            pixels = np.empty((height, width, *np.atleast_3d(band).shape[2:]), band.dtype)
        if white is None and band.dtype == np.uint16:
            brightest = max(brightest, int(band.max()))
            used[band[::8, ::8]] = True
        if len(spare):
            band = np.concatenate([spare, band])
        rows = len(band) >> times
        band, spare = band[: rows << times, : width << times], band[rows << times :]
        if rows:
            for _ in range(times):
                band = cv2.resize(band, (band.shape[1] // 2, len(band) // 2), interpolation=cv2.INTER_AREA)
            pixels[top : top + rows] = np.atleast_3d(band)
            top += rows
    if pixels is None or top < height:
        raise cut_short()
    pixels = eight_bits(pixels, white or (white_level(brightest, int(used.sum())) if used.any() else 255))
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.size == width * height else pixels


def opaque(band: np.ndarray) -> np.ndarray:
    """Grey or colour rows without their alpha. What is transparent turns black, like a camera's surround."""
    if band.ndim == 2 or band.shape[2] in (1, 3):
        return band
    *colours, alpha = cv2.split(band)
    return cv2.merge([cv2.multiply(colour, alpha, scale=1 / np.iinfo(band.dtype).max) for colour in colours])


def eight_bits(samples: np.ndarray, white: int) -> np.ndarray:
    is_done = samples.dtype == np.uint8 and white == 255
    return samples if is_done else cv2.convertScaleAbs(samples, alpha=255 / white)


def white_level(brightest: int, distinct_values: int) -> int:
    """The value of white in 16-bit samples, which cameras often fill with only 12 bits and do not say so."""
    if brightest in (2**10 - 1, 2**14 - 1):
        return brightest
    # A very dark picture that was widened from 8 bits must stay dark. Gaps between its values show it.
    gap = brightest / distinct_values
    if brightest < 2**8 and gap < 8:
        return 2**8 - 1
    return 2**12 - 1 if brightest < 2**12 and gap < 128 else 2**16 - 1
