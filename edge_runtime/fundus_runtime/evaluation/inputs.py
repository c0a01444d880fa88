"""What `evaluate`, `calibrate` and `add_finding` take, and what they say of its faults."""

import os
from collections.abc import Sequence

from fundus_runtime.bundle import Bundle
from fundus_runtime.data import Case, read_cases
from fundus_runtime.data.same_eye import group_cases
from fundus_runtime.errors import DataError
from fundus_runtime.evaluation.predictions import Prediction
from fundus_runtime.evaluation.truth import is_unfit
from fundus_runtime.manifest import Manifest
from fundus_runtime.progress import progress_bar

Location = str | os.PathLike[str]
Data = Location | Sequence[Location] | Sequence[Case]
Model = Location | Bundle | None


def labelled_cases(data: Data, normal: str | None = None) -> list[Case]:
    """Cases as they are given, or read from folders with the photographs of each eye in one group.

    Args:
        data: A folder or table of labelled photographs, a list of them, or a list of `Case`.
        normal: The label that needs no referral, where that is not evident.

    Example:
        >>> cases = labelled_cases("clinic")
    """
    given, read = given_and_read(data, normal)
    return [*given, *group_cases(read, progress_bar)]


def given_and_read(data: Data, normal: str | None) -> tuple[list[Case], list[Case]]:
    """The cases that the caller made, whose groups stand, and those read from paths."""
    items = [data] if isinstance(data, str | os.PathLike) else list(data)
    given = [item for item in items if isinstance(item, Case)]
    paths = [item for item in items if not isinstance(item, Case)]
    read = read_cases(paths, normal) if paths else []
    if not (given or read):
        raise DataError("There are no labelled photographs here. Run `fundus-edge data check` on the data.")
    return given, read


def unknown_labels(manifest: Manifest, cases: Sequence[Case]) -> list[str]:
    """Labels that some case has and no signal answers."""
    present = {name for case in cases for name, value in case.labels.items() if value}
    return sorted(present - {name for signal in manifest.signals for name in (signal.name, signal.answers)})


def unread_warnings(predictions: Sequence[Prediction]) -> list[str]:
    """A sentence for the files that do not open, and one for the photographs that show no retina."""
    unread = [row for row in predictions if not row.is_read]
    errors = [row for row in unread if row.result.decision == "error"]
    refused = [row for row in unread if row.result.decision != "error" and not is_unfit(row.case)]
    return [
        f"{len(some)} of {len(predictions)} {what}, and no finding's figures include them. "
        f"The first is {some[0].case.path}: {some[0].result.reasons[0]}"
        for some, what in ((errors, "files cannot be read"), (refused, "photographs show no usable retina"))
        if some
    ]
