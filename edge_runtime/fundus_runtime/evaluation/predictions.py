"""The table of predictions: a row for each photograph. Every figure and every threshold comes from it.

One rule says which rows a figure counts:

- A photograph is **unread** if its file cannot be opened or it shows no usable retina. It has no answers.
  The figures of findings, grades and masks leave it out and count it apart, so it is never a true negative.
- A **retake** that shows a retina has its answers, and those figures count it like any other photograph.
- The referral's figures count every file that opens. A retake, read or not, is neither referred nor cleared,
  so it lowers the sensitivity or the specificity.
- A photograph that is labelled unfit to grade measures only the gate.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from typing import overload

import numpy as np

from fundus_runtime.data import Case, load_mask
from fundus_runtime.decision import decide
from fundus_runtime.evaluation.metrics import dice
from fundus_runtime.evaluation.truth import true_label
from fundus_runtime.manifest import Manifest, Network, Readout, Signal
from fundus_runtime.parallel import map_in_order
from fundus_runtime.progress import progress_bar
from fundus_runtime.result import Result
from fundus_runtime.screener import Screener
from fundus_runtime.view import View

MASK_SIDE = 1024  # masks are compared with the longer side at most this many pixels
_CERTAIN = 20.0  # a logit
# What stands in for the parts of a bundle that a bare model lacks.
STAND_INS = (
    Signal("any_retina", "retina", (Readout({}, _CERTAIN),)),
    Signal("no_defect", "defect", (Readout({}, -_CERTAIN),)),
    Signal("no_finding", "finding", (Readout({}, -_CERTAIN),)),
)


@dataclass(frozen=True)
class Prediction:
    """One row: a labelled photograph and what the model made of it.

    Attributes:
        case: The photograph and its labels.
        result: The raw `scores` and the decision, without masks or maps.
        overlaps: The Dice of each mask that the case has drawn, whether or not its finding is positive.
    """

    case: Case
    result: Result
    overlaps: Mapping[str, float] = field(default_factory=dict)

    @property
    def is_read(self) -> bool:
        """Whether the model gave answers."""
        return bool(self.result.findings)


@dataclass(frozen=True)
class Column:
    """One signal, on the photographs that are labelled for it and that it read."""

    signal: Signal
    rows: list[Prediction]
    labels: np.ndarray
    probabilities: np.ndarray
    groups: np.ndarray
    unread: int  # labelled, but with no answer

    @property
    def predicted(self) -> np.ndarray:
        return self.probabilities >= self.signal.threshold

    @property
    def has_both_classes(self) -> bool:
        return bool(0 < self.labels.sum() < len(self.labels))

    def patients(self, label: bool) -> int:
        """How many patients have a photograph with this label."""
        return len(np.unique(self.groups[self.labels == label]))


class Predictions(Sequence[Prediction]):
    """Rows that were all decided under one manifest. Make one with `predict` or `from_scores`.

    Example:
        >>> validation = predict(Screener("model.fundus"), cases)
        >>> manifest = set_thresholds(validation, sensitivity=0.9)
        >>> compute_metrics(validation.under(manifest))["referral"]
    """

    def __init__(self, manifest: Manifest, rows: Iterable[Prediction]) -> None:
        self.manifest = manifest
        self._rows = tuple(rows)
        self.groups = np.array([row.case.group for row in self._rows], str)
        self._values: dict[tuple[str, object], np.ndarray] = {}

    @classmethod
    def from_scores(
        cls,
        signals: Sequence[Signal],
        cases: Sequence[Case],
        scores: Iterable[Mapping[str, float]],
        overlaps: Iterable[Mapping[str, float]] | None = None,
    ) -> "Predictions":
        """The table of a model that is no bundle yet, such as a float Keras model.

        Args:
            signals: What the scores mean. Without retina and defect signals, every photograph is gradable.
            cases: The photographs.
            scores: For each case, its logits by "network/score". Empty if the photograph was not read.
            overlaps: For each case, the Dice of each mask that it has drawn.
        """
        manifest = _bare_manifest(signals)
        results = (_from_scores(manifest, logits) for logits in scores)
        dices = [{}] * len(cases) if overlaps is None else overlaps
        return cls(manifest, (Prediction(*row) for row in zip(cases, results, dices, strict=True)))

    def under(self, manifest: Manifest) -> "Predictions":
        """The same scores, decided again. Nothing is screened.

        Args:
            manifest: One with the same networks. Its signals, readouts and thresholds may all differ.
        """
        return Predictions(manifest, (_decided(manifest, row) for row in self))

    def where(self, wanted: Callable[[Prediction], object]) -> "Predictions":
        """The rows for which `wanted(row)` is true."""
        return Predictions(self.manifest, filter(wanted, self))

    def group_by(self, key: Callable[[Prediction], str]) -> dict[str, "Predictions"]:
        """A table for each value of `key(row)`, in the order of the values."""
        rows = defaultdict(list)
        for row in self:
            rows[key(row)].append(row)
        return {name: Predictions(self.manifest, rows[name]) for name in sorted(rows)}

    def signal(self, name: str) -> Signal:
        """The manifest's signal of this name."""
        for signal in self.manifest.signals:
            if signal.name == name:
                return signal
        known = ", ".join(signal.name for signal in self.manifest.signals)
        raise ValueError(f"This model has no signal {name!r}. It has: {known}.")

    def probabilities(self, name: str) -> np.ndarray:
        """A signal's probability in every row; NaN where it gave no answer."""
        return self._by_row(name, _probability)

    def labels(self, name: str) -> np.ndarray:
        """A signal's true label in every row: 1, 0, or NaN where it is unknown."""
        return self._by_row(name, _label)

    def _by_row(self, name: str, value: Callable[[Signal, Prediction], float | None]) -> np.ndarray:
        if (name, value) not in self._values:
            signal = self.signal(name)
            self._values[name, value] = np.array([value(signal, row) for row in self], float)
        return self._values[name, value].copy()

    def column(self, name: str) -> Column:
        """A signal's labels and probabilities, in the rows that its figures count."""
        labels = self.labels(name)
        labelled = np.isfinite(labels)
        probabilities = self.probabilities(name) if labelled.any() else labels
        counted = labelled & np.isfinite(probabilities)
        return Column(
            self.signal(name),
            list(compress(self, counted.tolist())),
            labels[counted] == 1,
            probabilities[counted],
            self.groups[counted],
            int(labelled.sum() - counted.sum()),
        )

    def columns(self, role: str) -> list[Column]:
        """Of each signal with this role that some case is labelled for."""
        found = (self.column(signal.name) for signal in self.manifest.signals if signal.role == role)
        return [column for column in found if column.rows or column.unread]

    def dice(self, mask: str) -> np.ndarray:
        """A mask's Dice in every row; NaN where it was not drawn or read, and 0 if its finding was missed."""
        finding = next((one.of for one in self.manifest.masks if one.name == mask), None)

        def shown(row: Prediction) -> float:
            if not row.is_read or mask not in row.overlaps:
                return np.nan
            if finding is None:
                return row.overlaps[mask]
            answer = row.result.findings.get(finding)
            return row.overlaps[mask] if answer and answer.positive else 0.0

        return np.array([shown(row) for row in self], float)

    def __add__(self, other: "Predictions") -> "Predictions":
        """Both tables' rows under this one's manifest, as when the folds of a cross-validation are pooled."""
        return Predictions(self.manifest, [*self, *other.under(self.manifest)])

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Prediction]:
        return iter(self._rows)

    @overload
    def __getitem__(self, index: int) -> Prediction: ...
    @overload
    def __getitem__(self, index: slice) -> "Predictions": ...
    def __getitem__(self, index: int | slice) -> "Prediction | Predictions":
        if isinstance(index, slice):
            return Predictions(self.manifest, self._rows[index])
        return self._rows[index]


