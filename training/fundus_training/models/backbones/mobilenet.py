"""MobileNetV2 (Sandler et al. 2018)."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from fundus_training.models.builder import Builder, layers

# Table 2: expansion, channels, blocks, stride.
_GROUPS = (
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)


def mobilenetv2(net: Builder, x: Any) -> Iterator[Any]:
    unit = partial(net.conv, activation="relu6")
    x = unit(x, "conv_stem", 32, 3, 2)
    for group, (expansion, channels, blocks, stride) in enumerate(_GROUPS):
        if stride > 1:
            yield x
        for block in range(blocks):
            name = f"blocks.{group}.{block}"
            y = unit(x, f"{name}.conv_pw", x.shape[-1] * expansion) if expansion > 1 else x
            y = unit(y, f"{name}.conv_dw", None, 3, 1 if block else stride)
            y = unit(y, f"{name}.conv_pwl" if expansion > 1 else f"{name}.conv_pw", channels, activation=None)
            x = layers.Add(name=f"{name}.add")([x, y]) if block else y
    yield x
