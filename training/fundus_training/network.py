"""The Keras graph of a design: MobileNetV2, a map and a score for each label, and a light U-Net decoder."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fundus_training.backbones import mobilenet
from fundus_training.backbones.builder import Pointwise
from fundus_training.design import MASK_STRIDE, Design
from fundus_training.framework import keras
from fundus_training.weights import IMAGENET_DEVIATION, IMAGENET_MEAN, NORM_EPSILON, NORM_PARTS, Weights, fold

layers = keras.layers

_DECODER_WIDTH = {16: 64, 8: 32, 4: 24}
_FIRST_BIAS = {"score": -1.0, "mask": -4.0}  # most labels, and nearly all pixels, are negative
EVERYTHING = len(mobilenet.STAGES) + 1


class Graph:
    """A model from RGB values, 0 to 255, to "scores", "maps", "features" and any "masks".

    The first `frozen` stages are fixed, with their batch norm folded in, which also makes them faster.
    `frozen=EVERYTHING` gives the graph to export. Units that `weights` lacks start at random.
    `mask_gain` makes the mask head learn that many times as fast, and changes no output.
    `wrap` receives each layer that computes new values, and returns the layer to use for it.
    """

    def __init__(
        self,
        design: Design,
        weights: Weights,
        *,
        size: int | None = None,
        frozen: int = 0,
        batch: int | None = None,
        dropout: float = 0.0,
        mask_gain: float = 1.0,
        wrap: Callable[[Any], Any] = lambda layer: layer,
    ) -> None:
        self.design = design
        self._start, self._frozen, self._wrap = weights, frozen, wrap
        self._units: dict[str, tuple[Any, Any]] = {}
        self._heads: dict[str, tuple[Any, tuple[str, ...]]] = {}
        self._fixed: list[str] = []
        self._gains = {"score": 1.0, "mask": mask_gain}
        size = size or design.size
        pixels = keras.Input((size, size, 3), batch, name="pixels")
        start = wrap(layers.Activation("linear", name="input"))(pixels)
        levels = mobilenet.trunk(start, self._unit, self._add, stages=design.stages)
        features = self._unit(levels[max(levels)], "conv_head", design.features)
        dropped = layers.SpatialDropout2D(dropout)(features) if dropout else features
        maps = self._head(dropped, "score", design.scores)
        # The mean reads signs that are everywhere, such as haze; the peak reads one small lesion.
        mean = wrap(layers.GlobalAveragePooling2D(keepdims=True, name="mean"))(maps)
        peak = layers.MaxPooling2D(maps.shape[1], name="peak")(maps)
        scores = layers.Flatten()(wrap(layers.Add(name="scores"))([mean, peak]))
        outputs = {"scores": scores, "maps": maps, "features": features}
        if design.masks:
            outputs["masks"] = self._head(self._decoder(levels), "mask", design.masks)
        self.model = keras.Model(pixels, outputs)

    def weights(self) -> Weights:
        """The present weights of every unit and head."""
        parts = ("kernel", *NORM_PARTS)
        weights = {f"{unit}/{part}": self._start[f"{unit}/{part}"] for unit in self._fixed for part in parts}
        for unit, (convolution, norm) in self._units.items():
            values = convolution.get_weights() + norm.get_weights()
            weights |= {f"{unit}/{part}": value for part, value in zip(parts, values, strict=True)}
        for kind, (layer, names) in self._heads.items():
            kernel, bias = (values * self._gains[kind] for values in layer.get_weights())
            for channel, name in enumerate(names):
                weights[f"{kind}/{name}/kernel"] = kernel[0, 0, :, channel]
                weights[f"{kind}/{name}/bias"] = bias[channel]
        return weights

    def _add(self, name: str, *terms: Any) -> Any:
        return self._wrap(layers.Add(name=f"{name}.add"))(list(terms))

    def _decoder(self, levels: dict[int, Any]) -> Any:
        stride = max(levels)
        x = levels[stride]
        while (stride := stride // 2) >= MASK_STRIDE:
            name, width = f"decoder.{stride}", _DECODER_WIDTH[stride]
            # Bilinear, because XNNPACK does not take nearest-neighbour upsampling.
            x = layers.UpSampling2D(interpolation="bilinear")(self._unit(x, f"{name}.reduce", width))
            x = self._add(name, x, self._unit(levels[stride], f"{name}.skip", width))
            x = self._unit(self._unit(x, f"{name}.conv_dw", None, 3), f"{name}.conv_pw", width)
        return x

    def _unit(
        self,
        x: Any,
        name: str,
        filters: int | None,
        kernel: int = 1,
        stride: int = 1,
        *,
        relu: bool = True,
        stage: int = EVERYTHING - 1,
    ) -> Any:
        """A convolution (depthwise if `filters` is None), batch norm and ReLU6."""
        known = np.shape(self._start.get(f"{name}/kernel", ()))
        if filters and known[:3] == (kernel, kernel, x.shape[-1]):
            filters = known[3]  # pruned weights give a pruned network
        fixed, reads_pixels = stage < self._frozen, name == "conv_stem"
        if stride == 2:
            x = layers.ZeroPadding2D(1)(x)  # the weights expect both sides padded; "same" pads one
        options: dict[str, Any] = {
            "strides": stride,
            "padding": "valid" if stride == 2 else "same",
            "name": name,
        }
        options |= {"use_bias": fixed, "activation": "relu6" if fixed and relu else None}
        layer = (
            (layers.Conv2D if fixed or kernel > 1 else Pointwise)(filters, kernel, **options)
            if filters
            else layers.DepthwiseConv2D(kernel, **options)
        )
        if fixed:
            layer.trainable = self._frozen == EVERYTHING
            layer = self._wrap(layer)
            x = layer(x)
            _assign(layer, *fold(self._start, name, depthwise=not filters, reads_pixels=reads_pixels))
            self._fixed.append(name)
            return x
        if reads_pixels:
            x = layers.Rescaling(1 / IMAGENET_DEVIATION, -IMAGENET_MEAN / IMAGENET_DEVIATION)(x)
        norm = layers.BatchNormalization(momentum=0.95, epsilon=NORM_EPSILON)
        x = norm(layer(x))
        if np.shape(self._start.get(f"{name}/kernel", ())) == tuple(layer.weights[0].shape):
            layer.set_weights([self._start[f"{name}/kernel"]])
            norm.set_weights([self._start[f"{name}/{part}"] for part in NORM_PARTS])
        self._units[name] = layer, norm
        return layers.ReLU(6)(x) if relu else x

    def _head(self, x: Any, kind: str, names: tuple[str, ...]) -> Any:
        layer = layers.Conv2D(
            len(names), 1, kernel_initializer=keras.initializers.RandomNormal(0, 0.01), name=kind
        )
        layer = self._wrap(layer)
        y = layer(x)
        kernel = next(variable for variable in layer.weights if len(variable.shape) > 1).numpy()
        bias = np.full(len(names), _FIRST_BIAS[kind], np.float32)
        for channel, name in enumerate(names):
            if np.shape(self._start.get(f"{kind}/{name}/kernel", ())) == kernel.shape[2:3]:
                kernel[0, 0, :, channel] = self._start[f"{kind}/{name}/kernel"]
                bias[channel] = self._start[f"{kind}/{name}/bias"]
        gain = self._gains[kind]
        _assign(layer, kernel / gain, bias / gain)
        self._heads[kind] = layer, names
        return y if gain == 1 else layers.Rescaling(gain)(y)


def _assign(layer: Any, kernel: np.ndarray, bias: np.ndarray) -> None:
    """By rank, because a quantizing wrapper reorders a layer's weights and adds a step counter."""
    for variable in layer.weights:
        if variable.shape.rank:
            variable.assign(kernel if variable.shape.rank > 1 else bias)
