"""The layers of every family: loaded from a timm file, folded where frozen, and cut into stages."""

from typing import Any

import numpy as np

from fundus_training.framework import keras, tf
from fundus_training.weights import fold_norm, read_kernel, read_norm

layers = keras.layers

_MOMENTUM = 0.9  # fine-tuning is too short for the statistics to settle at Keras's 0.99


class Pointwise(layers.Conv2D):  # type: ignore[name-defined]
    """A 1x1 convolution as a matrix product, whose gradient a processor finds twice as fast."""

    def convolution_op(self, inputs: Any, kernel: Any) -> Any:
        product = tf.reshape(inputs, (-1, kernel.shape[2])) @ kernel[0, 0]
        return tf.reshape(product, (-1, *inputs.shape[1:3], kernel.shape[3]))


class Builder:
    """Layers take timm's names. `stored` is an open timm file, or None for random weights."""

    def __init__(self, size: int, stored: Any, frozen: int, epsilon: float) -> None:
        self.stages: list[keras.Model] = []
        self.input = keras.Input((size, size, 3))
        self._stored, self._frozen, self._epsilon = stored, frozen, epsilon

    @property
    def tuning(self) -> bool:
        return len(self.stages) >= self._frozen

    def cut(self, x: Any) -> Any:
        """End a stage at `x`, and return the next one's input."""
        stage = keras.Model(self.input, x)
        stage.trainable = self.tuning
        self.stages.append(stage)
        self.input = keras.Input(x.shape[1:])
        return self.input

    def convolve(
        self,
        x: Any,
        name: str,
        filters: int | None,
        kernel: int | tuple[int, int] = 1,
        stride: int = 1,
        *,
        norm: str | None = None,
        bias: bool = False,
        activation: str | None = "relu",
        padding: str = "both",
    ) -> Any:
        """A convolution (depthwise if `filters` is None), then a bias or the batch norm named `norm`.

        `padding` is Keras's "valid" or "same", or PyTorch's "both". At stride 2, "same" may pad one side.
        """
        if padding == "both":
            padding = "same" if stride == 1 else "valid"
            if stride > 1 and kernel != 1:
                x = layers.ZeroPadding2D(np.floor_divide(kernel, 2).tolist())(x)
        live_norm = norm if self.tuning else None
        options: dict[str, Any] = {
            "strides": stride,
            "padding": padding,
            "use_bias": bias or norm != live_norm,
            "activation": None if live_norm else activation,
            "kernel_initializer": "glorot_uniform" if self._stored is None else "zeros",
            "name": name,
        }
        if filters is None:
            layer = layers.DepthwiseConv2D(kernel, **options)
        else:
            kind = Pointwise if self.tuning and kernel == stride == 1 else layers.Conv2D
            layer = kind(filters, kernel, **options)
        x = layer(x)
        if self._stored is not None:
            values = [read_kernel(self._stored, name, depthwise=filters is None)]
            if bias:
                values.append(self._stored.get_tensor(f"{name}.bias"))
            elif norm and not live_norm:
                parts = read_norm(self._stored, norm)
                values = fold_norm(values[0], parts, depthwise=filters is None, epsilon=self._epsilon)
            layer.set_weights(values)
        return self.normalise(x, live_norm, activation) if live_norm else x

    def normalise(self, x: Any, name: str, activation: str | None = "relu") -> Any:
        """A batch norm. Keras runs one that is not trainable in inference mode, even while training."""
        layer = layers.BatchNormalization(
            momentum=_MOMENTUM, epsilon=self._epsilon, trainable=self.tuning, name=name
        )
        x = layer(x)
        if self._stored is not None:
            layer.set_weights(read_norm(self._stored, name))
        return layers.Activation(activation)(x) if activation else x


def padded_max_pool(x: Any) -> Any:
    """PyTorch's 3x3 pool at stride 2. It follows a ReLU, so padding with zeros changes no maximum."""
    return layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(x))
