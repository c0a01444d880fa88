"""TFLite to ONNX. Made from the Keras model instead, an int8 graph gives other answers."""

import tempfile
import warnings
from collections import Counter
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from fundus_converters.errors import ConversionError
from fundus_converters.framework import flatbuffer_utils
from fundus_runtime.desktop import without_chatter

_OPSET = 13  # the first with a scale for each channel, and old enough for JetPack's onnxruntime
_QUANTIZERS = ("QuantizeLinear", "DequantizeLinear")


def to_onnx(tflite: bytes) -> bytes:
    """Convert a TFLite network to an ONNX network that `Session.run` reads in the same way.

    Inputs and outputs take the names of the file's signature, or keep their own if it has none. An int8
    input becomes uint8, 128 higher, and quantized outputs become their real values.

    Args:
        tflite: The .tflite file's bytes. It may be float, int8 or a mixture.

    Raises:
        ConversionError: The network has an operator that cannot be converted.

    Example:
        >>> Path("mine.onnx").write_bytes(to_onnx(Path("mine.tflite").read_bytes()))
    """
    flat = flatbuffer_utils.convert_bytearray_to_object(tflite)
    _name_tensors(flat)
    model = _convert(flatbuffer_utils.convert_object_to_bytearray(flat))
    graph, main = model.graph, flat.subgraphs[0]
    graph.name, graph.doc_string = "fundus-edge", ""  # these hold the temporary path
    del graph.value_info[:]  # the changes below outdate the inner tensors' shapes and types
    _fold_padding(graph)
    for output in (main.tensors[index] for index in main.outputs):
        if output.quantization and output.quantization.scale is not None:
            _dequantize_output(graph, output.name, output.quantization)
    _make_activations_unsigned(graph)
    _unshare_weights(graph)
    _drop_unused_constants(graph)
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise ConversionError(f"The network cannot be converted to ONNX: {error}") from error
    return model.SerializeToString()


def _name_tensors(flat: Any) -> None:
    """Make every name unique. TFLite joins operators by number, but tf2onnx by name."""
    main = flat.subgraphs[0]
    names = {index: main.tensors[index].name for index in (*main.inputs, *main.outputs)}
    if len(flat.signatureDefs or ()) == 1:
        [signature] = flat.signatureDefs
        names |= {end.tensorIndex: end.name for end in (*signature.inputs, *signature.outputs)}
    if not all(names.values()) or len(set(names.values())) < len(names):
        raise ConversionError(
            "The network cannot be converted to ONNX: its inputs and outputs need distinct names."
        )
    for part, subgraph in enumerate(flat.subgraphs):
        for index, tensor in enumerate(subgraph.tensors):
            tensor.name = names[index].decode() if subgraph is main and index in names else f"t{part}_{index}"


def _convert(tflite: bytes) -> onnx.ModelProto:
    import tf2onnx

    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(), without_chatter():
        warnings.simplefilter("ignore")  # tf2onnx's own use of a deprecated interpreter
        source = Path(folder, "network.tflite")
        source.write_bytes(tflite)
        try:
            model = tf2onnx.convert.from_tflite(str(source), opset=_OPSET)[0]
        except Exception as error:  # tf2onnx's errors share no narrower class
            raise ConversionError(f"The network cannot be converted to ONNX: {error}") from error
    # tf2onnx only logs an operator that it cannot convert, and leaves it in the graph.
    if unknown := {node.op_type for node in model.graph.node if not onnx.defs.has(node.op_type, node.domain)}:
        raise ConversionError(
            f"The network cannot be converted to ONNX, which lacks {', '.join(sorted(unknown))}."
        )
    return model


def _fold_padding(graph: onnx.GraphProto) -> None:
    """Let a convolution pad for itself where that is the same: onnxruntime would leave int8 to run a Pad."""
    producers = {name: node for node in graph.node for name in node.output}
    readers = Counter([*(name for node in graph.node for name in node.input), *_names(graph.output)])
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for convolution in [node for node in graph.node if node.op_type == "Conv"]:
        # Walk up through nodes that keep zeros zero, and that nothing else reads.
        reader, axes = convolution, [0, 1, 2, 3]
        while (node := producers.get(reader.input[0])) and readers[reader.input[0]] == 1:
            if node.op_type == "Pad":
                if pads := _joint_padding(node, convolution, axes, constants):
                    _set_attribute(convolution, "pads", pads)
                    reader.input[0] = node.input[0]
                    graph.node.remove(node)
                break
            if node.op_type == "Transpose" and len(order := _attribute(node, "perm", [])) == 4:
                axes = [order[axis] for axis in axes]
            elif node.op_type not in _QUANTIZERS:
                break
            reader = node


