"""Recognises the layouts of public sets, which published.toml describes."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from fundus_runtime.data.case import Case, Interpretation
from fundus_runtime.data.description import Description, parse_toml
from fundus_runtime.data.folder import DataFolder, Tree
from fundus_runtime.data.ledger import identity
from fundus_runtime.data.odir_keywords import eye_labels, keywords_of
from fundus_runtime.data.patterns import compiled, matches
from fundus_runtime.data.table_cases import read_table
from fundus_runtime.data.tables import Table
from fundus_runtime.data.verdicts import Verdict
from fundus_runtime.data.words import NormalLabel


@dataclass(frozen=True)
class Layout:
    name: str
    description: Description
    recognise: Sequence[Mapping[str, Any]]

    def has_a_file(self, files: Sequence[Path], tree: Tree) -> bool:
        for pattern in (way["file"] for way in self.recognise if "columns" not in way):
            last = compiled(pattern.rpartition("/")[2])
            if any(last.search(file.name) and matches(pattern, tree.name(file), tree.top) for file in files):
                return True
        return False

    def has_table(self, table: Table, tree: Tree) -> bool:
        return any(_fits(way, table, tree) for way in self.recognise if "columns" in way)

    def read_table(self, table: Table, folder: DataFolder, normal: NormalLabel) -> None:
        (_read_odir if self.name == "odir" else read_table)(table, folder, normal)

    def finish(self, cases: list[Case]) -> list[Case]:
        return _finish_idrid(cases) if self.name == "idrid" else cases


@cache
def layouts() -> dict[str, Layout]:
    found = {}
    for name, entry in parse_toml(Path(__file__).with_suffix(".toml").read_text("utf-8")).items():
        recognise = entry.pop("recognise")
        found[name] = Layout(name, Description.from_dict({"name": name, "partial": True, **entry}), recognise)
    return found


def _fits(way: Mapping[str, Any], table: Table, tree: Tree) -> bool:
    def hits(name: str, pattern: str) -> int:
        column = table.column(name) or ""
        return sum(bool(re.fullmatch(pattern, row.cells[column], re.IGNORECASE)) for row in table.rows)

    return bool(
        all(map(table.column, way["columns"]))
        and (not way.get("only") or len(table.columns) == len(way["columns"]))
        and matches(way.get("file", "*"), tree.name(table.file), tree.top)
        and all(2 * hits(*cells) > len(table.rows) for cells in way.get("cells", {}).items())
        and all(hits(*cells) for cells in way.get("any", {}).items())
    )


def _read_odir(table: Table, folder: DataFolder, normal: NormalLabel) -> None:
    """data.xlsx has a row for each patient. full_df.csv repeats it for each eye, named under "filename"."""
    named, keywords = table.column("filename"), Counter[str]()
    sides = [
        (table.column(f"{side}-Fundus") or "", table.column(f"{side}-Diagnostic Keywords") or "")
        for side in ("Left", "Right")
    ]
    for row in table.rows:
        for image, said in sides:
            if named and row.cells[named].lower() != row.cells[image].lower():
                row.cells[image] = row.cells[said] = ""
            keywords[row.cells[said]] += 1
    read_table(table, folder, normal, lambda text: Verdict(*eye_labels(text)))
    counts = Counter[str]()
    for text, count in keywords.items():
        counts.update(dict.fromkeys(keywords_of(text), count))
    for keyword, count in sorted(counts.items()):
        labels, is_normal = eye_labels(keyword)
        meaning = " + ".join(label for label, yes in labels.items() if yes) or (
            "normal" if is_normal else "ignore"
        )
        folder.ledger.interpretations.append(
            Interpretation(str(table.file), "words", keyword, meaning, "stated", count, "Diagnostic Keywords")
        )


def _finish_idrid(cases: list[Case]) -> list[Case]:
    # The set has no haemorrhage file for an eye that has none. Only its segmentation part has masks.
    empty = {"haemorrhages": ()} if any(case.masks.get("haemorrhages") for case in cases) else {}
    finished = []
    for case in cases:
        case = replace(case, masks={**empty, **case.masks} if any(case.masks.values()) else {})
        # Named from the set's top, so that a split is the same whichever of its folders was given.
        tail = re.search(r"[AB]\. (Segmentation|Disease Grading)/.*", Path(identity(case.path)).as_posix())
        finished.append(replace(case, name=tail[0], group=f"{case.source}/{tail[0]}") if tail else case)
    return sorted(finished, key=lambda case: case.name)
