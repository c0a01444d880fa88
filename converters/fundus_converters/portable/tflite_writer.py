"""Write recorded arithmetic as a .tflite file, with the bundle's own networks spliced in."""

from collections.abc import Mapping
from copy import copy
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

from fundus_converters.errors import ConversionError
from fundus_converters.flat import FlatModel
from fundus_converters.portable.tensors import Tensor, in_order
from fundus_runtime.bundle import Bundle

_PLAIN = {
    "add": "ADD",
    "subtract": "SUB",
    "multiply": "MUL",
    "divide": "DIV",
    "maximum": "MAXIMUM",
    "minimum": "MINIMUM",
    "power": "POW",
    "exp": "EXP",
    "abs": "ABS",
    "sqrt": "SQRT",
    "floor": "FLOOR",
    "round": "ROUND",
    "sigmoid": "LOGISTIC",
    "cast": "CAST",
    "take": "GATHER",
}
# These must have their table of options, though its defaults will do.
_OPTIONS = {kind: f"{kind.title()}Options" for kind in ("ADD", "SUB", "MUL", "DIV", "GATHER")}
_REDUCERS = {"sum": "SUM", "mean": "MEAN", "max": "REDUCE_MAX", "min": "REDUCE_MIN"}
_STEEP = 1e20
_POOL = {"strideH": 1, "strideW": 1, "filterHeight": 3, "filterWidth": 3, "padding": schema.Padding.SAME}


def write_tflite(outputs: Mapping[str, Tensor], bundle: Bundle) -> bytes:
    """A file with one signature, from `picture` to these outputs."""
    writer = _Writer(bundle)
    for tensor in in_order(outputs.values()):
        writer.write(tensor)
    return writer.to_bytes({name: writer.numbers[tensor] for name, tensor in outputs.items()})


