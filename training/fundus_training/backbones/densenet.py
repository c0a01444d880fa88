"""DenseNet (Huang et al. 2017)."""

from typing import Any

from fundus_training.backbones.builder import Builder, layers, padded_max_pool

_GROWTH = 32


def densenet(net: Builder, x: Any, *, blocks: tuple[int, ...]) -> Any:
    x = net.convolve(x, "features.conv0", 2 * _GROWTH, 7, 2, norm="features.norm0")
    x = padded_max_pool(net.cut(x))
    for block, count in enumerate(blocks, 1):
        for layer in range(1, count + 1):
            name = f"features.denseblock{block}.denselayer{layer}"
            y = net.normalise(x, f"{name}.norm1")
            y = net.convolve(y, f"{name}.conv1", 4 * _GROWTH, norm=f"{name}.norm2")
            x = layers.Concatenate()([x, net.convolve(y, f"{name}.conv2", _GROWTH, 3, activation=None)])
        if block < len(blocks):
            name = f"features.transition{block}"
            # The paper pools after the convolution. Both are linear, and this order is a quarter of the work.
            x = layers.AveragePooling2D(2)(net.cut(net.normalise(x, f"{name}.norm")))
            x = net.convolve(x, f"{name}.conv", x.shape[-1] // 2, activation=None)
    return net.normalise(x, "features.norm5")
