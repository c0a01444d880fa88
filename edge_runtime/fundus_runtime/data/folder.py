"""The files below one folder, as a description sees them: which are photographs, and which are masks."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from fundus_runtime.data import vocabulary
from fundus_runtime.data.case import Case, Eye, MaskPart, Part
from fundus_runtime.data.description import Description
from fundus_runtime.data.file_index import FileIndex
from fundus_runtime.data.label_names import eye_of, label_key, part_named
from fundus_runtime.data.ledger import Ledger, identity
from fundus_runtime.data.paths import (
    IMAGE_WORDS,
    MASK_WORDS,
    as_text,
    gist,
    id_key,
    mask_file_name,
    mentioned_part,
    name_key,
    name_words,
    patient_and_eye,
)
from fundus_runtime.data.patterns import facts_of
from fundus_runtime.errors import DataError
from fundus_runtime.photograph import find_photographs

MAX_DEPTH = 100  # folders within folders
_NOT_DATA = {"SegmentationObject"}  # CVAT's second copy of each mask, with a colour for each shape


class Tree:
    """Lists its files only when asked, so a table of full paths may lie in a huge folder."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.top = as_text(Path(identity(root)).name)
        self._prefix = str(root / "_")[:-1] if root.parts else os.curdir + os.sep

    def folders(self, file: Path) -> tuple[str, ...]:
        return tuple(self.name(file).split("/")[:-1])

    def name(self, file: Path) -> str:
        """The path from the root, with forward slashes."""
        text = str(file)
        inside = text.startswith(self._prefix) and ".." not in text[len(self._prefix) :]
        name = text[len(self._prefix) :] if inside else os.path.relpath(text, self.root)
        return as_text(name.replace(os.sep, "/"))

    @cached_property
    def documents(self) -> list[Path]:
        """Every file, whatever it holds."""
        found, seen = [], set()
        for folder, children, names in os.walk(self.root, followlinks=True):
            if folder[len(self._prefix) :].count(os.sep) >= MAX_DEPTH:
                raise DataError(
                    f"{self.root} has folders more than {MAX_DEPTH} deep. Move the photographs up."
                )
            real = os.path.realpath(folder)
            children[:] = [] if real in seen else sorted(c for c in children if not c.startswith((".", "__")))
            if real not in seen:
                found += [Path(folder, name) for name in sorted(names) if not name.startswith((".", "~$"))]
            seen.add(real)
        return found

    @cached_property
    def images(self) -> list[Path]:
        files = map(Path, find_photographs([self.root])) if self.documents else ()
        return [file for file in files if _NOT_DATA.isdisjoint(file.parts[-2:-1])]


