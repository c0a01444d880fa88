"""The parity gate: converted files must keep the float model's answers and decisions on real photographs."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fundus_converters.errors import ConversionError
from fundus_converters.sharing import shared_screeners
from fundus_runtime.bundle import Bundle
from fundus_runtime.data import Case
from fundus_runtime.evaluation.metrics import auc
from fundus_runtime.evaluation.predictions import Prediction, Predictions, prediction_of
from fundus_runtime.manifest import Manifest
from fundus_runtime.parallel import map_in_order
from fundus_runtime.progress import progress_bar
from fundus_runtime.reporting import Table, show
from fundus_runtime.result import Result

FLOAT = "float"
KEPT = 0.99  # of an AUC or a Dice
ENOUGH = 25  # positives and negatives, or masks. With fewer, one photograph moves a figure by a hundredth.
PROBABILITY_DISTANCE, MASK_DISTANCE = 0.03, 0.15
# Rounding moves some photographs across a threshold. The gate fails on evidence of a higher rate than this.
CHANGED_DECISIONS = 0.03
# A referral is clear if a finding has e times the odds of its threshold. One in 500 photographs may lose one.
_CLEAR_ODDS, LOST_REFERRALS = math.e, 0.002
_MASK_SIDE = 320


@dataclass(frozen=True)
class Row:
    """One measure of one output.

    Attributes:
        output: A signal, a mask, or "decision".
        measure: Such as "AUC".
        n: The photographs that it counts.
        values: By variant.
        limit: The most that it may be. None: it must keep 99% of the float model's value.
    """

    output: str
    measure: str
    n: int
    values: Mapping[str, float]
    limit: float | None = None

    def passes(self, variant: str) -> bool:
        if self.limit is not None:
            return self.values[variant] <= self.limit
        return self.values[variant] >= KEPT * self.values[FLOAT]

    @property
    def demand(self) -> str:
        return f"≥ {KEPT * self.values[FLOAT]:.3f}" if self.limit is None else f"≤ {self.limit:.3f}"


@dataclass(frozen=True)
class ParityReport:
    """Each variant beside the float model. Print it for the table.

    Attributes:
        rows: One for each output, and two for the decisions.
        shipped: The variants that are in the bundle, and so are judged.
        outside_xnnpack: By network, the operators that LiteRT's fast kernels do not take.
    """

    rows: tuple[Row, ...]
    shipped: tuple[str, ...]
    outside_xnnpack: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def failures(self) -> list[str]:
        return [
            f"{variant}: {row.output} {row.measure} {row.values[variant]:.3f}, where it must be {row.demand}"
            for row in self.rows
            for variant in self.shipped
            if not row.passes(variant)
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            "passed": not self.failures,
            "shipped": list(self.shipped),
            "rows": [
                {**vars(row), "values": {name: round(value, 4) for name, value in row.values.items()}}
                for row in self.rows
            ],
            "outside_xnnpack": dict(self.outside_xnnpack),
        }

    def __str__(self) -> str:
        variants = list(self.rows[0].values)
        cells = [
            [row.output, row.measure, str(row.n)]
            + [f"{row.values[name]:.3f}" + ("" if row.passes(name) else " (misses)") for name in variants]
            + [row.demand]
            for row in self.rows
        ]
        table = Table("Parity with the float model", ["Output", "Measure", "n", *variants, "Must be"], cells)
        slow = [
            f"Operators of {network} that XNNPACK does not take: {', '.join(dict.fromkeys(operators))}"
            for network, operators in self.outside_xnnpack.items()
            if operators
        ]
        return "\n".join([show([table]), *slow])


class ParityError(ConversionError):
    """The converted files do not keep the float model's answers. `report` has the figures."""

    def __init__(self, report: ParityReport) -> None:
        faults = "\n  ".join(["The converted model strays from the float one:", *report.failures])
        super().__init__(f"{faults}\nNo bundle was written. Try more --steps, or --method float16.")
        self.report = report


@dataclass(frozen=True)
class Screened:
    """What each variant made of the same photographs.

    Attributes:
        networks: The converted networks. The others are the same in every variant.
        predictions: By variant.
        mask_distances: By mask and variant, the share of its joint area with the float mask that differs.
    """

    networks: frozenset[str]
    predictions: Mapping[str, Predictions]
    mask_distances: Mapping[str, Mapping[str, float]]


def screen_variants(
    variants: Mapping[str, tuple[Bundle, str]], cases: Sequence[Case], networks: Collection[str]
) -> Screened:
    """Screen photographs with each variant of a model.

    Args:
        variants: Each one's bundle and backend, by name. The one named FLOAT is the reference.
        cases: Validation photographs.
        networks: The names of the networks that differ among the variants.
    """
    screeners = shared_screeners(variants, networks)
    reference = screeners[FLOAT]
    masks = [mask.name for mask in reference.manifest.masks if set(mask.networks) & set(networks)]

    def screen(case: Case) -> tuple[list[Prediction], np.ndarray]:
        results = {
            name: screener.try_screen(case.path, disc=case.view == "disc", eye=case.eye)
            for name, screener in screeners.items()
        }
        areas = np.reshape([_mask_areas(mask, results) for mask in masks], (len(masks), len(variants), 2))
        return [prediction_of(case, result) for result in results.values()], areas

    rows, sums = [], np.zeros((len(masks), len(variants), 2))
    with progress_bar("Checking parity", len(cases)) as advance:
        for predictions, areas in map_in_order(screen, cases, reference.workers):
            rows.append(predictions)
            sums += areas
            advance()
    # The floor, a thousandth of one photograph, keeps two all but empty masks from looking far apart.
    distances = (sums[..., 0] / (sums[..., 1] + 1e-3)).tolist()
    return Screened(
        frozenset(networks),
        {
            name: Predictions(screener.manifest, (row[index] for row in rows))
            for index, (name, screener) in enumerate(screeners.items())
        },
        {mask: dict(zip(variants, row, strict=True)) for mask, row in zip(masks, distances, strict=True)},
    )


