"""Plain stacks of convolutions and pools, in which each stage ends at its pool."""

from collections.abc import Iterator
from typing import Any

from fundus_training.models.builder import Builder, layers

# Each stage's filters, and timm's numbers for its convolutions.
_VGG16 = ((64, (0, 2)), (128, (5, 7)), (256, (10, 12, 14)), (512, (17, 19, 21)), (512, (24, 26, 28)))


def vgg16(net: Builder, x: Any) -> Iterator[Any]:
    """Simonyan and Zisserman 2015, without the dense layers."""
    for filters, numbers in _VGG16:
        for number in numbers:
            x = net.conv(x, f"features.{number}", filters, 3, norm=False)
        yield (x := layers.MaxPooling2D(2)(x))


def small_cnn(net: Builder, x: Any) -> Iterator[Any]:
    """The focal-correntropy method's network, without its dense layers."""
    for stage, (filters, dropout) in enumerate(((32, 0.2), (128, 0.2), (512, 0.25))):
        x = layers.MaxPooling2D(2)(net.conv(x, f"conv{stage}", filters, 3, norm=False, padded=False))
        yield (x := x if net.fixed else layers.Dropout(dropout)(x))
