"""The default recipe: fine-tune the built-in trunk on whatever labels and masks the data has."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fundus_runtime.bundle import Bundle, load_bundle
from fundus_runtime.data.case import Case
from fundus_runtime.errors import DataError
from fundus_runtime.evaluation.calibration import set_thresholds
from fundus_runtime.evaluation.observe import Observation
from fundus_runtime.manifest import Manifest, Mask
from fundus_training.augment.camera import other_camera, reframe, reframe_crop, warp
from fundus_training.design import Design, Head
from fundus_training.example import Draw, Example, Random
from fundus_training.fitting import Phase, fit
from fundus_training.loop import Schedule
from fundus_training.recipes.builtin.recipe import DISC, FUNDUS
from fundus_training.run import Plan, Run, Settings
from fundus_training.sampling import balanced
from fundus_training.signals import drawn_masks, learnable_labels, signal_for
from fundus_training.thresholds import calibrated, with_thresholds
from fundus_training.weights import Weights, builtin_weights_file, imagenet_weights, load_weights

SENSITIVITY = 0.95
_MAX_VALIDATION = 400  # photographs that early stopping looks at


def plan(settings: Settings, cases: Sequence[Case]) -> Plan:
    designs = []
    for base in (FUNDUS, DISC):
        if heads := _heads([case for case in cases if case.view == base.view]):
            size = settings.size if settings.size and base.view == "field" else base.size
            designs.append(replace(base, name=f"own_{base.view}", heads=heads, size=size))
    if not designs:
        raise DataError(
            "There is nothing to learn: no label has both a positive and a negative photograph in the "
            "training part, and there are no masks. `fundus-edge data check` shows the counts."
        )
    return plan_for(designs, settings, "MobileNetV2")


def plan_for(designs: Sequence[Design], settings: Settings, summary: str) -> Plan:
    labels = list(dict.fromkeys(h.name for d in designs for h in d.heads if h.kind == "score" and h.weight))
    gate = {signal.name for signal in load_bundle().manifest.signals if signal.role in ("retina", "defect")}
    if taken := gate.intersection(labels):
        raise DataError(f"The quality gate already has an output named {min(taken)!r}. Rename that label.")
    signals = [signal_for(label, [d.name for d in designs if label in d.scores], labels) for label in labels]
    findings = {signal.name for signal in signals if signal.role == "finding"}
    masks = [
        Mask(
            name,
            tuple(d.name for d in reversed(designs) if name in d.masks),
            of=name if name in findings else None,
        )
        for name in dict.fromkeys(name for design in designs for name in design.masks)
    ]
    start = "the built-in model's trunk" if settings.start == "builtin" else "ImageNet weights"
    card = {
        "summary": f"{summary}, fine-tuned from {start}, behind the built-in retina and gradability gate.",
        "limits": [
            "It has been tested only on a held-out part of its own training data's cameras and patients."
        ],
    }
    return Plan(tuple(designs), tuple(signals), tuple(masks), max(d.size for d in designs) * 8 // 7, card)


def _heads(cases: Sequence[Case]) -> tuple[Head, ...]:
    scores = [Head(name) for name in learnable_labels(cases)]
    masks = [Head(name, "mask", 2.0) for name in drawn_masks(cases)]
    # Every network has a `scores` output, so one that only outlines carries a score that nothing reads.
    unused = [Head("unused", weight=0.0)] if masks and not scores else []
    return (*scores, *unused, *masks)


def draw(run: Run, design: Design, cases: Sequence[Case], work: Path) -> Draw:
    urn = balanced([case for case in cases if case.view == design.view])
    move = reframe if design.view == "field" else reframe_crop

    def one(random: Random, size: int) -> Example:
        return other_camera(random, move(random, run.cache.load(urn(random)), size))

    return one


def train(run: Run, design: Design, cases: Sequence[Case], validation: Sequence[Case], work: Path) -> Weights:
    # Passes over the data shrink as it grows: about 45 at 50 training photographs, 6 at 4,000.
    steps = int(np.clip(24 * np.sqrt(len(cases)), 150, 6000))
    held = [case for case in validation if case.view == design.view]
    return fine_tune(run, design, draw(run, design, cases, work), steps, held, work)


def fine_tune(run: Run, design: Design, one: Draw, steps: int, held: Sequence[Case], work: Path) -> Weights:
    held = held[:: 1 + len(held) // _MAX_VALIDATION]

    def examples(size: int) -> Iterator[Example]:
        return (warp(run.cache.load(case), size) for case in held)

    from_builtin = run.settings.start == "builtin"
    start = load_weights(builtin_weights_file(design.view)) if from_builtin else imagenet_weights()
    schedule = Schedule(steps, 4e-4 if from_builtin else 1e-3, patience=5).scaled(run.settings.budget)
    phase = Phase(schedule, frozen=3 if design.view == "field" else 2, mask_gain=30)
    return fit(design, start, [phase], one, work, run.settings.seed, examples if held else None)


def settle(run: Run, bundle: Bundle, observations: Sequence[Observation]) -> Manifest:
    """However well a few validation photographs separate, a finding that is more likely than not refers."""
    own = {signal.name for signal in run.plan.signals}
    manifest = set_thresholds(
        calibrated(bundle.manifest, observations, own), observations, SENSITIVITY, only=own
    )
    findings = [finding for finding in manifest.findings if finding.name in own]
    return with_thresholds(manifest, {one.name: min(one.threshold, 0.5) for one in findings})
