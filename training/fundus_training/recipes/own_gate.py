"""The gate of `--only`: the user's own network learns what is a retina, what is unfit, and where the disc is.

Real photographs are labelled by the built-in bundle's answers, whichever scores it reads them from. Unfit
ones are made as for the built-in model. All of these targets are model-labelled.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from fundus_runtime.bundle import load_bundle
from fundus_runtime.data.case import Case, MaskPart
from fundus_runtime.decision import DEFECTS
from fundus_runtime.errors import DataError
from fundus_runtime.evaluation.predictions import Predictions
from fundus_runtime.evaluation.thresholds import with_thresholds
from fundus_runtime.manifest import Manifest, Readout, Signal
from fundus_runtime.progress import progress_bar
from fundus_runtime.screener import Screener
from fundus_runtime.signals import readout
from fundus_training.augment import defects
from fundus_training.augment.camera import other_camera, reframe
from fundus_training.augment.not_retinas import find_pictures, not_a_retina
from fundus_training.cache import Cache
from fundus_training.example import Draw, Example, Random
from fundus_training.recipes.builtin import relabelling
from fundus_training.run import Run, write_json
from fundus_training.samplers import Sampler, mixture
from fundus_training.spec import Head, ModelSpec

FEWEST_STEPS, VALIDATION_EXAMPLES = 800, 64
_SHARES = {"spoiled": 14, "not a retina": 9, "tissue": 3, "narrowed": 3, "hazy": 2, "labelled unfit": 4}
_REAL_SHARE = 65
_NEEDLESS_RETAKES, _HIGHEST_THRESHOLD = 0.005, 0.5  # for each defect, of the photographs that are fit
_OFF_AXIS = 0.35  # of the field's radius; a disc this far to one side shows where the fovea is


@cache
def _builtin() -> Manifest:
    return load_bundle().manifest


def _defects() -> list[Signal]:
    return [signal for signal in _builtin().signals if signal.role == "defect" and signal.name != "unclear"]


def reserved_names() -> set[str]:
    return {"retina", *DEFECTS, *(signal.name for signal in _builtin().signals if signal.role == "side")}


def with_heads(spec: ModelSpec) -> ModelSpec:
    heads = [Head("retina"), *(Head(defect.name, weight=0.5) for defect in _defects())]
    heads += [] if "disc" in spec.masks else [Head("disc", "mask")]
    return replace(spec, heads=(*spec.heads, *heads))


def signals(spec: ModelSpec) -> list[Signal]:
    """It takes more to be cleared than to be read."""
    return [
        Signal("retina", "retina", (readout("retina", spec.name),)),
        Signal("unclear", "defect", (Readout({f"{spec.name}/retina": -1.0}, 2.5),)),
        *(replace(defect, readouts=(readout(defect.name, spec.name),)) for defect in _defects()),
    ]


def calibrate(run: Run, validation: Predictions) -> Manifest:
    """A defect's threshold rises from the built-in one only as far as photographs that are fit need it to."""
    fit = {case.path for case in Lessons(run, run.parts["validation"], run.fold.work).fit}
    rows, thresholds = validation.where(lambda row: row.is_read and row.case.path in fit), {}
    for signal in (s for s in run.plan.signals if s.role == "defect" and s.name != "unclear" and rows):
        needed = float(np.quantile(rows.probabilities(signal.name), 1 - _NEEDLESS_RETAKES)) + 0.0001
        thresholds[signal.name] = round(max(signal.threshold, min(needed, _HIGHEST_THRESHOLD)), 4)
    smallest = min(_builtin().min_field, max(run.plan.specs[0].size, Manifest.min_field))
    return replace(with_thresholds(validation, thresholds), min_field=smallest)


