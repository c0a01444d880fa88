"""ResNet (He et al. 2016). As in timm, a bottleneck strides in its 3x3 convolution."""

from collections.abc import Iterator
from typing import Any

from fundus_training.models.builder import Builder, layers, padded_max_pool


def resnet(net: Builder, x: Any, *, blocks: tuple[int, ...], bottleneck: bool = False) -> Iterator[Any]:
    x = net.conv(x, "conv1", 64, 7, 2, norm="bn1")
    for group, count in enumerate(blocks):
        yield x
        x = x if group else padded_max_pool(x)
        for block in range(count):
            width, stride = 64 << group, 2 if group and not block else 1
            basic = [(width, 3, stride), (width, 3, 1)]
            narrow = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
            x = _residual(net, x, f"layer{group + 1}.{block}", narrow if bottleneck else basic, stride)
    yield x


def _residual(net: Builder, x: Any, name: str, shapes: list[tuple[int, int, int]], stride: int) -> Any:
    y = x
    for n, shape in enumerate(shapes, 1):
        activation = "relu" if n < len(shapes) else None
        y = net.conv(y, f"{name}.conv{n}", *shape, norm=f"{name}.bn{n}", activation=activation)
    if x.shape[-1] != y.shape[-1]:
        shortcut = f"{name}.downsample"
        x = net.conv(x, f"{shortcut}.0", y.shape[-1], 1, stride, norm=f"{shortcut}.1", activation=None)
    return layers.ReLU()(layers.Add()([x, y]))
