"""One labelled photograph."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from fundus_runtime.levels import split_level

Eye = Literal["left", "right"]
Part = Literal["train", "validation", "test"]


@dataclass(frozen=True)
class MaskPart:
    """A mask file or an outline. A mask is the union of its parts."""

    file: Path | None = None
    # The palette indices, greys or "#rrggbb" colours that count. Empty: whatever is not background.
    values: tuple[int | str, ...] = ()
    polygon: tuple[tuple[float, float], ...] = ()  # in the upright photograph's pixels


@dataclass(frozen=True)
class Case:
    """One photograph, and what is known of it.

    A label or mask that is absent is unknown. A mask with no parts is known to be empty.

    Example:
        >>> case = Case(Path("clinic/17.jpg"), "17.jpg", "clinic", "patient 17", {"amd": True}, normal=False)
    """

    path: Path
    name: str  # the path within its set, with forward slashes: the same on every machine
    source: str  # "odir", "otfid", ... or the user's folder name
    group: str  # cases of one patient or eye share it; it decides the side of a split
    labels: Mapping[str, bool] = field(default_factory=dict)  # "glaucoma", "dr_grade>=2", ...
    masks: Mapping[str, tuple[MaskPart, ...]] = field(default_factory=dict)
    normal: bool | None = None  # True: nothing wrong with this eye; False: it needs a referral
    camera: str | None = None  # camera or site
    eye: Eye | None = None
    view: Literal["field", "disc"] = "field"  # the whole photograph, or a crop of the disc
    split: Part | None = None  # the part that the data puts it in; None leaves that to `split_cases`
    gradable: bool | None = None  # False: its graders found the photograph unfit, which is no disease
    patient: str | None = None  # the id as the data writes it

    def grade(self, scale: str) -> int | None:
        """The grade on a scale such as "dr_grade", if the labels settle it."""
        levels = {
            level[1]: value
            for label, value in self.labels.items()
            if (level := split_level(label)) and level[0] == scale
        }
        grade = max((level for level, value in levels.items() if value), default=0)
        top = DR_TOP_GRADE if scale == "dr_grade" else max(levels, default=0)
        return grade if levels and (grade == top or grade + 1 in levels) else None


DR_TOP_GRADE = 4
ProblemKind = Literal["missing", "conflict", "unlabelled", "bad_label", "unclear", "unused"]


@dataclass(frozen=True)
class Problem:
    """Something wrong with the data. The message names the file and the row."""

    kind: ProblemKind
    message: str
    blocking: bool = True  # False: `read_cases` leaves that photograph, row or column out and goes on


Basis = Literal["stated", "certain", "guess"]


def basis_of(stated: bool, doubt: object) -> Basis:
    return "stated" if stated else "guess" if doubt else "certain"


@dataclass(frozen=True)
class Interpretation:
    """How one column, word, mask colour or level of folders was understood."""

    place: str  # the table or folder
    topic: Literal["columns", "words", "masks", "folders"]
    text: str  # as the data writes it
    meaning: str  # as a description writes it
    basis: Basis  # no label is taken from a guess
    count: int = 0  # cells or files
    column: str | None = None  # of a word in a table


@dataclass(frozen=True)
class Survey:
    """The cases that could be read, how they were, and what stood in the way of the others."""

    cases: list[Case]
    problems: list[Problem]
    interpretations: list[Interpretation] = field(default_factory=list)
    # For each description file, the interpretations that it would have to confirm.
    questions: Mapping[Path, list[Interpretation]] = field(default_factory=dict)
