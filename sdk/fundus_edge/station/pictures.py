"""A stored photograph, the right way up."""

import cv2
import numpy as np

from fundus_runtime.photograph import open_photograph

MAX_SIDE = 8192  # a phone's browser can hold no more


def upright(content: bytes, inverted: bool, side: int) -> np.ndarray:
    photograph = open_photograph(content)
    scale = min(1.0, side / max(photograph.size))
    width, height = (max(1, round(length * scale)) for length in photograph.size)
    picture = cv2.resize(photograph.decode(scale), (width, height), interpolation=cv2.INTER_AREA)
    return cv2.rotate(picture, cv2.ROTATE_180) if inverted else picture


def upright_png(content: bytes, inverted: bool) -> bytes:
    """The pixels alone, with nothing lost and no tag."""
    return cv2.imencode(".png", upright(content, inverted, MAX_SIDE)[..., ::-1])[1].tobytes()
