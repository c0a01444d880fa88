"""Tiny models of random weights, written as their own libraries write them."""

import operator

import numpy as np
import onnx
from converters.scars import draw
from onnx import TensorProto, helper, numpy_helper

from fundus_converters.framework import tf

import keras as keras_3  # isort: skip  (after `framework`, which quietens TensorFlow)
import tf_keras as keras_2  # isort: skip

KERAS = {2: keras_2, 3: keras_3}


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(axis=-1, keepdims=True)


def _spreading(features, outputs):
    """A last layer whose logits differ by about one among these pictures."""
    kernel = np.random.default_rng(0).normal(size=(features.shape[-1], outputs))
    kernel /= (features @ kernel).reshape(-1, outputs).std(axis=0)
    return [
        kernel.astype(np.float32),
        -(features @ kernel).reshape(-1, outputs).mean(axis=0).astype(np.float32),
    ]


def classifier(keras, outputs, activation, inputs=None, size=32, add=operator.add):
    """A nested trunk with rescaling, batch norm, a bare sum and a product, under a pooled head."""
    if inputs is None:
        inputs = np.float32([draw(np.random.default_rng(seed)) for seed in range(6)]) / 255
    keras.utils.set_random_seed(0)
    layers, shape = keras.layers, inputs.shape[1:] if size else (None, None, 3)
    inner = keras.Input(shape)
    norm = layers.BatchNormalization(
        moving_mean_initializer="random_normal", gamma_initializer="glorot_normal"
    )
    x = layers.Rescaling(2 / float(np.abs(inputs).max()), -1)(inner)
    x = layers.ReLU(6)(norm(layers.Conv2D(16, 3, 2, "same", use_bias=False)(x)))
    x = add(x, layers.Conv2D(16, 3, padding="same")(x))
    x = layers.Multiply()([x, layers.Conv2D(16, 1, activation="sigmoid")(x)])
    pixels = keras.Input(shape)
    pooled = layers.GlobalAveragePooling2D()(keras.Model(inner, x)(pixels))
    last = layers.Dense(outputs, activation, dtype="float32")
    model = keras.Model(pixels, last(layers.Dropout(0.5)(pooled)))
    last.set_weights(_spreading(np.float32(keras.Model(pixels, pooled)(inputs)), outputs))
    return model


def tflite_of(model, kind, examples=()):
    """As TensorFlow's own guide converts a Keras 2 model."""
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [] if kind == "float32" else [tf.lite.Optimize.DEFAULT]
    if kind == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if kind.endswith("int8"):
        converter.representative_dataset = lambda: ([one[None]] for one in examples)
        converter.inference_input_type = converter.inference_output_type = getattr(tf, kind)
    return converter.convert()


def onnx_classifier(path, outputs, activation, inputs, opset=17, pooled=True):
    """As PyTorch exports one, NCHW with a free batch. Returns its logits for `inputs`, worked in NumPy."""
    kernel = np.random.default_rng(1).normal(size=(inputs.shape[-1], 8)).astype(np.float32)
    shift = -(inputs @ kernel).mean(axis=(0, 1, 2))
    features = np.maximum(inputs @ kernel + shift, 0)
    features = features.mean(axis=(1, 2)) if pooled else features
    weights, bias = _spreading(features, outputs)
    steps = [("Conv", ["kernel", "shift"]), ("Relu", [])]
    steps += [("GlobalAveragePool", []), ("Flatten", [])] if pooled else []
    steps += [
        ("Gemm" if pooled else "Conv", ["weights", "bias"]),
        *([(activation, [])] if activation else []),
    ]
    nodes = [helper.make_node(kind, [f"x{i}", *more], [f"x{i + 1}"]) for i, (kind, more) in enumerate(steps)]
    constants = {"kernel": kernel.T[..., None, None], "shift": shift, "bias": bias}
    constants["weights"] = weights if pooled else weights.T[..., None, None]
    graph = helper.make_graph(
        nodes,
        "main_graph",
        [
            helper.make_tensor_value_info(
                "x0", TensorProto.FLOAT, ["batch", inputs.shape[3], *inputs.shape[1:3]]
            )
        ],
        [
            helper.make_tensor_value_info(
                f"x{len(steps)}", TensorProto.FLOAT, ["batch", outputs, *features.shape[1:-1]]
            )
        ],
        [numpy_helper.from_array(values, name) for name, values in constants.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8), path)
    return features @ weights + bias
