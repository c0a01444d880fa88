"""The nine public sets that the built-in model learns from, as cases."""

import csv
import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from fundus_runtime.data import read_cases
from fundus_runtime.data.case import DR_TOP_GRADE, Case
from fundus_runtime.errors import DataError
from fundus_runtime.files import replacing
from fundus_runtime.levels import grade_labels
from fundus_runtime.photograph import parse_eye

Row = Mapping[str, str]

PUBLISHED = ("odir", "otfid", "idrid", "drishti_crops")
# What a JSIEC diagnosis is, and what it may also be. An eye is taken to have none of the other labels.
_JSIEC: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "large_cup": ((), ("glaucoma",)),
    "possible_glaucoma": (("glaucoma",), ()),
    "drusen_or_flecks": ((), ("amd", "dr")),
    "maculopathy": (("amd", "wet_amd"), ("macular_oedema",)),
    "retinal_detachment": (("retinal_detachment",), ("myopia", "cataract")),
    "branch_vein_occlusion": (("vascular_occlusion",), ("macular_oedema", "hypertensive_retinopathy")),
    "central_vein_occlusion": (("vascular_occlusion",), ("macular_oedema", "disc_swelling")),
    "artery_occlusion": (("vascular_occlusion", "artery_occlusion"), ("macular_oedema",)),
    "myopia": (("myopia",), ("glaucoma",)),
    "hypertensive_retinopathy": (("hypertensive_retinopathy",), ("dr", "macular_oedema", "disc_swelling")),
    "epiretinal_membrane": ((), ("macular_oedema",)),
    "optic_atrophy": ((), ("glaucoma",)),
    "macular_hole": ((), ("macular_oedema", "myopia")),
    "disc_swelling": (("disc_swelling",), ("hypertensive_retinopathy",)),
    "preretinal_haemorrhage": ((), ("dr", "wet_amd", "amd", "vascular_occlusion")),
}
_MEXICO_GRADES = {
    "none": grade_labels("dr_grade", 0, DR_TOP_GRADE),
    "NPDR": {"dr_grade>=1": True, "dr_grade>=4": False},
    "PDR": grade_labels("dr_grade", 4, DR_TOP_GRADE),
    "": {},
}
_LAST_OF_FIRST_CAMERA = 1220  # a patient number of the Mexican set


def model_labels(name: str) -> dict[str, dict[str, str]]:
    """One of this recipe's own tables, by photograph."""
    rows = csv.DictReader(io.StringIO(Path(__file__).with_name(name).read_text("utf-8")))
    return {row["photograph"]: row for row in rows}


def key(case: Case) -> str:
    return f"{case.source}/{case.name}"


def read_sets(folders: Sequence[str], work: Path) -> list[Case]:
    """Each folder is named after its set. Photographs of one eye share a group, by same_eyes.csv."""
    named = {Path(folder).name: Path(folder) for folder in folders}
    if wrong := named.keys() ^ {*PUBLISHED, *_TABLES}:
        wanted = ", ".join([*PUBLISHED, *_TABLES])
        raise DataError(f"The builtin recipe takes folders named {wanted}. Check {', '.join(sorted(wrong))}.")
    cases = read_cases([named[name] for name in PUBLISHED])
    cases += [case for name in _TABLES for case in read_table(named[name])]
    cases = [_unsquashed(case, work / "aptos") if case.source == "aptos" else case for case in cases]
    merged = model_labels("same_eyes.csv")
    return [replace(case, group=merged.get(key(case), {}).get("group", case.group)) for case in cases]


def read_table(folder: Path) -> Iterator[Case]:
    """A set that is `images/` and `labels.csv`. A set that the recipe does not know has DR grades."""
    source = folder.name
    for row in csv.DictReader(io.StringIO((folder / "labels.csv").read_text("utf-8"))):
        name, group = row["image"], row.get("patient") or row["image"]
        eye = parse_eye(row.get("eye") or None)
        case = Case(folder / "images" / name, name, source, f"{source}/{group}", camera=source, eye=eye)
        yield _TABLES.get(source, _graded)(case, row)


