"""Gives a foreign TFLite graph the input and outputs of a bundle's network."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fundus_converters.flat import (
    KEEP_FLOAT,
    KERNEL_OPERATORS,
    POINTWISE,
    REARRANGING,
    FlatModel,
    Operator,
    fused_activation,
)
from fundus_converters.folding import fix_shapes, has_weights, simplify, weights
from fundus_converters.foreign.contract import (
    CHANNELS,
    LEAST_PROBABILITY,
    LEAST_SUM,
    SCALES,
    Activation,
    Contract,
    InputShape,
)
from fundus_converters.methods import Draw, Quantized
from fundus_converters.quantize import quantize
from fundus_runtime.bundle import Format

_ACTIVATIONS: dict[str, Activation] = {"SOFTMAX": "softmax", "LOG_SOFTMAX": "softmax", "LOGISTIC": "sigmoid"}
_ARITHMETIC = {
    "ADD": "AddOptions",
    "SUB": "SubOptions",
    "MUL": "MulOptions",
    "MAXIMUM": "MaximumMinimumOptions",
}


class TfliteModel:
    """A `ForeignModel`. Its last softmax or sigmoid is cut off, since int8 would flatten its small values."""

    format: Format = "tflite"

    def __init__(self, flat: FlatModel, picture: InputShape, run: Callable[[np.ndarray], np.ndarray]) -> None:
        self.input, self.run = picture, run
        self.rounds = any(map(flat.quantization, range(len(flat.tensors))))
        flat.prune()
        fix_shapes(flat, picture.tensor)
        _drop_casts(flat)
        simplify(flat)
        self.is_quantized = any(
            flat.kind(operator) in KERNEL_OPERATORS and flat.quantization(operator.inputs[0])
            for operator in flat.operators
        )
        self.last_activation = _cut_activation(flat)
        self._has_maps = _pooled_head(flat) is not None
        self._content = flat.to_bytes()

    def has_maps(self) -> bool:
        return self._has_maps

    def adapted(self, contract: Contract) -> bytes:
        flat = FlatModel(self._content)
        _add_input(flat, self.input, contract)
        outputs = {}
        if head := _pooled_head(flat):
            # The dense layer is linear, so applied to each cell it shows where the pooled evidence lies.
            (kernel, bias), features, mix = weights(flat, head[0]), head[1], contract.head.linear
            kernel = kernel.reshape(len(bias), -1)
            outputs["maps"] = _Chain(flat, features).mix(kernel.T @ mix, bias @ mix).tensor
        outputs[contract.output_name] = _add_output(
            flat, contract, from_probabilities=not self.last_activation
        )
        flat.outputs = outputs
        simplify(flat)
        return flat.to_bytes()

    def quantize(self, adapted: bytes, draw: Draw, method: str, steps: int) -> Quantized:
        return quantize(adapted, draw, method=method, steps=steps, title="the model")


class _Chain:
    """Float operators in a row. `tensor` is the last one's output."""

    def __init__(self, flat: FlatModel, tensor: int, name: bytes = b"", at: int | None = None) -> None:
        self._flat, self.tensor, self._name, self._at = flat, tensor, name, at

    @property
    def shape(self) -> tuple[int, ...]:
        return self._flat.shape(self.tensor)

    def then(self, kind: str, *more: int, shape: tuple[int, ...] | None = None, **options: Any) -> "_Chain":
        output = self._flat.add_tensor(shape or self.shape, name=self._name)
        self._flat.add(kind, [self.tensor, *more], output, self._at, **options)
        return _Chain(self._flat, output, self._name, None if self._at is None else self._at + 1)

    def with_value(self, kind: str, value: "Any | _Chain") -> "_Chain":
        other = value.tensor if isinstance(value, _Chain) else self._flat.add_constant(np.atleast_1d(value))
        return self.then(kind, other, table=_ARITHMETIC[kind])

    def mix(self, matrix: np.ndarray, bias: Any = 0.0) -> "_Chain":
        """Each cell's channels times a matrix."""
        constants = matrix.T[:, None, None], np.broadcast_to(bias, matrix.shape[1:])
        shape = (*self.shape[:3], matrix.shape[1])
        return self.then("CONV_2D", *map(self._flat.add_constant, constants), shape=shape, **POINTWISE)

    def reshape(self, *shape: int) -> "_Chain":
        if shape == self.shape:
            return self
        return self.then("RESHAPE", self._flat.add_constant(shape, np.int32), shape=shape)

    def transpose(self, *order: int) -> "_Chain":
        shape = tuple(self.shape[axis] for axis in order)
        return self.then("TRANSPOSE", self._flat.add_constant(order, np.int32), shape=shape)

    def resize(self, height: int, width: int) -> "_Chain":
        size, shape = self._flat.add_constant((height, width), np.int32), (1, height, width, self.shape[3])
        return self.then(
            "RESIZE_BILINEAR", size, shape=shape, table="ResizeBilinearOptions", halfPixelCenters=True
        )


