"""Reads the cells that hold labels, notes how each word was understood, and asks about the doubtful ones."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from fundus_runtime.data.case import Interpretation, basis_of
from fundus_runtime.data.description import Description, word_key
from fundus_runtime.data.label_names import is_unknown, listing, squeezed, whole_number
from fundus_runtime.data.ledger import Ledger
from fundus_runtime.data.meaning import Meaning, joined
from fundus_runtime.data.roles import Role
from fundus_runtime.data.words import NormalLabel, Word, WordReader
from fundus_runtime.errors import DataError

MAX_WORDS = 200  # in one column


@dataclass
class Cells:
    """The different texts of a column or a level of folders: how often each stands, and where first."""

    place: str
    column: str | None
    counts: Counter[str] = field(default_factory=Counter)
    first: dict[str, str] = field(default_factory=dict)

    def add(self, text: str, place: str) -> None:
        self.counts[text] += 1
        self.first.setdefault(text, place)

    @property
    def where(self) -> str:
        return f"{self.place}, column {self.column!r}" if self.column else self.place


def read_meanings(
    cells: Cells,
    role: Role,
    description: Description,
    normal: NormalLabel,
    ledger: Ledger,
    *,
    beside: Sequence[str] = (),
    spanish: bool = False,
    guessed: bool = False,
) -> dict[str, Meaning]:
    """Each text's meaning. `beside` are the other eye's texts. A `guessed` column is asked about already."""
    stated = description.words_of(cells.column, role.kind == "diagnosis")
    reader = WordReader(
        role, {*cells.counts, *beside}, stated, normal, spanish=spanish, folders=not cells.column
    )
    if len(strange := reader.strange) > MAX_WORDS:
        raise DataError(
            f"{cells.where} has {len(strange)} different labels that are not known ({listing(strange, 3)}), "
            f"and the limit is {MAX_WORDS}. Use one word or phrase for each diagnosis."
        )
    read = {text: reader.read(text) for text in cells.counts}
    if cells.column and role.kind != "diagnosis" and not description.role_of(cells.column):
        read = _with_doubtful_blanks(read)
    found = _distinct(read, cells)
    for word, count, _ in found:
        basis = basis_of(word.stated, word.doubt)
        ledger.interpretations.append(
            Interpretation(cells.place, "words", word.text, word.meaning, basis, count, cells.column)
        )
    if not guessed:
        _ask(found, cells, role.kind == "diagnosis" and not reader.has_normal, ledger)
    return {text: joined(map(reader.meaning, words)) for text, words in read.items()}


def _with_doubtful_blanks(read: dict[str, list[Word]]) -> dict[str, list[Word]]:
    """Where only yes is ever written, an empty cell may mean no."""
    said = {word.meaning for words in read.values() for word in words}
    if said != {"yes", "ignore"}:
        return read
    doubt = "stands in a column of only yes and empty cells, so it could mean no or unknown"
    return {
        text: [replace(words[0], meaning="no", doubt=doubt)]
        if is_unknown(text) and not squeezed(text) and "?" not in text and not words[0].stated
        else words
        for text, words in read.items()
    }


def _distinct(read: Mapping[str, list[Word]], cells: Cells) -> list[tuple[Word, int, str]]:
    """Each word once, with its count and its first place."""
    found: dict[str, tuple[Word, int, str]] = {}
    for text, words in read.items():
        for word in words:
            first, count, place = found.get(word_key(word.text), (word, 0, cells.first[text]))
            found[word_key(word.text)] = first, count + cells.counts[text], place
    return [found[key] for key in sorted(found)]


def _ask(found: list[tuple[Word, int, str]], cells: Cells, no_normal: bool, ledger: Ledger) -> None:
    doubted = [(word, place) for word, _, place in found if word.doubt]
    classes = [word.text for word, _, _ in found if word.doubt or word.meaning not in ("ignore", "unfit")]
    worded = not any(whole_number(text) is not None for text in classes)
    if doubted and no_normal and worded and (len(classes) == 2 or not cells.column):
        ledger.ask(
            "unlabelled",
            f"{cells.where} has the labels {listing(classes)}, and none is evidently normal. "
            "Name the one that needs no referral with --normal LABEL, or describe them all.",
        )
        return
    for word, place in doubted:
        under = f" under {cells.column!r}" if cells.column else ""
        ledger.ask("bad_label", f"{place}: {word.text!r}{under} {word.doubt}. Best guess: {word.meaning}.")
