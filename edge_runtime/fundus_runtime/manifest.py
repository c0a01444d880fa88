"""What a bundle says about itself. docs/bundles.md describes the stored form."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import product
from typing import Any, Literal, get_args

import numpy as np

from fundus_runtime.errors import BundleError
from fundus_runtime.preprocess import STEPS
from fundus_runtime.typed_json import parse

FORMAT_VERSION = 2
MAX_INPUT_SIZE = 2048

# The score that a network with disc and cup masks gains from its cup-to-disc ratio. See `disc.cup_size`.
CUP_SIZE = "cup_size"

Role = Literal["retina", "defect", "finding", "detail", "side"]
# The square round the field, a square round the optic disc, or the whole picture squashed to a square.
NetworkView = Literal["field", "disc", "picture"]

# A card may hold anything, but these entries are read by programs as well as people.
_CARD: dict[str, Any] = {
    **dict.fromkeys(("summary", "method", "created"), str | None),
    **dict.fromkeys(("limits", "history", "outdated", "trained_on", "calibrated_on"), tuple[str, ...]),
    **dict.fromkeys(("data", "figures"), tuple[Mapping[str, Any], ...]),
    **dict.fromkeys(("evaluation", "parity"), Mapping[str, Any]),
}
_CARD_ROWS: dict[str, dict[str, Any]] = {
    "data": {"name": str, "photographs": int, "credit": str | None, "terms": str | None},
    "figures": {"measure": str, "value": float | None, "low": float | None, "high": float | None},
}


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
    """One network: what it looks at, and what its output channels mean.

    Whatever it was made from, it takes `pixels`, RGB from 0 to 255 in 1 × size × size × 3, and gives logits.
    """

    name: str
    view: NetworkView
    size: int
    scores: tuple[str, ...]  # the channels of the `scores` and `maps` outputs
    masks: tuple[str, ...] = ()  # the channels of the `masks` output
    steps: tuple[str, ...] = ()  # names in preprocess.STEPS
    precision: str = "int8"
    probes: Mapping[str, Probe] = field(default_factory=dict)
    maps: bool = True  # it has a `maps` output: where the evidence for each score lies
    features: bool = True  # it has a `features` output, which probes read

    @property
    def outputs(self) -> list[str]:
        """The names of the outputs in its files."""
        has = {"scores": self.scores, "maps": self.scores and self.maps, "masks": self.masks}
        return [name for name, present in {**has, "features": self.features}.items() if present]

    @property
    def score_names(self) -> list[str]:
        """Every score that a readout may weigh, as "network/score"."""
        measured = [CUP_SIZE] if self.measures_cup else []
        return [f"{self.name}/{name}" for name in (*self.scores, *self.probes, *measured)]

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

    @property
    def networks(self) -> set[str]:
        """The networks that any of its readouts weighs."""
        return {score.partition("/")[0] for readout in self.readouts for score in readout.weights}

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
    """What a bundle says about itself: its networks, and what their outputs mean."""

    name: str
    networks: tuple[Network, ...]
    signals: tuple[Signal, ...]
    masks: tuple[Mask, ...] = ()
    needs_colour: bool = True
    needs_disc: bool = True  # a photograph that misses the disc is never cleared
    min_field: int = 200  # pixels across; a smaller retina is never cleared
    disc_crop: float = 1.7  # side of the disc networks' crop, in disc diameters
    card: Mapping[str, Any] = field(default_factory=dict)
    test_vectors: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    @property
    def findings(self) -> tuple[Signal, ...]:
        return tuple(signal for signal in self.signals if signal.role == "finding")

    def network(self, name: str) -> Network:
        return next(network for network in self.networks if network.name == name)

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT_VERSION, **asdict(self)}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Manifest":
        """The manifest of any format up to today's.

        Raises:
            BundleError: Its format is a later one.
            ValueError: It is malformed. The message names the key.
        """
        fields = dict(stored)
        if (version := parse(int, fields.pop("format", None), "format")) > FORMAT_VERSION:
            raise BundleError(
                f"it has format {version}, and this Fundus Edge reads up to {FORMAT_VERSION}. "
                "Upgrade Fundus Edge"
            )
        manifest: Manifest = parse(cls, fields)
        _check_card(manifest.card)
        return manifest

    def __post_init__(self) -> None:
        for network in self.networks:
            _check_network(network)
        scores = {name for network in self.networks for name in network.score_names}
        findings = {signal.name for signal in self.findings}
        for signal in self.signals:
            _check_signal(signal, scores, findings)
        channels = {(network.name, name) for network in self.networks for name in network.masks}
        for mask in self.masks:
            for name in mask.networks:
                _require((name, mask.name) in channels, f"no network {name} gives the mask {mask.name}")
            _require(
                mask.of in {None, *findings}, f"the mask {mask.name} is of {mask.of}, which is no finding"
            )
        for kind, parts in (("networks", self.networks), ("signals", self.signals), ("masks", self.masks)):
            _require_distinct([part.name for part in parts], kind)
        roles = {signal.role for signal in self.signals}
        _require({"retina", "defect"} <= roles, "the gate needs a retina signal and a defect signal")
        _require(bool(findings), "there are no findings")
        _require(0.5 <= self.disc_crop <= 10, "disc_crop should be from 0.5 to 10")
        _require(self.min_field >= 0, "min_field should not be negative")


def signals_from_dicts(
    signals: Iterable[Mapping[str, Any]], masks: Iterable[Mapping[str, Any]]
) -> tuple[tuple[Signal, ...], tuple[Mask, ...]]:
    return parse(tuple[Signal, ...], list(signals), "signals"), parse(tuple[Mask, ...], list(masks), "masks")


def _check_card(card: Mapping[str, Any]) -> None:
    for key in _CARD.keys() & card.keys():
        parse(_CARD[key], card[key], f"card.{key}")
    for key, columns in _CARD_ROWS.items():
        for (number, row), (column, kind) in product(enumerate(card.get(key, ())), columns.items()):
            parse(kind, row.get(column), f"card.{key}[{number}].{column}")


def _check_network(network: Network) -> None:
    name = network.name
    _require(bool(name) and "/" not in name, f"{name!r} cannot name a network")
    _require(network.view in get_args(NetworkView), f"{name} has the unknown view {network.view}")
    _require(0 < network.size <= MAX_INPUT_SIZE, f"the size of {name} should be from 1 to {MAX_INPUT_SIZE}")
    for step in network.steps:
        _require(step in STEPS, f"the preprocessing of {name} has the unknown step {step}")
    _require(network.features or not network.probes, f"{name} has probes but no features")
    _require_distinct(network.score_names, f"scores of {name}")
    _require_distinct(list(network.masks), f"masks of {name}")


def _check_signal(signal: Signal, scores: set[str], findings: set[str]) -> None:
    name = f"the signal {signal.name}"
    _require(bool(signal.name), "a signal has no name")
    _require(signal.role in get_args(Role), f"{name} has the unknown role {signal.role}")
    for share in (signal.threshold, signal.sensitivity or 0):
        _require(0 <= share <= 1, f"the threshold and sensitivity of {name} should be from 0 to 1")
    _require(signal.of in {None, *findings}, f"{name} is of {signal.of}, which is no finding")
    _require(bool(signal.readouts), f"{name} has no readout")
    for readout in signal.readouts:
        _require(math.isfinite(readout.bias + sum(readout.weights.values())), f"{name} has no finite readout")
        for score in readout.weights:
            _require(score in scores, f"{name} reads {score}, which no network gives")


def _require_distinct(names: list[str], kind: str) -> None:
    for name, count in Counter(names).items():
        _require(count == 1, f"two {kind} are named {name}")


def _require(sound: bool, fault: str) -> None:
    if not sound:
        raise ValueError(fault)
