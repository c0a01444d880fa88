"""Tiny real networks, built without TensorFlow."""

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from onnx import helper, numpy_helper


def tflite_chain(operators, shape=(1, 8, 8, 3)):
    """Float operators of one input each, in a row, from "pixels" to "scores". A side of -1 is free."""
    model, graph = schema.ModelT(), schema.SubGraphT()
    model.version, model.buffers, model.subgraphs = 3, [schema.BufferT()], [graph]
    model.operatorCodes, graph.tensors, graph.operators = [], [], []
    for name in ["pixels", *map(str, range(1, len(operators))), "scores"]:
        tensor = schema.TensorT()
        tensor.name, tensor.shape, tensor.shapeSignature = name, [abs(side) for side in shape], list(shape)
        graph.tensors.append(tensor)
    for index, name in enumerate(operators):
        code, node = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, name)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        node.opcodeIndex, node.inputs, node.outputs = index, [index], [index + 1]
        model.operatorCodes.append(code)
        graph.operators.append(node)
    graph.inputs, graph.outputs = [0], [len(operators)]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def onnx_model(nodes, inputs, constants=None, outputs=("scores",)):
    """`inputs` maps each name to its numpy type and shape."""
    graph = helper.make_graph(
        nodes,
        "tiny",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
            for name, (dtype, shape) in inputs.items()
        ],
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in (constants or {}).items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    return model.SerializeToString()


def onnx_relu(shape):
    return onnx_model([helper.make_node("Relu", ["pixels"], ["scores"])], {"pixels": (np.float32, shape)})


def onnx_int8_convolution(weights, weight_scales, scale, zero):
    """A 1×1 convolution of bytes in QDQ form, with weights by channel and this output scale and zero."""
    constants = {
        "one": np.float32(1),
        "nought": np.uint8(0),
        "weights": weights.astype(np.int8)[:, :, None, None],
        "weight_scales": weight_scales.astype(np.float32),
        "weight_zeros": np.zeros(len(weights), np.int8),
        "scale": np.float32(scale),
        "zero": np.uint8(zero),
    }
    nodes = [
        helper.make_node("DequantizeLinear", ["pixels", "one", "nought"], ["x"]),
        helper.make_node("DequantizeLinear", ["weights", "weight_scales", "weight_zeros"], ["w"], axis=0),
        helper.make_node("Conv", ["x", "w"], ["y"]),
        helper.make_node("QuantizeLinear", ["y", "scale", "zero"], ["q"]),
        helper.make_node("DequantizeLinear", ["q", "scale", "zero"], ["scores"]),
    ]
    return onnx_model(nodes, {"pixels": (np.uint8, (1, weights.shape[1], 4, 4))}, constants)
