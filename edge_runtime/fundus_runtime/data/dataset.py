"""Reads one folder or table: the published layouts in it, and then whatever is the user's own."""

import os
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from fundus_runtime.data.case import Case
from fundus_runtime.data.class_folders import label_files, read_class_folders
from fundus_runtime.data.columns import holds_only_results
from fundus_runtime.data.description import FILE_NAME, Description
from fundus_runtime.data.description_file import load_description
from fundus_runtime.data.folder import DataFolder, Tree
from fundus_runtime.data.label_names import listing, squeezed
from fundus_runtime.data.ledger import Ledger, identity
from fundus_runtime.data.mask_colours import settle_masks
from fundus_runtime.data.mask_files import mask_files_of, read_mask_folders
from fundus_runtime.data.outline_formats import OUTLINE_SUFFIXES
from fundus_runtime.data.outlines import read_outlines
from fundus_runtime.data.published import Layout, layouts
from fundus_runtime.data.stated_splits import apply_description
from fundus_runtime.data.table_cases import read_table
from fundus_runtime.data.tables import OTHER_SPREADSHEETS, TABLE_SUFFIXES, Table, joined_tables, read_tables
from fundus_runtime.data.verdicts import settle_dr
from fundus_runtime.data.words import NormalLabel
from fundus_runtime.errors import DataError