class _Writer(FlatModel):
    def __init__(self, bundle: Bundle) -> None:
        model, graph = schema.ModelT(), schema.SubGraphT()
        graph.tensors, graph.operators, graph.inputs, graph.outputs = [], [], [], []
        model.version, model.subgraphs, model.operatorCodes = 3, [graph], []
        model.buffers = [schema.BufferT()]
        super().__init__(flatbuffer_utils.convert_object_to_bytearray(model))
        self.numbers: dict[Tensor, int] = {}
        self._bundle = bundle
        self._constants: dict[tuple[Any, ...], int] = {}
        self._network_outputs: dict[Tensor, dict[str, int]] = {}

    def write(self, tensor: Tensor) -> None:
        if tensor.kind == "constant":
            self.numbers[tensor] = self._shared(tensor.options["values"], tensor.dtype)
        elif tensor.kind == "network":
            self._network_outputs[tensor] = self._splice(tensor.options["name"], tensor.inputs[0])
        elif tensor.kind == "output":
            stored = self._network_outputs[tensor.inputs[0]][tensor.options["name"]]
            is_real = self.dtype(stored) == np.float32
            self.numbers[tensor] = stored if is_real else self._then("DEQUANTIZE", [stored], tensor.shape)
        else:
            self.numbers[tensor] = self.add_tensor(tensor.shape, tensor.dtype)
            self._operate(tensor, [self.numbers[source] for source in tensor.inputs], self.numbers[tensor])

    def _operate(self, tensor: Tensor, inputs: list[int], output: int) -> None:
        kind, options, shape = tensor.kind, tensor.options, tensor.shape
        if kind == "input":
            self.inputs["picture"] = output
        elif kind in _PLAIN:
            self.add(_PLAIN[kind], inputs, output, table=_OPTIONS.get(_PLAIN[kind]))
        elif kind in _REDUCERS:
            axes = self._shared([options["axis"]])
            self.add(_REDUCERS[kind], [*inputs, axes], output, table="ReducerOptions", keepDims=True)
        elif kind in ("greater", "at_least"):
            self._compare(inputs, output, strictly=kind == "greater")
        elif kind == "finite":
            sizes = [self._then("ABS", inputs, shape), self._shared([np.finfo(np.float32).max], np.float32)]
            is_finite, zeros = (
                self._then("LESS", sizes, shape, np.bool_),
                self._shared(np.zeros(shape), np.float32),
            )
            self.add("SELECT", [is_finite, *inputs, zeros], output)
        elif kind == "matmul" and tensor.inputs[1].kind == "constant":
            kernel = self._shared(tensor.inputs[1].options["values"].T, np.float32)
            self.add("FULLY_CONNECTED", [inputs[0], kernel, -1], output, table="FullyConnectedOptions")
        elif kind == "matmul":
            self.add("BATCH_MATMUL", inputs, output, table="BatchMatMulOptions")
        elif kind == "reshape":
            self.add("RESHAPE", [*inputs, self._shared(shape)], output)
        elif kind == "transpose":
            self.add("TRANSPOSE", [*inputs, self._shared(options["order"])], output)
        elif kind == "slice":
            self.add("SLICE", [*inputs, self._shared(options["starts"]), self._shared(shape)], output)
        elif kind == "concatenate":
            self.add("CONCATENATION", inputs, output, table="ConcatenationOptions", axis=options["axis"])
        elif kind == "max_pool":
            self.add("MAX_POOL_2D", inputs, output, table="Pool2DOptions", **_POOL)
        else:
            assert kind == "largest", kind
            unused = self.add_tensor(shape, np.float32 if options["indices"] else np.int32)
            self.add("TOPK_V2", [*inputs, self._shared(shape[-1])], output)
            self.operators[-1].outputs.insert(0 if options["indices"] else 1, unused)

    def _compare(self, inputs: list[int], output: int, *, strictly: bool) -> None:
        """By a steep ramp, because XNNPACK takes no comparison, and LiteRT's own are many times slower."""
        shape, one = self.shape(output), self._shared([1], np.float32)
        ramp = self._then(
            "MUL", [self._then("SUB", inputs, shape), self._shared([_STEEP], np.float32)], shape
        )
        ramp = ramp if strictly else self._then("ADD", [ramp, one], shape)
        self.add("MINIMUM", [self._then("RELU", [ramp], shape), one], output)

    def _then(self, kind: str, inputs: list[int], shape: tuple[int, ...], dtype: type = np.float32) -> int:
        return self.add(kind, inputs, self.add_tensor(shape, dtype), table=_OPTIONS.get(kind))

    def _shared(self, values: Any, dtype: type = np.int32) -> int:
        array: np.ndarray = np.asarray(values, dtype)
        key = (array.shape, dtype, array.tobytes())
        if key not in self._constants:
            self._constants[key] = self.add_constant(array, dtype)
        return self._constants[key]

    def _splice(self, name: str, pixels: Tensor) -> dict[str, int]:
        """Copy a network in, operator for operator, and return its outputs."""
        network, offset = FlatModel(self._bundle.network(name, "tflite")), len(self.tensors)
        if len(network._model.subgraphs) > 1 or "CUSTOM" in map(network.kind, network.operators):
            raise ConversionError(
                f"The network {name} has a loop, a branch or a custom operator, and a portable graph holds "
                "none. Convert a model that has only built-in operators."
            )
        for original in network.tensors:
            tensor = copy(original)
            tensor.buffer, tensor.shapeSignature = len(self._model.buffers), None
            self._model.buffers.append(network._model.buffers[original.buffer])
            self.tensors.append(tensor)
        [entry] = (offset + number for number in network.inputs.values())
        self._feed(self.numbers[pixels], entry)
        for original in network.operators:
            operator = copy(original)
            operator.inputs = [number if number < 0 else offset + number for number in original.inputs]
            operator.outputs = [offset + number for number in original.outputs]
            operator.opcodeIndex = self._opcode(network.kind(original))
            code = self._model.operatorCodes[operator.opcodeIndex]
            code.version = max(code.version, network._model.operatorCodes[original.opcodeIndex].version)
            self.operators.append(operator)
        return {output: offset + number for output, number in network.outputs.items()}

    def _feed(self, pixels: int, entry: int) -> None:
        if self.quantization(entry):
            self.add("QUANTIZE", [pixels], entry)
        else:
            shape = self.shape(pixels)
            low = self._then("RELU", [self._then("ROUND", [pixels], shape)], shape)
            self.add("MINIMUM", [low, self._shared([255], np.float32)], entry)
