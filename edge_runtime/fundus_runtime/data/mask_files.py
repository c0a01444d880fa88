"""Pairs mask files with photographs."""

import re
from pathlib import Path

from fundus_runtime.data.case import Case, MaskPart
from fundus_runtime.data.folder import DataFolder
from fundus_runtime.data.label_names import label_key
from fundus_runtime.data.ledger import identity
from fundus_runtime.data.outline_formats import read_points
from fundus_runtime.data.paths import (
    MASK_WORDS,
    folder_part,
    gist,
    mask_file_name,
    mentioned_part,
    name_words,
)

UNNAMED_MASK = "lesion"


def mask_name(text: str) -> str:
    """One spelling, where "OD" and "OC" can only be the optic disc and cup."""
    key = label_key(text)
    return {"od": "disc", "oc": "cup", "background": "ignore", "fondo": "ignore"}.get(key, key)


def read_mask_folders(folder: DataFolder, listed_only: bool) -> None:
    """`listed_only`: a photograph that has no case yet gets one only from a mask that a rule names."""
    listed = mask_files_of(list(folder.ledger.cases.values()))
    ruled = folder.tree.documents if folder.description.files else []
    contours = [file for file in ruled if file.suffix == ".txt" and folder.facts(file).get("kind") == "mask"]
    strays = []
    for file in [file for file in folder.masks if identity(file) not in listed] + contours:
        near, facts = folder.folders(file), folder.facts(file)
        stem, name = mask_file_name(file.stem)
        stems = [facts["image"]] if "image" in facts else [stem, file.stem, _without_part(stem)]
        index = folder.index(mentioned_part(near))
        found = next(filter(None, (index.find(text, near) for text in stems)), [])
        if not found:
            strays.append(file)
        elif len(found) > 1:
            folder.ledger.report(
                "conflict",
                f"{file} could be the mask of {found[0]} or of {found[1]}. Name it in a 'mask' column.",
            )
        elif not listed_only or "mask" in facts or identity(found[0]) in folder.ledger.cases:
            name = (
                facts["mask"] or UNNAMED_MASK
                if "mask" in facts
                else name or _folder_name(file, found[0], folder)
            )
            part = MaskPart(polygon=read_points(file)) if file.suffix == ".txt" else MaskPart(file)
            folder.add_masks(found[0], {name: (part,)}, str(file))
    if strays and not folder.description.partial:
        folder.ledger.report(
            "missing",
            f"{strays[0]} is a mask with no photograph of its name ({len(strays)} in all). "
            "Give a mask its photograph's name, or name it in a 'mask' column.",
            blocking=len(strays) == len(folder.masks) + len(contours),
        )


def _without_part(stem: str) -> str:
    """One photograph's lesions may be spread over "8", "8-a" and "8-a-2"."""
    return re.sub(r"(-[a-z\d])+$", "", stem.lower())


def mask_files_of(cases: list[Case]) -> set[str]:
    return {
        identity(part.file) for case in cases for parts in case.masks.values() for part in parts if part.file
    }


def _folder_name(mask: Path, photograph: Path, folder: DataFolder) -> str:
    """From the mask's own folders, leaving out those that mirror the photograph's."""
    mirrored = {gist(name) for name in folder.folders(photograph)}
    for name in reversed(folder.folders(mask)):
        if gist(name) and gist(name) not in mirrored and not folder_part(name):
            return mask_name(gist(name))
        if MASK_WORDS.intersection(name_words(name)):
            break
    return UNNAMED_MASK