def _joint_padding(
    pad: onnx.NodeProto, convolution: onnx.NodeProto, axes: list[int], constants: dict[str, TensorProto]
) -> list[int] | None:
    """The convolution's `pads` with the Pad's added, or None unless that puts zeros round a picture.

    `axes` says which of the Pad's axes are the convolution's batch, channels, height and width.
    """
    if not all(name in constants for name in pad.input[1:]):
        return None
    amounts, *filling = (numpy_helper.to_array(constants[name]) for name in pad.input[1:])
    if _attribute(pad, "mode", b"constant") != b"constant" or np.any(filling) or amounts.size != 8:
        return None
    amounts = amounts.reshape(2, 4)[:, axes]
    if (
        amounts[:, :2].any()
        or amounts.min() < 0
        or _attribute(convolution, "auto_pad", b"NOTSET") != b"NOTSET"
    ):
        return None
    return (amounts[:, 2:].ravel() + _attribute(convolution, "pads", [0] * 4)).tolist()


def _dequantize_output(graph: onnx.GraphProto, name: str, quantization: Any) -> None:
    [output] = (output for output in graph.output if output.name == name)
    stored = output.type.tensor_type.elem_type
    if stored not in (TensorProto.INT8, TensorProto.UINT8):
        return
    quantized, scale, zero = f"{name}_quantized", f"{name}_scale", f"{name}_zero"
    for node in graph.node:
        node.input[:] = [quantized if tensor == name else tensor for tensor in node.input]
        node.output[:] = [quantized if tensor == name else tensor for tensor in node.output]
    graph.initializer.append(helper.make_tensor(scale, TensorProto.FLOAT, (), quantization.scale))
    graph.initializer.append(helper.make_tensor(zero, stored, (), quantization.zeroPoint))
    graph.node.append(helper.make_node("DequantizeLinear", [quantized, scale, zero], [name]))
    output.type.tensor_type.elem_type = TensorProto.FLOAT


def _make_activations_unsigned(graph: onnx.GraphProto) -> None:
    """The same values as uint8, without which onnxruntime leaves a third of the convolutions in float."""
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for number, node in enumerate(graph.node):
        is_signed = node.op_type in _QUANTIZERS and constants[node.input[2]].data_type == TensorProto.INT8
        if is_signed and not _is_weights(node, constants):
            zero = numpy_helper.to_array(constants[node.input[2]]).item() + 128
            node.input[2] = f"zero_{number}"
            graph.initializer.append(helper.make_tensor(node.input[2], TensorProto.UINT8, (), [zero]))
    for tensor in graph.input:
        if tensor.type.tensor_type.elem_type == TensorProto.INT8:
            tensor.type.tensor_type.elem_type = TensorProto.UINT8


def _unshare_weights(graph: onnx.GraphProto) -> None:
    """onnxruntime's guard against saturated sums fails to load weights or a zero point that are shared."""
    constants = {tensor.name: tensor for tensor in graph.initializer}
    weights = {node.output[0]: node for node in graph.node if _is_weights(node, constants)}
    nodes: list[onnx.NodeProto] = []
    for node in (node for node in graph.node if node.output[0] not in weights):
        for place, name in enumerate(node.input):
            if name in weights:
                own = deepcopy(weights[name])
                own.name = own.output[0] = node.input[place] = f"weights_{len(nodes)}"
                for part in 0, 2:
                    tensor = graph.initializer.add()
                    tensor.CopyFrom(constants[own.input[part]])
                    tensor.name = own.input[part] = f"{own.name}_{part}"
                nodes.append(own)
        nodes.append(node)
    del graph.node[:]
    graph.node.extend(nodes)


def _is_weights(node: onnx.NodeProto, constants: dict[str, TensorProto]) -> bool:
    return node.op_type == "DequantizeLinear" and node.input[0] in constants


def _drop_unused_constants(graph: onnx.GraphProto) -> None:
    """onnxruntime warns of each. The branches of an If or a Loop may read them too."""
    used = _read_in(graph)
    for unused in [tensor for tensor in graph.initializer if tensor.name not in used]:
        graph.initializer.remove(unused)


def _read_in(graph: onnx.GraphProto) -> set[str]:
    inner = (_read_in(part.g) for node in graph.node for part in node.attribute if part.HasField("g"))
    return {*_names(graph.output), *(name for node in graph.node for name in node.input)}.union(*inner)


def _names(tensors: Any) -> list[str]:
    return [tensor.name for tensor in tensors]


def _attribute(node: onnx.NodeProto, name: str, default: Any) -> Any:
    return next((helper.get_attribute_value(part) for part in node.attribute if part.name == name), default)


def _set_attribute(node: onnx.NodeProto, name: str, value: Any) -> None:
    kept = [part for part in node.attribute if part.name != name]
    del node.attribute[:]
    node.attribute.extend([*kept, helper.make_attribute(name, value)])
