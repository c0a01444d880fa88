"""Plain stacks of convolutions and pools, in which each stage ends at its pool."""

from itertools import count
from typing import Any

from fundus_training.backbones.builder import Builder, layers


def vgg(net: Builder, x: Any, *, blocks: tuple[int, ...]) -> Any:
    """Simonyan and Zisserman 2015, without the dense layers."""
    convolutions = count()
    for stage, (repeats, filters) in enumerate(zip(blocks, (64, 128, 256, 512, 512), strict=True)):
        x = net.cut(x) if stage else x
        for _ in range(repeats):
            # timm numbers the ReLUs and pools too.
            x = net.convolve(x, f"features.{2 * next(convolutions) + stage}", filters, 3, bias=True)
        x = layers.MaxPooling2D(2)(x)
    return x


def small_cnn(net: Builder, x: Any) -> Any:
    """The focal-correntropy method's network, without its dense layers."""
    for stage, (filters, dropout) in enumerate(((32, 0.2), (128, 0.2), (512, 0.25))):
        x = net.convolve(net.cut(x) if stage else x, f"conv{stage}", filters, 3, bias=True, padding="valid")
        x = layers.MaxPooling2D(2)(x)
        if net.tuning:
            x = layers.Dropout(dropout)(x)
    return x
