"""One query: a whole screen for a bundle, or a file to the raw outputs for a bare network."""

import hashlib
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import cv2
import numpy as np

from fundus_runtime.backends import BACKENDS, Input, Session, open_model
from fundus_runtime.bench.accuracy import accuracy, bare_accuracy
from fundus_runtime.bench.measurement import Model, Placement
from fundus_runtime.bench.plan import Trial, bare_format
from fundus_runtime.data import Case
from fundus_runtime.errors import BackendError
from fundus_runtime.evaluation.metrics import Estimate
from fundus_runtime.evaluation.predictions import Prediction, Predictions
from fundus_runtime.photograph import open_photograph
from fundus_runtime.result import Result
from fundus_runtime.screener import Screener
from fundus_runtime.stopwatch import Stopwatch

_FREE_SIDE = 224  # for a picture's height and width, where the network leaves them open
_IMAGENET = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32) * 255  # means, deviations
# What a float network expects of its pixels: what to take from each byte, and then what to divide it by.
SCALES = {"0..255": (0, 1), "0..1": (0, 255), "-1..1": (127.5, 127.5), "imagenet": tuple(_IMAGENET)}

Answer = Result | np.ndarray | None  # a bundle's result, or the first output of a network that has labels


class Workload(Protocol):
    reads_photographs: bool

    def query(self, case: Case) -> tuple[Mapping[str, float], Answer]:
        """Milliseconds a stage, and what the model said."""

    def query_beside_others(self, case: Case) -> None:
        """A query on one thread. Several threads may call this at once."""

    def accuracy(self, answers: Sequence[tuple[Case, Answer]]) -> dict[str, Estimate]: ...

    def describe(self) -> tuple[Model, dict[str, Placement]]: ...


def load_workload(trial: Trial) -> Workload:
    options = {"delegate": trial.delegate, "delegate_options": trial.delegate_options}
    return BareNetwork(trial, options) if bare_format(trial.model) else Screening(trial, options)


class Screening:
    reads_photographs = True

    def __init__(self, trial: Trial, options: Mapping[str, Any]) -> None:
        if trial.shapes:
            raise BackendError("A bundle's networks have fixed shapes. Give shapes only for a bare network.")
        self._path = trial.model
        self.screener = Screener(trial.model, trial.backend, trial.threads, **options)

    def query(self, case: Case) -> tuple[Mapping[str, float], Result]:
        result = (self.screener.screen_disc if case.view == "disc" else self.screener.screen)(case.path)
        return result.timings, result

    def query_beside_others(self, case: Case) -> None:
        self.screener.try_screen(case.path, disc=case.view == "disc")

    def accuracy(self, answers: Sequence[tuple[Case, Answer]]) -> dict[str, Estimate]:
        rows = (Prediction(case, result) for case, result in answers if isinstance(result, Result))
        return accuracy(Predictions(self.screener.manifest, rows))

    def describe(self) -> tuple[Model, dict[str, Placement]]:
        bundle = self.screener.bundle
        stored = "+".join(sorted({network.precision for network in bundle.manifest.networks}))
        precision = BACKENDS[self.screener.backend].precision or stored
        with self.screener.sessions() as sessions:
            placements = {name: _placement(session) for name, session in sessions.items()}
        return Model(self._path.name, bundle.checksum, self._path.stat().st_size, precision), placements