def _graded(case: Case, row: Row) -> Case:
    grade = int(row["dr_grade"])
    labels = grade_labels("dr_grade", grade, DR_TOP_GRADE)
    if row.get("maculopathy"):
        labels["macular_oedema"] = row["maculopathy"] == "1"
    gradable = {"good": True, "usable": True, "reject": False}.get(row.get("eyeq", ""))
    return replace(case, labels=labels, normal=False if grade >= 2 else None, gradable=gradable)


def _mexico(case: Case, row: Row) -> Case:
    labels = {**_MEXICO_GRADES[row["retinopathy"]], "macular_oedema": row["macular_oedema"] == "1"}
    camera = "mexico-1" if int(row["patient"]) <= _LAST_OF_FIRST_CAMERA else "mexico-2"
    diseased = labels["macular_oedema"] or row["retinopathy"] == "PDR"
    return replace(case, labels=labels, normal=False if diseased else None, camera=camera)


def _jsiec(case: Case, row: Row) -> Case:
    """The diagnosis is a label too, so that it can be measured or left out."""
    shown, possible = _JSIEC[row["diagnosis"]]
    others = {label for labels, _ in _JSIEC.values() for label in labels} | {"cataract", "macular_oedema"}
    labels = dict.fromkeys(sorted(others.difference(possible)), False)
    labels |= {} if "dr" in possible else _MEXICO_GRADES["none"]
    labels |= dict.fromkeys((*shown, f"jsiec:{row['diagnosis']}"), True)
    return replace(case, labels=labels, normal=row["diagnosis"] == "large_cup")


def _acrima(case: Case, row: Row) -> Case:
    glaucoma = row["glaucoma"] == "1"
    return replace(case, labels={"glaucoma": glaucoma}, normal=not glaucoma, view="disc")


_TABLES: dict[str, Callable[[Case, Row], Case]] = {
    "eyepacs": _graded,
    "aptos": _graded,
    "mexico": _mexico,
    "jsiec": _jsiec,
    "acrima": _acrima,
}


def _unsquashed(case: Case, folder: Path) -> Case:
    """APTOS's copies were squashed to squares. The field's shape gives back their width, and their camera."""
    pixels = np.asarray(cv2.imread(str(case.path)))
    side = len(pixels)
    light = cv2.blur(pixels.max(axis=2), (3, 3))
    lit = light > max(14, 0.2 * float(np.median(light[side // 3 : -side // 3, side // 3 : -side // 3])))
    outline = max(cv2.findContours(lit.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)
    _, _, width, height = box = cv2.boundingRect(outline)
    aspect = min((1, 4 / 3, 3 / 2), key=lambda usual: abs(usual - _aspect(outline[:, 0], box)))
    restored = folder / case.name
    if not restored.exists():
        wide = cv2.resize(pixels, (round(2 * side * aspect), 2 * side), interpolation=cv2.INTER_CUBIC)
        with replacing(restored, durable=False) as file:
            file.write(cv2.imencode(".png", wide)[1].tobytes())
    cut = "".join(word for word, extent in (("-sides", width), ("-top", height)) if extent > 0.975 * side)
    return replace(case, path=restored, camera=f"aptos-{aspect:.1f}{cut}")


def _aspect(points: np.ndarray, box: Sequence[int]) -> float:
    """The height over the width of the upright ellipse that an outline follows, where no edge cuts it."""
    corner, extent = np.array(box[:2]), np.array(box[2:])
    free = points[((points > corner + 1) & (points < corner + extent - 2)).all(axis=1)]
    x, y = (free - corner - extent / 2).T
    terms, used = np.column_stack([x, y, np.ones(len(x)), y * y]), np.ones(len(x), bool)
    for _ in range(4):
        a, b, _, squeeze = fit = np.linalg.lstsq(terms[used], -(x[used] ** 2), rcond=None)[0]
        distance = abs(terms @ fit + x * x) / (np.hypot(2 * x + a, 2 * squeeze * y + b) + 1e-6)
        used = distance <= max(1, np.quantile(distance, 0.7))
    return float((abs(squeeze) + 1e-9) ** -0.5)
