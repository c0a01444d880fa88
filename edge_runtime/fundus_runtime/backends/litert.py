"""TFLite files on LiteRT, or on tflite-runtime (its old name) where LiteRT has no wheel."""

import ctypes
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from fundus_runtime.backends.session import Input
from fundus_runtime.errors import BackendError
from fundus_runtime.libraries import NumpyMismatchError

_ONLY_OLD_NAME = not find_spec("ai_edge_litert") and find_spec("tflite_runtime")
_litert = import_module(f"{'tflite_runtime' if _ONLY_OLD_NAME else 'ai_edge_litert'}.interpreter")

_FIRST_FOR_NUMPY_2 = (2, 18)  # TensorFlow's release notes; the last tflite-runtime on PyPI is 2.14
_BANNER = b"INFO: Created TensorFlow Lite XNNPACK delegate for CPU.\n"
_first_load = threading.Lock()


def check(backend: str) -> None:
    """tflite-runtime imports under any numpy, and fails only when it loads a network."""
    if _ONLY_OLD_NAME and not np.__version__.startswith("1."):
        version = tuple(map(int, import_module("tflite_runtime").__version__.split(".")[:2]))
        if version < _FIRST_FOR_NUMPY_2:
            raise NumpyMismatchError("tflite-runtime")


def load(model: bytes, backend: str, threads: int, *delegation: Any) -> "LiteRTSession":
    return LiteRTSession(model, threads, *delegation)


class LiteRTSession:
    """Inputs and outputs go by the names of the file's signature, or by their own if it has none."""

    def __init__(
        self,
        model: bytes,
        threads: int,
        delegate: str | os.PathLike[str] | None = None,
        delegate_options: Mapping[str, str] | None = None,
    ) -> None:
        delegates = [] if delegate is None else [_load_delegate(os.fspath(delegate), delegate_options)]
        self._delegate = "XNNPACK" if delegate is None else Path(delegate).name
        try:
            self._interpreter = _litert.Interpreter(
                model_content=model, num_threads=threads, experimental_delegates=delegates
            )
            # XNNPACK takes what is left when tensors are allocated, and then looks like any other delegate.
            self._delegated_plan = self._plan() if delegates else None
            with _without_banner():
                self._interpreter.allocate_tensors()
        except (ValueError, RuntimeError) as error:
            raise BackendError(f"LiteRT cannot load the network with {self._delegate}: {error}") from error
        if self._delegated_plan is not None and "DELEGATE" not in self._delegated_plan:
            raise BackendError(
                f"The delegate {self._delegate} took none of the network's operators. "
                "Check its device and options, or leave it out to run on the processor."
            )
        details, self._outputs = self._ends()
        self.inputs = tuple(map(_input, details))
        self._indices = [detail["index"] for detail in details]
        self._shapes = [tuple(detail["shape"]) for detail in details]

    def run(self, pixels: np.ndarray, outputs: Sequence[str]) -> dict[str, np.ndarray]:
        if missing := set(outputs) - self._outputs.keys():
            raise BackendError(f"The network has no output named {min(missing)}. Export the bundle again.")
        self._invoke([self.inputs[0].encode(pixels)])
        return {name: self._real_values(self._outputs[name]) for name in outputs}

    def infer(self, tensors: Sequence[np.ndarray]) -> list[np.ndarray]:
        if (shapes := [tensor.shape for tensor in tensors]) != self._shapes:
            self._resize(shapes)
        self._invoke(tensors)
        return [self._interpreter.get_tensor(output["index"]) for output in self._outputs.values()]

    def accelerator(self) -> str:
        return self._delegate if "DELEGATE" in self._plan() else "LiteRT's own kernels"

    def fallback_operators(self) -> list[str]:
        return [name for name in self._delegated_plan or self._plan() if name != "DELEGATE"]

    def _ends(self) -> tuple[list[dict[str, Any]], dict[str, dict[str, Any]]]:
        """The inputs' details in the file's order, and the outputs' by name."""
        inputs, outputs = self._interpreter.get_input_details(), self._interpreter.get_output_details()
        if len(self._interpreter.get_signature_list()) == 1:
            signature = self._interpreter.get_signature_runner()
            inputs = _renamed(inputs, signature.get_input_details())
            outputs = _renamed(outputs, signature.get_output_details())
        return inputs, {output["name"]: output for output in outputs}

    def _invoke(self, tensors: Sequence[np.ndarray]) -> None:
        try:
            for index, tensor in zip(self._indices, tensors, strict=True):
                self._interpreter.set_tensor(index, tensor)
            self._interpreter.invoke()
        except (ValueError, RuntimeError) as error:
            raise BackendError(f"LiteRT cannot run the network: {error}") from error

    def _resize(self, shapes: list[tuple[int, ...]]) -> None:
        try:
            for index, shape in zip(self._indices, shapes, strict=True):
                self._interpreter.resize_tensor_input(index, shape, strict=True)
            self._interpreter.allocate_tensors()
        except (ValueError, RuntimeError) as error:
            raise BackendError(f"The network does not take inputs of shape {shapes}: {error}") from error
        self._shapes = shapes

    def _real_values(self, output: Mapping[str, Any]) -> np.ndarray:
        values = self._interpreter.tensor(output["index"])()[0, ...].astype(np.float32)
        scale, zero = output["quantization"]
        if scale:
            values -= zero
            values *= scale
        return values

    def _plan(self) -> list[str]:
        """The operators that really run.

        LiteRT lists every node of the file and then the delegates' nodes, which write the same tensors as
        those that they replace. So walk back from the outputs, through the last writer of each tensor.
        """
        nodes = self._interpreter._get_ops_details()
        writers = {int(tensor): node for node in nodes for tensor in node["outputs"]}
        needed = [output["index"] for output in self._interpreter.get_output_details()]
        running: dict[int, str] = {}
        while needed:
            node = writers.get(int(needed.pop()))
            if node and node["index"] not in running:
                running[node["index"]] = node["op_name"]
                needed.extend(node["inputs"])
        return [running[index] for index in sorted(running)]


