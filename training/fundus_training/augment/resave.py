"""The same photograph after another file format or program has had its way with it."""

import io

import cv2
import numpy as np
from PIL import Image

from fundus_training.augment.artefacts import equalise, shrink, soften
from fundus_training.example import Example, Random


def copy_of(random: Random, example: Example) -> Example:
    """A copy that must get the same answers: mirrored, and saved again, equalised, softened or shrunk."""
    changes = (resave, resave, equalise, shrink, soften)
    return changes[random.integers(len(changes))](random, example).mirrored()


def saved_copy(random: Random, example: Example) -> Example:
    """As `copy_of`, but always saved again."""
    return resave(random, example).mirrored()


def resave(random: Random, example: Example) -> Example:
    """Saved with a palette or lossily, larger than the frame, and read back."""
    side = int(example.size * random.uniform(1, 1.5))
    kind = random.random()
    if kind < 0.08:
        side *= 2  # the fixed web palette is so coarse that only a large picture survives it
    image = Image.fromarray(
        cv2.resize(cv2.copyTo(example.pixels, example.inside), (side, side), interpolation=cv2.INTER_CUBIC)
    )
    if kind < 0.08:
        image = image.convert("P")
    elif kind < 0.6:
        palette = image.resize((96, 96), Image.Resampling.NEAREST).quantize(method=int(random.integers(3)))
        image = image.quantize(
            palette=palette, dither=Image.Dither.FLOYDSTEINBERG if kind < 0.2 else Image.Dither.NONE
        )
    else:
        file = io.BytesIO()
        image.save(file, "WEBP" if kind < 0.75 else "JPEG", quality=int(random.integers(70, 96)), method=0)
        image = Image.open(file)
    pixels = np.asarray(image.convert("RGB"))
    return example.painted(cv2.resize(pixels, (example.size,) * 2, interpolation=cv2.INTER_AREA))
