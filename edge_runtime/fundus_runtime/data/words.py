"""Reads the words of one column, or of one level of folders, and doubts those that are not certain."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property

from fundus_runtime.data import vocabulary
from fundus_runtime.data.case import DR_TOP_GRADE
from fundus_runtime.data.clinic_words import guess_word, known_inside, known_word
from fundus_runtime.data.description import finding_meaning, word_key
from fundus_runtime.data.label_names import (
    by_phrase,
    is_hedged,
    is_unknown,
    label_key,
    phrases,
    spelling,
    squeezed,
    tokens,
    whole_number,
    yes_or_no,
)
from fundus_runtime.data.meaning import MAX_GRADE, Meaning, contradiction, joined, parse_meaning
from fundus_runtime.data.roles import OF_QUALITY, Role
from fundus_runtime.data.verdicts import ABNORMAL, DR, KIND_OF

_ANSWERS = {
    "diagnosis": (ABNORMAL, "normal"),
    "refer": ("refer", "normal"),
    "normal": ("normal", "refer"),
    "gradable": ("fit", "unfit"),
    "unfit": ("unfit", "fit"),
}
_PLAIN = ("normal", "yes", "no", "unfit")
_QUALITY = by_phrase(vocabulary.QUALITY)
_OF_DIABETES = {DR, "dr_grade", "macular_oedema", "maculopathy"}
_SPANISH = phrases(
    "imagen, archivo, foto, paciente, ojo, edad, diagnóstico, sin, sano, sanos, catarata, dmae, rdnp, rdp"
)
_LIST = re.compile(r"[,;|+，\n]|\s(?:with|con)\s|\s(?=(?:without|sin)\s)", re.IGNORECASE)
_AND = re.compile(r"[/&]|\s(?:and|y)\s", re.IGNORECASE)
_NUMBERED = re.compile(
    r"(?:(?:grade|grado|level|stage)[ _]?)?(?P<first>\d{1,2})(?:[-_.:=) ]+\(?(?P<word>\D.*))?"
    r"|(?P<before>\D+)\((?P<last>\d)\)",
    re.IGNORECASE,
)
# A folder with one of these words is more likely housekeeping than a disease.
_NO_DISEASE = phrases(
    f"{vocabulary.DEGREES}, {', '.join(vocabulary.QUALITY.values())}, {vocabulary.YES}, {vocabulary.NO}, "
    "not, sin, quality, calidad, blur, dark, dust, glare, artifact, artifacts, artefact, artefacts, copy, "
    "copies, copia, duplicate, duplicates, backup, old, new, temp, tmp, misc, extra, batch, output, outputs, "
    "results, overlays, thumbnails, thumbs, review, revisar, check, todo, unclassified, doubtful, dudoso, "
    "dudosos, borderline, maybe, suspect, suspects, suspected, suspicious, cropped, resized, processed, "
    "augmented, external, anterior, oct, clear, fine, benign, trash, discard, discarded, deleted, ignore, "
    "unused, pseudophakia, pseudophakic, grade, stage, level, class, rd"
)


@dataclass(frozen=True)
class Word:
    """A cell or a part of one. With a `doubt`, its meaning is only a guess."""

    text: str
    meaning: str
    doubt: str = ""
    stated: bool = False


@dataclass
class NormalLabel:
    """The user's `--normal`, and whether any class or column has had that name."""

    text: str | None
    used: bool = False

    @property
    def evident(self) -> bool:
        """Whether it says no more than would be assumed without it."""
        return self.text is None or is_normal_word(self.text) or yes_or_no(self.text) is False

    def names(self, text: str) -> bool:
        if self.text is None:
            return False
        same = word_key(self.text) == word_key(text)
        if not any(is_hedged(name) or "+" in name for name in (self.text, text)):
            same |= label_key(self.text) in {label_key(text), label_key(_numbered(text)[1])} - {""}
        self.used |= same
        return same


