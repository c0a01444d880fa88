"""Loads `labels.toml`, and writes one with the best guesses where the data leaves questions open."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path

from fundus_runtime.data.case import Interpretation
from fundus_runtime.data.description import Description, blaming, parse_toml, word_key
from fundus_runtime.data.label_names import squeezed
from fundus_runtime.data.tables import read_text
from fundus_runtime.errors import DataError
from fundus_runtime.files import replacing

_OPENING = """\
# How Fundus Edge should read this data. Check each line marked "guess", correct it if it is wrong,
# and then change false to true here:
confirmed = false

# A column can be: image, patient, eye, camera, split, diagnosis, finding NAME (yes or no), grade SCALE,
#   normal, refer, gradable, unfit, mask NAME or ignore. Put left or right first if it is about one eye.
# A word can mean: normal, unfit, ignore, refer, yes, no, a grade (dr_grade 2), a finding (glaucoma),
#   or finding NAME for one of your own. Join several with +.
# A colour of a mask can be: disc, cup, a lesion's name, or ignore.
"""
_MARK = re.compile(r"(.*)# draft ([0-9a-f]{8})\n", re.DOTALL)


def load_description(file: Path) -> tuple[Description | None, Path]:
    """The description, and the folder that it is about. A draft that nobody has touched states nothing."""
    if not os.path.isfile(file) or _is_untouched(text := read_text(file)):  # noqa: PTH113 (never raises)
        return None, file.parent
    with blaming(file):
        entries = parse_toml(text)
        if entries.pop("confirmed", True) is not True:
            raise DataError("It is not confirmed yet. Check its guesses, and then write confirmed = true.")
        if not isinstance(folder := entries.pop("folder", ""), str):
            raise DataError("folder must be a path in quotation marks.")
        return Description.from_dict(entries), file.parent / folder


def write_draft(file: Path, interpretations: Sequence[Interpretation], described: bool) -> str:
    """Says what the user should do next. Nothing that the user has written is ever replaced."""
    guesses = "\n".join(_sections([one for one in interpretations if one.basis == "guess"]))
    if described:
        return f"Check these guesses, and add them to the data's description ({file.name}):\n{guesses}"
    text = "\n".join([_OPENING, *_sections([one for one in interpretations if one.basis != "stated"]), ""])
    try:
        with replacing(file) as draft:
            draft.write(f"{text}\n# draft {_checksum(text + chr(10))}\n".encode())
    except OSError as error:
        return (
            f"{file} cannot be written ({error.strerror}). Check these guesses, save them anywhere as a "
            ".toml file, and name that file in place of the data:\n"
            f"folder = {_quoted(str(file.parent.absolute()))}\n{guesses}"
        )
    return f"The best guesses are in {file}. Check them, write confirmed = true there, and run this again."


def _checksum(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:8]


def _is_untouched(text: str) -> bool:
    match = _MARK.fullmatch(text)
    return bool(match and _checksum(match[1]) == match[2])


def _quoted(text: str) -> str:
    """JSON's escapes are TOML's too, but for the delete character and undecodable bytes."""
    return json.dumps(text.encode(errors="replace").decode(), ensure_ascii=False).replace("\x7f", "\\u007f")


def _sections(interpretations: Sequence[Interpretation]) -> Iterator[str]:
    """Each entry stands once, though several tables have it. A guess comes before what was certain."""
    sections: dict[str, dict[str, str]] = defaultdict(dict)
    columns = {squeezed(one.column): one.column for one in interpretations if one.column}
    for one in sorted(interpretations, key=lambda one: (one.topic != "columns", one.column is not None)):
        clashes = one.topic == "words" and not one.column and one.text in columns.values()
        if one.topic == "folders" or not one.count or clashes:  # an empty column may yet be filled
            continue
        title = f"words.{_quoted(columns[squeezed(one.column)])}" if one.column else one.topic
        key = squeezed(one.text) if one.topic == "columns" else word_key(one.text)
        if key not in sections[title] or one.basis == "guess":
            remark = "  # guess" if one.basis == "guess" else ""
            sections[title][key] = f"{_quoted(one.text)} = {_quoted(one.meaning)}{remark}"
    for index, (title, lines) in enumerate(sections.items()):
        yield from [""] * bool(index)
        yield f"[{title}]"
        yield from lines.values()
