"""DenseNet-121 (Huang et al. 2017)."""

from collections.abc import Iterator
from typing import Any

from fundus_training.models.builder import Builder, layers, padded_max_pool

_GROWTH, _BLOCKS = 32, (6, 12, 24, 16)


def densenet121(net: Builder, x: Any) -> Iterator[Any]:
    x = net.conv(x, "features.conv0", 2 * _GROWTH, 7, 2, norm="features.norm0")
    yield x
    x = padded_max_pool(x)
    for block, count in enumerate(_BLOCKS, 1):
        for layer in range(1, count + 1):
            name = f"features.denseblock{block}.denselayer{layer}"
            y = net.normalise(x, f"{name}.norm1")
            y = net.conv(y, f"{name}.conv1", 4 * _GROWTH, norm=f"{name}.norm2")
            y = net.conv(y, f"{name}.conv2", _GROWTH, 3, norm=None, activation=None)
            x = layers.Concatenate()([x, y])
        if block < len(_BLOCKS):
            name = f"features.transition{block}"
            yield (x := net.normalise(x, f"{name}.norm"))
            # The paper pools after the convolution. Both are linear, and this order is a quarter of the work.
            x = layers.AveragePooling2D(2)(x)
            x = net.conv(x, f"{name}.conv", x.shape[-1] // 2, norm=None, activation=None)
    yield net.normalise(x, "features.norm5")
