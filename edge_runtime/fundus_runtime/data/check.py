"""What is in a data set, and what in it would mislead training or its figures."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from fundus_runtime.data.camera_bias import CameraBias, camera_bias, cameras_of
from fundus_runtime.data.case import Case, Interpretation, Problem
from fundus_runtime.data.description import Description
from fundus_runtime.data.ledger import is_labelled
from fundus_runtime.data.masks import load_mask
from fundus_runtime.data.reading import Paths, survey_cases, write_drafts
from fundus_runtime.data.same_eye import Progress, match_cases, merge_groups
from fundus_runtime.data.splits import PARTS, Part, divided_groups, split_cases
from fundus_runtime.errors import DataError

REFERRAL = "needs referral"  # counted like a label; a real label's name holds no space


@dataclass(frozen=True)
class Count:
    positive: int
    negative: int
    parts: dict[Part, tuple[int, int]]  # positive and negative


@dataclass(frozen=True)
class Unreadable:
    path: str
    message: str


@dataclass(frozen=True)
class Conflict:
    """Photographs of one eye that have different answers."""

    labels: list[str]
    paths: list[str]


@dataclass(frozen=True)
class DataReport:
    """Counts of labels, masks, parts and groups are of the photographs that are readable and labelled."""

    images: int
    groups: int
    parts: dict[Part, int]
    labels: dict[str, Count]
    masks: dict[str, Count]  # positive: a mask is drawn; negative: it is known to be empty
    cameras: dict[str, int]
    same_eye: list[list[str]]
    same_eye_conflicts: list[Conflict]
    camera_predicts: list[CameraBias]
    unreadable: list[Unreadable]
    no_field: list[str]
    problems: list[Problem]  # of the tables and folders: missing files, conflicting rows, bad labels
    understood: list[Interpretation]
    to_confirm: list[str]  # what to do about the guesses among those
    unfit: int  # photographs that their graders found unfit
    divided: list[str]  # patients or eyes that the data's own split puts in several parts

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def check_data(
    paths: Paths,
    normal: str | None = None,
    progress: Progress | None = None,
    *,
    description: Description | None = None,
) -> DataReport:
    """Open every photograph and mask, and report what would mislead training or its figures.

    Where a column or a word is not certain, the best guesses are written to `labels.toml` beside the data.

    Args:
        paths: Whatever `read_cases` takes. Photographs without labels are checked too.
        normal: The class that needs no referral, where that is not evident.
        progress: Shows how far it has come, as `progress_bar` does.
        description: How to read the data. It takes the place of each folder's `labels.toml`.

    Raises:
        DataError: Only if the labels' files, or all the photographs, cannot be read.

    Example:
        >>> check_data("clinic").to_dict()["same_eye"]
    """
    survey = survey_cases(paths, normal, description=description)
    to_confirm = write_drafts(survey, description)
    cases = survey.cases
    eyes, glances = match_cases(cases, progress)
    seen = list(zip(cases, glances, strict=True))
    unreadable = [Unreadable(str(case.path), glance.error) for case, glance in seen if glance.error]
    if len(unreadable) == len(cases):
        raise DataError(f"No photograph can be read. {unreadable[0].path}: {unreadable[0].message}")
    readable = [index for index, glance in enumerate(glances) if not glance.error]
    cameras = cameras_of(cases, glances)
    usable = {index for index in readable if is_labelled(cases[index])}
    grouped = merge_groups(cases, (shared for eye in eyes if (shared := [i for i in eye if i in usable])))
    parts = split_cases(grouped[index] for index in sorted(usable))
    answers = defaultdict(list)
    for index in usable:
        for label, answer in _answers(cases[index]).items():
            answers[label].append((grouped[index].group, cameras[index], answer))
    return DataReport(
        images=len(cases),
        groups=len({grouped[index].group for index in usable}),
        parts={part: len(held) for part, held in parts.items()},
        labels=_counts({part: [_answers(case) for case in held] for part, held in parts.items()}),
        masks=_counts({part: [_drawn(case) for case in held] for part, held in parts.items()}),
        cameras=dict(Counter(cameras[index] for index in readable).most_common()),
        same_eye=[[str(cases[index].path) for index in eye] for eye in eyes],
        same_eye_conflicts=[found for eye in eyes if (found := _conflict([cases[index] for index in eye]))],
        camera_predicts=[bias for label in sorted(answers) if (bias := camera_bias(label, answers[label]))],
        unreadable=unreadable + [found for index in readable for found in _unreadable_masks(cases[index])],
        no_field=[str(cases[index].path) for index in readable if glances[index].field is None],
        problems=survey.problems,
        understood=survey.interpretations,
        to_confirm=to_confirm,
        unfit=sum(case.gradable is False for case in cases),
        divided=divided_groups(grouped[index] for index in sorted(usable)),
    )


def _answers(case: Case) -> dict[str, bool]:
    return {**case.labels} if case.normal is None else {**case.labels, REFERRAL: not case.normal}


def _drawn(case: Case) -> dict[str, bool]:
    return {name: bool(parts) for name, parts in case.masks.items()}


def _counts(answers: dict[Part, list[dict[str, bool]]]) -> dict[str, Count]:
    tally = Counter((name, part, yes) for part in PARTS for one in answers[part] for name, yes in one.items())
    counts = {}
    for name in sorted({name for name, _, _ in tally}):
        parts = {part: (tally[name, part, True], tally[name, part, False]) for part in PARTS}
        positive, negative = map(sum, zip(*parts.values(), strict=True))
        counts[name] = Count(positive, negative, parts)
    return counts


def _conflict(eye: list[Case]) -> Conflict | None:
    said = {answer for case in eye for answer in _answers(case).items()}
    labels = sorted(label for label, yes in said if yes and (label, False) in said)
    return Conflict(labels, [str(case.path) for case in eye]) if labels else None


def _unreadable_masks(case: Case) -> Iterator[Unreadable]:
    for name in case.masks:
        try:
            load_mask(case, name, (64, 64))
        except DataError as error:
            yield Unreadable(str(case.path), str(error))
