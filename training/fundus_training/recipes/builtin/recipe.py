"""The recipe of the built-in model. docs/model.md explains its choices."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fundus_runtime.bundle import Bundle
from fundus_runtime.data.case import Case
from fundus_runtime.errors import DataError
from fundus_runtime.evaluation.observe import Observation, observe
from fundus_runtime.manifest import Manifest, Mask, Signal
from fundus_runtime.screener import Screener
from fundus_training.augment.defects import DEFECTS
from fundus_training.augment.not_retinas import find_pictures
from fundus_training.design import Design, Head
from fundus_training.example import Draw
from fundus_training.fitting import Phase, fit
from fundus_training.loop import Schedule
from fundus_training.recipes.builtin.card import CARD
from fundus_training.recipes.builtin.disc_draws import disc_draw
from fundus_training.recipes.builtin.disc_labels import label_discs
from fundus_training.recipes.builtin.field_draws import field_draw
from fundus_training.recipes.builtin.gate import with_gate
from fundus_training.recipes.builtin.library import DISEASES, DR_LESIONS, DR_LEVELS, Library
from fundus_training.recipes.builtin.thresholds import with_referral_thresholds
from fundus_training.run import Plan, Run, Settings
from fundus_training.signals import readout, signal_for
from fundus_training.weights import Weights, imagenet_weights

_LABELS = (DISEASES[0], "toxoplasmosis_active", *DR_LEVELS, *DISEASES[1:])
_LOSS_WEIGHTS = {"dr_grade>=2": 1.5, "dr_grade>=1": 0.4, "dr_grade>=3": 0.7, "toxoplasmosis_active": 0.5}
_MARKS = {"toxoplasmosis": ("toxoplasmosis",)} | dict.fromkeys(DR_LEVELS[:2], DR_LESIONS)
_GATE = (Head("retina"), *(Head(name, weight=0.5) for name in DEFECTS))

FUNDUS = Design(
    "fundus",
    (
        *_GATE,
        Head("off_centre", weight=0.5),
        *(Head(name, weight=_LOSS_WEIGHTS.get(name, 1.0), marks=_MARKS.get(name, ())) for name in _LABELS),
        Head("toxoplasmosis", "mask", 2.0),
        *(Head(name, "mask", 1.0) for name in DR_LESIONS),
        Head("disc", "mask", 0.5),
    ),
)
DISC = Design(
    "disc",
    (*_GATE, Head("glaucoma"), Head("disc", "mask", 3.0), Head("cup", "mask", 3.0)),
    size=160,
    view="disc",
    stages=5,
    features=256,
    steps=(),
)
PHASES = {
    "fundus": (
        Phase(Schedule(1800, 1e-3, 7e-4), size=256),
        Phase(Schedule(3400, 7e-4, 3.5e-4), size=352, frozen=2),
        Phase(Schedule(3400, 3.5e-4), size=448, frozen=3, mask_gain=4),
        Phase(Schedule(650, 1.3e-4), size=448, frozen=3, mask_gain=4, twins=4),
        Phase(Schedule(900, 7e-4, 6e-4), size=448, frozen=1, mask_gain=4, twins=2),
        Phase(Schedule(5200, 6e-4, 4e-5), size=448, frozen=3, mask_gain=4, twins=1),
        Phase(Schedule(400, 5e-5), size=448, frozen=3, mask_gain=4, twins=4),
    ),
    "disc": (
        Phase(Schedule(2400, 1.2e-3), frozen=1, mask_gain=5),
        Phase(Schedule(1500, 5e-4), frozen=1, mask_gain=5, twins=1),
    ),
}
# The last weights are averaged with an earlier phase's: its number and its share, chosen on validation.
_AVERAGED = {"fundus": (4, 0.4), "disc": (1, 1 / 3)}


def plan(settings: Settings, cases: Sequence[Case]) -> Plan:
    if missing := {"otfid", "odir", "idrid"} - {case.source for case in cases}:
        raise DataError(f"The builtin recipe also needs these data sets: {', '.join(sorted(missing))}.")
    signals = [
        Signal(
            head.name,
            "defect" if head.name in DEFECTS else "retina",
            (readout(head.name, "fundus"), readout(head.name, "disc")),
        )
        for head in _GATE
    ]
    signals += [Signal("off_centre", "defect", (readout("off_centre", "fundus"),))]
    signals += [
        signal_for(label, [design.name for design in (FUNDUS, DISC) if label in design.scores], _LABELS)
        for label in _LABELS
        if label not in settings.leave_out
    ]
    masks = (
        Mask("toxoplasmosis", ("fundus",), of="toxoplasmosis"),
        *(Mask(name, ("fundus",)) for name in DR_LESIONS),
        Mask("disc", ("disc", "fundus")),
        Mask("cup", ("disc",)),
    )
    return Plan((replace(FUNDUS, size=settings.size or FUNDUS.size), DISC), tuple(signals), masks, 512, CARD)


def draw(run: Run, design: Design, cases: Sequence[Case], work: Path, gate: float = 1) -> Draw:
    library = Library(cases, run.cache)
    library = replace(
        library, discs=label_discs(library, work, run.settings.seed, min(1.0, 4 * run.settings.budget))
    )
    pictures = find_pictures([Path(folder) for folder in run.settings.not_retinas])
    if design.view == "disc":
        return disc_draw(library, pictures, Manifest.disc_crop)
    return field_draw(library, pictures, gate)


def train(run: Run, design: Design, cases: Sequence[Case], validation: Sequence[Case], work: Path) -> Weights:
    """The schedule is fixed, and does not look at validation."""
    phases = [
        replace(
            phase,
            schedule=phase.schedule.scaled(run.settings.budget),
            size=min(phase.size or design.size, design.size),
        )
        for phase in PHASES[design.name]
    ]
    history = [imagenet_weights()]
    for count, phase in enumerate(phases, 1):
        examples = draw(run, design, cases, work, gate=3 if phase.twins > 2 else 1)
        history.append(fit(design, history[-1], phases[:count], examples, work, run.settings.seed))
    earlier, share = _AVERAGED[design.name]
    return {name: last + share * (history[earlier][name] - last) for name, last in history[-1].items()}


def settle(run: Run, bundle: Bundle, observations: Sequence[Observation]) -> Manifest:
    examples = draw(run, run.plan.designs[0], run.parts["train"], run.folder / "work", gate=10)
    gated = replace(
        bundle, manifest=with_gate(bundle, examples, round(6000 * min(1.0, 4 * run.settings.budget)))
    )
    return with_referral_thresholds(
        gated.manifest, observe(Screener(gated), [one.case for one in observations])
    )
