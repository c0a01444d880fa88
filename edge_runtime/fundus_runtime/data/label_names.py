"""One spelling for each label, and the small words: yes, no, unknown, left, right, train and test."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import cast

from fundus_runtime.data import vocabulary
from fundus_runtime.data.case import Eye, Part
from fundus_runtime.levels import level_name, split_level


@lru_cache(maxsize=4096)
def spelling(text: str) -> str:
    """Lower case, with one underscore between words."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return "_".join("".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in folded).split())


@lru_cache(maxsize=4096)
def squeezed(text: str) -> str:
    """Letters and digits alone, for looking a word up: "Diagnóstico ID" is "diagnosticoid"."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


@lru_cache(maxsize=4096)
def tokens(text: str) -> tuple[str, ...]:
    """Each word, squeezed: ("left", "foto") for "leftFotó"."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", text)
    return tuple(filter(None, map(squeezed, spelling(spaced).split("_"))))


def phrases(text: str) -> frozenset[str]:
    """Those of a list with commas, squeezed."""
    return frozenset(filter(None, map(squeezed, text.split(","))))


def by_phrase(table: Mapping[str, str]) -> dict[str, str]:
    """The key of each phrase in a table of the vocabulary."""
    return {phrase: name for name, text in table.items() for phrase in phrases(text)}


_NAMED = vocabulary.FINDINGS | vocabulary.MASKS | vocabulary.SCALES
_BUILT_IN = by_phrase({name: f"{name}, {others}" for name, others in _NAMED.items()})
_YES, _NO, _UNKNOWN = map(phrases, (vocabulary.YES, vocabulary.NO, vocabulary.UNKNOWN))
_EYES, _PARTS = by_phrase(vocabulary.EYES), by_phrase(vocabulary.PARTS)
_TICKS = ("+", "✓", "✔")
ANATOMY = frozenset({"disc", "cup"})  # every eye has them, so their masks are never known to be empty


def label_key(text: str) -> str:
    """The one spelling of a label: "Age related " is "age_related", and "ARMD" is "amd".

    Args:
        text: A label's name as somebody wrote it.
    """
    if level := split_level(text.strip()):
        return level_name(label_key(level[0]), level[1])
    return _BUILT_IN.get(squeezed(text), spelling(text))


def whole_number(text: str) -> int | None:
    """2 for "2", and for "2.0", "2,00" and "2.00E+00" as spreadsheets write it."""
    match = re.fullmatch(r"\+?(\d{1,9})(?:[.,]0+)?(?:[eE][-+]?0+)?", text)
    return int(match[1]) if match else None


def is_odd_number(text: str) -> bool:
    """Whether this is a number, such as -1 or 0.5, that no label can be."""
    return whole_number(text) is None and bool(re.fullmatch(r"[-+\u2212(]?[\d.,]*\d[%)-]?", text))


def is_unknown(text: str) -> bool:
    return squeezed(text) in _UNKNOWN or not (squeezed(text) or text in _TICKS)


def is_hedged(text: str) -> bool:
    """Whether a mark changes the word, as in "glaucoma?", "DR-", "DR (+/-)" and ">mild"."""
    return bool(re.search(r"[?¿<>≤≥~±]|^[-\u2212–]|[-\u2212–]\W*$", text))


def yes_or_no(text: str) -> bool | None:
    """None for any other text."""
    if (number := whole_number(text)) is not None:
        return {0: False, 1: True}.get(number)
    if is_hedged(text):
        return None
    return True if text in _TICKS or squeezed(text) in _YES else False if squeezed(text) in _NO else None


def eye_of(text: str) -> Eye | None:
    return cast(Eye | None, _EYES.get(squeezed(text)))


def part_named(text: str) -> Part | None:
    return cast(Part | None, _PARTS.get(squeezed(text)))


def listing(names: list[str], most: int = 12) -> str:
    return ", ".join(map(repr, names[:most])) + (f" and {len(names) - most} more" if names[most:] else "")
