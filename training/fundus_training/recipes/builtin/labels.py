"""What a training photograph teaches: its own set's labels, and what may be assumed beyond them.

A camera that never says "no" to a disease becomes a sign of that disease. So does darkness, if dark
photographs keep labels whose signs cannot be seen in them.
"""

from fundus_runtime.data.case import DR_TOP_GRADE, Case
from fundus_runtime.levels import grade_labels
from fundus_training.augment.defects import DEFECTS
from fundus_training.recipes.builtin.sets import key, model_labels
from fundus_training.recipes.builtin.survey import Sighting

DR_LEVELS = tuple(grade_labels("dr_grade", 0, DR_TOP_GRADE))
MILD, REFERABLE, SEVERE, PROLIFERATIVE = DR_LEVELS
CATCH_ALL = "other_abnormality"
# Too rare in an ordinary clinic to matter where a set does not look for them.
_RARE = (
    "toxoplasmosis",
    "retinal_detachment",
    "vascular_occlusion",
    "artery_occlusion",
    "disc_swelling",
    "wet_amd",
)
_COMMON = ("glaucoma", "cataract", "amd", "myopia", "hypertensive_retinopathy")
DISEASES = (*_RARE, *_COMMON, "macular_oedema", *DR_LEVELS, CATCH_ALL)
_NOT_RETINAL = ("glaucoma", "cataract", MILD)
QUALITY = (*DEFECTS, "hazy", "poor_quality")

_QUALITY_LABELS = model_labels("quality.csv")
_UNSUSPECTED = -0.5  # a logit of the starting network, below which it sees no sign


def quality_of(case: Case) -> str | None:
    """A defect's name, "gradable" or "doubtful": by the set's graders, else model-labelled, else None."""
    if case.gradable is not None:
        return "gradable" if case.gradable else "poor_quality"
    return _QUALITY_LABELS.get(key(case), {}).get("quality")


def is_unfit(case: Case) -> bool:
    return quality_of(case) in QUALITY


def is_clear(case: Case) -> bool:
    """Whether the photograph can be taken as gradable. Disease, or a tiny copy, may make one poor."""
    if quality := quality_of(case):
        return quality == "gradable"
    hazy = case.labels.get("cataract", case.source == "odir")
    return not (hazy or case.source == "aptos" or any(map(case.labels.get, _RARE[:2])))


def gate_labels(case: Case, has_disc: bool) -> dict[str, bool]:
    if is_clear(case):
        aim = {"off_centre": False} if has_disc else {}
        return {"retina": True, "vessels": True, **dict.fromkeys(QUALITY, False), **aim}
    if is_unfit(case):
        cause = str(quality_of(case))
        others = dict.fromkeys(("too_dark", "glare") if cause != "poor_quality" else (), False)
        return {**others, cause: True, "poor_quality": True} | (
            {"retina": True} if has_disc else {"vessels": False}
        )
    if case.labels.get("cataract"):
        return {"retina": True, "hazy": True, "glare": False} | ({} if has_disc else {"vessels": False})
    return {"retina": True} | ({"vessels": True} if has_disc or case.source == "jsiec" else {})


def known_labels(case: Case) -> dict[str, bool]:
    """The diseases that the set's own labels settle, or that its clinic would hardly have met."""
    if case.view == "disc":
        return dict(case.labels)
    absent = set(DISEASES if case.normal and case.source != "jsiec" else _RARE)
    if case.source == "otfid":
        absent |= set(DISEASES) - {"cataract", "glaucoma", "disc_swelling"}
    elif case.source == "idrid":
        absent |= set(_COMMON) - {"glaucoma"}
    if case.labels.get(REFERABLE) is False and not any(map(case.labels.get, DISEASES)):
        absent.add("macular_oedema")
    labels = dict.fromkeys(absent - set(_left_open(case)), False) | dict(case.labels)
    if case.masks.get("haemorrhages") or (case.source == "mexico" and labels["macular_oedema"]):
        labels = {MILD: True, REFERABLE: True} | labels
    labels.pop(CATCH_ALL, None)
    if (abnormal := _is_abnormal(case, labels)) is not None:
        labels[CATCH_ALL] = abnormal
    return labels


def _left_open(case: Case) -> tuple[str, ...]:
    """Rare labels that ODIR's and JSIEC's own tables leave unknown on purpose."""
    return (
        tuple(name for name in _RARE[1:] if name not in case.labels)
        if case.source in ("odir", "jsiec")
        else ()
    )


def _is_abnormal(case: Case, labels: dict[str, bool]) -> bool | None:
    """A cataract, glaucoma or mild retinopathy alone leaves it unknown, as do ODIR's cloudy media."""
    if case.normal is not False and not labels.get(REFERABLE):
        return False if case.normal else None
    shown = {name for name in DISEASES if labels.get(name)}
    if shown.difference(_NOT_RETINAL):
        return True
    return True if not shown and (case.source != "odir" or "cataract" in labels) else None


def taught_labels(case: Case, seen: Sighting | None) -> dict[str, bool]:
    """`known_labels`, corrected by what the starting network saw (model-labelled)."""
    labels = known_labels(case)
    if seen is None:
        return labels
    unsuspected = {name for name, logit in seen.logits.items() if logit < _UNSUSPECTED}
    if case.source in ("eyepacs", "aptos", "mexico", "idrid"):
        labels = dict.fromkeys(unsuspected.intersection(_COMMON), False) | labels
    if labels.get(MILD) is False and unsuspected >= {CATCH_ALL, "amd", "myopia"} and case.normal is None:
        labels.setdefault(CATCH_ALL, False)
    if (is_unfit(case) or case.source == "mexico") and REFERABLE in unsuspected and labels.get(MILD):
        hidden = (*DR_LEVELS, "macular_oedema", CATCH_ALL)
        labels = {name: value for name, value in labels.items() if not (value and name in hidden)}
        if quality_of(case) == "too_dark" and seen.logits[REFERABLE] < 3 * _UNSUSPECTED:
            labels |= dict.fromkeys(hidden, False)
    if case.source == "aptos" and case.grade("dr_grade") == 1:
        del labels[MILD]  # a microaneurysm is smaller than these copies' pixels
    if quality_of(case) == "hazy" and not labels.get("cataract"):
        labels.pop("cataract", None)
    return labels