def _add_input(flat: FlatModel, picture: InputShape, contract: Contract) -> None:
    [own], before = flat.inputs.values(), len(flat.operators)
    flat.inputs = {"pixels": flat.add_tensor((1, picture.size, picture.size, 3))}
    chain, (centre, spread) = _Chain(flat, flat.inputs["pixels"], at=0), SCALES[contract.scale]
    if picture.height != picture.width:
        chain = chain.resize(picture.height, picture.width)
    if any(centre):
        chain = chain.with_value("ADD", -np.array(centre))
    if spread != (1, 1, 1):
        chain = chain.with_value("MUL", 1 / np.array(spread))
    if contract.channels != "rgb":
        chain = chain.mix(CHANNELS[contract.channels])
    if picture.channels_first:
        chain = chain.transpose(0, 3, 1, 2)
    if flat.dtype(own) == np.float32:
        flat.redirect(own, chain.tensor)
    else:
        flat.add(
            "QUANTIZE" if flat.quantization(own) else "CAST",
            [chain.tensor],
            own,
            len(flat.operators) - before,
        )


def _add_output(flat: FlatModel, contract: Contract, from_probabilities: bool) -> int:
    [own], shape, head = flat.outputs.values(), contract.output, contract.head
    if not shape.is_mask and (last := _before(flat, own, REARRANGING)) and has_weights(flat, last):
        # The last layer is a thousandth of the work, and in float no logit is rounded or clipped.
        flat.tensors[last.outputs[0]].name = KEEP_FLOAT
    chain = _Chain(flat, own, KEEP_FLOAT)
    if flat.quantization(own):
        chain = chain.then("DEQUANTIZE")
    if shape.channels_first:
        chain = chain.reshape(1, shape.channels, shape.height, shape.width).transpose(0, 2, 3, 1)
    if from_probabilities and contract.gives_probabilities:
        yes = chain.with_value("MAXIMUM", LEAST_PROBABILITY).then("LOG")
        no = (
            chain.with_value("MUL", -1)
            .with_value("ADD", 1)
            .with_value("MAXIMUM", LEAST_PROBABILITY)
            .then("LOG")
        )
        chain = yes if head.exclusive else yes.with_value("SUB", no)
    if shape.is_mask or not head.is_identity:
        chain = chain.reshape(1, shape.height, shape.width, shape.channels)
    if not head.is_linear:
        chain = chain.then("SOFTMAX", table="SoftmaxOptions", beta=1.0)
        yes, no = (chain.mix(side, LEAST_SUM).then("LOG") for side in (head.positive, head.negative))
        chain = yes.with_value("SUB", no)
    elif not head.is_identity:
        chain = chain.mix(head.linear)
    return (chain if shape.is_mask else chain.reshape(1, len(head.names))).tensor


def _before(flat: FlatModel, tensor: int, passed: tuple[str, ...]) -> Operator | None:
    """The nearest operator above a tensor that is not of these kinds."""
    while (operator := flat.producer(tensor)) and flat.kind(operator) in passed:
        tensor = operator.inputs[0]
    return operator


def _drop_casts(flat: FlatModel) -> None:
    """A model that takes bytes turns them to floats at once, and the pixels are whole numbers already."""
    [(name, tensor)] = flat.inputs.items()
    while len(readers := flat.readers(tensor)) == 1 and readers[0] and flat.kind(readers[0]) == "CAST":
        [tensor] = readers[0].outputs
        flat.operators.remove(readers[0])
    flat.inputs = {name: tensor}


def _cut_activation(flat: FlatModel) -> Activation | None:
    [(name, output)] = flat.outputs.items()
    last = _before(
        flat,
        output,
        ("QUANTIZE", "DEQUANTIZE") if flat.quantization(output) else ("DEQUANTIZE", *REARRANGING),
    )
    if last is None or flat.kind(last) not in _ACTIVATIONS or getattr(last.builtinOptions, "beta", 1) != 1:
        return None
    if not flat.quantization(last.inputs[0]):
        flat.redirect(last.outputs[0], last.inputs[0])
    elif flat.shape(last.inputs[0]) == flat.shape(output):
        flat.outputs = {name: last.inputs[0]}
    else:
        return None
    flat.prune()
    return _ACTIVATIONS[flat.kind(last)]


def _pooled_head(flat: FlatModel) -> tuple[Operator, int] | None:
    """The last layer and the features, if the model ends in an average over the picture and one layer."""
    last = _before(flat, next(iter(flat.outputs.values())), REARRANGING)
    if last is None or not has_weights(flat, last) or fused_activation(last) != "NONE":
        return None
    pool = _before(flat, last.inputs[0], ("RESHAPE", "SQUEEZE", "EXPAND_DIMS"))
    if pool is None or flat.kind(pool) not in ("MEAN", "AVERAGE_POOL_2D"):
        return None
    shape, (kernel, bias) = flat.shape(pool.inputs[0]), weights(flat, last)
    by_channel = flat.kind(pool) != "MEAN" or {*(flat.values(pool.inputs[1]).ravel() % 4)} == {1, 2}
    whole = len(shape) == 4 and np.prod(flat.shape(pool.outputs[0])) == shape[3] == kernel.size // len(bias)
    return (last, pool.inputs[0]) if by_channel and whole and min(shape[1:3]) > 1 else None
