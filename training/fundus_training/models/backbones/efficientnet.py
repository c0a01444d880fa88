"""EfficientNet (Tan and Le 2019), without stochastic depth."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from fundus_training.models.builder import Builder, layers

# Table 1, for B0: expansion, kernel, channels, blocks, stride.
_GROUPS = (
    (1, 3, 16, 1, 1),
    (6, 3, 24, 2, 2),
    (6, 5, 40, 2, 2),
    (6, 3, 80, 3, 2),
    (6, 5, 112, 3, 1),
    (6, 5, 192, 4, 2),
    (6, 3, 320, 1, 1),
)


def efficientnet(net: Builder, x: Any, *, width: float, depth: float) -> Iterator[Any]:
    unit = partial(net.conv, activation="swish")
    x = unit(x, "conv_stem", _widen(32, width), 3, 2)
    for group, (expansion, kernel, channels, blocks, first_stride) in enumerate(_GROUPS):
        if first_stride > 1:
            yield x
        for block in range(math.ceil(blocks * depth)):
            name = f"blocks.{group}.{block}"
            y = unit(x, f"{name}.conv_pw", x.shape[-1] * expansion) if expansion > 1 else x
            y = unit(y, f"{name}.conv_dw", None, kernel, 1 if block else first_stride)
            y = _squeeze_and_excite(net, y, f"{name}.se", x.shape[-1] // 4)
            projection = f"{name}.conv_pwl" if expansion > 1 else f"{name}.conv_pw"
            y = unit(y, projection, _widen(channels, width), activation=None)
            x = layers.Add()([x, y]) if block else y
    yield x


def _widen(channels: int, width: float) -> int:
    """The nearest multiple of 8, or the next if that would lose over a tenth."""
    nearest = int(channels * width + 4) // 8 * 8
    return nearest + 8 if nearest < 0.9 * channels * width else nearest


def _squeeze_and_excite(net: Builder, x: Any, name: str, squeezed: int) -> Any:
    gate = layers.GlobalAveragePooling2D(keepdims=True)(x)
    gate = net.conv(gate, f"{name}.conv_reduce", squeezed, norm=False, activation="swish")
    gate = net.conv(gate, f"{name}.conv_expand", x.shape[-1], norm=False, activation="sigmoid")
    return layers.Multiply()([x, gate])
