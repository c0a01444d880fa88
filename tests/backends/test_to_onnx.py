"""Networks other than our own give the same answers as TFLite and as ONNX."""

import numpy as np
import onnx
import pytest
from backends.graphs import tflite_chain
from tensorflow.lite.tools import flatbuffer_utils

from fundus_converters.onnx import to_onnx
from fundus_runtime.backends import open_model
from fundus_runtime.backends.float_graph import float_graph
from fundus_runtime.errors import RunError
from fundus_training.framework import tf

SIDE = 16
PICTURES = np.random.default_rng(0).integers(256, size=(4, SIDE, SIDE, 3), dtype=np.uint8)


def convolve(x, kernel, stride=1, padding="VALID", depthwise=False):
    shape = (kernel, kernel, x.shape[-1], 1 if depthwise else 4)
    weights = np.random.default_rng(kernel).normal(size=shape).astype(np.float32)
    return (tf.nn.depthwise_conv2d if depthwise else tf.nn.conv2d)(
        x, weights, [1, stride, stride, 1], padding
    )


def pad(x, rows, columns, channels=(0, 0), **options):
    return tf.pad(x, [(0, 0), rows, columns, channels], **options)


def paddings(x):
    """Each way to pad before a convolution, as an output of its own. Some share their weights."""
    shared, shown = pad(x, (2, 2), (1, 1)), pad(x, (1, 1), (2, 2))
    return {
        "stem_7x7": convolve(pad(x, (3, 3), (3, 3)), 7, 2),
        "one_sided": convolve(pad(x, (0, 1), (0, 1)), 3, 2),
        "lopsided": convolve(pad(x, (0, 3), (2, 1)), 5, 2, depthwise=True),
        "then_same": convolve(pad(x, (1, 2), (3, 0)), 3, 2, "SAME"),
        "unpadded": convolve(x, 3),
        "mirrored": convolve(pad(x, (1, 1), (1, 1), mode="REFLECT"), 3, 2),
        "filled": convolve(pad(x, (2, 1), (1, 2), constant_values=200), 3, 2),
        "channels": convolve(pad(x, (1, 1), (1, 1), (1, 0)), 3, 2),
        "shared_convolved": convolve(shared, 3, 2),
        "shared_pooled": tf.nn.max_pool2d(shared, 3, 2, "VALID"),
        "shown": shown,
        "shown_convolved": convolve(shown, 5, 2),
    }


def classifier(x):
    maps = convolve(pad(x, (3, 3), (3, 3)), 7, 2)
    return {"scores": tf.reduce_mean(maps, (1, 2)), "maps": maps + np.float32([1, -90, 300, 4])}


def tflite(network, takes=tf.int8, gives=tf.int8, *, highest=255.0, quantized=True, signature=True):
    """`highest` is the real value of the byte 255."""
    module = tf.Module()
    module.serve = tf.function(lambda pixels: network(pixels), autograph=False)
    graph = module.serve.get_concrete_function(tf.TensorSpec((1, SIDE, SIDE, 3), tf.float32, "pixels"))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([graph], module)
    if quantized:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        examples = (PICTURES * np.float32(highest / 255))[:, None]
        converter.representative_dataset = lambda: ([example] for example in examples)
        converter.inference_input_type, converter.inference_output_type = takes, gives
    flat = flatbuffer_utils.convert_bytearray_to_object(converter.convert())
    [names], tensors = flat.signatureDefs, flat.subgraphs[0].tensors
    for tensor in tensors:
        tensor.name = "stripped"
    if not signature:
        flat.signatureDefs = []
        for end in (*names.inputs, *names.outputs):
            tensors[end.tensorIndex].name = end.name
    return bytes(flatbuffer_utils.convert_object_to_bytearray(flat))


def assert_all_agree(network, model, highest=255.0):
    """LiteRT, onnxruntime and the GPUs' float graph each give TensorFlow's answers."""
    converted = to_onnx(model)
    expected = network(tf.constant(PICTURES[:1] * np.float32(highest / 255)))
    for backend, content in ("litert", model), ("onnx", converted), ("onnx", float_graph(converted)):
        session = open_model(content, backend, 1)
        assert [tensor.name for tensor in session.inputs] == ["pixels"]
        for name, values in session.run(PICTURES[0], list(expected)).items():
            truth = expected[name].numpy()[0]
            assert (values.dtype, values.shape) == (np.float32, truth.shape), name
            assert np.abs(values - truth).max() <= 0.03 * np.abs(truth).max(), (backend, name)
    return onnx.load_from_string(converted).graph


@pytest.mark.parametrize("quantized", [True, False])
def test_every_padding_survives(quantized):
    graph = assert_all_agree(paddings, tflite(paddings, quantized=quantized))
    # Those that are mirrored, filled, of channels, shared and shown. The others are part of a convolution.
    assert [node.op_type for node in graph.node].count("Pad") == 5


@pytest.mark.parametrize(
    ("takes", "gives", "highest", "signature"),
    [
        (tf.int8, tf.int8, 255, False),
        (tf.int8, tf.int8, 1, True),
        (tf.uint8, tf.float32, 255, True),
        (tf.uint8, tf.uint8, 255, True),
        (tf.float32, tf.float32, 255, True),
    ],
)
def test_any_input_and_output_type_runs_in_int8(takes, gives, highest, signature):
    model = tflite(classifier, takes, gives, highest=highest, signature=signature)
    graph = assert_all_agree(classifier, model, highest)
    operators = {name for name, _ in open_model(to_onnx(model), "onnx", 1).trace()}
    assert "QLinearConv" in operators and not {"Conv", "Pad"} & operators
    assert graph.input[0].type.tensor_type.elem_type != onnx.TensorProto.INT8


def test_an_operator_that_onnx_lacks_is_named():
    with pytest.raises(RunError, match=r"lacks .*RELU_0_TO_1"):
        to_onnx(tflite_chain(["RELU_0_TO_1"]))