class BareNetwork:
    """A network with one picture as its input gets photographs. Any other gets fixed random numbers."""

    def __init__(self, trial: Trial, options: Mapping[str, Any]) -> None:
        self._path, self._trial = trial.model, trial
        self._session = open_model(trial.model.read_bytes(), trial.backend, trial.threads, **options)
        self._own = threading.local()
        inputs = self._session.inputs
        shapes = trial.shapes or [default_shape(one) for one in inputs]
        if len(shapes) != len(inputs):
            names = ", ".join(one.name for one in inputs)
            raise BackendError(f"Give one shape for each of the network's inputs, in this order: {names}.")
        self._tensors = [random_tensor(one, shape) for one, shape in zip(inputs, shapes, strict=True)]
        self._channel_axis = _channel_axis(shapes[0]) if len(inputs) == 1 else None
        self.reads_photographs = self._channel_axis is not None
        if trial.labels and inputs[0].dtype.kind == "f" and not trial.scale:
            raise BackendError(
                f"{trial.model.name} takes floats, and its accuracy depends on their range. Pass --scale "
                f"with the one that it was trained on: {', '.join(SCALES)}."
            )

    def query(self, case: Case) -> tuple[Mapping[str, float], np.ndarray | None]:
        stopwatch = Stopwatch()
        outputs = self._session.infer(self._inputs(case, stopwatch))
        stopwatch.lap("network")
        return stopwatch.milliseconds, np.atleast_2d(outputs[0])[0].ravel() if self._trial.labels else None

    def query_beside_others(self, case: Case) -> None:
        if not hasattr(self._own, "session"):
            self._own.session = open_model(self._path.read_bytes(), self._trial.backend, 1)
        self._own.session.infer(self._inputs(case, Stopwatch()))

    def accuracy(self, answers: Sequence[tuple[Case, Answer]]) -> dict[str, Estimate]:
        if not self._trial.labels:
            return {}
        outputs = np.array([output for _, output in answers], float)
        if not np.isfinite(outputs).all():
            raise BackendError(f"{self._path.name} gives outputs that are no numbers. Check --scale.")
        return bare_accuracy([case for case, _ in answers], outputs, self._trial.labels, self._trial.normal)

    def describe(self) -> tuple[Model, dict[str, Placement]]:
        content = self._path.read_bytes()
        inputs = [f"{tensor.dtype} {'×'.join(map(str, tensor.shape))}" for tensor in self._tensors]
        model = Model(self._path.name, hashlib.sha256(content).hexdigest(), len(content), inputs=inputs)
        return model, {self._path.stem: _placement(self._session)}

    def _inputs(self, case: Case, stopwatch: Stopwatch) -> list[np.ndarray]:
        return [self._picture(case, stopwatch)] if self.reads_photographs else self._tensors

    def _picture(self, case: Case, stopwatch: Stopwatch) -> np.ndarray:
        assert self._channel_axis is not None
        batch, height, width, channels = np.moveaxis(self._tensors[0], self._channel_axis, 3).shape
        photograph = open_photograph(case.path)
        stopwatch.lap("read")
        pixels = photograph.decode(max(width / photograph.size[0], height / photograph.size[1]))
        stopwatch.lap("decode")
        pixels = cv2.resize(pixels, (width, height))
        tensor = self._session.inputs[0].encode(pixels if channels == 3 else pixels[..., 1:2])
        if self._trial.scale and tensor.dtype.kind == "f":
            offset, divisor = SCALES[self._trial.scale]
            tensor = ((tensor - offset) / divisor).astype(tensor.dtype, copy=False)[..., :channels]
        tensor = np.ascontiguousarray(np.moveaxis(tensor, 3, self._channel_axis).repeat(batch, axis=0))
        stopwatch.lap("preprocess")
        return tensor


def _placement(session: Session) -> Placement:
    return Placement(session.accelerator(), dict(Counter(session.fallback_operators())))


def _channel_axis(shape: Sequence[int | None]) -> int | None:
    return next((axis for axis in (3, 1) if len(shape) == 4 and shape[axis] in (1, 3)), None)


def default_shape(one: Input) -> tuple[int, ...]:
    free = 1 if _channel_axis(one.shape) is None else _FREE_SIDE
    return tuple(side or (free if axis else 1) for axis, side in enumerate(one.shape))


def random_tensor(one: Input, shape: Sequence[int]) -> np.ndarray:
    """Floats lie between 0 and 1. Wide integers are usually indices, so they come out as zero."""
    random = np.random.default_rng(0)
    values = random.integers(256, size=shape) if one.dtype.itemsize == 1 else random.random(shape)
    return values.astype(one.dtype)
