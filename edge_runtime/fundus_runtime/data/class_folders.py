"""Cases from folders that are named for their class."""

import os
import re
from dataclasses import replace
from pathlib import Path

from fundus_runtime.data.case import Eye, Interpretation
from fundus_runtime.data.clinic_words import known_word
from fundus_runtime.data.description import word_key
from fundus_runtime.data.folder import DataFolder
from fundus_runtime.data.label_columns import MAX_WORDS, Cells, read_meanings
from fundus_runtime.data.label_names import eye_of, is_hedged, is_unknown, yes_or_no
from fundus_runtime.data.ledger import Ledger, identity, is_diagnosed
from fundus_runtime.data.meaning import contradiction
from fundus_runtime.data.paths import folder_part, gist, patient_and_eye
from fundus_runtime.data.roles import Role
from fundus_runtime.data.verdicts import ABNORMAL, Classes
from fundus_runtime.data.words import NormalLabel, is_clinic_word, is_normal_word, is_spanish

_MOST_CAMERAS = 8  # a level with more folders than this holds patients
_PATIENT_WORDS = ("patient", "paciente", "subject")


def read_class_folders(folder: DataFolder, photographs: list[Path], normal: NormalLabel) -> None:
    """Other levels of folders, above or below the classes, give the patient, the camera and the eye.

    Beside a table of labels, folders count only if they are certain, and only where the table is silent.
    """
    if folder.ledger.questions:
        return
    paths = {file: [name for name in folder.folders(file) if _says_something(name)] for file in photographs}
    depth = max(map(len, paths.values()), default=0)
    levels = [{names[level] for names in paths.values() if names[level:]} for level in range(depth)]
    tabled = any(map(is_diagnosed, folder.ledger.cases.values()))
    if (chosen := _class_level(levels, list(paths.values()), folder, normal, tabled)) is None:
        return
    patients = next((i for i, names in enumerate(levels) if i != chosen and _are_patients(names)), None)
    cameras = next((i for i in range(chosen) if len(levels[i]) > 1 and i != patients), None)
    paths = {file: names for file, names in paths.items() if names[chosen:]}
    coded = [level for level, names in enumerate(levels) if _are_answers(names)]
    classes = {file: _class_of(names, chosen, levels[chosen], coded) for file, names in paths.items()}
    if not label_files(folder, classes, normal, lenient=tabled):
        return
    for level, role in ((cameras, "camera"), (chosen, "diagnosis"), (patients, "patient")):
        if level is not None:
            shown = ", ".join(sorted(levels[level])[:3]) + (", ..." if len(levels[level]) > 3 else "")
            noted = Interpretation(str(folder.root), "folders", shown, role, "certain")
            folder.ledger.interpretations.append(noted)
    for file, names in paths.items():
        case = folder.ledger.cases[identity(file)]
        # A table's patient comes before a folder's, and that before a file name's.
        if patients is not None and names[patients:] and case.patient == patient_and_eye(file.stem)[0]:
            case = replace(case, group=folder.group(names[patients]), patient=names[patients])
        camera = case.camera or (names[cameras].casefold() if cameras is not None else None)
        eye = next(filter(None, map(_eye_folder, folder.folders(file))), case.eye)
        folder.ledger.cases[identity(file)] = replace(case, camera=camera, eye=eye)


def _class_level(
    levels: list[set[str]], paths: list[list[str]], folder: DataFolder, normal: NormalLabel, tabled: bool
) -> int | None:
    stated = folder.description.words_of(None, True)
    classes = [
        {
            name
            for name in names
            if word_key(name) in stated or normal.names(name) or is_clinic_word(_class_name(name))
        }
        for names in levels
    ]
    known = [i for i, names in enumerate(levels) if classes[i] or _are_answers(names)]
    several = [i for i, names in enumerate(levels) if len(names) > 1]
    # A site may be called "other", and in "glaucoma/{normal,early}" the first level is the set's title.
    whole = [i for i in several if all(names[i:] and names[i] in classes[i] for names in paths if names)]
    unknown = [i for i in several if not (tabled or _are_patients(levels[i]) or _are_numbered(levels[i]))]
    return next(iter(whole or [i for i in known if i in several] or known or unknown), None)


