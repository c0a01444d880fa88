"""Different patients' eyes, all made from the sample photograph, and models with known answers."""

import io
from dataclasses import replace

import cv2
import numpy as np
from cameras.footage import jpeg, retina, rigged_bundle
from pydicom import Dataset, uid

from fundus_runtime.manifest import Readout, Signal

SIZE = 640, 480
PROLIFERATIVE = "diabetic_retinopathy", *(f"dr_grade>={level}" for level in range(1, 5))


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


def black(mark):
    return jpeg(retina(light=0), mark)


def dicom(pixels, **tags):
    dataset, file = Dataset(), io.BytesIO()
    dataset.update({"SOPClassUID": uid.OphthalmicPhotography8BitImageStorage, **tags})
    dataset.set_pixel_data(pixels, "RGB", 8)
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def model(*positive):
    """Just the named signals hold. It sees no side, unless "looks_left" or "looks_right" is among them."""
    bundle = rigged_bundle(*positive)
    signals = [signal for signal in bundle.manifest.signals if signal.role != "side"]
    for name, bias in ("looks_left", -9), ("looks_right", 9):
        if name in positive:
            signals.append(Signal("right_eye", "side", (Readout(signals[0].readouts[0].weights, bias),), 0.9))
    return replace(bundle, manifest=replace(bundle.manifest, signals=tuple(signals)))
