"""Cases from the files of drawing tools: their outlines become masks, and their tags a table."""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from fundus_runtime.data.case import Interpretation, MaskPart, basis_of
from fundus_runtime.data.description import word_key
from fundus_runtime.data.folder import DataFolder
from fundus_runtime.data.label_names import ANATOMY
from fundus_runtime.data.ledger import identity
from fundus_runtime.data.mask_files import UNNAMED_MASK, mask_name
from fundus_runtime.data.outline_formats import Drawing, read_drawings
from fundus_runtime.data.paths import table_part
from fundus_runtime.data.table_cases import read_table
from fundus_runtime.data.table_rows import only_file
from fundus_runtime.data.tables import Row, Table
from fundus_runtime.data.words import NormalLabel
from fundus_runtime.errors import PhotographError
from fundus_runtime.photograph import open_photograph

_SAME_SHAPE = 0.02  # how far a scaled copy's proportions may be from the photograph's


def read_outlines(files: list[Path], folder: DataFolder, normal: NormalLabel) -> list[Path]:
    """Returns the files that are from no tool that is known."""
    drawn: list[tuple[Row, Drawing]] = []
    others = []
    for file in files:
        if (drawings := read_drawings(file)) is None:
            others.append(file)
        for number, drawing in enumerate(drawings or (), 1):
            place = f"{file}, entry {number}" if drawings and drawings[1:] else str(file)
            # A file for one photograph goes with its namesake, even if both were renamed since.
            renamed = place == str(file) and len(folder.find(file.stem, file)) == 1
            drawn.append((Row(file, place, {"image": file.stem if renamed else drawing.image}), drawing))
    if columns := tuple(dict.fromkeys(name for _, drawing in drawn for name in drawing.cells)):
        blank = dict.fromkeys(columns, "")
        rows = [replace(row, cells=blank | drawing.cells | row.cells) for row, drawing in drawn]
        read_table(Table(drawn[0][0].file, tuple(rows[0].cells), rows), folder, normal)
    _add_masks([(row, drawing) for row, drawing in drawn if drawing.shapes], folder)
    return others


def _add_masks(drawn: list[tuple[Row, Drawing]], folder: DataFolder) -> None:
    stated = {word_key(str(text)): mask_name(name) for text, name in folder.description.masks.items()}
    counts = Counter(shape.name for _, drawing in drawn for shape in drawing.shapes if shape.polygons)
    names = {text: stated.get(word_key(text)) or mask_name(text) or UNNAMED_MASK for text in counts}
    folder.ledger.interpretations += [
        Interpretation(
            str(folder.root), "masks", text, name, basis_of(word_key(text) in stated, ""), counts[text]
        )
        for text, name in sorted(names.items())
    ]
    if flat := [(row, shape) for row, drawing in drawn for shape in drawing.shapes if not shape.polygons]:
        folder.ledger.report(
            "unused",
            f"{flat[0][0].place}: {flat[0][1].name!r} is a point or a line. Shapes that enclose no area are "
            f"left out ({len(flat)} in all).",
            blocking=False,
        )
    lesions = sorted(set(names.values()) - ANATOMY - {"ignore"})
    for row, drawing in drawn:
        text = row.cells["image"]
        found = folder.find(text, row.file)
        if not found and (folder.description.partial or folder.ignored_index.find(text)):
            continue
        if not (file := only_file(found, text, row, folder)) or not (
            scale := _scale(drawing, file, row, folder)
        ):
            continue
        parts = defaultdict(list)
        for shape in drawing.shapes:
            for polygon in shape.polygons if names.get(shape.name) != "ignore" else ():
                scaled = polygon if scale == 1 else tuple((x * scale, y * scale) for x, y in polygon)
                parts[names[shape.name]].append(MaskPart(polygon=scaled))
        # Whoever outlined one lesion looked for them all. One that is only pointed at is not absent.
        pointed = {
            stated.get(word_key(s.name)) or mask_name(s.name) for s in drawing.shapes if not s.polygons
        }
        absent = [name for name in lesions if name not in pointed] if parts.keys() - ANATOMY else []
        folder.add_masks(
            file, dict.fromkeys(absent, ()) | {name: tuple(own) for name, own in parts.items()}, row.place
        )
        if part := table_part(row.file.stem):
            folder.ledger.implied_parts[identity(file)] = part


def _scale(drawing: Drawing, file: Path, row: Row, folder: DataFolder) -> float | None:
    """From the picture that was drawn on to the photograph, which may have been resized since."""
    try:
        size = drawing.size and open_photograph(file).size
    except PhotographError:  # reported by whatever decodes it
        return 1
    if not size or not drawing.size:
        return 1
    across, down = size[0] / drawing.size[0], size[1] / drawing.size[1]
    if abs(across / down - 1) <= _SAME_SHAPE:
        return across
    folder.ledger.report(
        "conflict",
        f"{row.place} was drawn on a picture of {drawing.size[0]} by {drawing.size[1]} pixels, but {file} is "
        f"{size[0]} by {size[1]}. Put the picture that was drawn on in its place.",
    )
    return None
