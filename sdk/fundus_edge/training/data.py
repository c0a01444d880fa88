"""What `train` takes as data: paths and cases, either of which may be stated to be in a part."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from fundus_runtime.data.case import Case, Part
from fundus_runtime.data.label_names import part_named
from fundus_runtime.errors import DataError
from fundus_training.run import Data

StrPath = str | os.PathLike[str]
Photographs = StrPath | Iterable[StrPath | Case]


def as_data(given: Photographs | Mapping[str, Photographs]) -> Data:
    paths: dict[Part | None, list[str]] = {}
    cases, parts = [], []
    for name, items in given.items() if isinstance(given, Mapping) else [(None, given)]:
        parts.append(part := None if name is None else part_named(name))
        if name is not None and part is None:
            raise DataError(f'The parts of the data are "train", "validation" and "test", not {name!r}.')
        for item in listed(items):
            if isinstance(item, Case):
                cases.append(_plain(item, part))
            else:
                paths.setdefault(part, []).append(absolute(item))
    if not paths and not cases:
        raise DataError("No data was given. Give a folder, a table or a list of cases.")
    if len({case.path for case in cases}) < len(cases):
        raise DataError("A photograph is in several cases. Give each one case, with all of its labels.")
    return Data(paths, cases, "validation" in parts)


def identity(data: Data) -> tuple[str, ...]:
    """What a run keeps, to know its own data again."""
    paths = [f"{part}: {path}" if part else path for part, some in data.paths.items() for path in some]
    checksum = hashlib.sha256(ascii(data.cases).encode()).hexdigest()
    return (*paths, f"{len(data.cases)} cases: {checksum}") if data.cases else tuple(paths)


def listed(items: Photographs) -> list[StrPath | Case]:
    return [items] if isinstance(items, str | os.PathLike) else list(items)


def absolute(path: StrPath) -> str:
    return os.path.abspath(path)  # noqa: PTH100  (symbolic links stay as given)


def _plain(case: Case, part: Part | None) -> Case:
    """With values that a run can store, where a caller's table may have given NumPy's."""
    if wrong := {name: value for name, value in case.labels.items() if value not in (0, 1)}:
        raise DataError(
            f"{case.name} has the labels {wrong}. A label is True or False, or absent if unknown."
        )
    return replace(
        case,
        path=Path(absolute(case.path)),
        group=str(case.group),
        split=part or case.split,
        labels={name: bool(value) for name, value in case.labels.items()},
        normal=None if case.normal is None else bool(case.normal),
        gradable=None if case.gradable is None else bool(case.gradable),
    )
