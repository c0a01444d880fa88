"""TFLite's operators in TensorFlow, so that gradients can flow through a converted graph.

A graph with any other operator gets post-training quantization. To train through one more, add its entry.
Each takes the operator's options and inputs. The file has a batch of one, but here the batch has any size.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fundus_converters.flat import KERNEL_OPERATORS, FlatModel, Operator, fused_activation
from fundus_converters.folding import has_weights
from fundus_converters.framework import schema, tf


def _padding(options: Any) -> str:
    return "SAME" if options.padding == schema.Padding.SAME else "VALID"


def _strides(options: Any) -> list[int]:
    return [1, options.strideH, options.strideW, 1]


def _dilations(options: Any) -> list[int]:
    return [options.dilationHFactor, options.dilationWFactor]


def _convolution(options: Any, x: Any, kernel: Any, bias: Any) -> Any:
    kernel = tf.transpose(kernel, (1, 2, 3, 0))
    return tf.nn.bias_add(
        tf.nn.conv2d(x, kernel, _strides(options), _padding(options), dilations=_dilations(options)), bias
    )


def _depthwise(options: Any, x: Any, kernel: Any, bias: Any) -> Any:
    kernel = tf.reshape(kernel, (*kernel.shape[1:3], x.shape[3], -1))
    y = tf.nn.depthwise_conv2d(x, kernel, _strides(options), _padding(options), dilations=_dilations(options))
    return tf.nn.bias_add(y, bias)


def _dense(options: Any, x: Any, kernel: Any, bias: Any) -> Any:
    return tf.matmul(tf.reshape(x, (-1, kernel.shape[1])), kernel, transpose_b=True) + bias


def _transposed(options: Any, shape: Any, kernel: Any, x: Any, bias: Any = 0.0) -> Any:
    kernel = tf.transpose(kernel, (1, 2, 0, 3))
    return (
        tf.nn.conv2d_transpose(x, kernel, (x.shape[0], *shape[1:]), _strides(options), _padding(options))
        + bias
    )


def _pooling(pool: Callable[..., Any]) -> Callable[..., Any]:
    return lambda o, x: pool(x, (o.filterHeight, o.filterWidth), _strides(o), _padding(o))


def _resizing(resize: Callable[..., Any]) -> Callable[..., Any]:
    return lambda o, x, size: resize(x, size, o.alignCorners, half_pixel_centers=o.halfPixelCenters)


def _plain(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda options, *inputs: function(*inputs)


def _same(options: Any, x: Any, *shapes: Any) -> Any:
    """`apply` gives every result its tensor's shape."""
    return x


_ACTIVATIONS: dict[str, Callable[[Any], Any]] = {
    "RELU": tf.nn.relu,
    "RELU6": tf.nn.relu6,
    "RELU_N1_TO_1": lambda x: tf.clip_by_value(x, -1, 1),
    "RELU_0_TO_1": lambda x: tf.clip_by_value(x, 0, 1),
    "HARD_SWISH": lambda x: x * tf.nn.relu6(x + 3) / 6,
    "LOGISTIC": tf.sigmoid,
    "TANH": tf.tanh,
    "ELU": tf.nn.elu,
}
OPERATORS: dict[str, Callable[..., Any]] = {
    "CONV_2D": _convolution,
    "DEPTHWISE_CONV_2D": _depthwise,
    "FULLY_CONNECTED": _dense,
    "TRANSPOSE_CONV": _transposed,
    "MAX_POOL_2D": _pooling(tf.nn.max_pool2d),
    "AVERAGE_POOL_2D": _pooling(tf.nn.avg_pool2d),
    "RESIZE_BILINEAR": _resizing(tf.compat.v1.image.resize_bilinear),
    "RESIZE_NEAREST_NEIGHBOR": _resizing(tf.compat.v1.image.resize_nearest_neighbor),
    "CONCATENATION": lambda options, *parts: tf.concat(parts, options.axis),
    "LEAKY_RELU": lambda options, x: tf.nn.leaky_relu(x, options.alpha),
    "SOFTMAX": lambda options, x: tf.nn.softmax(options.beta * x),
    "PADV2": lambda options, x, amounts, value: tf.pad(x, amounts, constant_values=np.ravel(value)[0]),
    "STRIDED_SLICE": lambda o, x, *bounds: tf.strided_slice(
        x, *bounds, o.beginMask | 1, o.endMask | 1, o.ellipsisMask, o.newAxisMask, o.shrinkAxisMask
    ),
    "ADD": _plain(tf.add),
    "SUB": _plain(tf.subtract),
    "MUL": _plain(tf.multiply),
    "MINIMUM": _plain(tf.minimum),
    "MAXIMUM": _plain(tf.maximum),
    "NEG": _plain(tf.negative),
    "LOG": _plain(tf.math.log),
    "MEAN": _plain(tf.reduce_mean),
    "SUM": _plain(tf.reduce_sum),
    "REDUCE_MAX": _plain(tf.reduce_max),
    "PAD": _plain(tf.pad),
    "TILE": _plain(tf.tile),
    "TRANSPOSE": _plain(tf.transpose),
    **dict.fromkeys(("RESHAPE", "SQUEEZE", "EXPAND_DIMS"), _same),
    **{kind: _plain(function) for kind, function in _ACTIVATIONS.items()},
}


def untrainable(flat: FlatModel) -> list[str]:
    """The kinds of operator in the graph that gradients cannot flow through."""

    activations = set(flat.activations())

    def fault(operator: Operator) -> str | None:
        kind = flat.kind(operator)
        if kind not in OPERATORS:
            return kind
        if kind in KERNEL_OPERATORS and not has_weights(flat, operator):
            return f"{kind} with a computed kernel"
        if kind == "CONV_2D" and flat.shape(operator.inputs[0])[3] != flat.shape(operator.inputs[1])[3]:
            return "grouped CONV_2D"
        joins_constant = kind == "CONCATENATION" and not activations.issuperset(operator.inputs)
        has_batch = operator.outputs[0] in activations and flat.shape(operator.outputs[0])[:1] == (1,)
        return None if has_batch and not joins_constant else f"{kind} across the batch"

    return sorted(set(filter(None, map(fault, flat.operators))))


def apply(flat: FlatModel, operator: Operator, inputs: list[Any]) -> Any:
    """The operator's output, from TensorFlow tensors or constants for its inputs."""
    result = OPERATORS[flat.kind(operator)](operator.builtinOptions, *inputs)
    if (activation := fused_activation(operator)) != "NONE":
        result = _ACTIVATIONS[activation](result)
    shape = flat.shape(operator.outputs[0])[1:]
    return result if result.shape[1:] == shape else tf.reshape(result, (-1, *shape))
