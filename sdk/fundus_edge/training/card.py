"""What a run's bundle says of its origin. It is written from what training did, not from what was planned."""

from pathlib import Path
from typing import Any

from fundus_converters.pack import inherit_card
from fundus_runtime.credits import data_entries
from fundus_runtime.evaluation.seen import fingerprint
from fundus_training.fitting import read_history
from fundus_training.models.backbones import BACKBONES
from fundus_training.recipes.builtin.card import CARD
from fundus_training.recipes.student import setting
from fundus_training.run import Run
from fundus_training.spec import ModelSpec


def card_for(run: Run) -> dict[str, Any]:
    used = [*run.parts["train"], *run.parts["validation"]]
    origin = {"data": data_entries(used), "trained_on": sorted({fingerprint(case.path) for case in used})}
    if run.settings.recipe == "builtin":
        return {**CARD, **origin}
    # Even with no built-in network in it, the bundle holds what that model learned: its weights, or its gate.
    return inherit_card({"summary": _summary(run), "method": _method(run), "limits": _limits(run), **origin})


def _summary(run: Run) -> str:
    options = run.settings.options
    network = options.backbone + (f" at width {options.width:g}" if options.width < 1 else "")
    names = [signal.words for signal in run.plan.signals if signal.role == "finding"]
    learned = ", ".join(names or (f"the mask {mask.name}" for mask in run.plan.masks))
    gate = "a retina and gradability gate of its own" if run.plan.has_gate else "the built-in gate"
    others = (
        "It looks for no other disease."
        if run.settings.only
        else "Its other findings are the built-in model's."
    )
    return f"A network ({network}) that was trained for {learned}, behind {gate}. {others}"


def _method(run: Run) -> str:
    options = run.settings.options
    imagenet = BACKBONES[options.backbone].imagenet
    starts = {"builtin": "the built-in model's weights", "random": "random weights"}
    start = starts.get(options.start) or f"ImageNet weights (timm's {imagenet and imagenet.name})"
    sentences = [
        f"The network {spec.name} started from {start}. {_kept(run, spec)}" for spec in run.plan.specs
    ]
    if run.plan.method:
        teacher = setting(run, "summary") or f"The recipe {Path(run.settings.recipe).stem}."
        share = setting(run, "teacher_share")
        sentences.append(
            f"Its targets were {share:.0%} a teacher's, and the rest labels. The teacher: {teacher}"
        )
    return " ".join(sentences)


def _kept(run: Run, spec: ModelSpec) -> str:
    history = run.metrics.get("history", {}).get(spec.name) or read_history(spec, run.fold.work)
    checks = [point for point in history if "validation_loss" in point]
    if not history or (checks and checks[0]["step"]):
        return "The run did not record whether training improved on them."
    last = history[-1]["step"]
    best = min(checks, key=lambda point: point["validation_loss"])["step"] if checks else last
    if best == 0:
        return f"None of its {last} steps did better on the validation part, so it keeps them unchanged."
    return f"It has the weights of step {best} of {last}."


def _limits(run: Run) -> list[str]:
    limits = [
        "What it learned has been tested only on a held-out part of its own data's cameras and patients."
    ]
    if run.plan.has_gate:
        limits.append("Its gate learned from the built-in gate and from simulated defects (model-labelled).")
    return limits
