"""Write recorded arithmetic as an .onnx file, with the bundle's own networks spliced in."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, compose, helper, numpy_helper, version_converter

from fundus_converters.errors import ConversionError
from fundus_converters.portable.tensors import Tensor, in_order
from fundus_runtime.bundle import Bundle

_OLDEST_OPSET = 13
_AXES_AS_INPUT = {"ReduceSum": 13, "ReduceMean": 18, "ReduceMax": 18, "ReduceMin": 18}  # from this opset on
_COMPARISONS = {"greater": "Greater", "at_least": "GreaterOrEqual"}
_PLAIN = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "maximum": "Max",
    "minimum": "Min",
    "power": "Pow",
    "exp": "Exp",
    "abs": "Abs",
    "sqrt": "Sqrt",
    "floor": "Floor",
    "round": "Round",
    "sigmoid": "Sigmoid",
    "take": "Gather",
    "matmul": "MatMul",
}


def write_onnx(outputs: Mapping[str, Tensor], bundle: Bundle) -> bytes:
    """A file that goes from `picture` to these outputs."""
    tensors = in_order(outputs.values())
    networks = {
        tensor: onnx.load_from_string(bundle.network(tensor.options["name"], "onnx"))
        for tensor in tensors
        if tensor.kind == "network"
    }
    writer = _Writer(max([_OLDEST_OPSET, *map(_opset, networks.values())]))
    for tensor in tensors:
        if tensor in networks:
            writer.splice(tensor, networks[tensor])
        else:
            writer.names[tensor] = writer.write(tensor, [writer.names[source] for source in tensor.inputs])
    for name, tensor in outputs.items():
        writer.graph.node.append(helper.make_node("Identity", [writer.names[tensor]], [name]))
        writer.graph.output.append(_described(name, tensor))
    versions = [helper.make_opsetid(*item) for item in writer.opsets.items()]
    model = helper.make_model(writer.graph, opset_imports=versions, functions=writer.functions)
    model.ir_version = max(8, helper.find_min_ir_version_for(versions, ignore_unknown=True))
    return model.SerializeToString()


class _Writer:
    def __init__(self, opset: int) -> None:
        self.graph = helper.make_graph([], "fundus-edge", [], [])
        self.opsets = {"": opset}
        self.functions: list[onnx.FunctionProto] = []
        self.names: dict[Tensor, str] = {}
        self._constants: dict[tuple[Any, ...], str] = {}

    def write(self, tensor: Tensor, inputs: list[str]) -> str:
        kind, options = tensor.kind, tensor.options
        if kind in _PLAIN:
            return self._add(_PLAIN[kind], *inputs)
        if kind == "input":
            self.graph.input.append(_described("picture", tensor))
            return "picture"
        if kind == "constant":
            return self._shared(options["values"], tensor.dtype)
        if kind == "output":
            return inputs[0] + options["name"]
        if kind == "cast":
            return self._add("Cast", *inputs, to=_element(tensor))
        if kind in _COMPARISONS:
            return self._add("Cast", self._add(_COMPARISONS[kind], *inputs), to=TensorProto.FLOAT)
        if kind == "finite":
            is_finite = self._add(
                "Less", self._add("Abs", *inputs), self._shared(np.finfo(np.float32).max, np.float32)
            )
            return self._add("Where", is_finite, *inputs, self._shared(0, np.float32))
        if kind == "reshape":
            return self._add("Reshape", *inputs, self._shared(tensor.shape))
        if kind == "transpose":
            return self._add("Transpose", *inputs, perm=options["order"])
        if kind == "slice":
            ends = np.add(options["starts"], tensor.shape)
            return self._add("Slice", *inputs, self._shared(options["starts"]), self._shared(ends))
        if kind == "concatenate":
            return self._add("Concat", *inputs, axis=options["axis"])
        if kind == "max_pool":
            planes = self._add("Transpose", *inputs, perm=(0, 3, 1, 2))
            pooled = self._add("MaxPool", planes, kernel_shape=(3, 3), pads=(1, 1, 1, 1))
            return self._add("Transpose", pooled, perm=(0, 2, 3, 1))
        if kind == "largest":
            values = self._add("TopK", *inputs, self._shared(tensor.shape[-1:]))
            self.graph.node[-1].output.append(indices := f"{values}_indices")
            return self._add("Cast", indices, to=TensorProto.INT32) if options["indices"] else values
        reducer, axes = f"Reduce{kind.title()}", [options["axis"]]
        if self.opsets[""] >= _AXES_AS_INPUT[reducer]:
            return self._add(reducer, *inputs, self._shared(axes))
        return self._add(reducer, *inputs, axes=axes)

    def splice(self, call: Tensor, network: onnx.ModelProto) -> None:
        """Copy a network in, with a prefix to each of its names."""
        if _opset(network) != self.opsets[""]:
            try:
                network = version_converter.convert_version(network, self.opsets[""])
            except RuntimeError as error:
                raise ConversionError(
                    f"The network {call.options['name']} cannot join the others in ONNX opset "
                    f"{self.opsets['']}: {error}. Export your model in opset {_OLDEST_OPSET}."
                ) from error
        self.names[call] = prefix = f"{call.options['name']}/"
        graph = compose.add_prefix_graph(network.graph, prefix)
        entry, pixels = graph.input[0], self.names[call.inputs[0]]
        if entry.type.tensor_type.elem_type == TensorProto.UINT8:
            fed = self._add("QuantizeLinear", pixels, self._shared(1, np.float32), self._shared(0, np.uint8))
        else:
            limits = (self._shared(limit, np.float32) for limit in (0, 255))
            fed = self._add("Clip", self._add("Round", pixels), *limits)
        self.graph.node.append(helper.make_node("Identity", [fed], [entry.name]))
        self.graph.node.extend(self._exact_anywhere(graph))
        self.graph.initializer.extend(graph.initializer)
        self.functions += network.functions
        self.opsets = {one.domain: one.version for one in network.opset_import} | self.opsets

    def _exact_anywhere(self, network: onnx.GraphProto) -> list[onnx.NodeProto]:
        """The network's nodes, so arranged that a host needs no option for them to give right answers.

        On x86 without VNNI, onnxruntime's sums of int8 weights saturate. Those of uint8 weights never do, but
        take twice as long. So the file holds a choice that depends on a constant sum, which onnxruntime
        settles once, as it loads the file.
        """
        signed = {one.name for one in network.initializer if one.data_type == TensorProto.INT8}
        weights = [
            node for node in network.node if node.op_type == "DequantizeLinear" and node.input[0] in signed
        ]
        if not weights or any(len(node.input) < 3 for node in weights):
            return list(network.node)
        stored = {name for node in weights for name in node.input[::2]}
        branches = {}
        for branch in ("then", "else"):
            nodes = helper.make_graph(network.node, branch, [], network.output)
            branches[f"{branch}_branch"] = nodes
            made = {name for node in nodes.node for name in node.output}
            made |= stored if branch == "else" else set()
            for node in nodes.node:
                node.name = ""
                for names in (node.input, node.output):
                    names[:] = [f"{name}/{branch}" if name in made else name for name in names]
            for output in nodes.output:
                output.name += f"/{branch}"
        for name in sorted(stored):
            raised = self._add(
                "Add", self._add("Cast", name, to=TensorProto.INT32), self._shared(128, np.int32)
            )
            self.graph.node.append(helper.make_node("Cast", [raised], [f"{name}/else"], to=TensorProto.UINT8))
        largest = (
            self._shared(np.full((16, 16), 255), np.uint8),
            self._shared(np.full((16, 16), 127), np.int8),
        )
        sums = self._add("ReduceMin", self._add("MatMulInteger", *largest), keepdims=0)
        is_exact = self._add("Equal", sums, self._shared(16 * 255 * 127, np.int32))
        return [helper.make_node("If", [is_exact], [output.name for output in network.output], **branches)]

    def _add(self, kind: str, *inputs: str, **attributes: Any) -> str:
        output = f"t{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    def _shared(self, values: Any, dtype: type = np.int64) -> str:
        array: np.ndarray = np.asarray(values, dtype)
        key = (array.shape, dtype, array.tobytes())
        if key not in self._constants:
            self._constants[key] = name = f"c{len(self._constants)}"
            self.graph.initializer.append(numpy_helper.from_array(array, name))
        return self._constants[key]


def _opset(model: onnx.ModelProto) -> int:
    return next(one.version for one in model.opset_import if one.domain in ("", "ai.onnx"))


def _element(tensor: Tensor) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(tensor.dtype))


def _described(name: str, tensor: Tensor) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, _element(tensor), tensor.shape)
