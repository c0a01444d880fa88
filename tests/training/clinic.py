"""A made-up clinic: warped copies of the CC0 retina, half of them with a painted scar."""

from contextlib import contextmanager

import cv2
import numpy as np
import pytest

from fundus_runtime.builtin import SAMPLE_PHOTOGRAPH
from fundus_runtime.errors import RunError

SIDE = 384


@contextmanager
def needs_downloads():
    """Skips the test where ImageNet weights cannot be had."""
    try:
        yield
    except RunError as error:
        if "huggingface.co" not in str(error):
            raise
        pytest.skip(str(error))


def photograph(seed, scarred):
    """A BGR photograph and its scar's mask."""
    rng = np.random.default_rng(seed)
    pixels = cv2.resize(cv2.imread(str(SAMPLE_PHOTOGRAPH)), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    turn = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), rng.uniform(-20, 20), 1)
    pixels = cv2.warpAffine(pixels, turn, (SIDE, SIDE))[:, :: rng.choice((-1, 1))] * rng.uniform(0.8, 1.0, 3)
    mask = np.zeros((SIDE, SIDE), np.uint8)
    if scarred:
        centre, axes = rng.integers(150, 234, 2).tolist(), rng.integers(29, 48, 2).tolist()
        cv2.ellipse(mask, centre, axes, rng.uniform(0, 180), 0, 360, 255, -1)
        pixels[mask > 0] = (190, 230, 240)
        cv2.ellipse(pixels, centre, (axes[0] // 2, axes[1] // 2), 0, 0, 360, (20, 20, 30), -1)
    return pixels.astype(np.uint8), mask


def write_clinic(folder, count=48):
    """A table with patients and cameras, beside photographs and masks."""
    (folder / "images").mkdir(parents=True)
    (folder / "masks").mkdir()
    rows = ["image,label,patient,camera,mask"]
    for number in range(count):
        scarred = number % 2
        pixels, mask = photograph(number, scarred)
        cv2.imwrite(str(folder / "images" / f"{number}.jpg"), pixels)
        cv2.imwrite(str(folder / "masks" / f"{number}.png"), mask)
        label, camera = "scar" if scarred else "healthy", "AB"[number // 2 % 2]
        rows.append(f"images/{number}.jpg,{label},p{number},{camera},masks/{number}.png")
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder
