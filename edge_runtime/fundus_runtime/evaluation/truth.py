"""The answers that a labelled case expects of a model. None means that the case does not say."""

from fundus_runtime.data import Case
from fundus_runtime.levels import split_level
from fundus_runtime.manifest import Signal

# These lie in the nerve and in the lens, and leave the retina itself healthy.
_NOT_RETINAL = {"glaucoma", "cataract"}


def is_unfit(case: Case) -> bool:
    """Whether the labels call the photograph unfit to grade. Its right answer is then a retake."""
    return getattr(case, "gradable", None) is False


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


def referral_causes(case: Case) -> list[str]:
    """The case's positive labels, but for mild retinopathy, which is no reason to refer."""
    mild = ["dr_grade>=1"] if case.labels.get("dr_grade>=2") is False else []
    return [name for name, present in case.labels.items() if present and name not in mild]


def _is_retinal(label: str) -> bool:
    name = level[0] if (level := split_level(label)) else label
    return _NOT_RETINAL.isdisjoint(name.split("_"))
