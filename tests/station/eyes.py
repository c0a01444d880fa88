"""Different patients' eyes from one camera, all made from the sample photograph."""

import cv2
import numpy as np
from cameras.footage import jpeg, retina

SIZE = 640, 480


def eye(number, side="left", specks=(), size=SIZE):
    """The sample, turned and moved behind a rim that stays in place. A speck is x, y, radius and light."""
    draw, (width, height) = np.random.default_rng([number, side == "left"]), size
    warp = cv2.getRotationMatrix2D((width / 2, height / 2), draw.uniform(-14, 14), draw.uniform(1.1, 1.25))
    warp[:, 2] += draw.uniform(-0.035, 0.035, 2) * height
    pixels = cv2.warpAffine(retina(size=size), warp, size)[:, :: 1 if side == "left" else -1]
    light = cv2.circle(np.zeros(size[::-1], np.float32), (width // 2, height // 2), height // 2 - 2, 1, -1)
    for x, y, radius, share in specks:
        cv2.circle(light, (x, y), radius, share, -1)
    return np.clip(pixels * cv2.GaussianBlur(light, (0, 0), 0.8)[..., None], 0, 255).astype(np.uint8)


def photograph(number, side="left", **options):
    return jpeg(eye(number, side, **options))
