"""MobileNetV2 (Sandler et al. 2018), for the deployed network and as a backbone."""

from collections.abc import Callable
from typing import Any

from fundus_training.backbones.builder import Builder, layers
from fundus_training.weights import norm_after

# Table 2: expansion, channels, blocks, stride.
STAGES = (
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)


def trunk(
    x: Any,
    unit: Callable[..., Any],
    add: Callable[[str, Any, Any], Any],
    *,
    stages: int = len(STAGES),
    cut: Callable[[Any], Any] = lambda x: x,
) -> dict[int, Any]:
    """The last output at each stride. The caller makes the layers, and may `cut` before each reduction."""
    x, reduction, levels = unit(x, "conv_stem", 32, 3, 2, stage=0), 2, {}
    for stage, (expansion, channels, blocks, first_stride) in enumerate(STAGES[:stages]):
        if first_stride > 1:
            x = cut(x)
        for block in range(blocks):
            name, stride, y = f"blocks.{stage}.{block}", 1 if block else first_stride, x
            if expansion > 1:
                y = unit(y, f"{name}.conv_pw", x.shape[-1] * expansion, stage=stage)
            y = unit(y, f"{name}.conv_dw", None, 3, stride, stage=stage)
            projection = f"{name}.conv_pwl" if expansion > 1 else f"{name}.conv_pw"
            y = unit(y, projection, channels, relu=False, stage=stage)
            x = add(name, x, y) if block else y
        reduction *= first_stride
        levels[reduction] = x
    return levels


def mobilenetv2(net: Builder, x: Any) -> Any:
    def unit(x: Any, name: str, *shape: Any, relu: bool = True, **_: int) -> Any:
        return net.convolve(x, name, *shape, norm=norm_after(name), activation="relu6" if relu else None)

    levels = trunk(x, unit, lambda _, x, y: layers.Add()([x, y]), cut=net.cut)
    return unit(levels[32], "conv_head", 1280)
