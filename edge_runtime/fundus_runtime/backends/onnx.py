"""ONNX files on onnxruntime."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from fundus_runtime.backends.session import Input
from fundus_runtime.errors import BackendError

_CPU = "CPUExecutionProvider"
_NUMPY_NAMES = {"float": "float32", "double": "float64"}
_ERRORS_ONLY = 3
# One int8 convolution whose weights are all 127. tests/backends/test_sessions.py holds its source.
LARGEST_SUMS = Path(__file__).with_name("largest_sums.onnx")

# For a program that imported onnxruntime before Fundus Edge could turn all of its telemetry off.
onnxruntime.disable_telemetry_events()


def load(model: bytes, backend: str, threads: int) -> "OnnxSession":
    return OnnxSession(model, threads)


@cache
def sums_saturate() -> bool:
    """Whether onnxruntime's fast int8 kernels give wrong sums on this processor.

    Without VNNI, x86 adds pairs of uint8 × int8 products in 16 bits. onnxruntime's guard against that does
    not ask about VNNI, and so would shut its fast kernels out on the processors where they are exact.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(LARGEST_SUMS.read_bytes(), options, providers=[_CPU])
    [pixels] = session.get_inputs()
    [sums] = session.run(None, {pixels.name: np.full(pixels.shape, 255, np.uint8)})
    return not np.allclose(sums, pixels.shape[1] * 255 * 127, rtol=0.05)


class OnnxSession:
    """`providers` maps each execution provider to its options. The first must start."""

    def __init__(
        self, model: bytes, threads: int, providers: Mapping[str, Mapping[str, Any]] | None = None
    ) -> None:
        self._model, self._threads = model, threads
        self._providers = providers or {_CPU: {}}
        self._session = self._open()
        self.inputs = tuple(map(_input, self._session.get_inputs()))
        self._last: Sequence[np.ndarray] | None = None

    def run(self, pixels: np.ndarray, outputs: Sequence[str]) -> dict[str, np.ndarray]:
        values = self._call(self._session, [self.inputs[0].encode(pixels)], list(outputs))
        return {
            name: value[0, ...].astype(np.float32, copy=False)
            for name, value in zip(outputs, values, strict=True)
        }

    def infer(self, tensors: Sequence[np.ndarray]) -> list[np.ndarray]:
        self._last = tensors
        return self._call(self._session, tensors)

    def accelerator(self) -> str:
        return self._session.get_providers()[0]

    def fallback_operators(self) -> list[str]:
        if len(self._session.get_providers()) == 1:
            return []
        return [operator for operator, provider in self.trace() if provider != self.accelerator()]

    def trace(self) -> list[tuple[str, str]]:
        """Each node's operator and provider after optimisation, from one profiled run of a second session."""
        blank = [np.zeros([side or 1 for side in one.shape], one.dtype) for one in self.inputs]
        with tempfile.TemporaryDirectory() as folder:
            session = self._open(profile=Path(folder, "trace"))
            self._call(session, self._last or blank)
            events = json.loads(Path(session.end_profiling()).read_bytes())
        kernels = [event["args"] for event in events if event["name"].endswith("_kernel_time")]
        return [(kernel["op_name"], kernel["provider"]) for kernel in kernels]

    def _open(self, profile: Path | None = None) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self._threads
        options.log_severity_level = _ERRORS_ONLY
        if sums_saturate():
            options.add_session_config_entry("session.x64quantprecision", "1")
        # Each network has its own threads, which would spin while the next stage needs their cores.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if profile:
            options.enable_profiling, options.profile_file_prefix = True, str(profile)
        wanted = next(iter(self._providers))
        try:
            session = onnxruntime.InferenceSession(
                self._model, options, providers=list(self._providers.items()), enable_fallback=False
            )
        except Exception as error:  # onnxruntime's errors share no narrower class
            raise BackendError(f"onnxruntime cannot load the network on {wanted}: {error}") from error
        # onnxruntime moves to the next provider if one fails to start or, unless told not to, to run.
        session.disable_fallback()
        if session.get_providers()[0] != wanted:
            raise BackendError(f"onnxruntime could not start {wanted}.")
        return session

    def _call(
        self,
        session: onnxruntime.InferenceSession,
        tensors: Sequence[np.ndarray],
        outputs: list[str] | None = None,
    ) -> list[np.ndarray]:
        # `run` copies the outputs to the host, so a GPU has finished when it returns.
        try:
            return session.run(
                outputs, {one.name: tensor for one, tensor in zip(self.inputs, tensors, strict=True)}
            )
        except Exception as error:
            raise BackendError(f"onnxruntime cannot run the network: {error}") from error


def _input(argument: Any) -> Input:
    element = argument.type.removeprefix("tensor(").removesuffix(")")
    try:
        dtype = np.dtype(_NUMPY_NAMES.get(element, element))
    except TypeError:
        raise BackendError(
            f"The input {argument.name} is a {argument.type}. Only numbers can be fed."
        ) from None
    shape = tuple(side if isinstance(side, int) and side > 0 else None for side in argument.shape)
    return Input(argument.name, shape, dtype)
