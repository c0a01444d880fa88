"""A .tflite file as a graph that can be read and edited. Tensors go by their numbers."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

from fundus_converters.errors import ConversionError
from fundus_runtime.backends.litert import LiteRTSession

Operator = Any  # schema.OperatorT

SIGNATURE = "serving_default"
# A tensor whose name starts so is left in floating point by `quantize`.
KEEP_FLOAT = b"float/"
KERNEL_OPERATORS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
# These give their input's values in another arrangement.
REARRANGING = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE")
# The options of a 1 × 1 convolution, for `FlatModel.add`.
POINTWISE = {"table": "Conv2DOptions", "strideH": 1, "strideW": 1, "padding": schema.Padding.VALID}

_KINDS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
_ACTIVATIONS = {code: name for name, code in vars(schema.ActivationFunctionType).items() if name.isupper()}
_DTYPES = {
    getattr(schema.TensorType, name.upper()): np.dtype(name)
    for name in ("float16", "float32", "float64", "int8", "uint8", "int16", "int32", "int64", "bool")
}


class FlatModel:
    """The main graph of a file.

    Attributes:
        operators: In the order in which they run.
        inputs: Tensors by the names in the file's signature, or by their own if it has none.
        outputs: Likewise.
    """

    def __init__(self, content: bytes) -> None:
        self._model = flatbuffer_utils.read_model_from_bytearray(bytearray(content))
        main = self._model.subgraphs[0]
        self.tensors: list[Any] = main.tensors
        self.operators: list[Operator] = main.operators or []
        for operator in self.operators:
            operator.inputs, operator.outputs = (
                list(map(int, operator.inputs)),
                list(map(int, operator.outputs)),
            )
        signatures = self._model.signatureDefs or []
        if len(signatures) > 1:
            raise ConversionError(
                "The .tflite file has several signatures. Save it with only the one to use."
            )
        names = {end.tensorIndex: end.name for one in signatures for end in (*one.inputs, *one.outputs)}
        self.inputs, self.outputs = (
            {(names.get(index) or self.tensors[index].name or b"").decode(): int(index) for index in ends}
            for ends in (main.inputs, main.outputs)
        )

    def kind(self, operator: Operator | None) -> str:
        """Such as "CONV_2D"; empty for None."""
        if operator is None:
            return ""
        code = self._model.operatorCodes[operator.opcodeIndex]
        return _KINDS.get(max(code.builtinCode, code.deprecatedBuiltinCode), "an unknown operator")

    def shape(self, tensor: int) -> tuple[int, ...]:
        shape = self.tensors[tensor].shape
        return () if shape is None else tuple(map(int, shape))

    def dtype(self, tensor: int) -> np.dtype:
        return _DTYPES.get(self.tensors[tensor].type, np.dtype(object))

    def quantization(self, tensor: int) -> tuple[float, int] | None:
        """An integer tensor's scale and zero point (its first channel's); None if it has none."""
        parameters = self.tensors[tensor].quantization
        if self.dtype(tensor).kind not in "iu" or parameters is None or not np.any(parameters.scale):
            return None
        return float(parameters.scale[0]), int(parameters.zeroPoint[0])

    def constant(self, tensor: int) -> np.ndarray | None:
        """None for a tensor that is computed, sparse or absent."""
        if tensor < 0 or self.tensors[tensor].sparsity or self.dtype(tensor).kind == "O":
            return None
        data = self._model.buffers[self.tensors[tensor].buffer].data
        if data is None or not len(data):
            return None
        return np.frombuffer(data, self.dtype(tensor)).reshape(self.shape(tensor))

    def values(self, tensor: int) -> np.ndarray:
        """Of a tensor that is known to be constant."""
        values = self.constant(tensor)
        assert values is not None
        return values

    def producer(self, tensor: int) -> Operator | None:
        return next((operator for operator in self.operators if tensor in operator.outputs), None)

    def readers(self, tensor: int) -> list[Operator | None]:
        """With a None if the tensor is also an output."""
        readers = [operator for operator in self.operators if tensor in operator.inputs]
        return [*readers, None] if tensor in self.outputs.values() else readers

    def activations(self) -> list[int]:
        """The float tensors that depend on the input."""
        computed = dict.fromkeys(self.inputs.values())
        for operator in self.operators:
            if any(tensor in computed for tensor in operator.inputs):
                computed |= dict.fromkeys(operator.outputs)
        return [tensor for tensor in computed if self.dtype(tensor) == np.float32]

    def add_tensor(self, shape: Iterable[int], dtype: Any = np.float32, name: bytes = b"") -> int:
        tensor = schema.TensorT()
        tensor.shape, tensor.name = list(shape), name
        tensor.type = next(code for code, known in _DTYPES.items() if known == dtype)
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def add_constant(self, values: Any, dtype: Any = np.float32) -> int:
        tensor = self.add_tensor(np.shape(values), dtype)
        self.set_constant(tensor, np.asarray(values, dtype))
        return tensor

    def set_constant(self, tensor: int, values: np.ndarray) -> None:
        buffer = schema.BufferT()
        buffer.data = np.frombuffer(values.tobytes(), np.uint8)
        self.tensors[tensor].buffer = len(self._model.buffers)
        self._model.buffers.append(buffer)

    def add(
        self, kind: str, inputs: Sequence[int], output: int, at: int | None = None, **options: Any
    ) -> int:
        """Add an operator, at the end or at this place, and return its output.

        Args:
            kind: Its name in the schema.
            inputs: The tensors that it reads.
            output: The tensor that it writes.
            at: Its place in `operators`.
            **options: `table` names the schema's table of options, and the rest are that table's fields.
        """
        operator = schema.OperatorT()
        operator.inputs, operator.outputs = list(inputs), [output]
        operator.opcodeIndex = self._opcode(kind)
        if table := options.pop("table", None):
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, table)
            operator.builtinOptions = getattr(schema, f"{table}T")()
            vars(operator.builtinOptions).update(options)
        self.operators.insert(len(self.operators) if at is None else at, operator)
        return output

    def redirect(self, old: int, new: int) -> None:
        """Have everything that reads one tensor read another."""
        for operator in self.operators:
            operator.inputs = [new if tensor == old else tensor for tensor in operator.inputs]
        self.outputs = {name: new if tensor == old else tensor for name, tensor in self.outputs.items()}

    def prune(self) -> None:
        """Drop the operators that no output needs."""
        needed, kept = set(self.outputs.values()), []
        for operator in reversed(self.operators):
            if needed.intersection(operator.outputs):
                needed.update(operator.inputs)
                kept.append(operator)
        self.operators = kept[::-1]

    def tap(self, tensors: Sequence[int]) -> LiteRTSession:
        """A session whose outputs are these tensors, in this order."""
        return LiteRTSession(self.to_bytes({f"tap{tensor}": tensor for tensor in tensors}), 1)

    def to_bytes(self, outputs: Mapping[str, int] | None = None) -> bytes:
        """The file, with one signature and nothing unused. Its input and outputs carry their names too."""
        outputs = self.outputs if outputs is None else outputs
        ends = {**self.inputs, **outputs}
        used = {*ends.values(), *(t for one in self.operators for t in (*one.inputs, *one.outputs))} - {-1}
        number = {tensor: index for index, tensor in enumerate(sorted(used))} | {-1: -1}
        names = {tensor: name.encode() for name, tensor in ends.items()}

        model = copy(self._model)
        model.subgraphs = [copy(graph) for graph in model.subgraphs]
        main = model.subgraphs[0]
        main.tensors = [copy(self.tensors[tensor]) for tensor in sorted(used)]
        for old, tensor in zip(sorted(used), main.tensors, strict=True):
            # A converter's own names are a tenth of the file.
            prefix = KEEP_FLOAT if (tensor.name or b"").startswith(KEEP_FLOAT) else b"t"
            tensor.name = names.get(old, prefix + b"%d" % number[old])
        main.operators = [copy(operator) for operator in self.operators]
        for operator in main.operators:
            operator.inputs = [number[tensor] for tensor in operator.inputs]
            operator.outputs = [number[tensor] for tensor in operator.outputs]
        main.inputs, main.outputs = ([number[t] for t in some.values()] for some in (self.inputs, outputs))

        model.buffers, model.metadata, model.metadataBuffer = [schema.BufferT()], None, None
        for graph in model.subgraphs:
            graph.tensors = [copy(tensor) for tensor in graph.tensors]
            for tensor in graph.tensors:
                buffer, tensor.buffer = self._model.buffers[tensor.buffer], 0
                if buffer.data is not None and len(buffer.data):
                    tensor.buffer = len(model.buffers)
                    model.buffers.append(_AlignedBuffer(buffer.data))
        signature = schema.SignatureDefT()
        signature.signatureKey, model.signatureDefs = SIGNATURE, [signature]
        signature.inputs, signature.outputs = (
            [_named(name, number[tensor]) for name, tensor in some.items()] for some in (self.inputs, outputs)
        )
        return bytes(flatbuffer_utils.convert_object_to_bytearray(model))

    def _opcode(self, kind: str) -> int:
        wanted, codes = getattr(schema.BuiltinOperator, kind), self._model.operatorCodes
        for index, code in enumerate(codes):
            if max(code.builtinCode, code.deprecatedBuiltinCode) == wanted:
                return index
        code = schema.OperatorCodeT()
        code.builtinCode, code.deprecatedBuiltinCode = wanted, min(wanted, 127)
        codes.append(code)
        return len(codes) - 1


def fused_activation(operator: Operator) -> str:
    """Such as "RELU6", or "NONE"."""
    return _ACTIVATIONS[getattr(operator.builtinOptions, "fusedActivationFunction", 0)]


class _AlignedBuffer:
    """The schema wants constants on 16-byte boundaries, which its Python writer does not see to."""

    def __init__(self, data: Any) -> None:
        self._data = bytes(data)

    def Pack(self, builder: Any) -> int:
        builder.Prep(16, len(self._data))
        data = builder.CreateByteVector(self._data)
        schema.BufferStart(builder)
        schema.BufferAddData(builder, data)
        return schema.BufferEnd(builder)


def _named(name: str, tensor: int) -> Any:
    end = schema.TensorMapT()
    end.name, end.tensorIndex = name, tensor
    return end
