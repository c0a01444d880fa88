"""The one list of backends. The commands, `doctor` and `edge-bench` all read it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fundus_runtime.bundle import Format


@dataclass(frozen=True)
class Backend:
    """A way to run networks. Its module is imported only when the backend is asked for.

    The module defines `load(model, backend, threads)`, which takes a network's bytes, the backend's name
    and a number of threads, and returns a `Session`. It may also define `check(backend)`, which raises
    ImportError if the installed library cannot run it, and `prepare(model)`, which turns a bundle's
    network into the bytes to load.

    Attributes:
        format: Which of a bundle's files it runs.
        module: The module's full name.
        install: What to do when its library is missing.
        packages: The distributions whose versions a benchmark records.
        automatic: Whether "auto" may choose it. It tries these in the table's order.
        delegates: Whether `load` also takes `delegate` and `delegate_options`.
        gpu: Whether it runs on a GPU, whose sensors a benchmark then reads.
        precision: What it computes a bundle in, where that is not the bundle's own precision.
    """

    format: "Format"
    module: str
    install: str
    packages: tuple[str, ...]
    automatic: bool = False
    delegates: bool = False
    gpu: bool = False
    precision: str | None = None


_INSTALL_GPU = 'pip uninstall onnxruntime, then pip install ".[gpu]" (for a Jetson, see docs/devices.md)'

BACKENDS = {
    "litert": Backend(
        "tflite",
        "fundus_runtime.backends.litert",
        "pip install ai-edge-litert",
        ("ai-edge-litert", "tflite-runtime"),
        automatic=True,
        delegates=True,
    ),
    "onnx": Backend(
        "onnx", "fundus_runtime.backends.onnx", 'pip install ".[onnx]"', ("onnxruntime",), automatic=True
    ),
    "cuda": Backend(
        "onnx",
        "fundus_runtime.backends.gpu",
        _INSTALL_GPU,
        ("onnxruntime-gpu",),
        gpu=True,
        precision="float32",
    ),
    "tensorrt": Backend(
        "onnx",
        "fundus_runtime.backends.gpu",
        _INSTALL_GPU,
        ("onnxruntime-gpu", "tensorrt"),
        gpu=True,
        precision="float16",
    ),
}