def label_files(
    folder: DataFolder, classes: dict[Path, str], normal: NormalLabel, lenient: bool = False
) -> bool:
    """Gives each file its class, unless a table has labelled it. If `lenient`, a doubt drops them all."""
    cells, own = Cells(str(folder.root), None), Ledger()
    for file, text in classes.items():
        cells.add(text, os.path.dirname(file))  # noqa: PTH120 (Path.parent is slow)
    if lenient and len(cells.counts) > MAX_WORDS:
        return False
    spanish = is_spanish(cells.counts)
    meanings = read_meanings(cells, Role("diagnosis"), folder.description, normal, own, spanish=spanish)
    for text, meaning in meanings.items():
        if clash := contradiction(meaning):
            own.ask("conflict", f"{cells.first[text]}: {text!r} {clash}. Rename the folder.")
    if own.questions and lenient:
        return False
    folder.ledger.absorb(own)
    every = Classes(meanings.values(), folder.description.harmless_labels, exhaustive=True)
    verdicts = {text: every.verdict(meaning) for text, meaning in meanings.items()}
    for file, text in classes.items():
        case, verdict = folder.ledger.cases.get(identity(file)) or folder.case(file), verdicts[text]
        if is_diagnosed(case) and {case.normal, verdict.normal} == {True, False}:
            message = f"{file} lies among {text!r}, but a table says otherwise. The table's label is used."
            folder.ledger.report("conflict", message, blocking=False)
        elif not is_diagnosed(case) and not own.questions:
            case = replace(case, labels=verdict.labels, normal=verdict.normal, gradable=verdict.gradable)
        folder.ledger.add(case, str(file))
    return True


def _eye_folder(name: str) -> Eye | None:
    return eye_of(name) if len(name) > 1 else None


def _says_something(name: str) -> bool:
    return bool(gist(name)) and not _eye_folder(name) and not folder_part(name)


def _class_name(name: str) -> str:
    """A known class loses its filler, as in "Healthy images". Other names stay whole."""
    return gist(name) if not is_hedged(name) and not known_word(name) and known_word(gist(name)) else name


def _class_of(names: list[str], level: int, classes: set[str], coded: list[int]) -> str:
    """Folders above and below can finish a name, as in "DR/mild", or overrule it, as in "batch2/scar".

    The levels `coded` hold answers or grades. Numbers in other levels are patients or visits.
    """
    text = _class_name(names[level])
    if level and not known_word(text) and known_word(whole := f"{names[level - 1]} {text}"):
        text = whole
    for depth, name in enumerate(names[level + 1 :], level + 1):
        if (re.search(r"\d\d", name) and name not in classes) or (name.isdigit() and depth not in coded):
            continue
        name = _class_name(name)
        is_class = name in classes or is_clinic_word(name)
        findings = known_word(text) not in (None, ABNORMAL) and not any(map(is_normal_word, (text, name)))
        if known_word(f"{text} {name}") or (name.isdigit() and findings):
            text = f"{text} {name}"
        elif is_clinic_word(name) and findings:
            text = f"{text} + {name}"
        elif is_class or is_unknown(name) or (yes_or_no(name) is False and len(name) > 1):
            text = name
    return text


def _are_answers(names: set[str]) -> bool:
    """As "negative" and "positive" are, or the grades 0 to 4."""
    numbered = all(len(name) == 1 and name.isdigit() for name in names) and "0" in names
    return numbered or any(
        yes_or_no(name) is False and len(name) > 1 and not name.isdigit() for name in names
    )


def _are_numbered(names: set[str]) -> bool:
    """As "P1" and "P2" are, or "batch_1" and "batch_2". Classes would be called so."""
    starts = {"".join(filter(str.isalpha, name)).casefold() for name in names}
    return len(starts) == 1 and starts.isdisjoint(("", "class", "grade", "level", "stage", "r"))


def _are_patients(names: set[str]) -> bool:
    return len(names) > _MOST_CAMERAS or all(name.casefold().startswith(_PATIENT_WORDS) for name in names)
