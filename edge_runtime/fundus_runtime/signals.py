"""What each label means to a patient: a referral, its urgency, or only a detail."""

from collections.abc import Collection, Sequence

from fundus_runtime.data.case import Case
from fundus_runtime.levels import level_name, split_level
from fundus_runtime.manifest import Readout, Signal

_TITLES = {
    "toxoplasmosis": "ocular toxoplasmosis",
    "toxoplasmosis_active": "active toxoplasmosis",
    "dr_grade>=2": "diabetic retinopathy",
    "dr_grade>=4": "proliferative diabetic retinopathy",
    "amd": "age-related macular degeneration",
    "wet_amd": "wet age-related macular degeneration",
    "myopia": "pathological myopia",
    "vascular_occlusion": "retinal vein or artery occlusion",
    "artery_occlusion": "retinal artery occlusion",
    "disc_swelling": "swelling of the optic disc",
}
_DETAILS = {
    "toxoplasmosis_active": "toxoplasmosis",
    "wet_amd": "amd",
    "artery_occlusion": "vascular_occlusion",
    "disc_swelling": "other_abnormality",
}
_URGENT = (*_DETAILS, "dr_grade>=4", "retinal_detachment")
_GRADED_FINDINGS = {"dr_grade": ("diabetic_retinopathy", 2)}
NOTHING_TO_LEARN = (
    "There is nothing to learn: no label has both a positive and a negative photograph in the training part. "
    "`fundus-edge data check` shows the counts."
)


def learnable_labels(cases: Sequence[Case]) -> list[str]:
    """Those with both a positive and a negative photograph."""
    seen = {item for case in cases for item in case.labels.items()}
    return sorted(name for name, value in seen if value and (name, False) in seen)


def drawn_masks(cases: Sequence[Case]) -> list[str]:
    return list(dict.fromkeys(name for case in cases for name, parts in case.masks.items() if parts))


def readout(label: str, *networks: str) -> Readout:
    """The networks' mean logit, until calibration fits it."""
    return Readout({f"{network}/{label}": 1 / len(networks) for network in networks})


def signal_for(label: str, networks: Sequence[str], labels: Collection[str]) -> Signal:
    """`labels` are all that the model learns. With two networks, either can also answer alone."""
    readouts = (readout(label, *networks), *(readout(label, one) for one in networks if len(networks) > 1))
    title, urgent = _TITLES.get(label, ""), label in _URGENT
    if (level := split_level(label)) is not None:
        scale = level[0]
        name, referable = _GRADED_FINDINGS.get(scale, (scale, 1))
        learned = [other[1] for one in labels if (other := split_level(one)) and other[0] == scale]
        # Data that lacks the usual referable level refers from the nearest one that it has.
        referable = min(learned, key=lambda other: (abs(other - referable), other))
        if label == level_name(scale, referable):
            return Signal(
                name if name not in labels else label,
                "finding",
                readouts,
                label=label,
                title=title,
                urgent=urgent,
            )
        return Signal(label, "detail", readouts, title=title, urgent=urgent)
    if _DETAILS.get(label) in labels:
        return Signal(label, "detail", readouts, title=title, of=_DETAILS[label], urgent=urgent)
    return Signal(label, "finding", readouts, title=title, urgent=urgent)