def _renamed(tensors: list[dict[str, Any]], signature: Mapping[str, Any]) -> list[dict[str, Any]]:
    names = {detail["index"]: name for name, detail in signature.items()}
    return [tensor | {"name": names.get(tensor["index"], tensor["name"])} for tensor in tensors]


def _input(detail: Mapping[str, Any]) -> Input:
    shape = tuple(None if side < 0 else int(side) for side in detail["shape_signature"])
    return Input(detail["name"], shape, np.dtype(detail["dtype"]))


def _load_delegate(library: str, options: Mapping[str, str] | None) -> Any:
    # The loader searches the system's folders for a bare name, but not the current one.
    library = str(Path(library).resolve()) if Path(library).is_file() else library
    try:
        # Tried here first: LiteRT's wrapper prints a traceback when it is discarded half built.
        _ = ctypes.CDLL(library).tflite_plugin_create_delegate
        return _litert.load_delegate(library, options)
    except (OSError, AttributeError, ValueError) as error:
        raise BackendError(
            f"Cannot load the delegate {library}: {str(error).strip()}. "
            "Give the path of an external LiteRT delegate that was built for this device."
        ) from error


@contextmanager
def _without_banner() -> Iterator[None]:
    """Drop the line that LiteRT writes to standard error at its first load, and pass on anything else.

    Python has no access to LiteRT's log level, so this borrows the file descriptor, once in a process.
    """
    try:
        stderr = os.dup(2) if _first_load.acquire(blocking=False) else None
    except OSError:  # a service may have no standard error
        stderr = None
    if stderr is None:
        yield
        return
    reader, writer = os.pipe()
    os.dup2(writer, 2)
    os.close(writer)
    try:
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
        written = os.read(reader, 1 << 16)
        os.close(reader)
        if rest := written.replace(_BANNER, b""):
            os.write(2, rest)
