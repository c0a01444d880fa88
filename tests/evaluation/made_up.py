"""Predictions with chosen scores, and photographs painted from the sample."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from fundus_runtime.builtin import SAMPLE_PHOTOGRAPH
from fundus_runtime.bundle import load_bundle
from fundus_runtime.data import Case
from fundus_runtime.decision import decide
from fundus_runtime.evaluation.predictions import Prediction, Predictions
from fundus_runtime.manifest import Manifest, Network, Readout, Signal
from fundus_runtime.result import Result

SCORES = {"retina": 9.0, "glare": -9.0, "amd": -9.0, "myopia": -9.0}
MANIFEST = Manifest(
    "made-up",
    (Network("net", "field", 64, tuple(SCORES)),),
    tuple(
        Signal(name, role, (Readout({f"net/{name}": 1.0}),))
        for name, role in zip(SCORES, ("retina", "defect", "finding", "finding"), strict=True)
    ),
)


def prediction(group, labels, manifest=MANIFEST, camera=None, **scores):
    scores = {f"net/{name}": float(score) for name, score in (SCORES | scores).items()}
    case = Case(Path(f"{group}.jpg"), "", "site", str(group), labels, {}, not any(labels.values()), camera)
    return Prediction(case, Result(**vars(decide(manifest, scores)), scores=scores))


def table(rows, manifest=MANIFEST):
    return Predictions(manifest, rows).under(manifest)


def relabelled(row, **fields):
    return replace(row, case=replace(row.case, **fields))


def with_signals(*signals, **fields):
    """MANIFEST with more signals, each with a score of its own name."""
    names = dict.fromkeys([*SCORES, *(signal.name for signal in signals)])
    network = Network("net", "field", 64, tuple(names), ("lesion",))
    return replace(MANIFEST, networks=(network,), signals=(*MANIFEST.signals, *signals), **fields)


def signal(name, role="finding", **fields):
    return Signal(name, role, (Readout({f"net/{name}": 1.0}),), **fields)


def steady_bundle(logit=-9.0):
    """The built-in networks behind a gate that passes every photograph, and findings fixed at a logit."""
    bundle = load_bundle()
    score = next(iter(bundle.manifest.findings[0].readouts[-1].weights))
    biases = {"retina": 9.0, "defect": -9.0, "finding": logit, "detail": -9.0}
    signals = tuple(
        replace(signal, readouts=(Readout({score: 0.0}, biases[signal.role]),), threshold=0.5)
        for signal in bundle.manifest.signals
        if signal.role != "side"
    )
    return replace(
        bundle, manifest=replace(bundle.manifest, signals=signals, needs_disc=False, min_field=200, card={})
    )


def paint_cases(folder, label, count):
    """Every other photograph has large pale blots, and the label."""
    random = np.random.default_rng(0)
    sample = cv2.resize(cv2.imread(str(SAMPLE_PHOTOGRAPH)), (320, 320), interpolation=cv2.INTER_AREA)
    cases = []
    for number in range(count):
        turn = cv2.getRotationMatrix2D((160, 160), random.uniform(0, 360), 1)
        picture = cv2.convertScaleAbs(cv2.warpAffine(sample, turn, (320, 320)), alpha=random.uniform(0.8, 1))
        ill = number % 2 == 0
        for x, y in random.integers(90, 230, (6 * ill, 2)).tolist():
            cv2.circle(picture, (x, y), 18, (150, 230, 240), cv2.FILLED)
        path = folder / (label if ill else "healthy") / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path), picture)
        cases.append(Case(path, path.name, "painted", f"patient{number}", {label: ill}, {}, not ill))
    return cases