def check_parity(screened: Screened, manifest: Manifest, shipped: Sequence[str]) -> ParityReport:
    """Compare each variant with the float model.

    Args:
        screened: What `screen_variants` gave.
        manifest: The one to be shipped. Every variant's scores are decided under its thresholds.
        shipped: The variants to judge.

    Raises:
        ConversionError: The converted networks read none of the photographs.
    """
    manifest = _without_kept_findings(manifest, screened.networks)
    tables = {name: table.under(manifest) for name, table in screened.predictions.items()}
    own = [signal for signal in manifest.signals if signal.networks & screened.networks]
    rows = [row for signal in own if (row := _signal_row(signal.name, tables))]
    if any(row.is_read for row in tables[FLOAT]):
        rows += [_mask_row(mask, tables, apart) for mask, apart in screened.mask_distances.items()]
    if not rows:
        raise ConversionError(
            "The gate took none of the validation photographs for a retina in colour, so the conversion "
            "cannot be checked. Give colour fundus photographs."
        )
    return ParityReport((*rows, *(_decision_rows(tables) if own else ())), tuple(shipped))


def _without_kept_findings(manifest: Manifest, networks: frozenset[str]) -> Manifest:
    """A built-in finding that refers an eye would hide what the new networks decide of it."""
    findings = {signal.name for signal in manifest.findings if signal.networks & networks}
    if not findings:
        return manifest
    signals = (
        signal
        for signal in manifest.signals
        if signal.role not in ("finding", "detail")
        or (signal.networks & networks and signal.of in {None, *findings})
    )
    return replace(manifest, signals=tuple(signals), masks=())


def _signal_row(name: str, tables: Mapping[str, Predictions]) -> Row | None:
    probabilities = {variant: table.probabilities(name) for variant, table in tables.items()}
    read, labels = np.isfinite(list(probabilities.values())).all(axis=0), tables[FLOAT].labels(name)
    if min((read & (labels == 1)).sum(), (read & (labels == 0)).sum()) >= ENOUGH:
        known = read & np.isfinite(labels)
        values = {
            variant: auc(labels[known] == 1, row[known]) or 0.0 for variant, row in probabilities.items()
        }
        return Row(name, "AUC", int(known.sum()), values)
    if not read.any():
        return None
    values = {
        variant: float(np.abs(row - probabilities[FLOAT])[read].mean())
        for variant, row in probabilities.items()
    }
    return Row(name, "probability distance", int(read.sum()), values, PROBABILITY_DISTANCE)


def _mask_areas(mask: str, results: Mapping[str, Result]) -> list[tuple[float, float]]:
    """For each variant, the area in which its mask differs from the float one's, and their joint area."""
    width, height = results[FLOAT].size
    scale = min(1.0, _MASK_SIDE / max(width, height, 1))
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    # A ramp over the first logits, so that a pixel on the very edge does not count as a whole difference.
    ramps = {
        name: np.clip(region.enlarge(size, scale) / 2, 0, 1)
        if (region := result.outlines.get(mask))
        else np.zeros(size[::-1])
        for name, result in results.items()
    }
    return [
        (np.abs(one - ramps[FLOAT]).mean(), np.maximum(one, ramps[FLOAT]).mean()) for one in ramps.values()
    ]


def _mask_row(mask: str, tables: Mapping[str, Predictions], distances: Mapping[str, float]) -> Row:
    drawn = [index for index, row in enumerate(tables[FLOAT]) if row.is_read and mask in row.overlaps]
    if len(drawn) < ENOUGH:
        return Row(f"{mask} mask", "mask distance", len(tables[FLOAT]), distances, MASK_DISTANCE)
    dices = {
        name: float(np.mean([table[i].overlaps.get(mask, 0) for i in drawn]))
        for name, table in tables.items()
    }
    return Row(f"{mask} mask", "Dice", len(drawn), dices)


def _decision_rows(tables: Mapping[str, Predictions]) -> list[Row]:
    opened = [index for index, row in enumerate(tables[FLOAT]) if row.result.decision != "error"]
    results = {name: [table[index].result for index in opened] for name, table in tables.items()}
    pairs = {name: list(zip(results[FLOAT], some, strict=True)) for name, some in results.items()}
    count = len(opened)
    changed = {
        name: sum((old.decision, old.urgency) != (new.decision, new.urgency) for old, new in some) / count
        for name, some in pairs.items()
    }
    lost = {
        name: sum(_refers_clearly(old) and new.decision == "no_referral" for old, new in some) / count
        for name, some in pairs.items()
    }
    return [
        Row("decision", "share changed", count, changed, _most_by_chance(count, CHANGED_DECISIONS) / count),
        Row("decision", "clear referrals lost", count, lost, LOST_REFERRALS),
    ]


def _refers_clearly(result: Result) -> bool:
    return result.decision == "refer" and any(
        answer.probability * (1 - answer.threshold)
        >= _CLEAR_ODDS * answer.threshold * (1 - answer.probability)
        for answer in result.findings.values()
    )


def _most_by_chance(count: int, rate: float) -> int:
    """The 95th percentile of the events among `count` photographs, at this rate."""
    from scipy.stats import binom

    return max(1, int(binom.ppf(0.95, count, rate)))
