"""The answers that a labelled case expects of a model. None means that the case does not say."""

from fundus_runtime.data import Case
from fundus_runtime.levels import split_level
from fundus_runtime.manifest import Manifest, Signal

# These lie in the nerve and in the lens, and leave the retina itself healthy.
_NOT_RETINAL = {"glaucoma", "cataract"}


def is_unfit(case: Case) -> bool:
    """Whether the labels call the photograph unfit to grade. Its right answer is then a retake."""
    return case.gradable is False


def needs_referral(case: Case) -> bool | None:
    """Whether the photograph should be referred."""
    return None if case.normal is None or is_unfit(case) else not case.normal


def true_label(signal: Signal, case: Case) -> bool | None:
    """Whether the signal should be positive.

    A signal answers the label that its manifest gives, or else the label of its own name. A catch-all is
    false for a normal eye, and true for one that needs a referral for more than glaucoma or cataract.
    """
    if signal.role == "side":
        return None if case.eye is None else case.eye == "right"
    if is_unfit(case) and signal.role in ("finding", "detail"):
        return None
    if not signal.catch_all:
        return case.labels.get(signal.answers, case.labels.get(signal.name))
    if case.normal is None or case.view == "disc":
        return None
    if case.normal:
        return False
    causes = referral_causes(case)
    return None if causes and not any(map(_is_retinal, causes)) else True


def is_urgent(manifest: Manifest, case: Case) -> bool | None:
    """Whether a referral should be urgent: whether the case has one of the model's urgent signals."""
    answers = []
    for signal in manifest.signals:
        if signal.urgent:
            finding = finding_of(manifest, signal)
            answers.append((true_label(signal, case), finding and true_label(finding, case)))
    if any(own for own, _ in answers):
        return True
    if (None, True) in answers:  # a finding that is labelled without its grade may be of the urgent one
        return None
    return False if any(False in pair for pair in answers) else None


def finding_of(manifest: Manifest, detail: Signal) -> Signal | None:
    """The finding that a detail describes, or that stands on the same scale."""
    scale = _scale(detail)
    related = (one for one in manifest.findings if one.name == detail.of or (scale and _scale(one) == scale))
    return next(related, None) if detail.role == "detail" else None


def referral_causes(case: Case) -> list[str]:
    """The case's positive labels, but for mild retinopathy, which is no reason to refer."""
    mild = ["dr_grade>=1"] if case.labels.get("dr_grade>=2") is False else []
    return [name for name, present in case.labels.items() if present and name not in mild]


def _is_retinal(label: str) -> bool:
    name = level[0] if (level := split_level(label)) else label
    return _NOT_RETINAL.isdisjoint(name.split("_"))


def _scale(signal: Signal) -> str | None:
    return level[0] if (level := split_level(signal.answers)) else None
