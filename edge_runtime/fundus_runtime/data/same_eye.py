"""Finds photographs of one eye by matching the retina itself, so that a split never divides them."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from fundus_runtime.data.case import Case
from fundus_runtime.data.same_eye_pair import is_same_retina
from fundus_runtime.data.same_eye_pattern import FRAME, PATTERN, mirrored, pattern_of
from fundus_runtime.data.same_eye_shortlist import Pair, shortlist
from fundus_runtime.errors import PhotographError
from fundus_runtime.field import Field
from fundus_runtime.view import load_view

# Called with a title and a number of steps, as `fundus_runtime.progress.progress_bar` is.
Progress = Callable[[str, int], AbstractContextManager[Callable[[], None]]]

# Each round of a search sorts the landmarks afresh, and looks past the matches of the rounds before.
_ROUNDS = 2
_SMALL_SET, _SMALL_SET_ROUNDS = 1000, 5


@dataclass(frozen=True)
class Glance:
    """What decoding one photograph showed."""

    error: str | None = None
    size: tuple[int, int] | None = None
    field: Field | None = None  # in the photograph's own pixels


def find_same_eyes(
    photographs: Iterable[Case | str | os.PathLike[str]], progress: Progress | None = None
) -> list[list[int]]:
    """Find the photographs that show one eye, by the pattern of its vessels.

    Args:
        photographs: Paths or cases. One that cannot be read, or that has no field of view, matches nothing.
        progress: Shows how far it has come, as `progress_bar` does.

    Returns:
        The indices of each eye's photographs, for the eyes that have several.

    Example:
        >>> find_same_eyes(["a.jpg", "b.jpg", "a_again.jpg"])
        [[0, 2]]
    """
    cases = [item if isinstance(item, Case) else unlabelled_case(item) for item in photographs]
    return match_cases(cases, progress)[0]


def group_cases(cases: Iterable[Case], progress: Progress | None = None) -> list[Case]:
    """The cases in the same order, with the groups that share an eye merged, so that no split divides them.

    Args:
        cases: Labelled photographs.
        progress: Shows how far it has come, as `progress_bar` does.

    Example:
        >>> parts = split_cases(group_cases(read_cases("clinic"), progress_bar))
    """
    cases = list(cases)
    return merge_groups(cases, find_same_eyes(cases, progress))


def merge_groups(cases: Sequence[Case], same_eyes: Iterable[Sequence[int]]) -> list[Case]:
    """A merged group takes the smallest of its members' names."""
    names = sorted({case.group for case in cases})
    numbers = {name: number for number, name in enumerate(names)}
    groups = np.arange(len(names))
    for eye in same_eyes:
        _join(groups, [numbers[cases[index].group] for index in eye])
    return [replace(case, group=names[groups[numbers[case.group]]]) for case in cases]


def unlabelled_case(path: str | os.PathLike[str]) -> Case:
    name = Path(path).as_posix()
    return Case(Path(path), name, "", name)


def match_cases(
    cases: Sequence[Case], progress: Progress | None = None
) -> tuple[list[list[int]], list[Glance]]:
    """What `find_same_eyes` gives, and a glance at each photograph from the same pass."""
    if not cases:
        return [], []
    progress = progress or (lambda title, total: nullcontext(lambda: None))
    # The search is approximate, so a fixed order keeps its result independent of the caller's.
    order = sorted(range(len(cases)), key=lambda index: (cases[index].source, cases[index].name))
    glances = {}
    pool = ThreadPoolExecutor(max(cv2.getNumThreads(), 1))
    try:
        with tempfile.TemporaryFile() as file:
            with progress("Reading retinas", len(cases)) as advance:
                for start in range(0, len(order), 256):
                    batch = order[start : start + 256]
                    read = pool.map(_read, [cases[index] for index in batch])
                    for index, (glance, pattern) in zip(batch, read, strict=True):
                        glances[index] = glance
                        file.write(pattern.tobytes())
                        advance()
            file.flush()
            patterns = np.asarray(np.memmap(file, PATTERN, "r"))
            eyes = _match(patterns, [cases[index].source for index in order], pool, progress)
    finally:
        pool.shutdown(cancel_futures=True)
    by_eye = defaultdict(list)
    for index, eye in sorted(zip(order, eyes, strict=True)):
        by_eye[eye].append(index)
    return [eye for eye in by_eye.values() if len(eye) > 1], [glances[index] for index in range(len(cases))]


def _read(case: Case) -> tuple[Glance, np.ndarray]:
    try:
        view = load_view(case.path, FRAME, whole=case.view == "disc")
    except PhotographError as error:
        return Glance(str(error)), np.zeros((), PATTERN)
    return Glance(None, view.size, view.field and view.field.scaled(1 / view.scale)), pattern_of(view)


def _match(
    patterns: np.ndarray, sources: list[str], pool: ThreadPoolExecutor, progress: Progress
) -> np.ndarray:
    """A number for each photograph, shared by those of one eye."""

    def confirm(pair: Pair) -> bool:
        first, second, mirror = pair
        return is_same_retina(patterns[first], mirrored(patterns[second]) if mirror else patterns[second])

    # Each set is first searched alone, so that its matches are the same whatever is given beside it.
    sets = [np.flatnonzero(np.array(sources) == source) for source in dict.fromkeys(sources)]
    searches = [
        (members, seed)
        for members in sets
        for seed in range(_SMALL_SET_ROUNDS if len(members) <= _SMALL_SET else _ROUNDS)
    ]
    if len(sets) > 1:
        searches.append((np.arange(len(sources)), 0))
    eyes = np.arange(len(sources))
    tried: set[Pair] = set()
    with progress("Matching retinas", len(searches)) as advance:
        for members, seed in searches:
            pairs = sorted(shortlist(patterns, members, eyes, seed) - tried)
            tried.update(pairs)
            for pair, same in zip(pairs, pool.map(confirm, pairs), strict=True):
                if same:
                    _join(eyes, list(pair[:2]))
            advance()
    return eyes


def _join(numbers: np.ndarray, members: list[int]) -> None:
    """Give the members, and all that share a number with one of them, the smallest of their numbers."""
    numbers[np.isin(numbers, numbers[members])] = numbers[members].min()
