import numpy as np
import pytest
from converters.models import KERAS
from converters.scars import draw

from fundus_converters import qat
from fundus_converters.errors import ConversionError
from fundus_converters.flat import FlatModel
from fundus_converters.folding import simplify
from fundus_converters.framework import tf
from fundus_converters.onnx import to_onnx
from fundus_converters.operators import OPERATORS, apply, untrainable
from fundus_converters.quantize import quantize
from fundus_converters.tflite import convert_graph, to_tflite, trace
from fundus_runtime.backends.litert import LiteRTSession
from fundus_runtime.backends.onnx import OnnxSession

OUTPUTS = ["scores", "maps", "masks"]
UNSEEN = [draw(np.random.default_rng(1000 + seed)) for seed in range(24)]


@pytest.fixture(scope="module")
def network():
    """The shape of the built-in networks: scaled pixels, an inverted residual, maps, scores and masks."""
    keras = KERAS[2]
    layers, pixels = keras.layers, keras.Input((32, 32, 3))
    keras.utils.set_random_seed(0)

    def norm(x):
        spread = keras.initializers.RandomUniform(0.5, 3)
        return layers.BatchNormalization(gamma_initializer=spread, beta_initializer="random_normal")(x)

    x = layers.Rescaling([1 / 58, 1 / 57, 1 / 56], [-2.1, -2.0, -1.8])(layers.ZeroPadding2D(1)(pixels))
    x = norm(layers.Dense(8, use_bias=False)(layers.ReLU(6)(norm(layers.Conv2D(8, 3, 2)(x)))))
    wide = layers.ReLU(6)(norm(layers.DepthwiseConv2D(3, padding="same")(layers.Dense(24, "relu")(x))))
    features = x + norm(layers.Conv2D(8, 1)(wide))
    maps = layers.Conv2D(3, 1)(features)
    scores = layers.GlobalAveragePooling2D()(maps) + layers.Flatten()(layers.MaxPooling2D(16)(maps))
    masks = layers.Conv2D(1, 1)(layers.UpSampling2D(interpolation="bilinear")(features))
    return to_tflite(
        keras.Model(pixels, {"scores": scores, "maps": maps, "masks": masks, "features": features})
    )


def distance(network, session):
    teacher = LiteRTSession(network, 1)
    return np.mean([qat.distance(teacher.run(one, OUTPUTS), session.run(one, OUTPUTS)) for one in UNSEEN])


def test_scaling_and_batch_norm_are_folded_away(network):
    flat = FlatModel(network)
    kinds = [flat.kind(operator) for operator in flat.operators]
    assert kinds.count("ADD") == 2 and not {"MUL", "FULLY_CONNECTED"} & {*kinds}


def test_training_brings_full_int8_nearer_to_the_float_network(network):
    plain, trained = quantize(network, draw, method="post-training"), quantize(network, draw, steps=30)
    assert (plain.method, trained.method, trained.precision) == ("post-training", "qat", "int8")
    session, flat = LiteRTSession(trained.content, 1), FlatModel(trained.content)
    assert distance(network, session) < 0.9 * distance(network, LiteRTSession(plain.content, 1))
    assert not flat.activations() and not session.fallback_operators()
    assert flat.quantization(flat.inputs["pixels"]) == (1.0, -128)
    assert flat.quantization(flat.outputs["masks"])[0] == pytest.approx(16 / 255)
    scale, zero = flat.quantization(flat.outputs["scores"])
    assert (127 - zero) * scale > 5.9, "a finding that no picture had must have room to be positive"
    kernels = [one.inputs[1] for one in flat.operators if flat.kind(one) == "DEPTHWISE_CONV_2D"]
    assert [len(flat.tensors[kernel].quantization.scale) for kernel in kernels] == [24]

    twin = OnnxSession(to_onnx(trained.content), 1)
    assert distance(network, twin) < 1.2 * distance(network, session)
    assert not {"Conv", "Pad"} & {name for name, _ in twin.trace()}


