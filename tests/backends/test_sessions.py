"""Also run on emulated processors by scripts/check-emulated, so nothing here starts a process."""

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from backends.graphs import onnx_int8_convolution, onnx_relu, tflite_chain

from fundus_runtime.backends import choose_backend, open_model, open_session
from fundus_runtime.backends.float_graph import float_graph
from fundus_runtime.backends.onnx import LARGEST_SUMS, OnnxSession, sums_saturate
from fundus_runtime.bundle import load_bundle
from fundus_runtime.errors import BackendError


@pytest.fixture(scope="module")
def bundle():
    return load_bundle()


@pytest.fixture(scope="module")
def smallest(bundle):
    """The smallest network's name, test input and test vector."""
    name = min(bundle.manifest.networks, key=lambda network: network.size).name
    vector = bundle.manifest.test_vectors["networks"][name]
    picture = cv2.imdecode(np.frombuffer(bundle.files[vector["input"]], np.uint8), cv2.IMREAD_COLOR)
    return name, cv2.cvtColor(picture, cv2.COLOR_BGR2RGB), vector


def test_the_largest_int8_sums_do_not_saturate():
    session = OnnxSession(onnx_int8_convolution(np.full((16, 64), 127), np.ones(16), 10_000, 0), 1)
    scores = session.run(np.full((64, 4, 4), 255, np.uint8), ["scores"])["scores"]
    assert "QLinearConv" in dict(session.trace())
    assert np.abs(scores - 64 * 255 * 127).max() <= 10_000


def test_the_guard_against_saturation_is_on_just_where_it_is_needed():
    model = onnx_int8_convolution(np.full((16, 16), 127), np.ones(16), 10_000, 0)
    assert onnx.load(LARGEST_SUMS) == onnx.load_from_string(model)
    larger = onnx_int8_convolution(np.full((32, 64), -127), np.ones(32), 10_000, 255)
    [unguarded] = onnxruntime.InferenceSession(larger).run(None, {"pixels": np.full((1, 64, 4, 4), 255, "B")})
    assert sums_saturate() == (np.abs(unguarded + 64 * 255 * 127).max() > 10_000)


def test_both_formats_give_the_same_outputs(bundle, smallest):
    name, pixels, vector = smallest
    names = ["scores", "maps", "masks", "features"]
    litert, ort = (
        open_session(bundle, name, backend, 1).run(pixels, names) for backend in ("litert", "onnx")
    )
    for output in names:
        assert litert[output].dtype == ort[output].dtype == np.float32
        assert np.corrcoef(litert[output].ravel(), ort[output].ravel())[0, 1] > 0.98, output
    assert np.abs(ort["scores"] - vector["scores"]).max() <= vector["tolerance"]


def test_outputs_outlive_the_next_run(bundle, smallest):
    name, pixels, _ = smallest
    session = open_session(bundle, name, "litert", 1)
    first = session.run(pixels, ["maps"])["maps"]
    kept = first.copy()
    assert not np.array_equal(session.run(255 - pixels, ["maps"])["maps"], kept)
    assert np.array_equal(first, kept)


def test_xnnpack_takes_all_of_the_built_in_model(bundle):
    for network in bundle.manifest.networks:
        session = open_session(bundle, network.name, "litert", 1)
        assert (session.accelerator(), session.fallback_operators()) == ("XNNPACK", [])


def test_operators_that_xnnpack_leaves_are_named():
    split = open_model(tflite_chain(["RELU", "ZEROS_LIKE", "RELU", "LOG_SOFTMAX"]), "litert", 1)
    assert (split.accelerator(), split.fallback_operators()) == ("XNNPACK", ["ZEROS_LIKE", "LOG_SOFTMAX"])
    assert open_model(tflite_chain(["LOG_SOFTMAX"]), "litert", 1).accelerator() == "LiteRT's own kernels"


@pytest.mark.parametrize(
    ("backend", "model"), [("litert", tflite_chain(["RELU"], (1, -1, 3))), ("onnx", onnx_relu((1, "n", 3)))]
)
def test_free_sides_take_any_length_and_fixed_ones_do_not(backend, model):
    session = open_model(model, backend, 1)
    assert session.inputs[0].shape == (1, None, 3)
    values = np.linspace(-1, 1, 15, dtype=np.float32).reshape(1, 5, 3)
    assert np.array_equal(session.infer([values])[0], np.maximum(values, 0))
    with pytest.raises(BackendError):
        session.infer([np.zeros((1, 5, 4), np.float32)])


@pytest.mark.parametrize("backend", ["litert", "onnx"])
@pytest.mark.parametrize("model", [b"", b"not a network", b"\x1c\0\0\0TFL3" + bytes(8)])
def test_a_damaged_network_is_a_clear_error(backend, model):
    with pytest.raises(BackendError, match="cannot load the network"):
        open_model(model, backend, 1)


@pytest.mark.parametrize(
    ("backend", "model"), [("litert", tflite_chain(["RELU"])), ("onnx", onnx_relu((1, 8, 8, 3)))]
)
def test_a_missing_output_is_a_clear_error(backend, model):
    with pytest.raises(BackendError, match="maps"):
        open_model(model, backend, 1).run(np.zeros((8, 8, 3), np.uint8), ["scores", "maps"])


def test_an_unknown_backend_lists_the_known_ones():
    with pytest.raises(BackendError, match="litert, onnx, cuda, tensorrt"):
        choose_backend("npu")


@pytest.mark.parametrize("seed", range(5))
def test_the_float_graph_clips_where_int8_does_and_differs_only_by_rounding(seed):
    random = np.random.default_rng(seed)
    weights, scales = random.integers(-127, 128, (6, 8)), random.uniform(1e-4, 1e-3, 6)
    scale, zero = random.uniform(0.02, 0.1), random.integers(256)
    model = onnx_int8_convolution(weights, scales, scale, zero)
    pixels = random.integers(256, size=(8, 4, 4), dtype=np.uint8)
    unclipped = np.einsum("oi,ihw->ohw", weights * scales[:, None], pixels)
    expected = np.clip(unclipped, -zero * scale, (255 - zero) * scale)
    assert (expected != unclipped).any()
    exact, rounded = (
        OnnxSession(m, 1).run(pixels, ["scores"])["scores"] for m in (float_graph(model), model)
    )
    assert np.allclose(exact, expected, atol=1e-4)
    assert np.abs(exact - rounded).max() <= 0.501 * scale


def test_the_float_graph_of_a_real_network_replays_its_test_vector(bundle, smallest):
    name, pixels, vector = smallest
    graph = float_graph(bundle.network(name, "onnx"))
    parsed = onnx.load_from_string(graph)
    onnx.checker.check_model(parsed, full_check=True)
    assert not [node.op_type for node in parsed.graph.node if "uantize" in node.op_type]
    scores = OnnxSession(graph, 1).run(pixels, ["scores"])["scores"]
    assert np.abs(scores - vector["scores"]).max() <= vector["tolerance"]
    assert np.array_equal(OnnxSession(float_graph(graph), 1).run(pixels, ["scores"])["scores"], scores)
