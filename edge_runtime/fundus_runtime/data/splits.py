"""Which part of the data a patient or eye belongs to. A group is never divided."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable
from hashlib import sha256

from fundus_runtime.data.case import Case
from fundus_runtime.data.case import Part as Part

PARTS: tuple[Part, ...] = ("train", "validation", "test")

# Changing these, or the hash, would move photographs that models were trained on into the test part.
_TEST_PERCENT = 12
_VALIDATION_PERCENT = 13
_LARGE_SET = 1000  # groups. Among so many, nothing is learned from one alone, so its label moves nobody.

_Kind = tuple[str, str, bool]  # ("label", "glaucoma", True): something that both sides need examples of


def part_of(group: str) -> Part:
    """The same answer on every machine and in every version, whatever else is in the data."""
    percent = _hash(group) % 100
    if percent < _TEST_PERCENT:
        return "test"
    return "validation" if percent < _TEST_PERCENT + _VALIDATION_PERCENT else "train"


def fold_of(group: str, k: int) -> int:
    """One of k folds, from 0, independent of the group's part."""
    if k < 2:
        raise ValueError(f"Cross-validation needs at least 2 folds, not {k}.")
    return _hash(group) // 100 % k


def split_cases(cases: Iterable[Case]) -> dict[Part, list[Case]]:
    """Divide cases into training, validation and test parts, keeping each group whole.

    A group goes where its cases' `split` says, and otherwise by `part_of`. A set that states no validation
    part gives one up from its training part. Where that leaves either of those two short of a label's
    positives or negatives, whole groups move between them. Nothing moves into or out of the test part.

    A group that is stated to be in several parts goes to the latest (test, then validation), with a warning.

    Args:
        cases: Labelled photographs, best after `group_cases` has joined those of one eye.

    Returns:
        The cases of "train", "validation" and "test", in the order given.

    Example:
        >>> training, validation, test = split_cases(labelled_cases("clinic")).values()
    """
    cases = list(cases)
    stated = _stated_parts(cases)
    if divided := divided_groups(cases):
        logging.getLogger(__name__).warning(
            "The stated split divides %d patients or eyes, such as %r. Each is kept whole, in the last of "
            "train, validation and test that it is in.",
            len(divided),
            divided[0],
        )
    with_validation = {case.source for case in cases if case.split == "validation"}
    parts: dict[str, Part] = {}
    kinds: dict[str, set[_Kind]] = defaultdict(set)
    fixed = {case.group for case in cases if case.split and case.source in with_validation}
    for case in cases:
        group, part = case.group, part_of(case.group)
        if group in stated:
            given = max(stated[group], key=PARTS.index)
            part = part if (given, part) == ("train", "validation") and group not in fixed else given
        parts[group] = part
        if part != "test":
            kinds[group] |= _kinds_of(case)
    _fill_shortfalls(parts, kinds, fixed)
    return {part: [case for case in cases if parts[case.group] == part] for part in PARTS}


def divided_groups(cases: Iterable[Case]) -> list[str]:
    """The patients or eyes whose cases are stated to be in different parts."""
    return [group for group, parts in _stated_parts(cases).items() if len(parts) > 1]


def _stated_parts(cases: Iterable[Case]) -> dict[str, set[Part]]:
    stated = defaultdict(set)
    for case in cases:
        if case.split:
            if case.split not in PARTS:
                raise ValueError(f"{case.name} has the split {case.split!r}. Use one of {PARTS}, or None.")
            stated[case.group].add(case.split)
    return stated


def _hash(group: str) -> int:
    return int.from_bytes(sha256(group.encode(errors="surrogateescape")).digest()[:8], "big")


def _kinds_of(case: Case) -> set[_Kind]:
    kinds = {("label", name, value) for name, value in case.labels.items()}
    kinds |= {("mask", name, bool(parts)) for name, parts in case.masks.items()}
    return kinds if case.normal is None else kinds | {("normal", "", case.normal)}


def _shortfall(validating: int, groups: int) -> int:
    """How badly a kind is divided when `validating` of its groups are in validation; 0 is well."""
    fewest = min(max(groups // 5, 1), 3, groups - 1)
    most = max(groups // 3, fewest)
    if validating == groups:
        return 1_000_000
    if validating == 0 < fewest:
        return 1_000
    return max(fewest - validating, validating - most, 0)


def _fill_shortfalls(parts: dict[str, Part], kinds: dict[str, set[_Kind]], fixed: set[str]) -> None:
    """Move groups, in the order of their hashes, for as long as a move lessens the total shortfall."""
    groups = Counter(kind for held in kinds.values() for kind in held)
    if len(kinds) > _LARGE_SET:
        lone = {kind for kind, count in groups.items() if count == 1 and kind[0] == "label"}
        kinds = {group: held - lone for group, held in kinds.items()}
    validating = Counter(kind for group in kinds if parts[group] == "validation" for kind in kinds[group])
    moved = True
    while moved:
        moved = False
        for group in sorted(kinds.keys() - fixed, key=_hash):
            step = 1 if parts[group] == "train" else -1
            before, after = (
                sum(_shortfall(validating[kind] + change, groups[kind]) for kind in kinds[group])
                for change in (0, step)
            )
            if after < before:
                parts[group] = "validation" if step == 1 else "train"
                validating.update(dict.fromkeys(kinds[group], step))
                moved = True
