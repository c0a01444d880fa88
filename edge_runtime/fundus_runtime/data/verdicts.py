"""Turns the meanings of words into labels: what each rules out, and whether the eye needs a referral."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from fundus_runtime.data.case import DR_TOP_GRADE, Case
from fundus_runtime.data.meaning import Meaning
from fundus_runtime.errors import DataError
from fundus_runtime.levels import level_name, split_level

DR = "diabetic_retinopathy"  # present, of a grade that the data does not give
ABNORMAL = "abnormal"  # the label of data that says only yes or no
_ANY_DR, _REFERABLE_DR = level_name("dr_grade", 1), level_name("dr_grade", 2)
_NO_REFERRAL = frozenset({_ANY_DR, "large_cup"})  # neither normal nor a reason to refer

KIND_OF = {
    "wet_amd": "amd",
    "artery_occlusion": "vascular_occlusion",
    "toxoplasmosis_active": "toxoplasmosis",
}
# Whoever names one of a pair may mean the other too, so neither rules the other out.
_OVERLAPS = [
    *KIND_OF.items(),
    (DR, "dr_grade"),
    *(("glaucoma", other) for other in ("glaucoma_suspect", "large_cup")),
    ("glaucoma_suspect", "large_cup"),
    *((amd, other) for amd in ("amd", "maculopathy") for other in ("drusen", "drusen_or_flecks")),
    *(("maculopathy", other) for other in ("amd", "wet_amd", "macular_oedema", "macular_hole")),
    ("scar", "toxoplasmosis"),
]
# These are left open whether the first is named or denied.
_SAYS_NOTHING_OF = {
    "macular_oedema": {DR, "dr_grade"},
    "maculopathy": {DR, "dr_grade"},
    DR: {"dr_grade"},
    **{kind: {finding} for kind, finding in KIND_OF.items()},
}


@dataclass(frozen=True)
class Verdict:
    """What a cell, a folder or a whole row says of an eye. The default says nothing."""

    labels: Mapping[str, bool] = field(default_factory=dict)
    normal: bool | None = None  # as far as this cell can tell
    gradable: bool | None = None
    outright: bool | None = None  # the whole eye is called normal, or referred
    assumed: frozenset[str] = frozenset()  # labels that are no only because nothing here says yes


class Classes:
    """The labels that a column's words, or a level of folders, can give."""

    def __init__(self, meanings: Iterable[Meaning], harmless: Collection[str], exhaustive: bool) -> None:
        """`exhaustive`: a cell names all that the eye has, so the column's other findings are absent."""
        meanings = list(meanings)
        self._harmless, self._exhaustive = harmless, exhaustive
        self._tops = {"dr_grade": DR_TOP_GRADE}
        for meaning in meanings:
            for scale, (_, high) in meaning.grades.items():
                self._tops[scale] = max(self._tops.get(scale, 1), high)
        self._labels = sorted({label for meaning in meanings for label in self._stated(meaning)})

    def _stated(self, meaning: Meaning) -> dict[str, bool]:
        labels = dict(meaning.findings)
        labels |= {KIND_OF[kind]: True for kind, yes in meaning.findings.items() if yes and kind in KIND_OF}
        for scale, (low, high) in meaning.grades.items():
            levels = range(1, self._tops[scale] + 1)
            labels |= {level_name(scale, n): n <= low for n in levels if not low < n <= high}
            if scale == "dr_grade" and 1 <= low < high:
                labels[DR] = True
        return labels

    def verdict(self, meaning: Meaning) -> Verdict:
        stated = self._stated(meaning)
        labels, says = dict(stated), bool(stated or meaning.normal)
        refer = meaning.normal is False or needs_referral(stated, self._harmless)
        whole = True
        if self._exhaustive and says and {name for name, yes in stated.items() if yes} != {ABNORMAL}:
            unknown = _left_open(meaning)
            others = [label for label in self._labels if label not in stated]
            labels |= {label: False for label in others if _scale_or_name(label) not in unknown}
            whole = all(label in labels for label in others)
        normal = (
            False if refer else None if any(stated.values()) else meaning.normal or (says and whole) or None
        )
        if ABNORMAL in labels and labels.pop(ABNORMAL) is not None and normal is not None:
            labels[ABNORMAL] = not normal
        assumed = frozenset(labels.keys() - stated.keys() - {ABNORMAL})
        return Verdict(labels, normal, meaning.gradable, meaning.normal, assumed)


def _scale_or_name(label: str) -> str:
    return level[0] if (level := split_level(label)) else label


def _left_open(meaning: Meaning) -> set[str]:
    named = {name for name, yes in meaning.findings.items() if yes}
    named |= {scale for scale, (_, high) in meaning.grades.items() if high}
    unknown = {other for pair in _OVERLAPS if named.intersection(pair) for other in pair}
    unknown |= {other for name in meaning.findings for other in _SAYS_NOTHING_OF.get(name, ())}
    if meaning.grades.get("dr_grade") == (0, 0):
        unknown.discard(DR)
    return unknown | meaning.unknown | meaning.grades.keys()


def needs_referral(labels: Mapping[str, bool], harmless: Collection[str]) -> bool:
    found = {label for label, yes in labels.items() if yes} - _NO_REFERRAL - set(harmless)
    return bool(found - {DR} if labels.get(_REFERABLE_DR) is False else found)


def combined(verdicts: Sequence[Verdict], harmless: Collection[str]) -> Verdict:
    """One verdict from all of a row's columns. Raises DataError if they disagree."""
    labels: dict[str, bool] = {}
    for verdict in verdicts:
        for label, yes in verdict.labels.items():
            if label not in verdict.assumed and labels.setdefault(label, yes) != yes:
                raise DataError(f"two columns disagree about {label!r}")
    if labels.get(DR) is not None and labels.get(_ANY_DR if labels[DR] else _REFERABLE_DR) == (
        not labels[DR]
    ):
        raise DataError("the grade and another column disagree about diabetic retinopathy")
    has_dr = labels.get(DR) or labels.get(_ANY_DR)
    for verdict in verdicts:
        for label in verdict.assumed:
            if not (has_dr and _scale_or_name(label) in (DR, "dr_grade")):
                labels.setdefault(label, False)
    outright, gradable = {one.outright for one in verdicts}, {one.gradable for one in verdicts}
    refer = False in outright or needs_referral(labels, harmless)
    if refer and True in outright:
        raise DataError("one column says normal and another does not")
    clear = True in outright or (labels and all(one.normal for one in verdicts))
    return Verdict(
        dict(sorted(labels.items())),
        False if refer else True if clear and not any(labels.values()) else None,
        False if False in gradable else True if True in gradable else None,
    )


def settle_dr(cases: list[Case]) -> list[Case]:
    """Where some DR has no grade, every eye answers `DR`. Where none has, no eye keeps a level.

    A model that learned only "dr_grade>=1" would report every diseased eye as grade 1.
    """
    if not any(case.labels.get(DR) for case in cases):
        return cases
    graded = any(case.grade("dr_grade") for case in cases)
    settled = []
    for case in cases:
        labels = dict(case.labels)
        if labels.get(_REFERABLE_DR) or labels.get(_ANY_DR) is False:
            labels.setdefault(DR, labels[_ANY_DR])
        if not graded:
            labels = {label: yes for label, yes in labels.items() if _scale_or_name(label) != "dr_grade"}
        elif labels.get(DR):
            labels.setdefault(_ANY_DR, True)
        settled.append(replace(case, labels=labels))
    return settled
