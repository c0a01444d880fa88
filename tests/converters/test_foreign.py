"""Every kind of model file gives the probabilities that its own library gives."""

import cv2
import numpy as np
import pytest
from converters.models import KERAS, classifier, onnx_classifier, softmax, tflite_of
from converters.scars import draw

from fundus_converters.errors import ConversionError
from fundus_converters.foreign import adapt, open_model, understand
from fundus_converters.framework import tf
from fundus_converters.onnx import to_onnx
from fundus_runtime import backends

PICTURES = [draw(np.random.default_rng(seed)) for seed in range(6)]
BYTES = np.float32(PICTURES)
CLASSES = ["healthy", "scar", "blot"]
IMAGENET = (BYTES / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)


def probabilities(source, labels=CLASSES, scale="0..1", *, onnx_too=False, size=None, output=None, **options):
    """By name, what the adapted network gives for each picture."""
    model = open_model(source, size=size, output=output)
    contract = understand(model, labels, scale, PICTURES, labelled={"scar", "blot"}, **options)
    content, name = adapt(model, contract, PICTURES[:2]), contract.output_name
    files = {model.format: content} | ({"onnx": to_onnx(content)} if onnx_too else {})
    sessions = [
        backends.open_model(file, backends.choose_backend("auto", kind), 1) for kind, file in files.items()
    ]
    first, *others = ([session.run(pixels, [name])[name] for pixels in PICTURES] for session in sessions)
    for other in others:
        assert np.abs(np.tanh(first) - np.tanh(other)).mean() < (0.05 if model.is_quantized else 0.001)
    return dict(
        zip(contract.head.names, np.moveaxis(0.5 + 0.5 * np.tanh(np.array(first) / 2), -1, 0), strict=True)
    )


def assert_close(found, tolerance=1e-3, **wanted):
    assert found.keys() == wanted.keys()
    for name, values in wanted.items():
        assert np.ptp(values) > 4 * tolerance, (
            "the model must tell the pictures apart for this to mean anything"
        )
        assert np.abs(found[name] - values).max() < tolerance


@pytest.mark.parametrize(
    ("version", "name"),
    [(3, "m.keras"), (3, "m.h5"), (2, "m.keras"), (2, "m.h5"), (3, "saved"), (2, "saved")],
)
def test_each_keras_file_with_a_nested_model_and_a_bare_sum(tmp_path, version, name):
    # Keras 3 cannot read a bare sum back from its own .h5 file.
    layer = {"add": lambda *terms: KERAS[3].layers.Add()(terms)} if (version, name) == (3, "m.h5") else {}
    model = classifier(KERAS[version], 3, "softmax", **layer)
    (model.export if (version, name) == (3, "saved") else model.save)(str(tmp_path / name))
    wanted = np.array(model(BYTES / 255))
    assert_close(probabilities(tmp_path / name), scar=wanted[:, 1], blot=wanted[:, 2])


@pytest.mark.parametrize("version", KERAS)
def test_a_model_trained_in_mixed_precision(tmp_path, version):
    keras = KERAS[version]
    keras.mixed_precision.set_global_policy("mixed_float16")
    try:
        model = classifier(keras, 3, "sigmoid")
    finally:
        keras.mixed_precision.set_global_policy("float32")
    model.save(tmp_path / "m.keras")
    wanted = np.array(model(BYTES / 255))
    assert_close(probabilities(tmp_path / "m.keras"), 0.02, scar=wanted[:, 1], blot=wanted[:, 2])


@pytest.mark.parametrize("kind", ["float32", "float16", "weights only", "int8", "uint8"])
def test_each_kind_of_tflite_file(tmp_path, kind):
    model = classifier(KERAS[2], 3, "softmax")
    (tmp_path / "m.tflite").write_bytes(tflite_of(model, kind, BYTES / 255))
    wanted, quantized = np.array(model(BYTES / 255)), kind.endswith("int8")
    found = probabilities(tmp_path / "m.tflite", onnx_too=True)
    assert_close(found, 0.05 if quantized else 0.02, scar=wanted[:, 1], blot=wanted[:, 2])


@pytest.mark.parametrize(
    ("scale", "channels", "inputs"),
    [
        ("-1..1", None, BYTES / 127.5 - 1),
        ("0..255", None, BYTES),
        ("imagenet", "bgr", IMAGENET[..., ::-1]),
        ("caffe", None, BYTES[..., ::-1] - (103.939, 116.779, 123.68)),
        ("0..1", "green", BYTES[..., 1:2] / 255),
        ("0..1", None, np.array([cv2.resize(one, (32, 24)) for one in BYTES / 255])),
    ],
    ids=["-1..1", "bytes", "imagenet bgr", "caffe", "green", "oblong"],
)
def test_each_input_in_keras_and_in_onnx(tmp_path, scale, channels, inputs):
    inputs = inputs.astype(np.float32)
    model = classifier(KERAS[3], 1, "sigmoid", inputs)
    assert_close(probabilities(model, ["scar"], scale, channels=channels), scar=np.array(model(inputs))[:, 0])
    logits = onnx_classifier(tmp_path / "m.onnx", 3, "Softmax", inputs)
    wanted = softmax(logits)
    found = probabilities(tmp_path / "m.onnx", scale=scale, channels=channels)
    assert_close(found, scar=wanted[:, 1], blot=wanted[:, 2])


