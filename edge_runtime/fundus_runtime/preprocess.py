"""Filters between a frame and a network. Training and screening both call `prepare`."""

from collections.abc import Sequence

import cv2
import numpy as np

from fundus_runtime.filters import PUBLISHED, Filter

_BACKGROUND_SIZE = 56


def local_contrast(pixels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Triple the detail and halve the background's distance from mid-grey.

    Small lesions then span more int8 steps, and colour and exposure, which tell haze and darkness, remain.
    """
    small = (_BACKGROUND_SIZE, _BACKGROUND_SIZE)
    light, weight = (
        cv2.GaussianBlur(
            cv2.resize(plane, small, interpolation=cv2.INTER_LINEAR).astype(np.float32), (0, 0), 2
        )
        for plane in (pixels, inside)
    )
    # Dividing by the blurred mask keeps the black surround from darkening the background at the rim.
    background = cv2.convertScaleAbs(light * (255 / np.maximum(weight, 1))[..., None])
    background = cv2.resize(background, pixels.shape[1::-1], interpolation=cv2.INTER_LINEAR)
    return cv2.copyTo(cv2.addWeighted(pixels, 3.0, background, -2.5, 64), inside)


STEPS: dict[str, Filter] = {"local_contrast": local_contrast, **PUBLISHED}


def prepare(pixels: np.ndarray, inside: np.ndarray, steps: Sequence[str]) -> np.ndarray:
    """A network's input, as RGB bytes. Scaling to mean and deviation is folded into the network.

    Args:
        pixels: A frame's RGB bytes, black outside the field.
        inside: 255 inside the field, else 0.
        steps: Names in STEPS, in the order to apply them.
    """
    for step in steps:
        pixels = STEPS[step](pixels, inside)
    return pixels
