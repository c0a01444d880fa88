"""Reads labelled photographs from folders and tables, and gathers what stands in the way."""

import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fundus_runtime.data.case import Case, Interpretation, Survey
from fundus_runtime.data.dataset import DatasetReader
from fundus_runtime.data.description import FILE_NAME, Description
from fundus_runtime.data.description_file import load_description, write_draft
from fundus_runtime.data.label_names import listing, squeezed
from fundus_runtime.data.ledger import Ledger, identity, is_labelled
from fundus_runtime.data.outline_formats import OUTLINE_SUFFIXES
from fundus_runtime.data.stated_splits import settle_splits
from fundus_runtime.data.tables import OTHER_SPREADSHEETS, TABLE_SUFFIXES
from fundus_runtime.data.words import NormalLabel
from fundus_runtime.errors import DataError

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_PROBLEMS_SHOWN = 5
_HOW_TO_LABEL = (
    "Sort the photographs into a folder for each class, or add a CSV or xlsx table with the columns "
    "'image' and 'label'."
)


def read_cases(
    paths: Paths, normal: str | None = None, *, description: Description | None = None
) -> list[Case]:
    """The labelled photographs in these folders and tables. No photograph is decoded.

    Args:
        paths: Folders, tables, files of outlines, or description files.
        normal: The class that needs no referral, where that is not evident.
        description: How to read the data. It takes the place of each folder's `labels.toml`.

    Raises:
        DataError: If a file is missing, labels conflict, or a column or word is not certain. In that last
            case the best guesses are written to `labels.toml` beside the data, for you to confirm.

    Example:
        >>> cases = read_cases(["clinic", "downloads/otfid"])  # doctest: +SKIP
        >>> cases[0].labels, cases[0].normal  # doctest: +SKIP
        ({'glaucoma': True}, False)
    """
    survey = survey_cases(paths, normal, description=description)
    if messages := [problem.message for problem in survey.problems if problem.blocking]:
        more = len(messages) - _PROBLEMS_SHOWN
        rest = [f"There are {more} more: `fundus-edge data check` lists them."] if more > 0 else []
        raise DataError("\n".join(messages[:_PROBLEMS_SHOWN] + rest + write_drafts(survey, description)))
    for kind in dict.fromkeys(problem.kind for problem in survey.problems):
        first, *others = (problem.message for problem in survey.problems if problem.kind == kind)
        logging.getLogger(__name__).warning(
            "%s%s", first, f" And {len(others)} more like it." if others else ""
        )
    return [case for case in survey.cases if is_labelled(case)]


def survey_cases(
    paths: Paths, normal: str | None = None, *, description: Description | None = None
) -> Survey:
    """The photographs, unlabelled ones too, how their labels were read, and every problem. Writes nothing.

    Args:
        paths: Folders, tables, files of outlines, or description files.
        normal: The class that needs no referral, where that is not evident.
        description: How to read the data. It takes the place of each folder's `labels.toml`.

    Raises:
        DataError: Only if a file cannot be read, or there is no photograph.
    """
    if isinstance(paths, str | os.PathLike):
        paths = [paths]
    if not paths:
        raise DataError("No data was given. Name a folder or a table.")
    wanted, ledger = NormalLabel(normal), Ledger()
    sources: dict[str, str] = {}
    questions: dict[Path, list[Interpretation]] = defaultdict(list)
    found = {}
    for given in map(Path, paths):
        path, root, file, stated = _locate(given, description)
        reader = DatasetReader(path, root, _source(root, sources), stated, wanted)
        cases = reader.read()
        if not cases:
            causes = sorted(reader.ledger.problems, key=lambda problem: problem.kind == "unused")
            raise DataError(
                " ".join([f"No photographs were found in {path}.", *(p.message for p in causes[:1])])
            )
        ledger.absorb(reader.ledger)
        for case in cases:
            ledger.add(case, str(path))
        if any(one.basis == "guess" for one in reader.ledger.interpretations):
            questions[file] += reader.ledger.interpretations
        if not reader.ledger.questions:
            found[path] = cases
    for path, cases in found.items():
        _report_unlabelled(path, [ledger.cases[identity(case.path)] for case in cases], ledger)
    if not (wanted.used or wanted.evident):
        classes = sorted({one.text for one in ledger.interpretations if one.topic == "words"})
        ledger.report(
            "bad_label", f"--normal {normal!r} is no class of this data. It has {listing(classes)}."
        )
    return Survey(
        settle_splits(list(ledger.cases.values()), ledger.implied_parts),
        list(dict.fromkeys(ledger.problems)),
        list(dict.fromkeys(ledger.interpretations)),
        dict(questions),
    )


def write_drafts(survey: Survey, description: Description | None) -> list[str]:
    """Writes the best guesses for each folder that has open questions, and says what to do next."""
    return [
        write_draft(file, interpretations, bool(description or load_description(file)[0]))
        for file, interpretations in survey.questions.items()
    ]


def _locate(path: Path, given: Description | None) -> tuple[Path, Path, Path, Description]:
    """What to read, its folder, the file that may describe it, and its description."""
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises where a folder is locked)
        raise DataError(f"{path} does not exist. Name a folder of photographs, or a table beside them.")
    if (is_folder := os.path.isdir(path)) or path.suffix.lower() == ".toml":  # noqa: PTH112
        file = path / FILE_NAME if is_folder else path
        stated, root = (given, path) if given and is_folder else load_description(file)
        if not os.path.isdir(root):  # noqa: PTH112
            raise DataError(f"{file}: its folder {root} does not exist.")
        return root, root, file, given or stated or Description()
    if path.suffix.lower() in (*TABLE_SUFFIXES, *OTHER_SPREADSHEETS, *OUTLINE_SUFFIXES, ".txt"):
        # IDRiD, PAPILA and COCO keep their labels in a folder beside that of the photographs.
        aside = any(
            word in squeezed(path.parent.name) for word in ("groundtruth", "clinicaldata", "annotations")
        )
        root = path.parent.parent if aside else path.parent
    else:
        raise DataError(
            f"{path} is not a folder, a CSV or xlsx table, or a file of outlines. Unpack an archive first."
        )
    return path, root, root / FILE_NAME, given or load_description(root / FILE_NAME)[0] or Description()


def _source(root: Path, taken: dict[str, str]) -> str:
    """The folder's name, numbered if another folder has it: patient 1 of two clinics is two people."""
    name = Path(identity(root)).name or "data"
    twins = sum(Path(other).name == name for other in taken)
    return taken.setdefault(identity(root), f"{name}-{twins + 1}" if twins else name)


def _report_unlabelled(path: Path, cases: list[Case], ledger: Ledger) -> None:
    bare = [case for case in cases if not is_labelled(case)]
    if len(bare) == len(cases):
        unused = "".join(f" {problem.message}" for problem in ledger.problems if problem.kind == "unused")
        ignored = [
            one.text for one in ledger.interpretations if (one.topic, one.meaning) == ("columns", "ignore")
        ]
        unused += f" In its tables, no labels are taken from {listing(ignored)}." if ignored else ""
        ledger.report("unlabelled", f"No photograph in {path} has a label.{unused} {_HOW_TO_LABEL}")
    else:
        for case in bare:
            ledger.report("unlabelled", f"{case.path} has no label, and is left out.", blocking=False)
    if fit := [case for case in cases if case.gradable and not is_labelled(replace(case, gradable=None))]:
        message = f"{fit[0].path} is marked gradable, but has no other label ({len(fit)} in all)."
        ledger.report("unlabelled", message, blocking=False)