def predict(
    screener: Screener, cases: Sequence[Case], retouch: Callable[[Case, View], View] | None = None
) -> Predictions:
    """Screen labelled photographs on all cores.

    Args:
        screener: The bundle and its backend.
        cases: The photographs. Each gets a row, in this order, even if its file cannot be read.
        retouch: Is given each case and its decoded photograph, and returns what the networks are to read.

    Example:
        >>> predict(Screener(), labelled_cases("clinic")).probabilities("glaucoma")
    """

    def screen(case: Case) -> Prediction:
        own = partial(retouch, case) if retouch else None
        result = screener.try_screen(case.path, disc=case.view == "disc", eye=case.eye, retouch=own)
        return prediction_of(case, result)

    rows = []
    with progress_bar("Screening", len(cases)) as advance:
        for row in map_in_order(screen, cases, screener.workers):
            rows.append(row)
            advance()
    return Predictions(screener.manifest, rows)


def prediction_of(case: Case, result: Result) -> Prediction:
    """The row of a photograph that has been screened: its masks are compared, and then dropped."""
    overlaps = {}
    outlined = replace(result, regions=result.outlines)
    for name in outlined.regions:
        if case.masks.get(name):
            found = outlined.mask(name, min(1.0, MASK_SIDE / max(result.size)))
            drawn = load_mask(case, name, (found.shape[1], found.shape[0]))
            if drawn.any():
                overlaps[name] = dice(found, drawn)
    return Prediction(case, replace(result, regions={}, outlines={}, activations={}, timings={}), overlaps)


def _label(signal: Signal, row: Prediction) -> bool | None:
    return true_label(signal, row.case)


def _probability(signal: Signal, row: Prediction) -> float:
    """Rounded as in a result, so that a figure and a decision never disagree at the threshold."""
    readout = signal.readout(row.result.scores) if row.result.scores else None
    if readout is None or not (row.is_read or signal.role == "retina"):
        return np.nan
    return round(readout.probability(row.result.scores), 4)


def _decided(manifest: Manifest, row: Prediction) -> Prediction:
    if not row.result.scores:
        return row
    verdict = decide(manifest, row.result.scores, row.result.pixel_defects)
    return replace(row, result=replace(row.result, **vars(verdict)))


def _from_scores(manifest: Manifest, logits: Mapping[str, float]) -> Result:
    if not logits:
        return Result("error", ("The model gave no scores",))
    scores = {name: float(logit) for name, logit in logits.items()}
    if not np.isfinite(list(scores.values())).all():
        raise ValueError(f"Scores must be finite logits, not {scores}.")
    return Result(**vars(decide(manifest, scores)), scores=scores)


def _bare_manifest(signals: Sequence[Signal]) -> Manifest:
    scores: dict[str, dict[str, None]] = defaultdict(dict)
    for score in (score for signal in signals for readout in signal.readouts for score in readout.weights):
        network, slash, name = score.partition("/")
        if not slash:
            raise ValueError(f'A score is named "network/score", not {score!r}.')
        scores[network][name] = None
    networks = tuple(Network(name, "field", 1, tuple(names)) for name, names in scores.items())
    roles = {signal.role for signal in signals}
    return Manifest("scores", networks, (*(one for one in STAND_INS if one.role not in roles), *signals))
