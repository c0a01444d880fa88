"""Settles what unnamed masks show, and asks where their colours could mean several things."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from statistics import median

import cv2
import numpy as np

from fundus_runtime.data.case import Basis, Case, Interpretation, MaskPart, basis_of
from fundus_runtime.data.folder import DataFolder
from fundus_runtime.data.label_names import ANATOMY, listing, squeezed
from fundus_runtime.data.mask_files import UNNAMED_MASK, mask_name
from fundus_runtime.data.masks import marked_pixels, mask_values
from fundus_runtime.data.tables import read_text
from fundus_runtime.data.verdicts import ABNORMAL, KIND_OF
from fundus_runtime.errors import DataError

Value = int | str  # a palette index, a grey, "#rrggbb", or "any"
ANY = "any"
_BOTH = ("disc_cup", "cup_disc", "disc_and_cup", "disk_cup", "od_oc")  # names of masks that hold both
_SAMPLE = 16  # masks that are opened to see what a set's masks hold
_MOST_VALUES = 16  # more, and they are the soft edge of one shape
# The disc covers under 4% of a whole photograph, even at 30 degrees, and about 30% of a crop.
_CROP_DISC_SHARE = 0.08


@dataclass(frozen=True)
class _Look:
    """What one mask holds."""

    values: tuple[Value, ...]  # those that fill an area, but for the background
    nested: tuple[Value, Value] | None  # one patch with a second value inside it: the outer, then the inner
    normal: bool


def settle_masks(cases: list[Case], folder: DataFolder) -> list[Case]:
    """Names unnamed masks, marks crops of the disc, and gives normal eyes empty lesion masks."""
    if unnamed := [(case, part) for case in cases for part in _unnamed(case) if part.file]:
        names = _names(unnamed, cases, folder)
        cases = [_named(case, names) for case in cases]
    if any(UNNAMED_MASK in case.masks for case in cases) and (disease := _only_disease(cases)):
        cases = [_renamed(case, disease) for case in cases]
    lesions = dict.fromkeys(sorted({name for case in cases for name in case.masks} - ANATOMY), ())
    cases = [replace(case, masks={**lesions, **case.masks}) if case.normal else case for case in cases]
    view = folder.description.view
    if view is None:
        discs = [part for case in cases for part in case.masks.get("disc", ()) if part.file]
        shares = [_share(part) for part in discs[:: max(1, len(discs) // 5)][:5]]
        view = "disc" if shares and median(shares) > _CROP_DISC_SHARE else "field"
    return [replace(case, view="disc") for case in cases] if view == "disc" else cases


def _unnamed(case: Case) -> list[MaskPart]:
    return [part for name in (UNNAMED_MASK, *_BOTH) for part in case.masks.get(name, ())]


def _diseases(cases: list[Case]) -> set[str]:
    return {KIND_OF.get(label, label) for case in cases for label in case.labels}


def _only_disease(cases: list[Case]) -> str | None:
    diseases = _diseases(cases)
    return min(diseases) if len(diseases) == 1 and ">=" not in min(diseases) else None


def _names(unnamed: list[tuple[Case, MaskPart]], cases: list[Case], folder: DataFolder) -> dict[Value, str]:
    """The mask that each value belongs to. While that is in doubt, to none."""
    stated = folder.description.masks.items()
    names = {value: mask_name(name) for key, name in stated if (value := _value(str(key))) is not None}
    basis: dict[Value, Basis] = dict.fromkeys(names, "stated")
    first = unnamed[0][1].file
    if ANY not in names:
        if not names and (names := _label_map(folder)):
            basis = dict.fromkeys(names, "certain")
        sample = unnamed[:: max(1, len(unnamed) // _SAMPLE)][:_SAMPLE]
        coloured = any(isinstance(value, str) for value in names)
        looks = [look for case, part in sample if (look := _look(part, bool(case.normal), coloured))]
        both = any(name in case.masks for case, _ in unnamed for name in _BOTH)
        found, doubt = _guess(looks, names, _diseases(cases), both)
        names, basis = found | names, dict.fromkeys(found, basis_of(False, doubt)) | basis
        if doubt:
            folder.ledger.ask("unclear", f"{first} and the masks beside it {doubt}.")
    shown = {ANY: _only_disease(cases) or UNNAMED_MASK} if names == {ANY: UNNAMED_MASK} else names
    folder.ledger.interpretations += [
        Interpretation(str(folder.root), "masks", str(value), name, basis[value], len(unnamed))
        for value, name in shown.items()
    ]
    return {} if "guess" in basis.values() else names


def _value(text: str) -> Value | None:
    """None for the name of an outline."""
    if colour := re.fullmatch(r"#[0-9a-f]{6}", text := text.strip().lower()):
        return colour[0]
    return int(text) if re.fullmatch(r"[0-9]{1,5}", text) else ANY if text == ANY else None


def _label_map(folder: DataFolder) -> dict[Value, str]:
    """CVAT writes "disc:48,112,32::" for each of its labels."""
    files = [file for file in folder.tree.documents if squeezed(file.name) == "labelmaptxt"]
    lines = [line for file in files for line in read_text(file).splitlines()]
    found = (re.match(r"([^#:][^:]*):(\d{1,3}), ?(\d{1,3}), ?(\d{1,3})", line) for line in lines)
    return {
        "#" + bytes(min(int(channel), 255) for channel in match.groups()[1:]).hex(): mask_name(match[1])
        for match in found
        if match
    }


def _guess(
    looks: list[_Look], known: Mapping[Value, str], diseases: set[str], both: bool
) -> tuple[dict[Value, str], str]:
    """Names for the values that have none, and the doubt about them, if any."""
    values = list(dict.fromkeys(value for look in looks for value in look.values))
    values = [ANY] if ANY in values else values
    of_disc = both or "glaucoma" in diseases
    if known:
        greys = {int(str(value)[1:3], 16) for value in known if re.fullmatch(r"#(..)\1\1", str(value))}
        spare = [value for value in values if value not in known and value not in greys]
        return dict.fromkeys(spare, "ignore"), f"also hold {listing(list(map(str, spare)))}" if spare else ""
    if len(values) > 1:
        orders = Counter(look.nested for look in looks if len(look.values) == 2)
        order, count = orders.most_common(1)[0] if orders else (None, 0)
        if order and len(values) == 2 and 2 * count > orders.total():
            doubt = (
                ""
                if of_disc or diseases <= {ABNORMAL}
                else "hold one shape inside another, as a disc holds a cup"
            )
            return {order[0]: "disc", order[1]: "cup"}, doubt
        names = {value: f"lesion_{number}" for number, value in enumerate(values, 1)}
        return names, f"hold the values {listing(list(map(str, values)))}, and nothing says what each marks"
    if values and of_disc:
        return {ANY: "disc"}, "could outline the disc, the cup or a lesion"
    if any(look.values and look.normal for look in looks):
        return {ANY: "ignore"}, "mark something in normal eyes too, so they outline no lesion"
    return {ANY: UNNAMED_MASK}, ""


def _look(part: MaskPart, normal: bool, coloured: bool) -> _Look | None:
    try:
        codes, name = mask_values(part, coloured)
    except DataError:  # reported by whatever loads this mask
        return None
    background = Counter(codes[[0, 0, -1, -1], [0, -1, 0, -1]].tolist()).most_common(1)[0][0]
    marked = codes != background
    left, top, width, height = cv2.boundingRect(marked.view(np.uint8))
    box = np.pad(codes[top : top + height, left : left + width], 1, constant_values=background)
    middle = box[1:-1, 1:-1]
    sides = (box[:-2, 1:-1], box[2:, 1:-1], box[1:-1, :-2], box[1:-1, 2:])
    solid = np.logical_and.reduce([middle == side for side in sides]) & (middle != background)
    values = np.unique(middle[solid]).tolist()
    if len(values) > _MOST_VALUES:
        return _Look((ANY,), None, normal)
    nested = None
    if len(values) == 2 and cv2.connectedComponents((box != background).view(np.uint8))[0] == 2:
        edge = middle[np.logical_or.reduce([side == background for side in sides])]
        inner, outer = sorted(values, key=lambda value: (edge == value).sum())
        nested = name(outer), name(inner)
    return _Look(tuple(map(name, values)), nested, normal)


def _named(case: Case, names: Mapping[Value, str]) -> Case:
    files = [part for part in _unnamed(case) if part.file]
    if not files:
        return case
    masks = {name: parts for name, parts in case.masks.items() if name not in (UNNAMED_MASK, *_BOTH)}
    if outlines := tuple(part for part in _unnamed(case) if not part.file):
        masks[UNNAMED_MASK] = outlines
    values = defaultdict(list)
    for value, name in names.items():
        values[name].append(value)
    if "disc" in values:  # the cup is painted over the disc
        values["disc"] += values.get("cup", [])
    values.pop("ignore", None)
    for name, own in values.items():
        parts = (replace(part, values=() if ANY in own else tuple(own)) for part in files)
        masks[name] = (*masks.get(name, ()), *parts)
    return replace(case, masks=masks)


def _renamed(case: Case, name: str) -> Case:
    masks = dict(case.masks)
    if (parts := masks.pop(UNNAMED_MASK, None)) is not None:
        masks[name] = (*masks.get(name, ()), *parts)
    return replace(case, masks=masks)


def _share(part: MaskPart) -> float:
    try:
        return float(marked_pixels(part).mean())
    except DataError:  # reported by whatever loads this mask
        return 0.0
