"""The recipe of the built-in model. docs/model.md explains its choices."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from fundus_runtime.data.case import Case, Part
from fundus_runtime.errors import RunError
from fundus_runtime.evaluation.predictions import Predictions
from fundus_runtime.manifest import Manifest, Mask, Signal
from fundus_runtime.signals import readout, signal_for
from fundus_training import fitting
from fundus_training.augment.defects import DEFECTS
from fundus_training.augment.not_retinas import find_pictures
from fundus_training.cross_validation import Fold
from fundus_training.example import RIGHT_EYE, Draw, sample_pixels
from fundus_training.models.pruning import prune
from fundus_training.options import Options
from fundus_training.recipes.builtin.disc_draws import disc_draw
from fundus_training.recipes.builtin.field_draws import field_draw
from fundus_training.recipes.builtin.gate import with_gate
from fundus_training.recipes.builtin.labels import CATCH_ALL, DISEASES, MILD, QUALITY, REFERABLE, SEVERE
from fundus_training.recipes.builtin.library import DR_LESIONS, Library
from fundus_training.recipes.builtin.rounds import DISC_PHASES, FIELD_ROUNDS, WIDTHS, Round
from fundus_training.recipes.builtin.sets import read_sets
from fundus_training.recipes.builtin.survey import survey
from fundus_training.recipes.builtin.thresholds import with_referral_thresholds
from fundus_training.run import Data, Plan, Run, Settings
from fundus_training.spec import Head, ModelSpec
from fundus_training.weights import Weights, load_weights, save_weights

# The SHA-256 of the starting weights: the built-in model of version 0.1.0.
STARTING_WEIGHTS = {
    "field": "d938722c4ea80b679219368fe0b2bb3cde6497e118d97acb15e2101c9ff55c8d",
    "disc": "4c885d376f1b4cb74c357d062743e785dcb3748265f79a4e202c9fd5b8003a31",
}
_LABELS = (*DISEASES, "toxoplasmosis_active")
_LOSS_WEIGHTS = {REFERABLE: 2.0, MILD: 0.6, SEVERE: 0.7, "toxoplasmosis_active": 0.5, "poor_quality": 0.8}
_LOSS_WEIGHTS |= dict.fromkeys((*DEFECTS, "hazy", "off_centre", "vessels", RIGHT_EYE), 0.4)
_MARKS = {"toxoplasmosis": ("toxoplasmosis",)} | dict.fromkeys((MILD, REFERABLE), DR_LESIONS)
_PRUNING_BATCHES = 48

FUNDUS = ModelSpec(
    "fundus",
    (
        *(
            Head(name, weight=_LOSS_WEIGHTS.get(name, 1.0), marks=_MARKS.get(name, ()))
            for name in ("retina", "vessels", *QUALITY, "off_centre", RIGHT_EYE, *_LABELS)
        ),
        Head("toxoplasmosis", "mask", 2.0),
        *(Head(name, "mask", 1.0) for name in DR_LESIONS),
        Head("disc", "mask", 0.5),
    ),
)
DISC = ModelSpec(
    "disc",
    (
        Head("retina"),
        *(Head(name, weight=0.5) for name in DEFECTS),
        Head("glaucoma"),
        Head("disc", "mask", 3.0),
        Head("cup", "mask", 3.0),
    ),
    size=160,
    view="disc",
    depth=4,
    features=256,
    preprocess=(),
)


def read_cases(data: Data, settings: Settings, folder: Path) -> list[Case]:
    options = settings.options
    if settings.only or settings.own_loss or options != Options(size=options.size, start=options.start):
        raise RunError(
            "The builtin recipe makes its own choices. Of a network's options, it takes size and start."
        )
    for spec in (FUNDUS, DISC):
        _starting_weights(settings, spec)
    return read_sets(data.paths.get(None, []), folder / "cache")


def plan(folder: Path, settings: Settings, parts: dict[Part, list[Case]], method: None) -> Run:
    def networks(label: str) -> list[str]:
        return [spec.name for spec in (FUNDUS, DISC) if label in spec.scores]

    signals = [
        Signal(
            name, "retina" if name == "retina" else "defect", tuple(readout(name, n) for n in networks(name))
        )
        for name in ("retina", *QUALITY, "off_centre")
    ]
    signals += [
        replace(signal_for(label, networks(label), _LABELS), catch_all=label == CATCH_ALL)
        for label in _LABELS
        if label not in settings.leave_out
    ]
    signals.append(Signal(RIGHT_EYE, "side", (readout(RIGHT_EYE, "fundus"),)))
    masks = (
        Mask("toxoplasmosis", ("fundus",), of="toxoplasmosis"),
        *(Mask(name, ("fundus",), of="diabetic_retinopathy") for name in DR_LESIONS),
        Mask("disc", ("disc", "fundus")),
        Mask("cup", ("disc",)),
    )
    specs = replace(FUNDUS, size=settings.options.size or FUNDUS.size), DISC
    return Run(folder, settings, parts, Plan(specs, tuple(signals), masks, 512))


def _starting_weights(settings: Settings, spec: ModelSpec) -> Weights:
    """Later weights have learned from photographs that the first rounds leave out, so no others will do."""
    file = Path(settings.options.start, f"{spec.view}.npz")
    if not file.is_file() or hashlib.sha256(file.read_bytes()).hexdigest() != STARTING_WEIGHTS[spec.view]:
        raise RunError(
            f"The builtin recipe starts from the weights of version 0.1.0, and {file} is not one of them. "
            "Give their folder as --start: docs/model.md says how to get them."
        )
    return load_weights(file)


def draw(run: Run, spec: ModelSpec, fold: Fold, round_: Round = FIELD_ROUNDS[-1]) -> Draw:
    size, start = run.plan.specs[0].size, _starting_weights(run.settings, FUNDUS)
    sightings = survey(fold.train, run.cache, start, size, fold.work / "survey.json")
    cases = [case for case in fold.train if not any(map(case.labels.get, round_.left_out))]
    library = Library(cases, run.cache, sightings)
    pictures = find_pictures([Path(folder) for folder in run.settings.not_retinas])
    if spec.view == "disc":
        return disc_draw(library, pictures, Manifest.disc_crop)
    return field_draw(library, pictures, round_.shares)


def fit(run: Run, spec: ModelSpec, fold: Fold) -> Weights:
    """The schedule is fixed, and does not look at validation."""

    def through(phases: list[fitting.Phase], weights: Weights, examples: Draw) -> Weights:
        phases = [replace(phase, schedule=phase.schedule.scaled(run.settings.budget)) for phase in phases]
        return fitting.fit(spec, weights, phases, examples, fold.work, run.settings.seed, None, run.callback)

    weights = _starting_weights(run.settings, spec)
    if spec.view == "disc":
        return through([*DISC_PHASES], weights, draw(run, spec, fold))
    weights, phases = _pruned(run, spec, weights, fold), []
    for round_ in FIELD_ROUNDS:
        phases.append(round_.phase)
        weights = through(phases, weights, draw(run, spec, fold, round_))
    return weights


def _pruned(run: Run, spec: ModelSpec, weights: Weights, fold: Fold) -> Weights:
    file = fold.work / f"{spec.name}-pruned.npz"
    if not file.exists():
        examples, random = draw(run, spec, fold, FIELD_ROUNDS[0]), np.random.default_rng(0)
        count = max(4, round(_PRUNING_BATCHES * min(1.0, run.settings.budget)))
        batches = (sample_pixels(spec, examples, random, 4) for _ in range(count))
        save_weights(prune(spec, weights, WIDTHS, batches), file)
    return load_weights(file)


def calibrate(run: Run, validation: Predictions) -> Manifest:
    return with_referral_thresholds(validation.under(with_gate(validation)))
