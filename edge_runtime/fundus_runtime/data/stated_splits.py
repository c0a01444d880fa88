"""The split that the data itself states: in its description, or by the names of its folders and tables."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from fundus_runtime.data.case import Case, Part
from fundus_runtime.data.folder import DataFolder
from fundus_runtime.data.label_names import listing, part_named
from fundus_runtime.data.ledger import identity, is_labelled
from fundus_runtime.data.paths import folder_part, id_key
from fundus_runtime.data.patterns import matches


def apply_description(cases: list[Case], folder: DataFolder, whole: bool) -> list[Case]:
    """Also notes the part that each photograph's folder is named for."""
    split, implied = folder.description.split, folder.ledger.implied_parts
    if split == "hash":
        implied.clear()
        return [replace(case, split=None) for case in cases]
    for case in cases:
        if part := next(filter(None, map(folder_part, reversed(folder.folders(case.path)))), None):
            implied[identity(case.path)] = part
    if not isinstance(split, Mapping):
        return cases
    members = {id_key(str(member)): part_named(part) for part, listed in split.items() for member in listed}
    patterns = [member for member in members if "*" in member]
    unused, stated = set(members), []
    for case in cases:
        names = [case.name, case.path.name, case.patient or case.path.stem]
        found = [key for key in map(id_key, names) if key in members]
        found += [pattern for pattern in patterns if matches(pattern, case.name, folder.tree.top)]
        unused.difference_update(found)
        stated.append(replace(case, split=members[found[0]]) if found else case)
    if unused and whole:
        folder.ledger.report(
            "missing",
            f"The description's split lists {listing(sorted(unused))}, but {folder.root} has no such patient "
            "or photograph.",
            blocking=not folder.description.partial,
        )
    return stated


def settle_splits(cases: list[Case], implied: Mapping[str, Part]) -> list[Case]:
    """Names divide a set only if they hold something out. What a stated test part leaves is for training."""
    named: dict[str, set[Part | None]] = defaultdict(set)
    for case in filter(is_labelled, cases) if implied else ():
        named[case.source].add(case.split or implied.get(identity(case.path)))
    divided = {source for source, parts in named.items() if len(parts) > 1 and parts != {"train", None}}
    cases = [
        replace(case, split=implied.get(identity(case.path)))
        if case.source in divided and not case.split
        else case
        for case in cases
    ]
    tested = {case.source for case in cases if case.split == "test"}
    return [
        replace(case, split="train") if case.source in tested and not case.split else case for case in cases
    ]
