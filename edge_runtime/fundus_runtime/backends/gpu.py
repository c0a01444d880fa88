"""NVIDIA GPUs through onnxruntime. Option names are those of its CUDA and TensorRT providers' docs."""

import hashlib
import os
import sys
import tempfile
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

import onnxruntime

from fundus_runtime.backends.onnx import OnnxSession
from fundus_runtime.errors import BackendError
from fundus_runtime.files import replacing

# Raise it when float_graph.py changes its output, so that cached graphs are made again.
_FLOAT_GRAPH_VERSION = 1
_PROVIDERS = {"cuda": "CUDAExecutionProvider", "tensorrt": "TensorrtExecutionProvider"}
_NEEDS = {"cuda": "CUDA and cuDNN", "tensorrt": "CUDA, cuDNN and TensorRT"}


def check(backend: str) -> None:
    if _PROVIDERS[backend] not in onnxruntime.get_available_providers():
        raise ImportError(f"this build of onnxruntime has no {_PROVIDERS[backend]}")


def prepare(model: bytes) -> bytes:
    """The float form of an int8 graph, derived once for each checksum."""
    path = _folder(model) / f"float-{_FLOAT_GRAPH_VERSION}.onnx"
    with suppress(OSError):
        return path.read_bytes()
    try:
        from fundus_runtime.backends.float_graph import float_graph
    except ImportError as error:
        raise BackendError(f"The GPU backends need the onnx package ({error}): pip install onnx") from error
    graph = float_graph(model)
    with suppress(OSError), replacing(path) as file:  # a read-only device derives it at each start
        file.write(graph)
    return graph


def gpu_providers(model: bytes, backend: str) -> dict[str, dict[str, Any]]:
    """The providers to try for each node, in order, with their options."""
    cuda: dict[str, dict[str, Any]] = {_PROVIDERS["cuda"]: {}}
    if backend == "cuda":
        return cuda
    # onnxruntime does not notice that an engine was built from other weights or by another version of itself.
    engines = _folder(model) / f"onnxruntime-{onnxruntime.__version__}"
    try:
        engines.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=engines).close()
    except OSError as error:
        raise BackendError(
            f"The tensorrt backend cannot keep its engines in {_cache()}: {error.strerror}. "
            "Set XDG_CACHE_HOME to a folder that this user can write to. In a systemd unit, add "
            "CacheDirectory=fundus-edge and Environment=XDG_CACHE_HOME=/var/cache."
        ) from error
    tensorrt = {
        "trt_fp16_enable": True,
        "trt_engine_cache_enable": True,
        "trt_engine_cache_path": str(engines),
        "trt_timing_cache_enable": True,
        "trt_timing_cache_path": str(engines),
    }
    return {_PROVIDERS["tensorrt"]: tensorrt, **cuda}


def load(model: bytes, backend: str, threads: int) -> OnnxSession:
    providers = gpu_providers(model, backend)
    if hasattr(onnxruntime, "preload_dlls"):  # from 1.21: finds NVIDIA's libraries where pip put them
        with redirect_stdout(sys.stderr):
            onnxruntime.preload_dlls()
    try:
        return OnnxSession(model, threads, providers)
    except BackendError as error:
        cause = str(error).strip().rstrip(".")
        stale = f" After upgrading TensorRT, delete {_folder(model)}." if backend == "tensorrt" else ""
        raise BackendError(
            f"The {backend} backend cannot run: {cause}. It needs an NVIDIA GPU and driver, "
            f"and the versions of {_NEEDS[backend]} that onnxruntime {onnxruntime.__version__} was built for "
            f"(see docs/devices.md).{stale}"
        ) from error


def _cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fundus-edge" / "gpu"


def _folder(model: bytes) -> Path:
    return _cache() / hashlib.sha256(model).hexdigest()
