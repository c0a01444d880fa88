"""Patterns of paths, and what a description says of the files that they match."""

import re
from collections.abc import Mapping
from functools import lru_cache

from fundus_runtime.data import vocabulary
from fundus_runtime.data.label_names import label_key
from fundus_runtime.errors import DataError

_SIDES = "|".join(word.strip() for words in vocabulary.EYES.values() for word in words.split(","))
_PLACES = {"eye": _SIDES, **dict.fromkeys(("image", "patient", "camera", "diagnosis"), "[^/]+?")}
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_MOST_WILDCARDS = 8  # matching time grows steeply with them


@lru_cache(maxsize=1024)
def compiled(pattern: str) -> re.Pattern[str]:
    """Matches the end of a path, from the start of any of its names, in any letter case."""
    pieces = re.findall(r"\*\*/?|\{\w*\}|\[[\w-]+\]|.", pattern.replace("\\", "/"), re.DOTALL)
    if sum(piece[0] in "*{" for piece in pieces) > _MOST_WILDCARDS:
        raise DataError(f"{pattern!r} has more than {_MOST_WILDCARDS} wildcards. Write it more simply.")
    try:
        return re.compile("(?:^|/)" + "".join(map(_expression, pieces)) + "$", re.IGNORECASE)
    except (KeyError, re.error) as error:
        places = ", ".join(f"{{{name}}}" for name in _PLACES)
        raise DataError(
            f"{pattern!r} is not a pattern. It may hold *, **, ?, [a-z], and once each {places}."
        ) from error


def _expression(piece: str) -> str:
    if len(piece) > 1 and piece[0] == "{":
        return f"(?P<{piece[1:-1]}>{_PLACES[piece[1:-1]]})"
    return piece if len(piece) > 1 and piece[0] == "[" else _WILDCARDS.get(piece) or re.escape(piece)


@lru_cache(maxsize=1024)
def parse_rule(text: str) -> dict[str, str]:
    """{"kind": "mask", "mask": "cup"} for "mask cup". Raises DataError for a rule that is none."""
    facts: dict[str, str] = {}
    for term in text.split("+"):
        first, _, rest = " ".join(term.split()).partition(" ")
        first = first.casefold()
        if first == "mask":
            facts |= {"kind": "mask", "mask": label_key(rest)}
        elif first in ("camera", "diagnosis") and rest:
            facts[first] = rest
        elif first in ("image", "table", "copy", "ignore") and not rest:
            facts["kind"] = first
        elif first in (*vocabulary.EYES, *vocabulary.PARTS) and not rest:
            facts["eye" if first in vocabulary.EYES else "split"] = first
        else:
            raise DataError(
                f"{text!r} is not what a file can be. Write image, table, copy, ignore, mask, mask NAME, "
                "camera NAME, diagnosis WORD, left, right, train, validation or test."
            )
    return facts


def facts_of(name: str, rules: Mapping[str, str], top: str) -> dict[str, str]:
    """What all the matching rules say of the file at `name` in the folder `top`. The earliest has the say."""
    facts: dict[str, str] = {}
    for pattern, rule in rules.items():
        if match := matches(pattern, name, top):
            facts = match.groupdict() | parse_rule(rule) | facts
    return facts


def matches(pattern: str, name: str, top: str) -> re.Match[str] | None:
    """A pattern may begin with the name of the data's own folder, but no wildcard stands for that."""
    return compiled(pattern).search(name if pattern[:1] in "*{" else f"{top}/{name}")