def test_a_model_of_bytes_at_any_size_with_several_outputs():
    keras = KERAS[3]
    pixels, inner = keras.Input((None, None, 3), dtype="uint8"), classifier(keras, 1, "sigmoid", size=None)
    answer = inner(keras.layers.Rescaling(1 / 255)(pixels))
    model = keras.Model(pixels, {"scar": answer, "other": 1 - answer})
    with pytest.raises(ConversionError, match="--size"):
        open_model(model)
    with pytest.raises(ConversionError, match="--output"):
        open_model(model, size=32)
    found = probabilities(model, ["scar"], "0..255", size=32, output="scar")
    assert_close(found, scar=np.array(inner(BYTES / 255))[:, 0])


def test_a_tflite_file_of_any_size_with_its_channels_first(tmp_path):
    keras = KERAS[2]
    inner, pixels = classifier(keras, 1, "sigmoid", size=None), keras.Input((3, None, None))
    model = keras.Model(pixels, inner(keras.layers.Permute((2, 3, 1))(pixels)))
    (tmp_path / "m.tflite").write_bytes(tflite_of(model, "float32"))
    assert_close(
        probabilities(tmp_path / "m.tflite", ["scar"], size=32), scar=np.array(inner(BYTES / 255))[:, 0]
    )


@pytest.mark.parametrize("opset", [11, 17])
def test_logits_are_asked_about_unless_their_meaning_is_certain(tmp_path, opset):
    path = tmp_path / "m.onnx"
    logits = onnx_classifier(path, 3, None, BYTES / 255, opset)
    with pytest.raises(ConversionError, match="--activation softmax"):
        probabilities(path)
    with pytest.raises(ConversionError, match="no probabilities"):
        probabilities(path, activation="none")
    wanted = softmax(logits)
    assert_close(probabilities(path, activation="softmax"), scar=wanted[:, 1], blot=wanted[:, 2])
    wanted = 1 / (1 + np.exp(-logits))
    assert_close(probabilities(path, activation="sigmoid"), scar=wanted[:, 1], blot=wanted[:, 2])

    logits = onnx_classifier(path, 2, None, BYTES / 255, opset)
    assert_close(probabilities(path, ["scar", "normal"]), scar=softmax(logits)[:, 0])
    logits = onnx_classifier(path, 3, "Softmax", BYTES / 255, opset)
    assert_close(probabilities(path, ["normal", "ignore", "scar"]), scar=softmax(logits)[:, 2])
    with pytest.raises(ConversionError, match="ends in a softmax"):
        probabilities(path, activation="sigmoid")


def test_probabilities_that_end_in_no_activation():
    keras = KERAS[2]
    for activation, options in (("softmax", {}), ("sigmoid", {"activation": "none"})):
        inner = classifier(keras, 3, activation)
        model = keras.Model(inner.input, 0.9 * inner.output + 0.1 / 3)
        wanted = np.array(model(BYTES / 255))
        assert_close(probabilities(model, onnx_too=True, **options), scar=wanted[:, 1], blot=wanted[:, 2])
    with pytest.raises(ConversionError, match="--activation"):
        probabilities(model)


def test_a_segmenters_disc_is_its_rim_and_its_cup(tmp_path):
    keras = KERAS[3]
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [keras.Input((32, 32, 3)), keras.layers.Conv2D(3, 3, 2, "same", activation="softmax")]
    )
    wanted, labels = np.array(model(BYTES / 255)), ["background", "disc", "cup"]
    assert_close(probabilities(model, labels, onnx_too=True), disc=1 - wanted[..., 0], cup=wanted[..., 2])
    logits = onnx_classifier(tmp_path / "m.onnx", 3, "Sigmoid", BYTES / 255, pooled=False)
    wanted = 1 / (1 + np.exp(-logits))
    assert_close(probabilities(tmp_path / "m.onnx", labels), disc=wanted[..., 1], cup=wanted[..., 2])


def test_what_cannot_be_converted_is_explained(tmp_path):
    keras = KERAS[2]
    model = classifier(keras, 3, "softmax")
    model.save_weights(tmp_path / "weights.h5")
    model.save(tmp_path / "cut.keras")
    files = {
        "cut.keras": (tmp_path / "cut.keras").read_bytes()[:999],
        "cut.tflite": tflite_of(model, "float32")[:999],
        "cut.onnx": b"\x08\x08\x12\x7fpytorch",
        "empty.h5": b"",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(ConversionError, match=name):
            open_model(tmp_path / name)
    two = [keras.Input((32, 32, 3)), keras.Input((32, 32, 3))]
    for source, message in {
        tmp_path / "weights.h5": "only weights",
        tmp_path / "absent.keras": "no model at",
        keras.Model(two, model(two[0]) + model(two[1])): "2 inputs",
        keras.Model(model.input, tf.argmax(model.output, 1)): "class numbers",
        classifier(keras, 2, "softmax"): "2 outputs, but --labels names 3",
        classifier(keras, 3, "softmax", BYTES[..., :1]): "--channels green or grey",
    }.items():
        with pytest.raises(ConversionError, match=message):
            probabilities(source)