@pytest.mark.parametrize("method", ["float32", "float16", "post-training"])
def test_every_file_has_a_signature(network, method):
    from ai_edge_litert.interpreter import Interpreter

    content = quantize(network, draw, method=method).content
    assert Interpreter(model_content=content).get_signature_list() == {
        "serving_default": {"inputs": ["pixels"], "outputs": ["features", "maps", "masks", "scores"]}
    }
    assert distance(network, LiteRTSession(content, 1)) < (0.1 if method == "post-training" else 1e-3)
    flat = FlatModel(content)
    if method == "float16":
        assert np.float16 in map(flat.dtype, range(len(flat.tensors)))
    largest = max((flat.constant(t) for t in range(len(flat.tensors))), key=lambda values: np.size(values))
    assert content.index(largest.tobytes()) % 16 == 0


def test_a_graph_that_cannot_be_trained_gets_post_training_int8_and_says_so():
    keras = KERAS[3]
    pixels = keras.Input((32, 32, 3))
    x = keras.ops.sin(keras.layers.Conv2D(4, 3)(keras.layers.Rescaling(1 / 255)(pixels)))
    network = to_tflite(keras.Model(pixels, {"scores": keras.layers.GlobalAveragePooling2D()(x)}))
    made = quantize(network, draw)
    assert made.method == "post-training" and "SIN" in made.note
    wanted, found = (LiteRTSession(one, 1).run(UNSEEN[0], ["scores"]) for one in (network, made.content))
    assert np.allclose(wanted["scores"], found["scores"], atol=0.06)
    with pytest.raises(ConversionError, match=r"SIN.*--method post-training"):
        quantize(network, draw, method="qat")


def test_each_operator_computes_what_litert_does_on_a_whole_batch():
    random = np.random.default_rng(0)

    def weights(*shape):
        return random.normal(size=shape).astype(np.float32) / 2

    prelu = KERAS[2].layers.PReLU("random_normal", shared_axes=(1, 2))

    def everything(x):
        y = tf.nn.relu6(tf.nn.conv2d(x, weights(3, 3, 3, 4), 2, "SAME") + weights(4))
        y = tf.nn.depthwise_conv2d(y, weights(3, 3, 4, 2), [1] * 4, "SAME")
        square = [(0, 0), (1, 0), (0, 1), (0, 0)]
        parts = [
            tf.nn.conv2d_transpose(y, weights(2, 2, 3, 8), (1, 8, 8, 3), 2),
            tf.nn.conv2d(x, weights(3, 3, 3, 2), 1, "SAME", dilations=2),
            tf.nn.max_pool2d(x, 3, 2, "SAME") - tf.nn.avg_pool2d(x, 3, 2, "SAME"),
            tf.image.resize(y, (7, 9)),
            tf.image.resize(y, (8, 8), "nearest"),
            tf.pad(x, square) * tf.pad(x, square, constant_values=2),
            tf.tile(tf.transpose(x[:, 1:7:2, :-1], (0, 2, 1, 3)), (1, 2, 1, 1)),
            tf.reduce_mean(x, (1, 2)) + tf.reduce_sum(x, (1, 2)) + tf.reduce_max(x, (1, 2)),
            tf.math.log(tf.nn.softmax(tf.reshape(y, (1, -1)) @ weights(128, 5)) + 0.1),
            tf.maximum(x, -x) + tf.minimum(x, 2 * x),
            x * tf.nn.relu6(x + 3) * (1 / 6),
            prelu(x),
            tf.clip_by_value(x, -1, 1),
            tf.maximum(tf.minimum(x, 1.0), 0.0),
            *(one(x) for one in (tf.sigmoid, tf.tanh, tf.nn.elu, tf.nn.leaky_relu, tf.nn.relu, tf.nn.relu6)),
        ]
        return {"all": tf.concat([tf.reshape(part, (1, -1)) for part in parts], 1)}

    flat, batch = convert_graph(trace(everything, (1, 8, 8, 3))), 4 * weights(2, 8, 8, 3)
    simplify(flat)
    assert not untrainable(flat)
    assert OPERATORS.keys() - set(map(flat.kind, flat.operators)) <= {"SQUEEZE", "EXPAND_DIMS", "RELU_0_TO_1"}
    values = dict.fromkeys(flat.inputs.values(), tf.constant(batch))
    for operator in flat.operators:
        inputs = [values.get(tensor, flat.constant(tensor)) for tensor in operator.inputs if tensor >= 0]
        values[operator.outputs[0]] = apply(flat, operator, inputs)
    session = LiteRTSession(flat.to_bytes(), 1)
    wanted = np.concatenate([session.infer([one[None]])[0] for one in batch])
    assert np.allclose(values[flat.outputs["all"]], wanted, atol=1e-3)
