"""A backend or delegate that was asked for runs, or says why not."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from backends.graphs import onnx_int8_convolution, onnx_relu, tflite_chain

from fundus_runtime.backends import BACKENDS, Backend, choose_backend, open_model
from fundus_runtime.backends.gpu import gpu_providers, prepare
from fundus_runtime.builtin import SAMPLE_PHOTOGRAPH
from fundus_runtime.bundle import load_bundle
from fundus_runtime.doctor import examine
from fundus_runtime.errors import BackendError
from fundus_runtime.screener import Screener

CHAIN = tflite_chain(["RELU", "TANH", "LOG_SOFTMAX"])
without_gpu = pytest.mark.skipif(
    "CUDAExecutionProvider" in onnxruntime.get_available_providers(), reason="this is onnxruntime's GPU build"
)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def gpu_build(monkeypatch):
    """Go on as if this onnxruntime had the GPU providers."""
    monkeypatch.setattr("fundus_runtime.backends.gpu.check", lambda backend: None)


@pytest.fixture(scope="module")
def delegate(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    library = tmp_path_factory.mktemp("delegate") / "libfirst.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("delegate.c")], check=True
    )
    return library


def python(code, *missing):
    hide = f"import sys; sys.modules.update(dict.fromkeys({missing!r}))\n"
    return subprocess.run([sys.executable, "-c", hide + code], capture_output=True, text=True)


def test_auto_is_litert_and_then_onnx():
    code = "from fundus_runtime.backends import choose_backend; print(choose_backend('auto'))"
    assert choose_backend("auto") == "litert"
    assert python(code, "ai_edge_litert").stdout == "onnx\n"
    assert "pip install ai-edge-litert" in python(code, "ai_edge_litert", "onnxruntime").stderr


def without(*endings):
    bundle = load_bundle()
    return replace(
        bundle, files={name: file for name, file in bundle.files.items() if not name.endswith(endings)}
    )


@pytest.mark.parametrize(
    ("ending", "able", "unable"), [(".tflite", "onnx", "litert"), ("disc.onnx", "litert", "onnx")]
)
def test_a_bundle_of_one_format_runs_on_the_backend_that_can(ending, able, unable):
    bundle = without(ending)
    assert choose_backend("auto", bundle) == able
    with pytest.raises(BackendError, match=f"Use --backend {able}"):
        Screener(bundle, unable)
    checks = {check.name: check.status for check in examine(bundle)}
    assert (checks[f"{able}: sample photograph"], checks[unable]) == ("ok", "absent")


def test_a_bare_network_chooses_by_its_format():
    assert [choose_backend("auto", kind) for kind in ("tflite", "onnx")] == ["litert", "onnx"]
    code = "from fundus_runtime.backends import choose_backend; choose_backend('auto', 'onnx')"
    assert 'pip install ".[onnx]"' in python(code, "onnxruntime").stderr


def test_networks_with_no_format_in_common_are_refused():
    with pytest.raises(BackendError, match="not all in any one format"):
        choose_backend("auto", without("disc.onnx", "fundus.tflite"))


def test_a_backend_is_one_file_and_one_entry(tmp_path, monkeypatch):
    (tmp_path / "npu.py").write_text(
        "from fundus_runtime.backends.litert import LiteRTSession\n"
        "def load(model, backend, threads): return LiteRTSession(model, threads)"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(BACKENDS, "npu", Backend("tflite", "npu", "pip install npu", ("npu",)))
    result = Screener(backend="npu").screen(SAMPLE_PHOTOGRAPH)
    assert (result.decision, result.model["backend"]) == ("no_referral", "npu")
    assert "npu: sample photograph" in [check.name for check in examine()]


def test_a_missing_onnxruntime_names_its_extra():
    code = "from fundus_runtime.backends import choose_backend; choose_backend('onnx')"
    assert 'pip install ".[onnx]"' in python(code, "onnxruntime").stderr


def test_loading_is_silent_and_leaves_standard_error_open():
    done = python("from fundus_runtime.screener import Screener; Screener(); print('after', file=sys.stderr)")
    assert (done.stdout, done.stderr) == ("", "after\n")


@without_gpu
@pytest.mark.parametrize("backend", ["cuda", "tensorrt"])
def test_a_gpu_backend_without_its_library_says_what_to_install(backend):
    with pytest.raises(BackendError, match=r'pip install "\.\[gpu\]"'):
        Screener(backend=backend)


@without_gpu
@pytest.mark.usefixtures("gpu_build")
@pytest.mark.filterwarnings("ignore:Specified provider")
@pytest.mark.parametrize("backend", ["cuda", "tensorrt"])
def test_a_provider_that_does_not_start_never_becomes_the_processor(backend):
    with pytest.raises(BackendError, match="needs an NVIDIA GPU"):
        open_model(onnx_relu((1, 3)), backend, 1)


def test_float_graphs_and_engines_are_cached_by_checksum(cache):
    one, other = (onnx_int8_convolution(np.full((2, 2), weight), np.ones(2), 1, 0) for weight in (1, 2))
    graph = prepare(one)
    (stored,) = cache.rglob("*.onnx")
    written = stored.stat().st_ino
    assert prepare(one) == stored.read_bytes() == graph != prepare(other)
    assert stored.stat().st_ino == written
    providers = [gpu_providers(model, "tensorrt") for model in (one, one, other)]
    assert list(providers[0]) == ["TensorrtExecutionProvider", "CUDAExecutionProvider"]
    engines = [each["TensorrtExecutionProvider"]["trt_engine_cache_path"] for each in providers]
    assert engines[0] == engines[1] != engines[2]


def test_the_float_graph_needs_no_writable_cache(cache):
    cache.write_text("a file in the folder's place")
    assert prepare(onnx_relu((1, 3)))


@pytest.mark.usefixtures("gpu_build")
def test_tensorrt_blames_its_cache_and_not_the_driver(cache):
    cache.write_text("a file in the folder's place")
    with pytest.raises(BackendError, match="Set XDG_CACHE_HOME") as refusal:
        open_model(onnx_relu((1, 3)), "tensorrt", 1)
    assert "driver" not in str(refusal.value)


@pytest.mark.parametrize(("take", "left"), [(1, ["TANH", "LOG_SOFTMAX"]), (3, [])])
def test_a_delegate_reports_what_it_left_even_if_xnnpack_took_that(delegate, take, left):
    session = open_model(CHAIN, "litert", 1, delegate=delegate, delegate_options={"take": str(take)})
    assert (session.accelerator(), session.fallback_operators()) == ("libfirst.so", left)


def test_a_delegate_in_the_current_folder_is_found_by_name(delegate, monkeypatch):
    monkeypatch.chdir(delegate.parent)
    assert open_model(
        CHAIN, "litert", 1, delegate=delegate.name, delegate_options={"take": "1"}
    ).accelerator()


@pytest.mark.parametrize(("options", "cause"), [({"take": "0"}, "took none"), ({}, "no device")])
def test_a_delegate_that_does_nothing_is_an_error(delegate, options, cause):
    with pytest.raises(BackendError, match=cause):
        open_model(CHAIN, "litert", 1, delegate=delegate, delegate_options=options)


@pytest.mark.parametrize("library", ["absent.so", __file__, np.random.mtrand.__file__])
def test_a_file_that_is_no_delegate_is_an_error(library):
    with pytest.raises(BackendError, match="Cannot load the delegate"):
        Screener(delegate=library)


def test_a_delegate_is_not_ignored_by_another_backend(delegate):
    with pytest.raises(BackendError, match="needs the litert backend"):
        Screener(backend="onnx", delegate=delegate)