class DataFolder:
    """One reading of a tree, with one description and one ledger."""

    def __init__(self, tree: Tree, source: str, description: Description) -> None:
        self.tree, self.root, self.folders = tree, tree.root, tree.folders
        self.source, self.description = description.name or source, description
        self.ledger = Ledger()
        self._facts: dict[Path, dict[str, str]] = {}
        self._indexes: dict[Part | None, FileIndex] = {}

    def facts(self, file: Path) -> Mapping[str, str]:
        """What the description's rules say of this file."""
        if not self.description.files:
            return {}
        if file not in self._facts:
            self._facts[file] = facts_of(self.tree.name(file), self.description.files, self.tree.top)
        return self._facts[file]

    def is_ignored(self, file: Path) -> bool:
        return self.facts(file).get("kind") == "ignore"

    def has_mask_folder(self) -> bool:
        return any(
            MASK_WORDS.intersection(name_words(child.name)) and child.is_dir()
            for child in self.root.iterdir()
        )

    @cached_property
    def _images(self) -> list[Path]:
        return [file for file in self.tree.images if not self.is_ignored(file)]

    @cached_property
    def masks(self) -> list[Path]:
        names = {name for file in self._images for name in self.folders(file)}
        apart = any(IMAGE_WORDS.intersection(name_words(name)) for name in names)
        stems = {name_key(file.stem) for file in self._images}
        masks = [file for file in self._images if self._is_mask(file, stems, apart)]
        return masks if len(masks) < len(self._images) else []

    def _is_mask(self, file: Path, stems: set[str], photographs_apart: bool) -> bool:
        if kind := self.facts(file).get("kind"):
            return kind == "mask"
        stem = mask_file_name(file.stem)[0]
        if stem != file.stem and name_key(stem) in stems:
            return True
        for name in reversed(self.folders(file)):
            if IMAGE_WORDS.intersection(name_words(name)):
                return False
            if MASK_WORDS.intersection(name_words(name)):
                return True
        return photographs_apart and label_key(gist("".join(file.parts[-2:-1]))) in vocabulary.MASKS

    @cached_property
    def photographs(self) -> list[Path]:
        """Without the copies of those that are here in the original."""
        masks = set(self.masks)
        files = [file for file in self._images if file not in masks]
        copies = {file for file in files if self.facts(file).get("kind") == "copy"}
        if not copies:
            return files
        stems = {name_key(file.stem) for file in files if file not in copies}
        kept = []
        for file in files:
            if file not in copies or name_key(file.stem) not in stems:
                kept.append(file)
                stems.add(name_key(file.stem))
        return kept

    def _index(self, files: list[Path]) -> FileIndex:
        return FileIndex({file: self.folders(file) for file in files}, self.tree.top)

    @cached_property
    def mask_index(self) -> FileIndex:
        return self._index(self.masks)

    @cached_property
    def ignored_index(self) -> FileIndex:
        return self._index([file for file in self.tree.images if self.is_ignored(file)])

    def index(self, part: Part | None = None) -> FileIndex:
        """The photographs, less those of other parts if `part` has a folder here or the set is partial."""
        if part not in self._indexes:
            parts = {file: mentioned_part(self.folders(file)) for file in self.photographs if part}
            narrow = self.description.partial or part in parts.values()
            files = [f for f in self.photographs if not narrow or parts.get(f) in (part, None)]
            self._indexes[part] = self._index(files)
        return self._indexes[part]

    def find(self, text: str, table: Path, part: Part | None = None, moved: bool = True) -> list[Path]:
        """The photographs that a cell of this table may mean."""
        if file := beside(table, text):
            return [file]
        near = self.folders(table)
        part = None if re.search(r"[/\\]", text) else part or mentioned_part((*near, table.stem))
        return self.index(part).find(text, near, moved)

    def case(self, file: Path, patient: str = "", eye: Eye | None = None) -> Case:
        """An unlabelled case. A rule, or a name such as "10_left", gives the patient and the eye."""
        name, facts = self.tree.name(file), self.facts(file)
        named_patient, named_eye = patient_and_eye(as_text(file.stem))
        patient = patient or facts.get("patient") or named_patient or ""
        return Case(
            file,
            name,
            self.source,
            self.group(patient) if patient else f"{self.source}/{name}",
            camera=facts.get("camera", "").casefold() or None,
            eye=eye or eye_of(facts.get("eye", "")) or named_eye,
            split=part_named(facts.get("split", "")),
            patient=patient or None,
        )

    def group(self, patient: str) -> str:
        return f"{self.source}/{id_key(patient)}"

    def add_masks(self, file: Path, masks: Mapping[str, tuple[MaskPart, ...]], place: str) -> None:
        known = self.ledger.cases.get(identity(file)) or self.case(file)
        self.ledger.add(replace(known, masks=masks), place)


def beside(table: Path, text: str) -> Path | None:
    """The file that this text names exactly, from the table's own folder."""
    file = os.path.join(os.path.dirname(table), text.replace("\\", "/"))  # noqa: PTH118, PTH120
    return Path(file) if os.path.isfile(file) else None  # noqa: PTH113 (Path.is_file raises on long names)
