"""What a word says of an eye, in the small language of description files."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import lru_cache

from fundus_runtime.data import vocabulary
from fundus_runtime.data.case import DR_TOP_GRADE
from fundus_runtime.data.clinic_words import known_word
from fundus_runtime.data.label_names import is_unknown, label_key, spelling, yes_or_no
from fundus_runtime.errors import DataError

MAX_GRADE = 9
_HELP = (
    'Write "normal", "unfit", "ignore", "refer", a grade such as "dr_grade 2", a finding such as "glaucoma", '
    'or "finding NAME" for one of your own.'
)


@dataclass(frozen=True)
class Meaning:
    """The default says nothing."""

    findings: Mapping[str, bool] = field(default_factory=dict)
    grades: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # the lowest and highest it may be
    normal: bool | None = None  # said of the whole eye; False is a referral with no finding named
    gradable: bool | None = None
    unknown: frozenset[str] = frozenset()  # findings or scales that it does not rule out


_KEYWORDS = {
    "ignore": Meaning(),
    "normal": Meaning(normal=True),
    "refer": Meaning(normal=False),
    "fit": Meaning(gradable=True),
    "unfit": Meaning(gradable=False),
}


@lru_cache(maxsize=4096)
def parse_meaning(text: str) -> Meaning:
    """Reads "normal", "dr_grade 1-3" or "amd + no wet_amd". Raises DataError for anything else."""
    meaning = joined(_term(" ".join(term.split())) for term in text.split("+"))
    if clash := contradiction(meaning):
        raise DataError(f"{text!r} {clash}.")
    return meaning


def joined(meanings: Iterable[Meaning]) -> Meaning:
    """All of them at once. A finding that one gives and another denies is there: an eye can hold both."""
    findings: dict[str, bool] = {}
    grades: dict[str, tuple[int, int]] = {}
    meanings = list(meanings)
    for meaning in meanings:
        findings |= {name: yes or findings.get(name, False) for name, yes in meaning.findings.items()}
        for scale, (low, high) in meaning.grades.items():
            before = grades.get(scale, (low, high))
            grades[scale] = max(low, before[0]), min(high, before[1])
    normal, gradable = {one.normal for one in meanings}, {one.gradable for one in meanings}
    if normal >= {True, False}:
        findings["abnormal"] = True
    return Meaning(
        findings,
        grades,
        True if True in normal else False if False in normal else None,
        False if False in gradable else True if True in gradable else None,
        frozenset().union(*(one.unknown for one in meanings)),
    )


def contradiction(meaning: Meaning) -> str | None:
    if any(low > high for low, high in meaning.grades.values()):
        return "gives two different grades"
    if meaning.normal and (any(meaning.findings.values()) or any(low for low, _ in meaning.grades.values())):
        return "is both normal and not"
    return None


def _term(text: str) -> Meaning:
    lower = text.casefold()
    first, _, rest = lower.partition(" ")
    if lower in _KEYWORDS:
        return _KEYWORDS[lower]
    if first == "finding" and spelling(rest):
        return Meaning({label_key(rest): True})
    if first == "maybe" and spelling(rest):
        return Meaning(unknown=frozenset({label_key(rest)}))
    if lower in vocabulary.FINDINGS or (first == "no" and rest in vocabulary.FINDINGS):
        return Meaning({rest or first: first != "no"})
    if lower.startswith("no finding ") and spelling(name := lower.removeprefix("no finding ")):
        return Meaning({label_key(name): False})
    if (graded := re.fullmatch(r"(\S+) (\d+)(?: ?- ?(\d+))?", lower)) and not known_word(graded[1]):
        scale, low, high = label_key(graded[1]), int(graded[2]), int(graded[3] or graded[2])
        top = DR_TOP_GRADE if scale == "dr_grade" else MAX_GRADE
        if high > top or scale in ("grade", "level"):
            raise DataError(
                f'{text!r} is not a scale\'s name and a grade from 0 to {top}, as in "dr_grade 2".'
            )
        return Meaning(grades={scale: (low, high)})
    if known := known_word(text):
        return parse_meaning(known)
    if text and is_unknown(text):
        return Meaning()
    name = rest if first == "no" else lower
    mistyped = get_close_matches(name, [*_KEYWORDS, *vocabulary.FINDINGS, "dr_grade"], 1, 0.8)
    vague = known_word(text, True) or yes_or_no(name) is not None  # "mild", "yes"
    if mistyped or vague or not re.fullmatch(r"[^\W\d_]\S*", name):
        raise DataError(f"{text!r} is not a meaning. {_HELP}")
    return Meaning({label_key(name): first != "no"})
