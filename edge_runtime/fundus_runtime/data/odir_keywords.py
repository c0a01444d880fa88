"""What ODIR's diagnostic keywords say about one eye."""

import re

from fundus_runtime.data.case import DR_TOP_GRADE
from fundus_runtime.levels import grade_labels

_DISEASES = {
    "glaucoma": "glaucoma",
    "cataract": "cataract",
    "amd": "age-related macular degeneration",
    "myopia": "myopi",
    "hypertensive_retinopathy": "hypertensive retinopathy",
}
_GRADES = {
    "mild nonproliferative retinopathy": 1,
    "moderate nonproliferative retinopathy": 2,
    "severe nonproliferative retinopathy": 3,
    "proliferative diabetic retinopathy": 4,
    "severe proliferative diabetic retinopathy": 4,
}
HARMLESS = frozenset({
    "lens dust", "myelinated nerve fibers", "vitreous degeneration", "tessellated fundus", "drusen",
    "peripapillary atrophy", "glial remnants anterior to the optic disc", "asteroid hyalosis",
    "vascular loops", "retinal pigment epithelial hypertrophy",
})  # fmt: skip
# These describe the photograph, not the eye: they rule nothing out.
POOR_PHOTOGRAPH = frozenset({
    "low image quality", "image offset", "optic disk photographically invisible",
    "anterior segment image", "no fundus image",
})  # fmt: skip
_DR_LEVELS = tuple(grade_labels("dr_grade", 0, DR_TOP_GRADE))
# A keyword that holds one of these leaves labels open: it may be, or hide, that disease.
_LEAVES_OPEN = {
    "drusen": ("amd",),
    "refractive media opacity": ("cataract",),
    "laser": _DR_LEVELS,
    "diabetic retinopathy": _DR_LEVELS,
    "intraretinal": _DR_LEVELS,
}
# For each label, the keywords that give it, and those that leave it unknown. ODIR has no keyword for
# macular oedema, so that is known only to be absent, from eyes with none of its usual causes.
_NAMED_OTHERS = {
    "macular_oedema": (
        "macular o?edema",
        "(proliferative|diabetic|hypertensive) retinopathy|laser|occlusion|macul|epiretinal|intraretinal|"
        "neovascular|aneurysm|pigmentosa|choroiditis|chorioretinopathy",
    ),
    "retinal_detachment": ("retinal detachment", "silicone oil|retina fold|severe proliferative"),
    "vascular_occlusion": ("(vein|artery) occlusion", "white vessel|sheath|laser|intraretinal"),
    "artery_occlusion": ("artery occlusion", "white vessel|sheath"),
    "wet_amd": ("^wet age-related", "^age-related|^maculopathy|neovascular"),
    "disc_swelling": ("optic dis[ck] edema|discitis", "hypertensive|central retinal vein"),
}


def keywords_of(text: str) -> set[str]:
    spelled = " ".join(text.casefold().split()).replace("non proliferative", "nonproliferative")
    return {word.strip().removeprefix("suspected ") for word in re.split("[,，;]", spelled)} - {""}


def eye_labels(text: str) -> tuple[dict[str, bool], bool | None]:
    """The labels, and whether the eye is normal, from a cell such as "laser spot，cataract"."""
    keywords = keywords_of(text)
    labels = dict.fromkeys([*_DR_LEVELS, *_DISEASES, "other_abnormality"], False)
    if not keywords or keywords & POOR_PHOTOGRAPH:
        labels = {}
    for sign, unknown in _LEAVES_OPEN.items():
        if any(sign in keyword for keyword in keywords):
            labels = {label: value for label, value in labels.items() if label not in unknown}
    grade = max((_GRADES.get(keyword, 0) for keyword in keywords), default=0)
    if grade:
        labels |= grade_labels("dr_grade", grade, DR_TOP_GRADE)
    diseases = keywords - HARMLESS - POOR_PHOTOGRAPH - {"normal fundus"}
    for keyword in sorted(diseases - _GRADES.keys()):
        named = (label for label, sign in _DISEASES.items() if sign in keyword)
        rest = _DR_LEVELS[0] if "diabetic retinopathy" in keyword else "other_abnormality"
        labels[next(named, rest)] = True
    labels |= _named_others(keywords)
    if any(value for label, value in labels.items() if label != _DR_LEVELS[0]):
        return labels, False
    return labels, True if keywords == {"normal fundus"} else None


def _named_others(keywords: set[str]) -> dict[str, bool]:
    """Findings that also count as `other_abnormality`, or as `amd`."""
    labels = {}
    for label, (sign, doubt) in _NAMED_OTHERS.items():
        if any(re.search(sign, keyword) for keyword in keywords):
            labels[label] = True
        elif keywords and not any(word in POOR_PHOTOGRAPH or re.search(doubt, word) for word in keywords):
            labels[label] = False
    return labels
