"""The image files below one folder: which are masks, and which one a table's cell means."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal
from unicodedata import normalize

from fundus_runtime.data.case import Case, MaskPart
from fundus_runtime.data.label_names import MASKS, label_key, spelling, squeezed, words
from fundus_runtime.data.ledger import Ledger, identity
from fundus_runtime.photograph import find_photographs
from fundus_runtime.photograph.formats import EXTENSION

IMAGE_WORDS = words("image images img imgs photo photos photograph photographs pictures fotos imágenes")
MASK_WORDS = words(
    "mask masks máscara máscaras gt groundtruth groundtruths truth seg segmentation segmentations "
    "annotation annotations labels"
)
_SPLITS = {
    **dict.fromkeys(words("train training"), "train"),
    **dict.fromkeys(words("val valid validation evaluation"), "val"),
    **dict.fromkeys(words("test testing"), "test"),
}
_FILLER = IMAGE_WORDS | set(_SPLITS) | words("set data dataset all original raw ground fundus")
_EYES: dict[str, Literal["left", "right"]] = {
    **dict.fromkeys(words("left l le os oi oe left_eye izquierdo izq esquerdo gauche links"), "left"),
    **dict.fromkeys(words("right r re od right_eye derecho der direito droit rechts"), "right"),
}
# Where every patient's folder holds a "left.jpg", only the rarest folder that was named is searched.
_MANY_NAMESAKES = 32
_MASK_FILE = re.compile(
    r"(.+?)(?:[-_ .](?:\d-)?(disc|disk|cup|exudates|ha?emorrhages|lesions?))?"
    r"(?:[-_ .](mask|gt|seg|segmentation)(?:[-_ ]?\d{1,2})?|(?<=disc)-t|(?<=cup)-t)?",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def tokens(name: str) -> tuple[str, ...]:
    return tuple(squeezed(token) for token in spelling(name).split("_"))


def split_of(names: Iterable[str]) -> str | None:
    """The last of "train", "val" and "test" that these file or folder names mention."""
    mentioned = [_SPLITS[token] for name in names for token in tokens(name) if token in _SPLITS]
    return mentioned[-1] if mentioned else None


@lru_cache(maxsize=4096)
def meaning(folder_name: str) -> str:
    """The name without filler and numbering: "" for "a. Training Set", "disc" for "disc_masks"."""
    name = re.sub(r"^\w[.)] ", "", folder_name)
    kept = [token for token in spelling(name).split("_") if squeezed(token) not in _FILLER | MASK_WORDS]
    return "_".join(kept)


def eye_of(text: str) -> Literal["left", "right"] | None:
    return _EYES.get(squeezed(text))


def mask_file_name(stem: str) -> tuple[str, str | None]:
    """The photograph's stem and the mask's name: ("12", "cup") for "12_cup_mask"."""
    match = _MASK_FILE.fullmatch(stem)
    return (match[1], match[2] and label_key(match[2])) if match else (stem, None)


def _key(name: str) -> str:
    return normalize("NFC", name).casefold().strip()


def _stem_key(name: str) -> str:
    stem, extension = os.path.splitext(_key(name))  # noqa: PTH122 (a cell need not be a valid path)
    return stem.strip() if EXTENSION.fullmatch(extension) else _key(name)


def _unpadded(stem: str) -> str:
    """Spreadsheets turn the name 007 into 7 or 7.0."""
    match = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", stem)
    return match[1] if match else stem


class FileIndex:
    """Finds files by name, whatever the letter case, extension or leading folders."""

    def __init__(self, root: Path, files: Sequence[Path]) -> None:
        self._folders = {file: tuple(map(_key, file.parts[len(root.parts) : -1])) for file in files}
        self._known_folders = {name for folders in self._folders.values() for name in folders}
        self._files: dict[tuple[str, str | None], list[Path]] = defaultdict(list)
        for file, folders in self._folders.items():
            for folder in {None, *folders}:
                self._files[_unpadded(_stem_key(file.name)), folder].append(file)

    def find(self, text: str, near: Sequence[str] = ()) -> list[Path]:
        """The files that fit best. Among equals, those win that share most folder names with `near`."""
        *folders, name = text.replace("\\", "/").split("/")
        stem, hints = _unpadded(_stem_key(name)), set(map(_key, (*folders, *near)))
        found = self._files.get((stem, None), [])
        if len(found) > _MANY_NAMESAKES:
            found = min(
                filter(None, (self._files.get((stem, h)) for h in sorted(hints))), key=len, default=found
            )
        # Folders that exist here must match. Others belong to the machine that the table came from.
        if folders and _key(folders[-1]) in self._known_folders:
            wanted = {_key(folder) for folder in folders[-2:]} & self._known_folders
            found = [file for file in found if wanted <= set(self._folders[file])]
        if not 2 <= len(found) <= _MANY_NAMESAKES:
            return found
        ranks = {
            file: (
                _stem_key(file.name) == _stem_key(name),
                len(hints.intersection(self._folders[file])),
                _key(file.name) == _key(name),
                file.name == name,
            )
            for file in found
        }
        best = max(ranks.values())
        return [file for file in found if ranks[file] == best]


class DataFolder:
    """Lists its files only when asked, so a table of full paths may lie in a huge folder."""

    def __init__(self, root: Path, source: str) -> None:
        self.root, self.source = root, source
        self.ledger = Ledger()
        self._indexes: dict[tuple[str | None, bool], FileIndex] = {}

    def folders(self, file: Path) -> tuple[str, ...]:
        return file.parts[len(self.root.parts) : -1]

    def documents(self) -> Iterator[Path]:
        """Every file that might hold labels."""
        seen = set()
        for folder, children, names in os.walk(self.root, followlinks=True):
            real = os.path.realpath(folder)
            children[:] = [] if real in seen else sorted(c for c in children if not c.startswith((".", "__")))
            if real not in seen:
                yield from (Path(folder, n) for n in sorted(names) if not n.startswith((".", "~$")))
            seen.add(real)

    def has_mask_folder(self) -> bool:
        return any(
            MASK_WORDS.intersection(tokens(child.name)) and child.is_dir() for child in self.root.iterdir()
        )

    @cached_property
    def images(self) -> list[Path]:
        return [Path(file) for file in find_photographs([self.root])]

    @cached_property
    def masks(self) -> list[Path]:
        apart = any(IMAGE_WORDS.intersection(tokens(n)) for f in self.images for n in self.folders(f))
        stems = {_key(file.stem) for file in self.images}
        masks = [file for file in self.images if self._is_mask(file, stems, apart)]
        return masks if len(masks) < len(self.images) else []

    def _is_mask(self, file: Path, stems: set[str], photographs_apart: bool) -> bool:
        stem = mask_file_name(file.stem)[0]
        if stem != file.stem and _key(stem) in stems:
            return True
        for name in reversed(self.folders(file)):
            if IMAGE_WORDS.intersection(tokens(name)):
                return False
            if MASK_WORDS.intersection(tokens(name)):
                return True
        return photographs_apart and label_key(meaning(file.parent.name)) in MASKS

    @cached_property
    def photographs(self) -> list[Path]:
        masks = set(self.masks)
        return [file for file in self.images if file not in masks]

    @cached_property
    def mask_index(self) -> FileIndex:
        return FileIndex(self.root, self.masks)

    def index(self, split: str | None = None, strict: bool = False) -> FileIndex:
        """The photographs, less those of other splits if `split` has a folder here or if `strict`."""
        if (split, strict) not in self._indexes:
            splits = {file: split_of(self.folders(file)) for file in self.photographs}
            narrow = split is not None and (strict or split in splits.values())
            files = [file for file, own in splits.items() if not narrow or own in (split, None)]
            self._indexes[split, strict] = FileIndex(self.root, files)
        return self._indexes[split, strict]

    def find(self, text: str, table: Path, strict: bool = False) -> list[Path]:
        """The photographs that a cell of this table may mean."""
        if file := beside(table, text):
            return [file]
        near = self.folders(table)
        split = None if re.search(r"[/\\]", text) else split_of((*near, table.stem))
        return self.index(split, strict).find(text, near)

    def case(self, file: Path, patient: str = "", source: str | None = None) -> Case:
        """An unlabelled case. A name such as "10_left" gives the patient and the eye."""
        source = source or self.source
        name = os.path.relpath(file, self.root).replace(os.sep, "/")
        sided = re.fullmatch(r"(.+)[-_ ](left|right|od|os)(?:[-_ ]?\d)?", _key(file.stem))
        patient = patient or (file.stem[: len(sided[1])] if sided else "")
        group = f"{source}/{_unpadded(_key(patient)) or name}"
        return Case(
            file, name, source, group, eye=eye_of(sided[2]) if sided else None, patient=patient or None
        )

    def add_masks(self, file: Path, masks: Mapping[str, tuple[MaskPart, ...]], place: str) -> None:
        known = self.ledger.cases.get(identity(file)) or self.case(file)
        self.ledger.add(replace(known, masks=masks), place)


def beside(table: Path, text: str) -> Path | None:
    """The file that this text names exactly, from the table's own folder."""
    file = os.path.join(os.path.dirname(table), text.replace("\\", "/"))  # noqa: PTH118, PTH120
    return Path(file) if os.path.isfile(file) else None  # noqa: PTH113 (Path.is_file raises on long names)
