"""The recipe of the built-in model. docs/model.md explains its choices."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fundus_runtime.bundle import Bundle
from fundus_runtime.data.case import Case
from fundus_runtime.errors import RunError
from fundus_runtime.evaluation.observe import Observation, as_predictions
from fundus_runtime.manifest import Manifest, Mask, Signal
from fundus_training.augment.defects import DEFECTS
from fundus_training.augment.not_retinas import find_pictures
from fundus_training.design import Design, Head
from fundus_training.example import RIGHT_EYE, Draw, to_batch
from fundus_training.fitting import Phase, fit
from fundus_training.pruning import prune
from fundus_training.recipes.builtin.card import CARD
from fundus_training.recipes.builtin.disc_draws import disc_draw
from fundus_training.recipes.builtin.field_draws import field_draw
from fundus_training.recipes.builtin.gate import with_gate
from fundus_training.recipes.builtin.labels import CATCH_ALL, DISEASES, MILD, QUALITY, REFERABLE, SEVERE
from fundus_training.recipes.builtin.library import DR_LESIONS, Library
from fundus_training.recipes.builtin.rounds import DISC_PHASES, FIELD_ROUNDS, WIDTHS, Round
from fundus_training.recipes.builtin.survey import survey
from fundus_training.recipes.builtin.thresholds import with_referral_thresholds
from fundus_training.run import Plan, Run, Settings
from fundus_training.signals import readout, signal_for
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

FUNDUS = Design(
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
DISC = Design(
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
    stages=5,
    features=256,
    steps=(),
)


def plan(settings: Settings, cases: Sequence[Case]) -> Plan:
    for design in (FUNDUS, DISC):
        _starting_weights(settings, design)

    def networks(label: str) -> list[str]:
        return [design.name for design in (FUNDUS, DISC) if label in design.scores]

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
    return Plan((replace(FUNDUS, size=settings.size or FUNDUS.size), DISC), tuple(signals), masks, 512, CARD)


def _starting_weights(settings: Settings, design: Design) -> Weights:
    """Later weights have learned from photographs that the first rounds leave out, so no others will do."""
    file = Path(settings.start, f"{design.view}.npz")
    if not file.is_file() or hashlib.sha256(file.read_bytes()).hexdigest() != STARTING_WEIGHTS[design.view]:
        raise RunError(
            f"The builtin recipe starts from the weights of version 0.1.0, and {file} is not one of them. "
            "Give their folder as --start: docs/model.md says how to get them."
        )
    return load_weights(file)


def draw(
    run: Run, design: Design, cases: Sequence[Case], work: Path, round_: Round = FIELD_ROUNDS[-1]
) -> Draw:
    size, start = run.plan.designs[0].size, _starting_weights(run.settings, FUNDUS)
    sightings = survey(cases, run.cache, start, size, work / "survey.json")
    library = Library([c for c in cases if not any(map(c.labels.get, round_.left_out))], run.cache, sightings)
    pictures = find_pictures([Path(folder) for folder in run.settings.not_retinas])
    if design.view == "disc":
        return disc_draw(library, pictures, Manifest.disc_crop)
    return field_draw(library, pictures, round_.shares)


def train(run: Run, design: Design, cases: Sequence[Case], validation: Sequence[Case], work: Path) -> Weights:
    """The schedule is fixed, and does not look at validation."""

    def scaled(phase: Phase) -> Phase:
        return replace(phase, schedule=phase.schedule.scaled(run.settings.budget))

    weights, seed = _starting_weights(run.settings, design), run.settings.seed
    if design.view == "disc":
        return fit(design, weights, [*map(scaled, DISC_PHASES)], draw(run, design, cases, work), work, seed)
    weights, phases = _pruned(run, design, weights, cases, work), []
    for round_ in FIELD_ROUNDS:
        phases.append(scaled(round_.phase))
        weights = fit(design, weights, phases, draw(run, design, cases, work, round_), work, seed)
    return weights


def _pruned(run: Run, design: Design, weights: Weights, cases: Sequence[Case], work: Path) -> Weights:
    file = work / f"{design.name}-pruned.npz"
    if not file.exists():
        examples, random = draw(run, design, cases, work, FIELD_ROUNDS[0]), np.random.default_rng(0)
        count = max(4, round(_PRUNING_BATCHES * min(1.0, run.settings.budget)))
        batches = (
            to_batch([examples(random, design.size) for _ in range(4)], design)[0] for _ in range(count)
        )
        save_weights(prune(design, weights, WIDTHS, batches), file)
    return load_weights(file)


def settle(run: Run, bundle: Bundle, observations: Sequence[Observation]) -> Manifest:
    validation = as_predictions(bundle.manifest, observations)
    return with_referral_thresholds(validation.under(with_gate(validation)))
