"""What a bundle says about itself. docs/bundles.md describes the stored form."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

from fundus_runtime.errors import BundleError
from fundus_runtime.preprocess import STEPS

FORMAT_VERSION = 2
MAX_INPUT_SIZE = 2048

# The score that a network with disc and cup masks gains from its cup-to-disc ratio. See `disc.cup_size`.
CUP_SIZE = "cup_size"

Role = Literal["retina", "defect", "finding", "detail", "side"]


@dataclass(frozen=True)
class Probe:
    """A score added to a finished network: a linear reading of its averaged `features` output."""

    weights: tuple[float, ...]
    bias: float

    @cached_property
    def _vector(self) -> np.ndarray:
        return np.array(self.weights, np.float32)

    def evidence(self, features: np.ndarray) -> np.ndarray:
        """A map whose mean is the score. Not by `@`, which would wake BLAS's threads."""
        return np.einsum("hwc,c->hw", features, self._vector) + self.bias


@dataclass(frozen=True)
class Network:
    """One network: what it looks at, and what its output channels mean."""

    name: str
    view: Literal["field", "disc"]
    size: int
    scores: tuple[str, ...]  # the channels of the `scores` and `maps` outputs
    masks: tuple[str, ...] = ()  # the channels of the `masks` output
    steps: tuple[str, ...] = ()  # names in preprocess.STEPS
    precision: str = "int8"
    probes: Mapping[str, Probe] = field(default_factory=dict)

    @property
    def measures_cup(self) -> bool:
        return "disc" in self.masks and "cup" in self.masks


@dataclass(frozen=True)
class Readout:
    """A calibrated probability: sigmoid(bias + sum of weight × score). Scores are named "network/score"."""

    weights: Mapping[str, float]
    bias: float = 0.0

    def probability(self, scores: Mapping[str, float]) -> float:
        logit = self.bias + sum(weight * scores[name] for name, weight in self.weights.items())
        return 0.5 + 0.5 * math.tanh(logit / 2)


@dataclass(frozen=True)
class Signal:
    """A yes-or-no answer. A finding refers, a defect asks for a retake, and a detail only describes.

    A side is the probability of a right eye.
    """

    name: str
    role: Role
    readouts: tuple[Readout, ...]  # the first whose networks all ran is used
    threshold: float = 0.5
    label: str = ""  # the label in data sets that it answers, where that is not its name
    title: str = ""  # what a person reads, where that is not its name
    of: str | None = None  # a detail of this finding is reported only when the finding is positive
    urgent: bool = False
    sensitivity: float | None = None  # of a finding at its threshold, where that was measured
    catch_all: bool = False  # "this is no healthy retina", so it is also positive beside named findings

    @property
    def answers(self) -> str:
        return self.label or self.name

    @property
    def words(self) -> str:
        return self.title or self.name.replace("_", " ")

    def readout(self, scores: Mapping[str, float]) -> Readout | None:
        return next((one for one in self.readouts if one.weights.keys() <= scores.keys()), None)


@dataclass(frozen=True)
class Mask:
    """A region: where a network's `masks` channel of this name is above zero."""

    name: str
    networks: tuple[str, ...]  # the first that ran is used
    of: str | None = None  # empty unless this finding is positive


@dataclass(frozen=True)
class Manifest:
    name: str
    networks: tuple[Network, ...]
    signals: tuple[Signal, ...]
    masks: tuple[Mask, ...] = ()
    needs_colour: bool = True
    needs_disc: bool = True  # a photograph that misses the disc is never cleared
    min_field: int = 200  # pixels across; a smaller retina is never cleared
    disc_crop: float = 1.7  # side of the disc networks' crop, in disc diameters
    card: Mapping[str, Any] = field(default_factory=dict)
    test_vectors: Mapping[str, Any] = field(default_factory=dict)

    @property
    def findings(self) -> tuple[Signal, ...]:
        return tuple(signal for signal in self.signals if signal.role == "finding")

    def network(self, name: str) -> Network:
        return next(network for network in self.networks if network.name == name)

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT_VERSION, **asdict(self)}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Manifest":
        """Raises KeyError, TypeError or ValueError if it is malformed."""
        fields = dict(stored)
        if (version := fields.pop("format")) > FORMAT_VERSION:
            raise BundleError(
                f"it has format {version}, and this Fundus Edge reads up to {FORMAT_VERSION}. "
                "Upgrade Fundus Edge"
            )
        fields["networks"] = tuple(map(_network, fields["networks"]))
        fields["signals"], fields["masks"] = signals_from_dicts(fields["signals"], fields["masks"])
        return cls(**fields)

    def __post_init__(self) -> None:
        scores = {f"{net.name}/{name}" for net in self.networks for name in (*net.scores, *net.probes)}
        scores |= {f"{net.name}/{CUP_SIZE}" for net in self.networks if net.measures_cup}
        channels = {(net.name, name) for net in self.networks for name in net.masks}
        findings = {signal.name for signal in self.findings}
        for net in self.networks:
            _require(net.view in ("field", "disc") and 0 < net.size <= MAX_INPUT_SIZE, f"input of {net.name}")
            _require(set(net.steps) <= STEPS.keys(), f"preprocessing of {net.name}")
        for signal in self.signals:
            _require(signal.role in get_args(Role) and 0 <= signal.threshold <= 1, f"signal {signal.name}")
            _require(bool(signal.readouts) and signal.of in {None, *findings}, f"signal {signal.name}")
            for one in signal.readouts:
                finite = math.isfinite(one.bias + sum(one.weights.values()))
                _require(finite and one.weights.keys() <= scores, f"readout of {signal.name}")
        for mask in self.masks:
            _require({(net, mask.name) for net in mask.networks} <= channels, f"mask {mask.name}")
        _require(len({signal.name for signal in self.signals}) == len(self.signals), "list of signals")
        _require({"retina", "defect"} <= {signal.role for signal in self.signals}, "retina and quality gate")
        _require(bool(findings), "list of findings")


def signals_from_dicts(
    signals: Iterable[Mapping[str, Any]], masks: Iterable[Mapping[str, Any]]
) -> tuple[tuple[Signal, ...], tuple[Mask, ...]]:
    return tuple(map(_signal, signals)), tuple(Mask(**_tuples(mask)) for mask in masks)


def _require(sound: bool, part: str) -> None:
    if not sound:
        raise ValueError(f"the manifest's {part} is missing or wrong")


def _tuples(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()}


def _network(stored: Mapping[str, Any]) -> Network:
    probes = {name: Probe(**_tuples(probe)) for name, probe in stored["probes"].items()}
    return Network(**_tuples({**stored, "probes": probes}))


def _signal(stored: Mapping[str, Any]) -> Signal:
    return Signal(**_tuples({**stored, "readouts": [Readout(**one) for one in stored["readouts"]]}))
