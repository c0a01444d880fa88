"""What the cells of one column look like, whatever its header says."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fundus_runtime.data import vocabulary
from fundus_runtime.data.clinic_words import known_inside, known_word
from fundus_runtime.data.folder import DataFolder
from fundus_runtime.data.label_names import (
    is_odd_number,
    is_unknown,
    phrases,
    squeezed,
    whole_number,
    yes_or_no,
)
from fundus_runtime.data.meaning import MAX_GRADE
from fundus_runtime.data.roles import Role
from fundus_runtime.data.tables import Table, has_extension
from fundus_runtime.data.words import NormalLabel, is_clinic_word, is_normal_word

SAMPLE_ROWS = 200
_COMMONEST = 1000  # texts of a column that are looked up in the vocabulary
_DEGREES = phrases(vocabulary.DEGREES)


@dataclass(frozen=True)
class Choice:
    """A column's role. With a `doubt`, it is only a guess."""

    role: Role
    doubt: str = ""
    stated: bool = False


IGNORE = Choice(Role("ignore"))


class ColumnCells:
    def __init__(self, name: str, table: Table, folder: DataFolder, normal: NormalLabel) -> None:
        self._name, self._table, self._folder, self._normal = name, table, folder, normal

    @cached_property
    def texts(self) -> Counter[str]:
        """Without the empty and the unknown."""
        texts = Counter(row.cells[self._name] for row in self._table.rows)
        return Counter({text: count for text, count in texts.items() if not is_unknown(text)})

    @cached_property
    def _common(self) -> dict[str, int]:
        return dict(self.texts.most_common(_COMMONEST))

    def most(self, test: Callable[[str], object]) -> bool:
        return 2 * sum(count for text, count in self._common.items() if test(text)) > sum(
            self._common.values()
        )

    @cached_property
    def files(self) -> list[Path | None]:
        """The photograph that each of the first filled cells names, if any."""
        rows = [row for row in self._table.rows if row.cells[self._name] in self.texts][:SAMPLE_ROWS]
        return [next(iter(self._folder.find(row.cells[self._name], row.file)), None) for row in rows]

    @cached_property
    def have_extensions(self) -> bool:
        return self.most(has_extension)

    @cached_property
    def numbers(self) -> set[int]:
        return {number for text in self._common if (number := whole_number(text)) is not None}

    @cached_property
    def are_numbers(self) -> bool:
        return self.most(lambda text: whole_number(text) is not None)

    @property
    def are_answers(self) -> bool:
        return self.most(lambda text: yes_or_no(text) is not None) and max(self.numbers, default=0) < 2

    @property
    def are_all_no(self) -> bool:
        return all(yes_or_no(text) is False for text in self.texts)

    @property
    def are_amounts(self) -> bool:
        """Such as "none", "few" and "many", or "mild" and "dense"."""
        return any(
            squeezed(text) in _DEGREES or (text[1:] and yes_or_no(text) is False) for text in self._common
        )

    @property
    def are_measures(self) -> bool:
        """Dates, or numbers that no grade can be. Beside 0 and 1, a 99 or a -1 is a code."""

        def measured(text: str) -> bool:
            large = (whole_number(text) or 0) > MAX_GRADE
            return large or is_odd_number(text) or bool(re.fullmatch(r"\d+([-/:. ]\d+)+", text))

        odd = sum(count for text, count in self._common.items() if measured(text))
        return 4 * odd > sum(self._common.values()) and not (len(self.texts) <= 3 and 0 in self.numbers)

    @cached_property
    def are_diagnoses(self) -> bool:
        if self.have_extensions or self.are_numbers:
            return False
        has_normal = any(is_normal_word(text) or self._normal.names(text) for text in self._common)
        return has_normal or self.most(is_clinic_word)

    @property
    def name_a_finding(self) -> bool:
        """Whether any cell does. "Other" is an answer to anything."""
        known = filter(None, map(known_word, self._common))
        return any(
            word.split()[0] not in ("normal", "no", "unfit", "ignore", "other_abnormality") for word in known
        )

    @property
    def name_a_grade_of_dr(self) -> bool:
        return any(
            re.match("dr_grade [1-4]", known_inside(text, True) or "") for text in list(self._common)[:50]
        )
