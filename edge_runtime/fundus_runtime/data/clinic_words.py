"""Looks one word or phrase up in the vocabulary. The answer is a meaning, as a description file writes it."""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from functools import cache, lru_cache

from fundus_runtime.data import vocabulary
from fundus_runtime.data.label_names import (
    by_phrase,
    is_hedged,
    is_odd_number,
    phrases,
    spelling,
    squeezed,
    tokens,
)

_SMALL_WORDS = phrases("of, the, a, de, del, la, el, eye, eyes, ojo, ojos, ocular")
_DENIALS = phrases("no, non, not, without, sin")
_AFTER_DENIAL = phrases("sign, signs, evidence, apparent, visible, signos, datos, evidencia, aparente")
_ABSENT = phrases("0, no, negative, neg, absent, negativo, negativa, ausente")
_PRESENT = phrases("yes, sí, positive, pos, present, positivo, positiva, presente")
_DEGREES = phrases(vocabulary.DEGREES)
_ALL_IS_WELL = phrases("ok, clear, fine, good, benign, bien")
_LIKELY_GRADES = by_phrase({
    "diabetic_retinopathy": "rd",
    "dr_grade 1": "bdr, background, background dr",
    "dr_grade 2": "r2",
    "dr_grade 3": "r3, ppdr, preproliferative, preproliferative dr",
    "dr_grade 4": "r3a, r3s",
})  # fmt: skip
_DR = "diabetic_retinopathy"
# "non proliferative" is a kind of retinopathy, and no denial of one.
_NON = re.compile(r"\b(?:non ?(?=proliferativ|exudativ|neovascular)|no ?(?=proliferativa|exudativa))")


def _words(text: str) -> list[str]:
    joined = _NON.sub("non", " ".join(tokens(text)))
    return [word for word in joined.split() if word not in _SMALL_WORDS]


def _index(*tables: Mapping[str, str]) -> dict[str, str]:
    """Each phrase twice: with its words sorted, and run together as in "NoDR" or "N.A.D."."""
    index = {}
    for table in tables:
        for meaning, text in table.items():
            for words in filter(None, map(_words, text.split(","))):
                index[" ".join(sorted(words))] = index["".join(words)] = meaning
    return index


@cache
def _findings() -> dict[str, str]:
    return _index({name: f"{name}, {others}" for name, others in vocabulary.FINDINGS.items()})


@cache
def _certain() -> dict[str, str]:
    return _findings() | _index(vocabulary.KINDS, vocabulary.DR_GRADES, vocabulary.NO_FINDING)


@cache
def _among_dr_grades() -> dict[str, str]:
    return _index(vocabulary.AMONG_DR_GRADES)


def _look_up(words: Sequence[str], index: Mapping[str, str]) -> str | None:
    return index.get(" ".join(sorted(words))) or index.get("".join(words))


@lru_cache(maxsize=4096)
def known_word(text: str, among_dr_grades: bool = False) -> str | None:
    """What this text certainly means, such as "dr_grade 2" for "RDNP moderada"; else None."""
    words = _words(text)
    if not words or is_hedged(text) or is_odd_number(text):
        return None
    if meaning := _certain().get(squeezed(text)) or _look_up(words, _certain()):
        return meaning
    if among_dr_grades and (meaning := _look_up(words, _among_dr_grades())):
        return meaning
    if graded := re.fullmatch(r"(?:dr|rd)(?:grade|grado|level|stage)?([0-4])", "".join(words)):
        return f"dr_grade {graded[1]}"
    if words[0] in _DENIALS:
        return _denied([word for word in words[1:] if word not in _AFTER_DENIAL])
    if words[-1] in _ABSENT:
        return _denied(words[:-1])
    if words[-1] in _PRESENT:
        return _look_up(words[:-1], _findings())
    if joined := re.fullmatch("non?(.+)", "".join(words)):
        return _denied([joined[1]])
    plain = _look_up([word for word in words if word not in _DEGREES], _certain())
    return plain if plain and plain.split()[0] in vocabulary.FINDINGS.keys() - vocabulary.NO_DEGREES else None


def _denied(words: Sequence[str]) -> str | None:
    """Only a whole finding can be denied: "no dry AMD" leaves the wet kind open."""
    finding = _DR if list(words) == ["rd"] else _look_up(words, _findings())
    if finding == _DR and not {"referable", "rdr"}.intersection(words):
        return "dr_grade 0"
    return finding and f"no {finding}"


def known_inside(text: str, among_dr_grades: bool = False) -> str | None:
    """The meaning of the longest known phrase in this text, a finding first, or else of a near spelling."""
    words = _words(text)[:12]
    found = [
        meaning
        for length in range(len(words), 0, -1)
        for start in range(len(words) - length + 1)
        if (meaning := known_word(" ".join(words[start : start + length]), among_dr_grades))
    ]
    if found:
        return next((meaning for meaning in found if meaning != "normal"), "normal")
    letters = re.sub(r"\d", "", "".join(words))
    close = get_close_matches(letters, _certain(), 1, 0.85)
    return _certain()[close[0]] if close else None


def guess_word(text: str) -> str:
    """A meaning to offer for a word that is not known."""
    if text.startswith("#") or is_odd_number(text) or not re.search(r"[^\W\d_]", text):
        return "ignore"
    if squeezed(text) in _ALL_IS_WELL:
        return "normal"
    if graded := _LIKELY_GRADES.get(squeezed(text)):
        return graded
    return known_inside(text, True) or f"finding {spelling(text)}"
