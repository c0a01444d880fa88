"""Rewrites of a float graph that change none of its answers, and leave fewer tensors to round to int8."""

import numpy as np

from fundus_converters.flat import KERNEL_OPERATORS, POINTWISE, FlatModel, Operator, fused_activation
from fundus_converters.framework import schema


def simplify(flat: FlatModel) -> None:
    """Give every kernel float32 values and a bias of its own, and fold scalings and batch norms into them."""
    _widen_weights(flat)
    layers = [_as_convolution(flat, one) for one in list(flat.operators) if has_weights(flat, one)]
    for fold in (_fold_after, _fold_before):
        for operator in layers:
            fold(flat, operator)
    flat.prune()


def fix_shapes(flat: FlatModel, shape: tuple[int, ...]) -> None:
    """Give the input this shape, and make constants of all that a graph for any size computes from it."""
    [source] = flat.inputs.values()
    if any(
        tensor.shapeSignature is not None and min(tensor.shapeSignature, default=0) < 0
        for tensor in flat.tensors
    ):
        computed = [
            tensor
            for operator in flat.operators
            for tensor in operator.outputs
            if flat.dtype(tensor).kind != "O"
        ]
        values = dict(
            zip(computed, flat.tap(computed).infer([np.zeros(shape, flat.dtype(source))]), strict=True)
        )
        for tensor, value in values.items():
            flat.tensors[tensor].shape = list(value.shape)
        for operator in list(flat.operators):
            known = all(flat.constant(tensor) is not None for tensor in operator.inputs if tensor >= 0)
            if flat.kind(operator) == "SHAPE" or (known and flat.kind(operator) != "DEQUANTIZE"):
                flat.operators.remove(operator)
                for tensor in operator.outputs:
                    flat.set_constant(tensor, values[tensor])
    flat.tensors[source].shape = list(shape)
    for tensor in flat.tensors:
        tensor.shapeSignature = None


def has_weights(flat: FlatModel, operator: Operator) -> bool:
    """Whether it is a convolution or dense layer whose kernel and bias are float constants."""
    return flat.kind(operator) in KERNEL_OPERATORS and all(
        flat.constant(tensor) is not None and flat.dtype(tensor) == np.float32
        for tensor in operator.inputs[1:]
        if tensor >= 0
    )


def channel_axis(flat: FlatModel, operator: Operator) -> int:
    """The axis of a kernel that counts its output channels."""
    return 3 if flat.kind(operator) == "DEPTHWISE_CONV_2D" else 0


def weights(flat: FlatModel, operator: Operator) -> tuple[np.ndarray, np.ndarray]:
    """The kernel and the bias, which is zeros where there is none."""
    kernel, bias = flat.values(operator.inputs[1]), flat.constant([*operator.inputs, -1][2])
    return kernel, np.zeros(kernel.shape[channel_axis(flat, operator)], np.float32) if bias is None else bias


def set_weights(flat: FlatModel, operator: Operator, kernel: np.ndarray, bias: np.ndarray) -> None:
    """As new tensors, since layers may share the old ones."""
    operator.inputs[1:] = flat.add_constant(kernel), flat.add_constant(bias)


def _widen_weights(flat: FlatModel) -> None:
    """Undo float16 and weights-only int8, which merely make a float model's file smaller."""
    activations = set(flat.activations())
    for operator in flat.operators:
        if flat.kind(operator) == "DEQUANTIZE" and flat.constant(operator.inputs[0]) is not None:
            flat.redirect(operator.outputs[0], flat.add_constant(_real_values(flat, operator.inputs[0])))
        elif flat.kind(operator) in KERNEL_OPERATORS and operator.inputs[0] in activations:
            kernel = operator.inputs[1]
            if flat.quantization(kernel) and flat.constant(kernel) is not None:
                operator.inputs[1] = flat.add_constant(_real_values(flat, kernel))


def _real_values(flat: FlatModel, tensor: int) -> np.ndarray:
    values = flat.values(tensor).astype(np.float32)
    if not flat.quantization(tensor):
        return values
    parameters = flat.tensors[tensor].quantization
    along = [-1 if axis == parameters.quantizedDimension else 1 for axis in range(values.ndim)]
    return (values - np.reshape(parameters.zeroPoint, along)) * np.reshape(parameters.scale, along)


