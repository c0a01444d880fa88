"""The default recipe: fine-tune a network on whatever labels and masks the data has."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fundus_runtime.data import read_cases as read
from fundus_runtime.data.case import Case, Part
from fundus_runtime.data.same_eye import group_cases
from fundus_runtime.errors import DataError
from fundus_runtime.evaluation.calibration import fit_readouts
from fundus_runtime.evaluation.predictions import Predictions
from fundus_runtime.evaluation.thresholds import set_thresholds
from fundus_runtime.manifest import Manifest, Mask
from fundus_runtime.progress import progress_bar
from fundus_runtime.signals import NOTHING_TO_LEARN, drawn_masks, learnable_labels, signal_for
from fundus_training import fitting
from fundus_training.augment.artefacts import with_artefacts
from fundus_training.augment.basic import augmented
from fundus_training.augment.camera import other_camera, reframe, reframe_crop, warp
from fundus_training.cross_validation import Fold
from fundus_training.example import Draw, Example, Random, sample_pixels
from fundus_training.framework import keras
from fundus_training.loop import Schedule, is_chief
from fundus_training.losses import Loss
from fundus_training.models import pretrained_weights
from fundus_training.models.backbones import BACKBONES
from fundus_training.models.pruning import narrow
from fundus_training.recipes import own_gate
from fundus_training.recipes.builtin.recipe import DISC, FUNDUS
from fundus_training.run import Data, Plan, Run, Settings
from fundus_training.samplers import SAMPLERS
from fundus_training.spec import Head, ModelSpec
from fundus_training.weights import Weights, load_weights, save_weights

SENSITIVITY = 0.95
_MAX_VALIDATION = 400  # photographs that early stopping looks at

Teach = Callable[[Case, Example], Example]  # changes a photograph's targets
log = logging.getLogger(__name__)


def read_cases(data: Data, settings: Settings, folder: Path) -> list[Case]:
    pretrained_weights(spec_for("field", [], [], settings), settings.options.start)  # to fail early
    cases = list(data.cases)
    for part, paths in data.paths.items():
        cases += [replace(case, split=part or case.split) for case in read(paths, settings.normal)]
    return group_cases(cases, progress_bar) if settings.match_eyes else cases


def plan(folder: Path, settings: Settings, parts: dict[Part, list[Case]], method: None) -> Run:
    specs = []
    for view in ("field", "disc"):
        cases = [case for case in gradable(parts["train"]) if case.view == view]
        labels, masks = learnable_labels(cases), drawn_masks(cases)
        specs += [spec_for(view, labels, masks, settings)] if labels or masks else []
    if not specs:
        raise DataError(NOTHING_TO_LEARN)
    run = Run(folder, settings, parts, plan_for(specs, settings))
    positive = {name for case in gradable(run.fold.cases) for name, value in case.labels.items() if value}
    if lost := ", ".join(sorted(positive.difference(*(spec.scores for spec in specs)))):
        log.warning("Not learned, for want of both positive and negative training photographs: %s.", lost)
    return run


def gradable(cases: Sequence[Case]) -> list[Case]:
    """A photograph that graders found unfit is no example of a disease, nor of its absence."""
    return [case for case in cases if case.gradable is not False]


def spec_for(view: str, labels: Sequence[str], masks: Sequence[str], settings: Settings) -> ModelSpec:
    base, options = FUNDUS if view == "field" else DISC, settings.options
    # Every network has a `scores` output, so one that only outlines carries a score that nothing reads.
    scores = [Head(name) for name in labels] or [Head("unused", weight=0.0)]
    return replace(
        base,
        name=f"own_{view}",
        heads=(*scores, *(Head(name, "mask", 2.0) for name in masks)),
        size=options.size if options.size and view == "field" else base.size,
        preprocess=base.preprocess if options.preprocess is None else options.preprocess,
        backbone=options.backbone,
    )


def plan_for(specs: Sequence[ModelSpec], settings: Settings) -> Plan:
    labels = list(dict.fromkeys(h.name for s in specs for h in s.heads if h.kind == "score" and h.weight))
    if taken := own_gate.reserved_names().intersection(labels):
        raise DataError(f"The quality gate already has an output named {min(taken)!r}. Rename that label.")
    signals = [signal_for(label, [s.name for s in specs if label in s.scores], labels) for label in labels]
    findings = {signal.name for signal in signals if signal.role == "finding"}
    if settings.only and not findings:
        raise DataError("With --only the model would clear everybody: the data has no finding to learn.")
    if settings.only:
        log.warning("With --only, the model looks for no disease but: %s.", ", ".join(sorted(findings)))
    if settings.only and [spec.view for spec in specs] == ["field"]:
        specs = [own_gate.with_heads(specs[0])]
        signals += own_gate.signals(specs[0])
    masks = [
        Mask(name, tuple(s.name for s in specs[::-1] if name in s.masks), name if name in findings else None)
        for name in dict.fromkeys(name for spec in specs for name in spec.masks)
    ]
    return Plan(tuple(specs), tuple(signals), tuple(masks), max(spec.size for spec in specs) * 8 // 7)


def draw(run: Run, spec: ModelSpec, fold: Fold, teach: Teach = lambda case, example: example) -> Draw:
    options, cases = run.settings.options, [case for case in fold.train if run.plan.reads(spec, case)]
    sampler = SAMPLERS[options.sampler](gradable(cases), run.cache, run.settings.seed)
    gate = own_gate.Lessons(run, cases, fold.work) if run.plan.has_gate else None

    def photograph(random: Random, size: int) -> Example:
        (case, _), *_ = blend = sampler(random)
        example = teach(case, gate.load(case) if gate else run.cache.load(case))
        if len(blend) > 1:  # a blend of two eyes has neither's outlines
            pixels = np.sum([share * run.cache.load(case).pixels for case, share in blend], axis=0)
            example = replace(example.painted(pixels), masks={})
        if options.augment is not None:
            return augmented(random, warp(example, size), options.augment)
        if spec.view == "disc":
            return other_camera(random, reframe_crop(random, example, size))
        return other_camera(random, with_artefacts(random, reframe(random, example, size)))

    return gate.draw(photograph) if gate else photograph


def fit(run: Run, spec: ModelSpec, fold: Fold, examples: Draw | None = None, steps: int = 0) -> Weights:
    options, examples = run.settings.options, examples or draw(run, spec, fold)
    held = [case for case in gradable(fold.validation) if run.plan.reads(spec, case)]
    held = held[:: 1 + len(held) // _MAX_VALIDATION]
    gate = own_gate.Lessons(run, held, fold.work) if run.plan.has_gate else None

    def validation() -> Iterator[Example]:
        yield from (warp(gate.load(case) if gate else run.cache.load(case), spec.size) for case in held)
        if gate:
            unfit, random = gate.draw(), np.random.default_rng(0)
            yield from (unfit(random, spec.size) for _ in range(own_gate.VALIDATION_EXAMPLES))

    # Passes over the data shrink as it grows: about 45 at 50 training photographs, 6 at 4,000.
    steps = steps or int(np.clip(24 * np.sqrt(len(fold.train)), 150, 6000))
    schedule = Schedule(
        options.steps or max(steps, own_gate.FEWEST_STEPS if gate else 0),
        options.learning_rate or (4e-4 if options.start == "builtin" else 1e-3),
        batch=options.batch_size,
        patience=None if options.decay == "plateau" else 5,
        optimiser=options.optimiser,
        decay=options.decay,
    )
    frozen = 0 if options.start == "random" else 3 if spec.view == "field" else 2
    phase = fitting.Phase(
        schedule.scaled(run.settings.budget),
        frozen if options.tuned is None else max(0, BACKBONES[spec.backbone].stages - options.tuned),
        mask_gain=30,
        loss=Loss(run.loss or options.loss, options.mask_loss, options.gamma, options.sigma, options.switch),
    )
    start, checks = _starting_weights(run, spec, examples, fold.work), validation if held else None
    return fitting.fit(spec, start, [phase], examples, fold.work, run.settings.seed, checks, run.callback)


def _starting_weights(run: Run, spec: ModelSpec, examples: Draw, work: Path) -> Weights:
    """They are kept, so that the run resumes even if an upgrade replaces the built-in model."""
    if (file := work / f"{spec.name}-start.npz").exists():
        return load_weights(file)
    if (work / f"{spec.name}-1.checkpoint").exists():
        return {}  # a run of format 1 kept none, but its checkpoint holds every weight
    options, random = run.settings.options, np.random.default_rng(run.settings.seed)
    weights = pretrained_weights(spec, options.start)
    if options.width < 1:
        keras.utils.set_random_seed(run.settings.seed)
        batches = (sample_pixels(spec, examples, random, 4) for _ in range(48))
        weights = narrow(spec, weights, options.width, batches)
    if is_chief():
        save_weights(weights, file)
    return weights


def calibrate(run: Run, validation: Predictions) -> Manifest:
    """However well a few validation photographs separate, a finding that is more likely than not refers."""
    own = {signal.name for signal in run.plan.signals if signal.role in ("finding", "detail")}
    if run.plan.has_gate:
        validation = validation.under(own_gate.calibrate(run, validation))
    fitted = validation.under(fit_readouts(validation, own))
    return set_thresholds(fitted, sensitivity=SENSITIVITY, only=own, ceiling=0.5)
