"""Whose eye each photograph shows: from a table, its DICOM tags, or its name.

Where these leave a doubt, photographs are kept apart. A patient who is split in two is incomplete, but two
who are joined could be cleared on each other's eyes.
"""

import hashlib
import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fundus_runtime.data import Case, patient_and_eye, read_patients
from fundus_runtime.data.tables import TABLE_SUFFIXES
from fundus_runtime.errors import DataError, PhotographError
from fundus_runtime.parallel import map_in_order
from fundus_runtime.photograph import open_photograph
from fundus_runtime.picture_files import photographs_to_screen
from fundus_runtime.reporting import printable
from fundus_runtime.screener import usable_cores

# What anonymisers write into every file.
_NOBODY = re.compile(r"[\W_0x]*|anon(ym(ous|i[sz]ed))?|unknown|none|null|n/?a|patient|no ?id|removed", re.I)


@dataclass(frozen=True)
class PatientPhotograph:
    """A file, and what is known of it before it is screened."""

    path: str
    patient: str | None
    key: tuple[str, str]  # equal for one patient's photographs: where the id holds, and the id
    eye: str | None
    stated_eye: str | None  # the file's own word, which may contradict a table's
    stated_patient: str | None  # its DICOM id
    digest: str | None


@dataclass(frozen=True)
class _File:
    path: str
    tagged_patient: str | None = None
    tagged_eye: str | None = None
    digest: str | None = None


def identify(paths: Iterable[str | os.PathLike[str]]) -> list[list[PatientPhotograph]]:
    """The photographs of each patient. One whose patient is unknown stands alone.

    Args:
        paths: Photographs, folders, and tables that list photographs.
    """
    given = [os.fspath(path) for path in paths]
    tables = [path for path in given if _is_table(Path(path))]
    others = [path for path in given if path not in tables]
    listed = {table: read_patients(table) for table in tables}
    found = [str(case.path) for cases in listed.values() for case in cases]
    found += photographs_to_screen(others) if others or not tables else []
    for folder in filter(os.path.isdir, [] if tables else others):
        listed |= _tables_in(Path(folder))
    rows = _rows_by_file(listed)
    distinct = {os.path.realpath(path): path for path in found}
    files = list(map_in_order(_inspect, distinct.values(), usable_cores()))
    shared = _shared_tags(files)
    patients = defaultdict(list)
    for real, file in zip(distinct, files, strict=True):
        photograph = _identified(file, rows.get(real), shared)
        patients[photograph.key].append(photograph)
    if not any(photographs[0].patient for photographs in patients.values()):
        raise DataError(
            "Nothing says whose these photographs are. Name the files like 17_right.jpg and 17_left.jpg, or "
            "give a table with the columns image, patient and eye."
        )
    return list(patients.values())


def _is_table(path: Path) -> bool:
    return path.suffix.lower() in TABLE_SUFFIXES and path.is_file()


def _tables_in(folder: Path) -> dict[str, list[Case]]:
    """An empty one may be where the results are about to go."""
    tables = {}
    for path in sorted(folder.iterdir()):
        if _is_table(path) and path.stat().st_size and not path.name.startswith((".", "~$")):
            try:
                tables[str(path)] = read_patients(path)
            except DataError as error:
                logging.getLogger(__name__).warning("%s", printable(f"{path.name} is not used. {error}"))
    return tables


def _rows_by_file(listed: dict[str, list[Case]]) -> dict[str, tuple[str, Case]]:
    """Each file's table and row, by its real path."""
    rows: dict[str, tuple[str, Case]] = {}
    for table, cases in listed.items():
        for case in cases:
            if case.patient or case.eye:
                first, other = rows.setdefault(os.path.realpath(case.path), (table, case))
                if (other.patient, other.eye) != (case.patient, case.eye):
                    raise DataError(f"{first} and {table} disagree about {case.name}. Name the table to use.")
    return rows


def _inspect(path: str) -> _File:
    try:
        photograph = open_photograph(path)  # first, as it refuses a file that is too large to read
        digest = hashlib.sha256(Path(path).read_bytes()).hexdigest()
    except (PhotographError, OSError):
        return _File(path)  # screening it will say why
    named = photograph.patient_id and not _NOBODY.fullmatch(photograph.patient_id)
    return _File(path, photograph.patient_id if named else None, photograph.eye, digest)


def _shared_tags(files: Sequence[_File]) -> set[str | None]:
    """DICOM ids under which the files' names show both eyes of several patients."""
    eyes: dict[str | None, dict[str | None, set[str | None]]] = defaultdict(lambda: defaultdict(set))
    for file in files:
        patient, eye = patient_and_eye(Path(file.path).stem)
        eyes[file.tagged_patient][patient].add(eye)
    return {tag for tag, named in eyes.items() if sum(len(sides) > 1 for sides in named.values()) > 1}


def _identified(file: _File, row: tuple[str, Case] | None, shared: set[str | None]) -> PatientPhotograph:
    folder, patient, named_eye = _by_name(Path(file.path))
    key = folder, (patient or "").casefold()
    tagged = None if file.tagged_patient in shared else file.tagged_patient
    if row and row[1].patient:
        patient, key = row[1].patient, (os.path.realpath(Path(row[0]).parent), row[1].patient)
    elif tagged:
        patient, key = tagged, ("DICOM", tagged)
    elif patient is None:
        key = file.path, ""
    sides = [side for side in (row and row[1].eye, file.tagged_eye, named_eye) if side]
    eye = sides[0] if sides else None
    stated = next((side for side in sides if side != eye), eye)
    return PatientPhotograph(file.path, patient, key, eye, stated, tagged, file.digest)


def _by_name(path: Path) -> tuple[str, str | None, str | None]:
    """The folder within which the name's id holds, that id, and the eye.

    It reads 17_left.jpg, 17/left.jpg and left/17.jpg. Patient 17 of another folder is someone else.
    """
    folder = path.absolute().parent
    patient, eye = patient_and_eye(path.stem)
    folder_patient, folder_eye = patient_and_eye(folder.name)
    if folder_eye and not folder_patient and (patient or not eye):
        return str(folder.parent), patient or path.stem, eye or folder_eye
    if eye and not patient:
        return str(folder.parent), folder.name, eye
    return str(folder), patient, eye