class Lessons:
    """What some photographs teach the gate. `cache` holds them at the size of the examples, or larger."""

    def __init__(self, run: Run, cases: Sequence[Case], work: Path, cache: Cache | None = None) -> None:
        self._seen, self._cache = _survey(cases, work / "gate.json"), cache or run.cache
        self._pictures = find_pictures([Path(folder) for folder in run.settings.not_retinas])
        self._cache.fill([self._outlined(case) for case in cases])
        self._unfit = Sampler([case for case in cases if case.gradable is False])
        self.fit = [c for c in cases if c.gradable is not False and not self._seen[str(c.path)]["defects"]]

    def load(self, case: Case) -> Example:
        example, seen = self._cache.load(self._outlined(case)), self._seen[str(case.path)]
        if case.gradable is False:
            return replace(example, labels=seen["quality"] | {"poor_quality": 1.0}, masks={})
        example = relabelling.relabelled(example, **seen["quality"] | {"retina": 1.0})
        across = relabelling.disc_circle(example)[0][0] if np.any(example.masks.get("disc")) else 0
        return replace(example, nasal=(float(np.sign(across)), 0.0) if abs(across) > _OFF_AXIS else None)

    def unfit_draws(self) -> dict[str, Draw]:
        """Those of `_SHARES` for which there are photographs."""
        fit = Sampler(self.fit)

        def framed(random: Random, size: int, cases: Sampler[Case] = fit) -> Example:
            return reframe(random, self.load(cases(random)), size)

        def narrowed(random: Random, size: int) -> Example:
            example = self.load(fit(random))
            return relabelling.narrowed(random, example, size) if example.nasal else framed(random, size)

        def hazy(random: Random, size: int) -> Example:
            example = other_camera(random, defects.haze(random, framed(random, size)))
            return replace(example, labels={"retina": 1.0, "hazy": 1.0}, masks={})

        draws: list[tuple[str, Draw, object]] = [
            ("not a retina", lambda random, size: not_a_retina(random, self._pictures, size), True),
            ("spoiled", lambda r, size: relabelling.spoiled(r, other_camera(r, framed(r, size))), fit),
            ("tissue", lambda random, size: relabelling.wiped(random, framed(random, size)), fit),
            ("narrowed", narrowed, fit),
            ("hazy", hazy, fit and any(defect.name == "hazy" for defect in _defects())),
            ("labelled unfit", lambda random, size: framed(random, size, self._unfit), self._unfit),
        ]
        return {name: draw for name, draw, possible in draws if possible}

    def draw(self, photographs: Draw | None = None) -> Draw:
        """Unfit pictures, and among them any `photographs`."""
        if photographs and not self.fit:
            raise DataError("The built-in gate passes no training photograph, so --only cannot learn one.")
        shares = [(_SHARES[name], draw) for name, draw in self.unfit_draws().items()]
        return mixture([*shares, (_REAL_SHARE, photographs)] if photographs else shares)

    def _outlined(self, case: Case) -> Case:
        """With the disc that the built-in model found, where none is drawn."""
        if case.masks.get("disc") or not (disc := self._seen[str(case.path)]["disc"]):
            return case
        points = complex(*disc[:2]) + disc[2] / 2 * np.exp(2j * np.pi * np.arange(24) / 24)
        polygon = tuple(zip(points.real.round(1).tolist(), points.imag.round(1).tolist(), strict=True))
        return replace(case, masks={**case.masks, "disc": (MaskPart(polygon=polygon),)})


def _survey(cases: Sequence[Case], file: Path) -> dict[str, Any]:
    """What the built-in model makes of each photograph, by path. It is kept in `file`."""
    seen = json.loads(file.read_bytes()) if file.exists() else {}
    if new := [case.path for case in cases if str(case.path) not in seen]:
        with progress_bar("Asking the built-in gate", len(new)) as advance:
            for path, result in zip(new, Screener().screen_many(new), strict=True):
                quality = {name: answer.probability for name, answer in result.quality.items()}
                disc = result.outlines.get("disc")
                unfit = [name for name in result.defects if name != "too_small"]
                seen[str(path)] = {"quality": quality, "defects": unfit, "disc": disc and disc.circle()}
                advance()
        write_json(file, seen)
    return dict(seen)
