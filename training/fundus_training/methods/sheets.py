"""Contact sheets of where a member looked."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from fundus_runtime.files import replacing
from fundus_training.augment.paint import mix
from fundus_training.example import Example

_SHOWN = 8
_HEAT, _OUTLINE = np.array([0, 255, 255]), (255, 255, 255)


def write_sheet(path: Path, examples: Sequence[Example], maps: Sequence[np.ndarray], side: int = 224) -> None:
    """Photographs above. Below, their maps from 0 to 1 in cyan, with any drawn masks outlined in white."""
    columns = []
    for example, heat in list(zip(examples, maps, strict=True))[:_SHOWN]:
        pixels = cv2.resize(example.pixels, (side, side), interpolation=cv2.INTER_AREA)
        heated = mix(pixels, _HEAT, 0.7 * cv2.resize(heat.astype(np.float32), (side, side)))
        for mask in example.masks.values():
            if mask is not None:
                drawn = (cv2.resize(mask, (side, side), interpolation=cv2.INTER_AREA) > 63).view(np.uint8)
                cv2.drawContours(
                    heated, cv2.findContours(drawn, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0], -1, _OUTLINE
                )
        columns.append(np.vstack([pixels, heated]))
    if columns:
        with replacing(path) as file:
            file.write(cv2.imencode(".png", cv2.cvtColor(np.hstack(columns), cv2.COLOR_RGB2BGR))[1].tobytes())
