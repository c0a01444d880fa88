"""What a user states about a data set: in `labels.toml` beside it, or as a Python object."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any, Literal
from unicodedata import normalize

from fundus_runtime.data import vocabulary
from fundus_runtime.data.label_names import label_key, spelling, squeezed, whole_number
from fundus_runtime.data.meaning import parse_meaning
from fundus_runtime.data.patterns import compiled, parse_rule
from fundus_runtime.data.roles import Role, parse_role
from fundus_runtime.errors import DataError

FILE_NAME = "labels.toml"
_PLAIN_ANSWERS = ("yes", "no", *vocabulary.EYES, *vocabulary.PARTS)  # their column gives them a meaning


@dataclass(frozen=True)
class Description:
    """Says how to read a data set. Whatever it leaves out is read if that is certain, and else asked about.

    Args:
        columns: What each column is, such as "image", "left diagnosis", "finding glaucoma",
            "grade dr_grade" or "ignore". A name may hold `*`.
        words: What each word means, such as "normal", "glaucoma", "dr_grade 2", "unfit" or "ignore". A
            mapping under a column's name holds that column's words. The others hold in every column of
            diagnoses, and for class folders.
        masks: The mask that each grey, palette index, "#rrggbb" colour or outline's name belongs to, or
            "ignore". The key "any" stands for whatever is not background.
        files: What the files that match each pattern are, such as {"old/**": "ignore"}.
        split: "stated" follows a split column, or folders named train, val and test. "hash" disregards
            them. A mapping lists the patients, or patterns of files, in "test", "validation" or "train".
        harmless: Findings that need no referral by themselves.
        name: The set's name, in place of its folder's. It is part of each group's name.
        view: "disc" for crops of the disc, or "field". By default, masks of the disc tell.
        partial: Whether rows whose photograph is absent are left out, instead of being an error.
        layout: The name of a published layout to start from, or "none". By default it is recognised.

    Raises:
        DataError: If an entry cannot be understood.

    Example:
        >>> description = Description(
        ...     columns={"No": "ignore", "ID": "image"},
        ...     words={"clear": "normal", "PPDR": "dr_grade 3"},
        ...     split={"test": ["P17", "P20"]},
        ... )
        >>> cases = read_cases(["clinic"], description=description)  # doctest: +SKIP
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    words: Mapping[Any, str | Mapping[Any, str]] = field(default_factory=dict)
    masks: Mapping[Any, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    split: Literal["stated", "hash"] | Mapping[str, Sequence[str | int]] | None = None
    harmless: Sequence[str] = ()
    name: str | None = None
    view: Literal["field", "disc"] | None = None
    partial: bool | None = None
    layout: str | None = None

    def __post_init__(self) -> None:
        _check_entries("columns", self.columns, _check_role)
        _check_entries("masks", self.masks, _check_mask)
        _check_entries("files", self.files, parse_rule)
        _check_entries("words", self.words, _check_word, nested=True)
        for pattern in self.files:
            compiled(pattern)
        if isinstance(self.split, Mapping):
            for part, members in self.split.items():
                _expect(part in vocabulary.PARTS, f"split.{part}", "train, validation or test")
                _expect(_is_list(members, str | int), f"split.{part}", 'a list, such as ["P17", "P20"]')
        else:
            _expect(self.split in ("stated", "hash", None), "split", '"stated", "hash" or a table of parts')
        _expect(_is_list(self.harmless, str), "harmless", 'a list, such as ["drusen"]')
        _expect(self.view in ("field", "disc", None), "view", '"field" or "disc"')
        _expect(isinstance(self.partial, bool | None), "partial", "true or false")
        for key in ("name", "layout"):
            _expect(isinstance(getattr(self, key), str | None), key, "a name in quotation marks")

    @classmethod
    def from_dict(cls, entries: Mapping[str, Any]) -> "Description":
        """The description that a parsed `labels.toml` holds.

        Args:
            entries: The arguments of this class, by name.
        """
        known = [one.name for one in fields(cls)]
        if strange := [key for key in entries if key not in known]:
            raise DataError(f"{strange[0]!r} is not an entry of a description. Use {', '.join(known)}.")
        return cls(**entries)

    def over(self, base: "Description") -> "Description":
        """With `base` for whatever this one leaves out."""
        merged: dict[str, Any] = {}
        for one in fields(self):
            own, other = getattr(self, one.name), getattr(base, one.name)
            if one.name in ("columns", "words", "masks", "files"):
                merged[one.name] = _layered(own, other)
            elif own is None or own == ():
                merged[one.name] = other
        return replace(self, **merged)

    def role_of(self, column: str) -> Role | None:
        named = (
            text
            for name, text in self.columns.items()
            if squeezed(name) == squeezed(column) and "*" not in name
        )
        alike = (
            text
            for name, text in self.columns.items()
            if "*" in name and fnmatchcase(squeezed(column), "*".join(map(squeezed, name.split("*"))))
        )
        text = next(named, None) or next(alike, None)
        return parse_role(text) if text else None

    def words_of(self, column: str | None, diagnoses: bool) -> dict[str, str]:
        """The stated meanings by `word_key`, in one column or, with None, among folders."""
        own = [
            words
            for name, words in self.words.items()
            if not isinstance(words, str) and column and squeezed(str(name)) == squeezed(column)
        ]
        shared = {word: text for word, text in self.words.items() if diagnoses and isinstance(text, str)}
        return {
            word_key(str(word)): text for words in reversed([*own, shared]) for word, text in words.items()
        }

    @cached_property
    def harmless_labels(self) -> frozenset[str]:
        return frozenset(map(label_key, self.harmless))


def word_key(text: str) -> str:
    """The same for "Mild_DR" and "mild dr", and for "2" and "2.0". Marks such as "?" count."""
    number = whole_number(text.strip())
    return (
        " ".join(normalize("NFKC", text).casefold().replace("_", " ").split())
        if number is None
        else str(number)
    )


def parse_toml(text: str) -> dict[str, Any]:
    import tomli  # most data has no description

    try:
        return tomli.loads(text)
    except (ValueError, RecursionError) as error:
        raise DataError(f'It is not valid TOML: {error}. A line reads "word" = "meaning".') from error


@contextmanager
def blaming(place: Path | str) -> Iterator[None]:
    """Puts the place before the message of a DataError."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{place}: {error}") from error


def _layered(own: Mapping[Any, Any], base: Mapping[Any, Any]) -> dict[Any, Any]:
    """`own` comes first, and wins."""
    layered = {**own, **{key: value for key, value in base.items() if key not in own}}
    for key, value in own.items():
        if isinstance(value, Mapping) and isinstance(base.get(key), Mapping):
            layered[key] = {**base[key], **value}
    return layered


def _expect(met: bool, key: str, wanted: str) -> None:
    if not met:
        raise DataError(f"{key} must be {wanted}.")


def _is_list(value: object, kind: Any) -> bool:
    return isinstance(value, list | tuple | set) and all(isinstance(item, kind) for item in value)


def _check_entries(
    section: str, entries: object, check: Callable[[str], object], nested: bool = False
) -> None:
    if not isinstance(entries, Mapping):
        raise DataError(f'{section} must be a table: a line [{section}], with "name" = "meaning" below it.')
    for key, value in entries.items():
        if nested and isinstance(value, Mapping):
            _check_entries(f"{section}.{key}", value, check)
            continue
        with blaming(f"[{section}] {key!r}"):
            _expect(isinstance(key, str) or not section.startswith(("columns", "files")), "The name", "text")
            _expect(isinstance(value, str), "The meaning", "text in quotation marks")
            check(value)


def _check_role(text: str) -> None:
    if (role := parse_role(text)).kind == "finding" and role.name:
        parse_meaning(finding_meaning(role.name))


def finding_meaning(name: str) -> str:
    """What yes means in the column "finding NAME": a meaning, or else the name of the user's own finding."""
    try:
        parse_meaning(name)
    except DataError:
        if re.search(r"\+| \d", name):
            raise
        return f"finding {name}"
    return name


def _check_word(text: str) -> None:
    if text.strip().casefold() not in _PLAIN_ANSWERS:
        parse_meaning(text)


def _check_mask(text: str) -> None:
    _expect(bool(spelling(text)) and not text.startswith("#"), "The meaning", 'a mask\'s name, or "ignore"')
