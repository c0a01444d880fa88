"""A spec's Keras model: a backbone, a head of scores, and a light U-Net decoder for masks."""

from collections.abc import Sequence
from typing import Any

from fundus_runtime.errors import RunError
from fundus_training.framework import keras
from fundus_training.models.backbones import BACKBONES
from fundus_training.models.builder import Builder, layers
from fundus_training.spec import MASK_STRIDE, ModelSpec
from fundus_training.weights import Weights


def build_model(
    spec: ModelSpec,
    weights: Weights,
    *,
    frozen: int = 0,
    folded: bool = False,
    dropout: float = 0.0,
    mask_gain: float = 1.0,
) -> Any:
    """The model of `create_model`. `mask_gain` makes the mask head learn that many times as fast."""
    backbone = BACKBONES[spec.backbone]
    if spec.size < backbone.smallest:
        raise RunError(f"{spec.backbone} needs a size of {backbone.smallest} or more, not {spec.size}.")
    net = Builder(weights, backbone.scaling, backbone.epsilon, folded)
    pixels = keras.Input((spec.size, spec.size, 3), name="pixels")
    stages, levels = backbone.define(net, pixels), []
    for stage in range(min(spec.depth, backbone.stages)):
        net.frozen = stage < frozen
        levels.append(next(stages))
    features, net.frozen = levels[-1], frozen >= backbone.stages
    if spec.scores and (width := spec.features or backbone.features):
        features = net.conv(features, "conv_head", width, activation=backbone.activation)
    net.frozen = False
    outputs = _scores(net, spec, features, dropout) if spec.scores else {}
    if spec.masks:
        outputs["masks"] = net.head(_decoder(net, spec, levels), "mask", spec.masks, mask_gain)
    model = keras.Model(pixels, outputs)
    model.named_weights = net.named_weights
    return model


def _scores(net: Builder, spec: ModelSpec, features: Any, dropout: float) -> dict[str, Any]:
    def dropped(x: Any) -> Any:
        return layers.SpatialDropout2D(dropout)(x) if dropout else x

    if spec.pooling == "mean":
        features = layers.GlobalAveragePooling2D(keepdims=True, name="pool")(features)
    elif spec.pooling == "flat":
        features = layers.Reshape((1, 1, -1), name="pool")(features)
    for number, width in enumerate(spec.hidden):
        features = net.conv(dropped(features), f"hidden.{number}", width, norm=False)
    scores = maps = net.head(dropped(features), "score", spec.scores)
    if spec.pooling == "mean+peak":
        # The mean reads signs that are everywhere, such as haze; the peak reads one small lesion.
        mean = layers.GlobalAveragePooling2D(keepdims=True, name="mean")(maps)
        scores = layers.Add(name="scores")([mean, layers.MaxPooling2D(maps.shape[1], name="peak")(maps)])
    return {"scores": layers.Flatten()(scores), "maps": maps, "features": features}


def _decoder(net: Builder, spec: ModelSpec, levels: Sequence[Any]) -> Any:
    """It climbs from the deepest level to the second, whose stride is the masks'."""

    def unit(x: Any, name: str, *shape: int | None) -> Any:
        return net.conv(x, name, *shape, activation="relu6")  # type: ignore[arg-type]

    x = levels[-1]
    for level in range(len(levels) - 2, 0, -1):
        name, width = f"decoder.{2 << level}", spec.decoder[min(3 - level, len(spec.decoder) - 1)]
        x = _resized(unit(x, f"{name}.reduce", width), levels[level].shape[1])
        x = layers.Add(name=f"{name}.add")([x, unit(levels[level], f"{name}.skip", width)])
        x = unit(unit(x, f"{name}.conv_dw", None, 3), f"{name}.conv_pw", width)
    return _resized(x, spec.size // MASK_STRIDE)


def _resized(x: Any, side: int) -> Any:
    """Bilinear, because XNNPACK does not take nearest-neighbour upsampling."""
    if side == 2 * x.shape[1]:
        return layers.UpSampling2D(interpolation="bilinear")(x)
    return x if side == x.shape[1] else layers.Resizing(side, side)(x)


def split_frozen(model: Any, outputs: Sequence[str]) -> tuple[Any, Any]:
    """The part of a model that never changes, whose results can be cached, and the rest of it."""
    # Each output passes a dropout of nothing, so that even a frozen one comes out of the second part.
    model = keras.Model(model.input, {name: layers.Dropout(0)(model.output[name]) for name in outputs})
    changing, border = set(), dict[int, Any]()
    for layer in model.layers:
        inputs = layer.input if isinstance(layer.input, list) else [layer.input]
        fixed = {id(tensor): tensor for tensor in inputs if id(tensor) not in changing}
        if layer.trainable_weights or isinstance(layer, layers.Dropout) or len(fixed) < len(inputs):
            changing.add(id(layer.output))
            border |= fixed
    tensors = list(border.values())
    return keras.Model(model.input, tensors), keras.Model(tensors, model.output)
