"""Photographs as a network will see them, for measuring ranges and for quantization-aware training."""

from collections.abc import Sequence

import numpy as np

from fundus_converters.methods import Draw
from fundus_runtime.data import Case
from fundus_runtime.errors import PhotographError
from fundus_runtime.manifest import NetworkView
from fundus_runtime.parallel import map_in_order
from fundus_runtime.screener import Screener, usable_cores
from fundus_runtime.view import frame_field, frame_picture, frame_square, load_view


def load_frames(cases: Sequence[Case], view: NetworkView, size: int) -> list[tuple[Case, np.ndarray]]:
    """Each photograph's input, as RGB bytes. One that cannot be read, or lacks the view, is left out.

    Args:
        cases: The photographs.
        view: "picture", "field" or "disc". The built-in model finds the disc in a whole photograph.
        size: The side of the network's input.
    """
    gate = Screener() if view == "disc" and any(case.view != "disc" for case in cases) else None

    def load(case: Case) -> np.ndarray | None:
        try:
            if gate and case.view != "disc":
                return _disc_of(case, gate, size)
            seen = load_view(case.path, size, whole=case.view == "disc")
        except PhotographError:
            return None
        return (
            (frame_picture if view == "picture" else frame_field)(seen, size).pixels if seen.field else None
        )

    frames = map_in_order(load, cases, usable_cores())
    return [(case, pixels) for case, pixels in zip(cases, frames, strict=True) if pixels is not None]


def _disc_of(case: Case, gate: Screener, size: int) -> np.ndarray | None:
    if (disc := gate.screen(case.path).outlines["disc"]) is None:
        return None
    x, y, across = disc.circle()
    seen = load_view(case.path, max(size, *(network.size for network in gate.manifest.networks)))
    return frame_square(seen, x, y, across * gate.manifest.disc_crop, size).pixels


def varied(pictures: Sequence[np.ndarray]) -> Draw:
    """Draws one of the pictures, perhaps mirrored, and a little lighter or darker."""

    def draw(random: np.random.Generator) -> np.ndarray:
        pixels = pictures[int(random.integers(len(pictures)))][:, :: random.choice((1, -1))]
        return np.minimum(pixels * np.float32(random.uniform(0.85, 1.15)) + 0.5, 255).astype(np.uint8)

    return draw
