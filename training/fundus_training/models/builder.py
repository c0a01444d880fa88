"""The layers of every model: loaded from named weights, folded where they are fixed, and read back."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fundus_training.framework import keras, tf
from fundus_training.weights import NORM_PARTS, Weights

layers = keras.layers

NORM_EPSILON = 1e-5
_MOMENTUM = 0.95  # fine-tuning is too short for the statistics to settle at Keras's 0.99
_FIRST_BIAS = {"score": -1.0, "mask": -4.0}  # most labels, and nearly all pixels, are negative

Scaling = tuple[np.ndarray, np.ndarray]  # the mean and deviation of the pixels that a backbone learned from


class Pointwise(layers.Conv2D):  # type: ignore[name-defined]
    """A 1×1 convolution as a matrix product, whose gradient a processor finds twice as fast."""

    def convolution_op(self, inputs: Any, kernel: Any) -> Any:
        product = tf.reshape(inputs, (-1, kernel.shape[2])) @ kernel[0, 0]
        return tf.reshape(product, (-1, *inputs.shape[1:3], kernel.shape[3]))


class Builder:
    """Makes layers. Those that `weights` lacks, or has in another shape, start at random.

    While `frozen` is set, new layers do not learn. Their batch norm is then folded in, which makes them
    faster. `folded` folds every layer, for export.
    """

    def __init__(self, weights: Weights, scaling: Scaling, epsilon: float, folded: bool) -> None:
        self.frozen, self._folded = False, folded
        self._start, self._scaling, self._epsilon = weights, scaling, epsilon
        self._readers: list[Callable[[], Weights]] = []

    @property
    def fixed(self) -> bool:
        return self.frozen or self._folded

    def named_weights(self) -> Weights:
        """The present weights of every layer, none of them folded."""
        return {name: values for read in self._readers for name, values in read().items()}

    def conv(
        self,
        x: Any,
        name: str,
        filters: int | None,
        kernel: int | tuple[int, int] = 1,
        stride: int = 1,
        *,
        norm: str | bool | None = True,
        activation: str | None = "relu",
        padded: bool = True,
    ) -> Any:
        """A convolution (depthwise if `filters` is None), a batch norm and an activation.

        `norm` is the batch norm's name where that is not the convolution's, False for a bias in its place, or
        None for neither. The first convolution reads the pixels.
        """
        reads_pixels, known = not self._readers, np.shape(self._start.get(f"{name}/kernel", ()))
        if filters and known[2:3] == x.shape[-1:]:
            filters = known[3]  # pruned weights give a pruned network
        if padded and kernel != 1 and (stride > 1 or reads_pixels):
            # The weights expect both sides padded, where "same" may pad one; and pixels pad with black.
            x, padded = layers.ZeroPadding2D(np.floor_divide(kernel, 2).tolist())(x), False
        scaling = self._scaling if reads_pixels else None
        if scaling and not self.fixed:
            x = layers.Rescaling(1 / scaling[1], -scaling[0] / scaling[1])(x)
        live_norm = bool(norm) and not self.fixed
        options: dict[str, Any] = {"strides": stride, "padding": "same" if padded else "valid"}
        options["use_bias"] = norm is not None and not live_norm
        options |= {"activation": None if live_norm else activation, "trainable": not self.frozen}
        kind = Pointwise if kernel == stride == 1 and not self.fixed else layers.Conv2D
        make = layers.DepthwiseConv2D if filters is None else lambda *a, **k: kind(filters, *a, **k)
        layer = make(kernel, name=name, **options)
        x, norm_name = layer(x), name if norm is True else norm
        keys = [f"{name}/kernel", *([f"{name}/bias"] if norm is False else [])]
        keys += [f"{norm_name}/{part}" for part in NORM_PARTS if norm]
        given = [self._start[key] for key in keys] if known == tuple(layer.weights[0].shape) else None
        if self.fixed:
            if given:
                layer.set_weights(self._fold(given, filters is None, scaling))
            self._keep(keys, lambda: given or self._unfold(layer.get_weights(), bool(norm), scaling))
            return x
        parts = [layer, self._norm()] if norm else [layer]
        x = parts[1](x) if norm else x
        for part, values in zip(parts, (given[:1], given[1:]) if given and norm else [given], strict=False):
            if values:
                part.set_weights(values)
        self._keep(keys, lambda: [values for part in parts for values in part.get_weights()])
        return layers.Activation(activation)(x) if norm and activation else x

    def normalise(self, x: Any, name: str) -> Any:
        """A batch norm that follows no convolution, and a ReLU. A fixed one keeps its statistics."""
        layer, keys = self._norm(), [f"{name}/{part}" for part in NORM_PARTS]
        x = layer(x)
        if keys[0] in self._start:
            layer.set_weights([self._start[key] for key in keys])
        self._keep(keys, layer.get_weights)
        return layers.ReLU()(x)

    def head(self, x: Any, kind: str, names: Sequence[str], gain: float = 1.0) -> Any:
        """A map of logits for each name. `gain` makes it learn that many times as fast."""
        start = keras.initializers.RandomNormal(0, 0.01)
        layer = layers.Conv2D(len(names), 1, kernel_initializer=start, name=kind)
        x, keys = layer(x), [f"{kind}/{name}/{part}" for name in names for part in ("kernel", "bias")]
        kernel, bias = layer.get_weights()[0], np.full(len(names), _FIRST_BIAS[kind], np.float32)
        for channel, (kernel_key, bias_key) in enumerate(zip(keys[::2], keys[1::2], strict=True)):
            if np.shape(self._start.get(kernel_key, ())) == kernel.shape[2:3]:
                kernel[0, 0, :, channel], bias[channel] = self._start[kernel_key], self._start[bias_key]
        layer.set_weights([kernel / gain, bias / gain])

        def read() -> list[np.ndarray]:
            kernel, bias = (values * gain for values in layer.get_weights())
            return [values for pair in zip(kernel[0, 0].T, bias, strict=True) for values in pair]

        self._keep(keys, read)
        return x if gain == 1 else layers.Rescaling(gain)(x)

    def _norm(self) -> Any:
        return layers.BatchNormalization(momentum=_MOMENTUM, epsilon=self._epsilon, trainable=not self.fixed)

    def _keep(self, keys: Sequence[str], read: Callable[[], Sequence[np.ndarray]]) -> None:
        self._readers.append(lambda: dict(zip(keys, read(), strict=True)))

    def _fold(self, given: list[np.ndarray], depthwise: bool, scaling: Scaling | None) -> list[np.ndarray]:
        """The kernel and bias that do the work of any input scaling, a convolution and its batch norm."""
        if len(given) == 1:
            return given
        kernel, bias, *rest = given
        if rest:
            gamma, beta, mean, variance = given[1:]
            scale = gamma / np.sqrt(variance + self._epsilon)
            kernel, bias = kernel * (scale[:, None] if depthwise else scale), beta - mean * scale
        if scaling:
            kernel = kernel / scaling[1][:, None]
            bias = bias - (kernel * scaling[0][:, None]).sum(axis=(0, 1, 2))
        return [kernel, bias]

    def _unfold(self, folded: list[np.ndarray], norm: bool, scaling: Scaling | None) -> list[np.ndarray]:
        """Weights that fold to these, with a batch norm that only adds the bias."""
        if len(folded) == 1:
            return folded
        kernel, bias = folded
        if scaling:
            bias = bias + (kernel * scaling[0][:, None]).sum(axis=(0, 1, 2))
            kernel = kernel * scaling[1][:, None]
        ones = np.ones_like(bias)
        return [kernel, ones, bias, 0 * ones, ones - self._epsilon] if norm else [kernel, bias]


def padded_max_pool(x: Any) -> Any:
    """PyTorch's 3×3 pool at stride 2. It follows a ReLU, so padding with zeros changes no maximum."""
    return layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(x))