def is_normal_word(text: str) -> bool:
    """True for "healthy", and for a finding that is denied, such as "no DR"."""
    known = known_word(_numbered(text)[1]) or ""
    return known.startswith(("normal", "no ", "dr_grade 0"))


def is_spanish(texts: Iterable[str]) -> bool:
    """There "RD" is diabetic retinopathy, and in English a retinal detachment."""
    return any(_SPANISH.intersection(tokens(text)) for text in texts)


def is_clinic_word(text: str) -> bool:
    return any(known_word(_numbered(part)[1]) for part in _parts(text))


def _numbered(text: str) -> tuple[int | None, str]:
    """(2, "Moderate") for "2 - Moderate", (2, "") for "grade 2", and (None, text) for other texts."""
    if (number := whole_number(text)) is not None:
        return number, ""
    if match := _NUMBERED.fullmatch(text):
        return int(match["first"] or match["last"]), (match["word"] or match["before"] or "").strip()
    return None, text


def _parts(text: str) -> list[str]:
    if is_unknown(text) or known_word(text) or not re.search(r"[^\W\d_eE]", text) or is_hedged(text):
        return [text]
    parts: list[str] = []
    for item in filter(None, map(str.strip, _LIST.split(text))):
        pieces = [piece.strip() for piece in _AND.split(item) if piece.strip()]
        denied = [is_normal_word(piece) for piece in pieces]
        # In "no DR/DME" nobody can tell how far the "no" reaches.
        parts += [item] if is_unknown(item) or (any(denied[:1]) and not all(denied)) else pieces
    return [part.strip("[]'\" ") or part for part in parts] or [text]


