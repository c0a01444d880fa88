"""The parity gate: exported files must keep the float model's answers on real validation photographs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fundus_runtime.bundle import Bundle
from fundus_runtime.data import Case, load_mask
from fundus_runtime.evaluation.metrics import auc, dice
from fundus_runtime.evaluation.observe import Observation, label_of
from fundus_runtime.manifest import Signal
from fundus_runtime.progress import progress_bar
from fundus_runtime.result import Result
from fundus_runtime.screener import Screener
from fundus_training.thresholds import probabilities

FLOAT = "float"
KEPT = 0.99
ENOUGH = 25  # positives and negatives, or masks. With fewer, one photograph moves a figure by a hundredth.
MAX_DISTANCE = {"probability distance": 0.03, "mask distance": 0.15}
_MASK_SIDE = 320


@dataclass(frozen=True)
class Row:
    """One measure of one output, for each variant."""

    output: str
    measure: str
    n: int
    values: Mapping[str, float]

    def passes(self, variant: str) -> bool:
        if self.measure in MAX_DISTANCE:
            return self.values[variant] <= MAX_DISTANCE[self.measure]
        return self.values[variant] >= KEPT * self.values[FLOAT]


@dataclass(frozen=True)
class ParityReport:
    rows: tuple[Row, ...]
    shipped: tuple[str, ...]  # the variants that are in the bundle, and so are judged
    outside_xnnpack: Mapping[str, Sequence[str]]
    distillation: Mapping[str, Any] | None = None  # a recipe file's teacher and student, on the test part

    @property
    def failures(self) -> list[str]:
        return [
            f"{variant}: {row.output} {row.measure} {row.values[variant]:.3f} (float {row.values[FLOAT]:.3f})"
            for row in self.rows
            for variant in self.shipped
            if not row.passes(variant)
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            "passed": not self.failures,
            "shipped": list(self.shipped),
            "rows": [
                {**vars(row), "values": {k: round(v, 4) for k, v in row.values.items()}} for row in self.rows
            ],
            "outside_xnnpack": dict(self.outside_xnnpack),
        }


@dataclass
class _Masks:
    """Running sums for one mask of one variant."""

    dices: list[float] = field(default_factory=list)
    apart: float = 0.0
    area: float = 0.0


def compare(
    variants: Mapping[str, tuple[Bundle, str]],
    cases: Sequence[Case],
    signals: Sequence[Signal],
    masks: Sequence[str],
) -> tuple[tuple[Row, ...], dict[str, list[Observation]]]:
    """Screen the cases with each variant, a bundle and its backend. One variant is named FLOAT."""
    screeners = {name: Screener(_ungated(bundle), backend) for name, (bundle, backend) in variants.items()}
    seen: dict[str, list[Observation]] = {name: [] for name in variants}
    sums: dict[tuple[str, str], _Masks] = defaultdict(_Masks)
    with progress_bar("Checking parity", len(cases)) as advance:
        for view in ("field", "disc"):
            some = [case for case in cases if case.view == view]
            paths = [case.path for case in some]
            streams = [screener.screen_many(paths, disc=view == "disc") for screener in screeners.values()]
            for case, *results in zip(some, *streams, strict=True):
                by_variant = dict(zip(variants, results, strict=True))
                for mask in masks if results[0].decision != "error" else ():
                    _add_masks(sums, mask, case, by_variant)
                for name, result in by_variant.items():
                    seen[name].append(Observation(case, replace(result, regions={}, activations={})))
                advance()
    rows = [row for signal in signals if (row := _signal_row(signal, seen))]
    rows += [_mask_row(mask, {name: sums[mask, name] for name in variants}, len(cases)) for mask in masks]
    return tuple(rows), seen


def _ungated(bundle: Bundle) -> Bundle:
    """With masks that do not wait on a threshold, which is set only afterwards."""
    masks = tuple(replace(mask, of=None) for mask in bundle.manifest.masks)
    return replace(bundle, manifest=replace(bundle.manifest, masks=masks))


def _signal_row(signal: Signal, seen: Mapping[str, Sequence[Observation]]) -> Row | None:
    said = np.array([probabilities(signal, observations) for observations in seen.values()])
    read = np.isfinite(said).all(axis=0)
    labels = np.array([label_of(signal, one.case) for one in seen[FLOAT]], float)
    if min((read & (labels == 1)).sum(), (read & (labels == 0)).sum()) >= ENOUGH:
        known = read & np.isfinite(labels)
        values = [auc(labels[known] == 1, row[known]) or 0.0 for row in said]
        return Row(signal.name, "AUC", int(known.sum()), dict(zip(seen, values, strict=True)))
    if not read.any():
        return None
    apart = np.abs(said - said[list(seen).index(FLOAT)])[:, read].mean(axis=1)
    return Row(
        signal.name, "probability distance", int(read.sum()), dict(zip(seen, map(float, apart), strict=True))
    )


def _add_masks(
    sums: dict[tuple[str, str], _Masks], mask: str, case: Case, results: Mapping[str, Result]
) -> None:
    width, height = results[FLOAT].size
    scale = min(1.0, _MASK_SIDE / max(width, height))
    size = round(width * scale), round(height * scale)
    drawn = load_mask(case, mask, size) if case.masks.get(mask) else None
    # A ramp over the first logits, so that a pixel on the very edge does not count as a whole difference.
    ramps = {
        name: np.clip(region.enlarge(size, scale) / 2, 0, 1)
        if (region := result.regions[mask])
        else np.zeros(size[::-1])
        for name, result in results.items()
    }
    for name, ramp in ramps.items():
        total = sums[mask, name]
        total.apart += float(np.abs(ramp - ramps[FLOAT]).mean())
        total.area += float(np.maximum(ramp, ramps[FLOAT]).mean())
        if drawn is not None:
            total.dices.append(dice(ramp > 0, drawn))


def _mask_row(mask: str, sums: Mapping[str, _Masks], photographs: int) -> Row:
    if (count := len(sums[FLOAT].dices)) >= ENOUGH:
        return Row(
            f"{mask} mask", "Dice", count, {name: float(np.mean(one.dices)) for name, one in sums.items()}
        )
    # The floor, a thousandth of one photograph, keeps two all but empty masks from looking far apart.
    return Row(
        f"{mask} mask",
        "mask distance",
        photographs,
        {name: one.apart / (one.area + 1e-3) for name, one in sums.items()},
    )
