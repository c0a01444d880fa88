"""Inception-v3 (Szegedy et al. 2016), without the auxiliary classifier."""

from collections.abc import Iterator
from typing import Any

from fundus_training.models.builder import Builder, layers

_ROW, _COLUMN = (1, 7), (7, 1)


def inception_v3(net: Builder, x: Any) -> Iterator[Any]:
    x = _unit(net, x, "Conv2d_1a_3x3", 32, 3, 2)
    x = _unit(net, x, "Conv2d_2a_3x3", 32, 3, padded=False)
    x = _unit(net, x, "Conv2d_2b_3x3", 64, 3)
    yield x
    x = _unit(net, _shrink(x), "Conv2d_3b_1x1", 80)
    x = _unit(net, x, "Conv2d_4a_3x3", 192, 3, padded=False)
    yield x
    x = _shrink(x)
    for name, pooled in (("Mixed_5b", 32), ("Mixed_5c", 64), ("Mixed_5d", 64)):
        five = _chain(net, x, f"{name}.branch5x5", (48, 1), (64, 5))
        double = _chain(net, x, f"{name}.branch3x3dbl", (64, 1), (96, 3), (96, 3))
        x = _mix(net, x, name, 64, [five, double], pooled)
    yield x
    single = _unit(net, x, "Mixed_6a.branch3x3", 384, 3, 2)
    double = _chain(net, x, "Mixed_6a.branch3x3dbl", (64, 1), (96, 3), (96, 3, 2))
    x = layers.Concatenate()([single, double, _shrink(x)])
    for name, width in (("Mixed_6b", 128), ("Mixed_6c", 160), ("Mixed_6d", 160), ("Mixed_6e", 192)):
        point, row, column = (width, 1), (width, _ROW), (width, _COLUMN)
        single = _chain(net, x, f"{name}.branch7x7", point, row, (192, _COLUMN))
        double = _chain(net, x, f"{name}.branch7x7dbl", point, column, row, column, (192, _ROW))
        x = _mix(net, x, name, 192, [single, double], 192)
    yield x
    three = _chain(net, x, "Mixed_7a.branch3x3", (192, 1), (320, 3, 2))
    seven = _chain(net, x, "Mixed_7a.branch7x7x3", (192, 1), (192, _ROW), (192, _COLUMN), (192, 3, 2))
    x = layers.Concatenate()([three, seven, _shrink(x)])
    for name in ("Mixed_7b", "Mixed_7c"):
        single = _chain(net, x, f"{name}.branch3x3", (384, 1))
        double = _chain(net, x, f"{name}.branch3x3dbl", (448, 1), (384, 3))
        forks = [
            _unit(net, y, f"{name}.{branch}{side}", 384, kernel)
            for y, branch in ((single, "branch3x3_2"), (double, "branch3x3dbl_3"))
            for side, kernel in (("a", (1, 3)), ("b", (3, 1)))
        ]
        x = _mix(net, x, name, 320, forks, 192)
    yield x


def _unit(
    net: Builder, x: Any, name: str, filters: int, kernel: Any = 1, stride: int = 1, *, padded: bool = True
) -> Any:
    padded = padded and stride == 1
    return net.conv(x, f"{name}.conv", filters, kernel, stride, norm=f"{name}.bn", padded=padded)


def _chain(net: Builder, x: Any, name: str, *shapes: tuple[Any, ...]) -> Any:
    for n, shape in enumerate(shapes, 1):
        x = _unit(net, x, f"{name}_{n}", *shape)
    return x


def _mix(net: Builder, x: Any, name: str, direct: int, branches: list[Any], pooled: int) -> Any:
    """`branches`, between the 1x1 branch and the pooled branch that every module has."""
    # PyTorch counts the padding in the average, and Keras's "same" does not.
    mean = layers.AveragePooling2D(3, 1)(layers.ZeroPadding2D(1)(x))
    first, last = _unit(net, x, f"{name}.branch1x1", direct), _unit(net, mean, f"{name}.branch_pool", pooled)
    return layers.Concatenate()([first, *branches, last])


def _shrink(x: Any) -> Any:
    return layers.MaxPooling2D(3, 2)(x)