class DatasetReader:
    def __init__(
        self, path: Path, root: Path, source: str, description: Description, normal: NormalLabel
    ) -> None:
        """`path` is `root` itself, or one file in or below it."""
        self._path, self._tree, self._source = path, Tree(root), source
        self._description, self._normal = description, normal
        self._whole = path == root
        self._documents = self._tree.documents if self._whole else [path]
        self._published: dict[str, DataFolder] = {}
        self.ledger = Ledger()

    def read(self) -> list[Case]:
        self._refuse_inner_descriptions()
        wanted = self._description.layout
        if wanted not in (None, "none", *layouts()):
            raise DataError(
                f"There is no layout {wanted!r}. There are {listing(list(layouts()), 99)} and 'none'."
            )
        able = [layout for layout in layouts().values() if wanted in (None, layout.name)]
        for layout in able:
            if wanted or layout.has_a_file(self._documents, self._tree):
                self._folder_of(layout)
        tables = list(self._tables())
        owned: dict[str | None, list[Table]] = defaultdict(list)
        for table in tables:
            if fitting := next((one for one in able if one.has_table(table, self._tree)), None):
                self._folder_of(fitting)
            owned[fitting.name if fitting else self._owner(table.file)].append(table)
        drawings: dict[str | None, list[Path]] = defaultdict(list)
        for file in self._documents:
            if file.suffix.lower() in OUTLINE_SUFFIXES:
                drawings[self._owner(file)].append(file)
        for name, folder in self._published.items():
            self._read_part(folder, owned[name], drawings[name], layouts()[name])
        if not self._published or owned[None] or drawings[None]:
            self._read_part(self._own_folder(), owned[None], drawings[None], None)
        self._check_description(tables)
        self._note_left_out()
        return list(self.ledger.cases.values())

    def _refuse_inner_descriptions(self) -> None:
        for file in self._documents:
            inner = file.name == FILE_NAME and self._tree.folders(file)
            if inner and not self._own_folder().is_ignored(file) and load_description(file)[0]:
                raise DataError(f"{file} describes its own folder. Name {file.parent} as data of its own.")

    def _folder_of(self, layout: Layout) -> DataFolder:
        if layout.name not in self._published:
            description = self._description.over(layout.description)
            self._published[layout.name] = DataFolder(self._tree, self._source, description)
        return self._published[layout.name]

    def _own_folder(self) -> DataFolder:
        """Beside a published set, the files that it passes over are passed over here too."""
        rules = {
            pattern: rule
            for folder in self._published.values()
            for pattern, rule in folder.description.files.items()
            if rule in ("ignore", "copy")
        }
        return DataFolder(self._tree, self._source, self._description.over(Description(files=rules)))

    def _owner(self, file: Path) -> str | None:
        """The layout that has a rule for this table."""
        if self._description.layout in self._published:
            return self._description.layout
        return next(
            (name for name, one in self._published.items() if one.facts(file).get("kind") == "table"), None
        )

    def _tables(self) -> Iterator[Table]:
        folder = self._own_folder()
        for file in self._documents:
            suffix = file.suffix.lower()
            if suffix not in (*TABLE_SUFFIXES, *OTHER_SPREADSHEETS, ".txt") or folder.is_ignored(file):
                continue
            ruled = any(one.facts(file).get("kind") == "table" for one in (folder, *self._published.values()))
            if suffix in OTHER_SPREADSHEETS:
                self._unused(f'{file} is in a format that cannot be read. Save it as xlsx or "CSV UTF-8".')
            elif self._whole and "submission" in squeezed(file.stem) and not ruled:
                self._unused(f"{file} looks like a competition's sample answers, and is passed over.")
            elif suffix != ".txt" or ruled or not self._whole:
                tables = [
                    one
                    for one in read_tables(file, partial(folder.find, table=file), folder.description)
                    if one.rows
                ]
                if not tables:
                    self._unused(
                        f"{file} is no table of labels: that takes a column such as 'image', and rows."
                    )
                if any(map(holds_only_results, tables)):
                    self._unused(f"{file} holds a model's results, and is passed over.")
                yield from (table for table in tables if not holds_only_results(table))

    def _unused(self, message: str) -> None:
        self.ledger.report("unused", message, blocking=False)

    def _read_part(
        self, folder: DataFolder, tables: list[Table], drawings: list[Path], layout: Layout | None
    ) -> None:
        ledger = folder.ledger
        for table in joined_tables(table for table in tables if not folder.is_ignored(table.file)):
            (layout.read_table if layout else read_table)(table, folder, self._normal)
        drawings = [file for file in drawings if not folder.is_ignored(file)]
        if others := read_outlines(drawings, folder, self._normal):
            message = f"{others[0]} is not from VIA 1 or 2, LabelMe or CVAT, nor in COCO's format"
            if not self._whole:
                raise DataError(f"{message}. No other JSON or XML can be read.")
            self._unused(f"{message}, and is passed over ({len(others)} in all).")
        if self._whole and (layout or not self._published):
            self._read_folders(folder, every=not layout)
        listed = list(ledger.cases)
        if (layout or not self._published) and (self._whole or (listed and folder.has_mask_folder())):
            read_mask_folders(folder, listed_only=bool(layout))
        cases = list(ledger.cases.values()) if self._whole else [ledger.cases[key] for key in listed]
        cases = settle_masks(settle_dr(cases), folder)
        cases = apply_description(layout.finish(cases) if layout else cases, folder, self._whole)
        self.ledger.absorb(ledger)
        for case in cases:
            self.ledger.add(case, str(self._path))

    def _read_folders(self, folder: DataFolder, every: bool) -> None:
        """`every` photograph gets a case, or else only those that a rule gives a class."""
        if not every and not any(
            "diagnosis" in text for rule in folder.description.files.items() for text in rule
        ):
            return
        masks = mask_files_of(list(folder.ledger.cases.values()))
        photographs = [file for file in folder.photographs if identity(file) not in masks]
        if ruled := {file: word for file in photographs if (word := folder.facts(file).get("diagnosis"))}:
            label_files(folder, ruled, self._normal)
        elif every:
            read_class_folders(folder, photographs, self._normal)
        for file in photographs if every else ():
            if identity(file) not in folder.ledger.cases:
                folder.ledger.add(folder.case(file), str(file))

    def _note_left_out(self) -> None:
        """Beside a published set, class folders are not read."""
        if not (self._whole and self._published):
            return
        read = {os.path.dirname(key) for key in self.ledger.cases}  # noqa: PTH120
        first, *others = self._published.values()
        spare = set(first.photographs).intersection(*(folder.photographs for folder in others))
        if left := sorted(file for file in spare if os.path.dirname(identity(file)) not in read):  # noqa: PTH120
            message = f"{left[0]} has no label in {listing(list(self._published))}"
            self.ledger.report("unlabelled", f"{message}, and is left out ({len(left)} in all).", False)

    def _check_description(self, tables: list[Table]) -> None:
        """A mistyped name would leave its column to be read some other way."""
        names = [name for name in self._description.columns if "*" not in name]
        names += [str(name) for name, words in self._description.words.items() if not isinstance(words, str)]
        found = {squeezed(one.text) for one in self.ledger.interpretations if one.topic == "columns"}
        found |= {squeezed(column) for table in tables for column in table.columns}
        if self._whole and (strange := [name for name in names if squeezed(name) not in found]):
            self.ledger.report(
                "unclear",
                f"The description of {self._path} names {listing(strange)}, but no table has such a column. "
                "Correct the name, or remove the entry.",
            )
