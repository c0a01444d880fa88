"""A float graph for GPUs, from a bundle's int8 graph. TensorRT takes no asymmetric int8 activations."""

from collections.abc import Iterable, Iterator

import numpy as np
import onnx
from onnx import helper, numpy_helper

_Constants = dict[str, np.ndarray]


def float_graph(model: bytes) -> bytes:
    """Dequantize the weights, and clip each activation to its int8 range without rounding it.

    The clips matter: a quantized graph has no ReLU6, because the range does its job. The result takes
    float32 pixels from 0 to 255. A graph that is already float comes back with the same nodes.
    """
    parsed = onnx.load_from_string(model)
    graph = parsed.graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    outputs = {output.name for output in graph.output}
    nodes = list(_without_idle(_float_nodes(graph, constants), constants, outputs))
    used = {name for node in nodes for name in node.input}
    for pixels in graph.input:
        pixels.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    weights = [numpy_helper.from_array(value, name) for name, value in constants.items() if name in used]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, weights))
    # TensorRT needs the shape of every tensor at which it might split the graph.
    return onnx.shape_inference.infer_shapes(parsed).SerializeToString()


def _float_nodes(graph: onnx.GraphProto, constants: _Constants) -> Iterator[onnx.NodeProto]:
    inputs = {pixels.name for pixels in graph.input}
    for node in graph.node:
        if node.op_type not in ("QuantizeLinear", "DequantizeLinear"):
            yield node
            continue
        source, target = node.input[0], node.output[0]
        scale = constants[node.input[1]]
        zero = constants[node.input[2]] if node.input[2:] else np.zeros_like(scale, np.uint8)
        if node.op_type == "QuantizeLinear":
            steps = np.iinfo(zero.dtype)
            bounds = {f"{target}/low": steps.min, f"{target}/high": steps.max}
            for name, step in bounds.items():
                constants[name] = np.array((step - zero.item()) * scale.item(), np.float32)
            yield helper.make_node("Clip", [source, *bounds], [target], node.name)
        elif source in constants:
            axis = next((attribute.i for attribute in node.attribute if attribute.name == "axis"), 1)
            constants[target] = _dequantize(constants[source], scale, zero, axis)
        elif source in inputs and (scale.item(), _as_byte(zero)) != (1, 0):
            constants[f"{target}/zero"] = np.array(_as_byte(zero), np.float32)
            yield helper.make_node("Sub", [source, f"{target}/zero"], [f"{target}/steps"])
            yield helper.make_node("Mul", [f"{target}/steps", node.input[1]], [target], node.name)
        else:
            yield helper.make_node("Identity", [source], [target], node.name)


def _as_byte(step: np.ndarray) -> int:
    """The byte that `Input.encode` stores as this value."""
    return step.item() - np.iinfo(step.dtype).min


def _without_idle(
    nodes: Iterable[onnx.NodeProto], constants: _Constants, outputs: set[str]
) -> Iterator[onnx.NodeProto]:
    """Leave out copies, and clips of what is already within their range: each would be a GPU kernel."""
    same_as: dict[str, str] = {}
    ranges: dict[str, list[np.ndarray]] = {}
    for node in nodes:
        node.input[:] = [same_as.get(name, name) for name in node.input]
        idle = node.op_type == "Identity"
        if node.op_type == "Clip" and len(node.input) == 3 and constants.keys() >= set(node.input[1:]):
            low, high = ranges[node.output[0]] = [constants[name] for name in node.input[1:]]
            before = ranges.get(node.input[0])
            idle = before is not None and bool(low <= before[0] and before[1] <= high)
        if idle and node.output[0] not in outputs:
            same_as[node.output[0]] = node.input[0]
        else:
            yield node


def _dequantize(values: np.ndarray, scale: np.ndarray, zero: np.ndarray, axis: int) -> np.ndarray:
    along = [-1 if index == axis % values.ndim else 1 for index in range(values.ndim)]
    return ((values.astype(np.float64) - zero.reshape(along)) * scale.reshape(along)).astype(np.float32)