class WordReader:
    """A word's meaning can depend on the others: "mild" is a grade of DR only among such grades."""

    def __init__(
        self,
        role: Role,
        texts: Collection[str],
        stated: Mapping[str, str],
        normal: NormalLabel,
        *,
        spanish: bool = False,
        folders: bool = False,
    ) -> None:
        self._role, self._stated, self._normal, self._folders = role, stated, normal, folders
        self._spanish = spanish
        parts = {part for text in texts for part in _parts(text) if not is_unknown(part)}
        self._parts = list({word_key(part): part for part in sorted(parts)}.values())
        self._numbers = {
            n for part in parts if (n := _numbered(part)[0]) is not None and not _numbered(part)[1]
        }
        self._scale = role.name if role.kind == "grade" else "dr_grade"

    def read(self, text: str) -> list[Word]:
        whole = word_key(text) in self._stated or self._role.kind in OF_QUALITY or self._is_named_normal(text)
        words = [self._word(part) for part in ([text] if whole else _parts(text))]
        if len(words) > 1 and not any(word.doubt for word in words):
            if any(word.meaning == "ignore" and not word.stated for word in words):
                return [Word(text, "ignore", "may take back what it says")]  # as "glaucoma, excluded" does
            meanings = [self.meaning(word) for word in words]
            grades = {meaning.grades[scale] for meaning in meanings for scale in meaning.grades}
            if len(grades) > 1 and "/" in text and not contradiction(joined(meanings)):
                return [Word(text, words[0].meaning, "names two grades")]
        return words

    def meaning(self, word: Word) -> Meaning:
        answer = word.meaning.strip().casefold()
        if answer not in ("yes", "no"):
            known = answer in vocabulary.EYES or answer in vocabulary.PARTS
            return Meaning() if known else parse_meaning(word.meaning)
        if self._role.kind in _ANSWERS:
            return parse_meaning(_ANSWERS[self._role.kind][answer == "no"])
        if self._role.kind == "grade":
            top = DR_TOP_GRADE if self._scale == "dr_grade" else MAX_GRADE
            return Meaning(grades={self._scale: (1, top) if answer == "yes" else (0, 0)})
        return self._yes if answer == "yes" else Meaning(dict.fromkeys(self._own, False))

    @cached_property
    def _yes(self) -> Meaning:
        return parse_meaning(finding_meaning(self._role.name))

    @cached_property
    def _own(self) -> list[str]:
        """The findings that a column of yes and no is about."""
        own = [name for name, yes in self._yes.findings.items() if yes]
        return [*own, DR] if "dr_grade" in self._yes.grades else own

    @property
    def strange(self) -> list[str]:
        """The words that are neither stated nor in the vocabulary."""
        return [part for part in self._parts if word_key(part) not in self._stated and not known_word(part)]

    @cached_property
    def has_normal(self) -> bool:
        return any(
            self._is_named_normal(part)
            or is_normal_word(part)
            or yes_or_no(part) is False
            or self._stated.get(word_key(part)) == "normal"
            for part in self._parts
        )

    def _is_named_normal(self, text: str) -> bool:
        return self._role.kind == "diagnosis" and self._normal.names(text)

    def _word(self, text: str) -> Word:
        named = self._is_named_normal(text)
        if (stated := self._stated.get(word_key(text))) is not None:
            return Word(text, stated, stated=True)
        if named:
            return Word(text, "normal")
        if is_unknown(text):
            return Word(text, "ignore")
        number, rest = (None, text) if known_word(text) else _numbered(text)
        if not rest:
            return self._number(text, number or 0)
        word = replace(self._unnumbered(rest), text=text)
        grade = None if word.doubt else self.meaning(word).grades.get(self._scale)
        if number is not None and grade and not grade[0] <= number <= grade[1]:
            return replace(word, doubt=f"has the number {number} but the name of grade {grade[0]}")
        if number is not None and text.endswith(")") and not (grade or word.doubt or word.meaning in _PLAIN):
            return replace(word, doubt=f"has the number {number}, which could be an answer or a grade")
        return word

    def _number(self, text: str, number: int) -> Word:
        kind, top = self._role.kind, DR_TOP_GRADE if self._scale == "dr_grade" else MAX_GRADE
        from_one = 0 not in self._numbers and 1 in self._numbers and len(self._numbers) > 2
        guess = f"{self._scale} {number - from_one}" if number - from_one <= top else "ignore"
        if kind == "grade" and from_one:
            return Word(text, guess, "is on a scale that has no 0, so 1 may mean none")
        if kind == "grade":
            return Word(text, guess, "" if number <= top else f"is not a {self._scale} from 0 to {top}")
        if kind == "diagnosis" and self._is_other_class:
            return Word(text, ABNORMAL)
        answer = {0: "no", 1: "yes"}.get(number)
        if kind != "diagnosis":
            coded = 2 in self._numbers and 0 not in self._numbers  # as in 1 = yes, 2 = no
            doubt = "is neither yes nor no" if not answer else "may not mean yes, beside a 2" if coded else ""
            return Word(text, answer or ("no" if coded else "yes"), doubt)
        if answer and (self._are_answers or self._numbers == {0}):
            return Word(text, "normal" if answer == "no" else ABNORMAL)
        guess = guess if max(self._numbers) - from_one <= top else f"finding class_{number}"
        return Word(text, guess, "is a number, which could be a grade or the code of any class")

    def _unnumbered(self, text: str) -> Word:
        kind, answer = self._role.kind, yes_or_no(text)
        known = self._known(text)
        if kind == "diagnosis":
            return self._diagnosis(text, known, answer)
        if known in ("unfit", "ignore"):
            return Word(text, known)
        if kind in OF_QUALITY and (quality := _QUALITY.get(squeezed(text))):
            return Word(text, quality)
        if answer is not None and (kind != "grade" or not answer or self._scale == "dr_grade"):
            return Word(
                text, f"{self._scale} 0" if kind == "grade" and not answer else "yes" if answer else "no"
            )
        if known and (meaning := self._in_this_column(known)):
            return Word(text, meaning)
        if kind == "grade":
            guess = guess_word(text)
            guess = guess.replace("dr_grade", self._scale) if guess.startswith("dr_grade") else "ignore"
            return Word(text, guess, f"is not a grade of {self._scale} that is known for certain")
        return Word(text, "no" if is_normal_word(text) else "yes", "is neither yes nor no")

    def _in_this_column(self, known: str) -> str | None:
        """A known word under a header, if it speaks of what the header does."""
        kind, meaning = self._role.kind, parse_meaning(known)
        named = {*meaning.findings, *meaning.grades}
        if kind in ("normal", "refer"):
            return "normal" if meaning.normal else "refer" if known == ABNORMAL else None
        if kind == "grade":
            if known == "normal":
                return f"{self._scale} 0"
            return known if self._scale == "dr_grade" and named and named <= _OF_DIABETES else None
        if kind != "finding":
            return None
        if known == "normal" or (known == "dr_grade 0" and DR in self._own):
            return "no"
        named |= {KIND_OF[name] for name in named if name in KIND_OF}
        return known if named.intersection(self._own) or (DR in self._own and "dr_grade" in named) else None

    def _diagnosis(self, text: str, known: str | None, answer: bool | None) -> Word:
        if known == DR and squeezed(text) == "dr" and self._says_rd:
            return Word(text, "retinal_detachment", "means a detachment where diabetic retinopathy is RD")
        if known:
            return Word(text, known)
        if self._is_other_class and (answer is not None or not is_hedged(text)):
            if answer is not None:
                return Word(text, ABNORMAL)
            if known_inside(text) not in ("normal", "unfit"):
                return Word(text, f"finding {spelling(text)}")
        if answer is not None and self._are_answers:
            return Word(text, ABNORMAL if answer else "normal")
        if (
            answer is False
            and len(text) > 1
            and not any(known_word(part) == "normal" for part in self._parts)
        ):
            return Word(text, "normal")
        if self._folders and self.has_normal and _could_be_a_disease(text):
            return Word(text, f"finding {spelling(text)}")
        guess = guess_word(text) if answer is None else ABNORMAL if answer else "normal"
        others = [part for part in self._parts if known_word(part)]
        if close := get_close_matches(text.casefold(), [part.casefold() for part in others], 1, 0.65):
            return Word(text, guess, f"is not known for certain, and may be a misspelling of {close[0]!r}")
        return Word(text, guess, "is not a word that is known for certain")

    def _known(self, text: str) -> str | None:
        if (
            squeezed(text) == "rd"
            and not is_hedged(text)
            and (self._spanish or self._role.kind != "diagnosis")
        ):
            return DR
        if self._role.name and self._role.kind == "finding" and self._own == [label_key(text)]:
            return None if is_hedged(text) else f"finding {self._own[0]}"
        return known_word(text, self._among_dr_grades)

    @cached_property
    def _among_dr_grades(self) -> bool:
        if self._role.kind != "diagnosis":
            return self._role.name in (DR, "dr_grade")
        meanings = [parse_meaning(known) for part in self._parts if (known := known_word(_numbered(part)[1]))]
        named = {name for meaning in meanings for name in (*meaning.findings, *meaning.grades)}
        return bool(named & {DR, "dr_grade"}) and named <= _OF_DIABETES

    @cached_property
    def _says_rd(self) -> bool:
        return any({"rd", "rdnp", "rdp", "diabetica"}.intersection(tokens(part)) for part in self._parts)

    @cached_property
    def _are_answers(self) -> bool:
        return all(yes_or_no(part) is not None or known_word(part) == "unfit" for part in self._parts)

    @cached_property
    def _is_other_class(self) -> bool:
        """Whether there are two classes, of which the user has named the normal one."""
        classes = [part for part in self._parts if known_word(part) not in ("unfit", "ignore")]
        return len(classes) == 2 and any(map(self._is_named_normal, classes))


def _could_be_a_disease(name: str) -> bool:
    plain = not is_hedged(name) and not re.search(r"\d", name) and len(squeezed(name)) > 1
    return plain and not _NO_DISEASE.intersection(tokens(name)) and not known_inside(name)