def _as_convolution(flat: FlatModel, operator: Operator) -> Operator:
    """A dense layer on a picture becomes a 1 × 1 convolution, which every runtime runs best."""
    kernel, bias = weights(flat, operator)
    source, [target] = operator.inputs[0], operator.outputs
    on_picture = len(flat.shape(source)) == 4 and flat.shape(source)[:3] == flat.shape(target)[:-1]
    if flat.kind(operator) == "FULLY_CONNECTED" and on_picture:
        place, activation = flat.operators.index(operator), operator.builtinOptions.fusedActivationFunction
        flat.operators.remove(operator)
        flat.add("CONV_2D", [source], target, place, fusedActivationFunction=activation, **POINTWISE)
        operator, kernel = flat.operators[place], kernel[:, None, None]
    set_weights(flat, operator, kernel, bias)
    return operator


def _affine(flat: FlatModel, operator: Operator | None) -> tuple[int, np.ndarray, np.ndarray] | None:
    """The input, gain and offset of an operator that only scales or shifts each channel."""
    if operator is None or (kind := flat.kind(operator)) not in ("MUL", "DIV", "ADD", "SUB"):
        return None
    source, other = operator.inputs
    if kind in ("MUL", "ADD") and flat.constant(source) is not None:
        source, other = other, source
    values, shape = flat.constant(other), flat.shape(source)
    if values is None or values.dtype != np.float32 or shape != flat.shape(operator.outputs[0]):
        return None
    if values.size != 1 and values.shape[-1:] != (values.size,):
        return None
    values, one = np.broadcast_to(values.ravel(), shape[-1:]), np.ones(shape[-1], np.float32)
    if kind in ("MUL", "DIV"):
        return source, values if kind == "MUL" else 1 / values, 0 * one
    return source, one, values if kind == "ADD" else -values


def _can_absorb(flat: FlatModel, operator: Operator | None, offset: np.ndarray) -> bool:
    """Whether a convolution can scale and shift its own input. Not where it pads: the zeros would shift."""
    if flat.kind(operator) != "CONV_2D" or operator is None or not has_weights(flat, operator):
        return False
    shape = flat.shape(operator.inputs[1])
    pads = operator.builtinOptions.padding == schema.Padding.SAME and shape[1:3] != (1, 1)
    return shape[3] == len(offset) and not (pads and offset.any())


def _absorb(flat: FlatModel, operator: Operator, source: int, gain: np.ndarray, offset: np.ndarray) -> None:
    """Have a convolution read `source`, and answer as it would to source × gain + offset."""
    kernel, bias = weights(flat, operator)
    set_weights(flat, operator, kernel * gain, bias + (kernel * offset).sum(axis=(1, 2, 3)))
    operator.inputs[0] = source


def _fold_before(flat: FlatModel, operator: Operator) -> None:
    """Such as the scaling of the pixels."""
    while found := _affine(flat, before := flat.producer(operator.inputs[0])):
        if fused_activation(before) != "NONE" or not _can_absorb(flat, operator, found[2]):
            return
        _absorb(flat, operator, *found)


def _fold_after(flat: FlatModel, operator: Operator) -> None:
    """Such as a batch norm that TensorFlow's converter left standing.

    It does so where a skip connection reads the norm: it folds it into the next layer instead.
    """
    while fused_activation(operator) == "NONE":
        readers = flat.readers(operator.outputs[0])
        after = next((reader for reader in readers if _affine(flat, reader)), None)
        if after is None or not (found := _affine(flat, after)):
            return
        (_, gain, offset), others = found, [reader for reader in readers if reader is not after]
        invertible = gain.all() and fused_activation(after) == "NONE"
        if not all(invertible and _can_absorb(flat, other, offset) for other in others):
            return
        for other in others:
            _absorb(flat, other, after.outputs[0], 1 / gain, -offset / gain)
        kernel, bias = weights(flat, operator)
        along = [-1 if axis == channel_axis(flat, operator) else 1 for axis in range(kernel.ndim)]
        set_weights(flat, operator, kernel * gain.reshape(along), bias * gain + offset)
        operator.builtinOptions.fusedActivationFunction = after.builtinOptions.fusedActivationFunction
        operator.outputs = after.outputs
        flat.operators.remove(after)
