"""The files of drawing tools: VGG Image Annotator (VIA) 1 and 2, LabelMe, COCO and CVAT's XML."""

import base64
import io
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from fundus_runtime.data import shapes
from fundus_runtime.data.label_names import is_unknown, squeezed, yes_or_no
from fundus_runtime.data.roles import Role, named_role
from fundus_runtime.data.shapes import Polygon
from fundus_runtime.data.tables import read_bytes, read_text
from fundus_runtime.errors import DataError

OUTLINE_SUFFIXES = (".json", ".xml")
_FAULTS = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
    RecursionError,
    SyntaxError,
    OSError,
    Image.DecompressionBombError,
)


@dataclass(frozen=True)
class Shape:
    name: str  # empty where it has none
    polygons: list[Polygon]  # none for a point or a line


@dataclass(frozen=True)
class Drawing:
    """What one file says of one photograph."""

    image: str
    shapes: list[Shape]
    cells: dict[str, str] = field(default_factory=dict)  # labels of the whole photograph, as a table's
    size: tuple[int, int] | None = None  # of the picture that was drawn on


def read_drawings(file: Path) -> list[Drawing] | None:
    """None if this is some other JSON or XML file."""
    content = read_bytes(file)
    for tool, marks, read in _TOOLS:
        if all(mark in content for mark in marks):
            try:
                return list(read(content))
            except _FAULTS as error:
                raise DataError(f"{file} is not a whole {tool} file ({error!r}). Export it again.") from error
    return None


def read_points(file: Path) -> Polygon:
    """A text file with an x and a y on each line."""
    try:
        return shapes.polygon([float(number) for number in read_text(file).replace(",", " ").split()])[0]
    except _FAULTS as error:
        raise DataError(f"{file} is not an outline: that takes three or more lines of x and y.") from error


def _size(width: Any, height: Any) -> tuple[int, int] | None:
    size = round(float(width or 0)), round(float(height or 0))
    return size if min(size) > 0 else None


def _values(items: Any) -> list[Any]:
    return list(items.values() if isinstance(items, dict) else items)


def _via(content: bytes) -> Iterator[Drawing]:
    document = json.loads(content)
    for entry in _values(
        document.get("_via_img_metadata", document) if isinstance(document, dict) else document
    ):
        drawn = [
            Shape(name, _via_polygons(region["shape_attributes"]))
            for region in _values(entry["regions"])
            for name in _via_names(_via_attributes(region.get("region_attributes")))
        ]
        yield Drawing(str(entry["filename"]), drawn, _via_attributes(entry.get("file_attributes")))


def _via_attributes(given: dict[str, Any] | None) -> dict[str, str]:
    """Ticked boxes come as a mapping, and are joined like several labels in one cell."""
    return {
        name: ";".join(filter(value.get, value)) if isinstance(value, dict) else str(value).strip()
        for name, value in (given or {}).items()
    }


def _via_names(attributes: dict[str, str]) -> list[str]:
    filled = {name: value for name, value in attributes.items() if not is_unknown(value)}
    for name in sorted(
        filled, key=lambda name: named_role(name) != Role("diagnosis") and squeezed(name) != "type"
    ):
        answer, aside = (
            yes_or_no(filled[name]),
            named_role(name) == Role("ignore") and squeezed(name) != "name",
        )
        if answer and not aside:
            return [name]
        if answer is None and not aside and any(map(str.isalpha, filled[name])):
            return filled[name].split(";")
    return [""]


def _via_polygons(shape: dict[str, Any]) -> list[Polygon]:
    kind = shape["name"]
    if kind in ("polygon", "polyline"):
        return shapes.polygon(list(zip(shape["all_points_x"], shape["all_points_y"], strict=True)))
    if kind == "rect":
        return shapes.box(
            shape["x"], shape["y"], shape["x"] + shape["width"] - 1, shape["y"] + shape["height"] - 1
        )
    if kind in ("circle", "ellipse"):
        radii = (shape["r"], shape["r"]) if kind == "circle" else (shape["rx"], shape["ry"])
        return shapes.ellipse(shape["cx"], shape["cy"], *radii, shape.get("theta", 0))
    return []


def _labelme(content: bytes) -> Iterator[Drawing]:
    document = json.loads(content)
    drawn = [Shape(str(shape.get("label") or ""), _labelme_polygons(shape)) for shape in document["shapes"]]
    flags = [name for name, ticked in (document.get("flags") or {}).items() if ticked]
    size = _size(document.get("imageWidth"), document.get("imageHeight"))
    yield Drawing(str(document["imagePath"]), drawn, {"flags": ";".join(flags)} if flags else {}, size)


def _labelme_polygons(shape: dict[str, Any]) -> list[Polygon]:
    kind, points = shape.get("shape_type") or "polygon", np.array(shape["points"], float)
    if kind == "rectangle":
        return shapes.box(*points.min(axis=0), *points.max(axis=0))
    if kind == "circle":
        radius = float(np.hypot(*(points[1] - points[0])))
        return shapes.ellipse(points[0, 0], points[0, 1], radius, radius)
    if kind == "mask":
        with Image.open(io.BytesIO(base64.b64decode(shape["mask"]))) as image:
            shapes.check_size(*image.size)
            return shapes.traced(np.asarray(image.convert("L")) > 0, int(points[0, 0]), int(points[0, 1]))
    return shapes.polygon(points) if kind in ("polygon", "oriented_rectangle") else []


def _coco(content: bytes) -> Iterator[Drawing]:
    document = json.loads(content)
    names = {category["id"]: str(category["name"]) for category in document["categories"]}
    drawn = defaultdict(list)
    for annotation in document["annotations"]:
        drawn[annotation["image_id"]].append(
            Shape(names[annotation["category_id"]], _coco_polygons(annotation))
        )
    images = {image["id"]: image for image in document["images"]}
    if stray := drawn.keys() - images.keys():
        raise ValueError(f"no image has the id {stray.pop()!r}")
    for key, image in images.items():
        yield Drawing(str(image["file_name"]), drawn[key], {}, _size(image.get("width"), image.get("height")))


def _coco_polygons(annotation: dict[str, Any]) -> list[Polygon]:
    outline = annotation.get("segmentation")
    if isinstance(outline, dict):
        counts, (height, width) = outline["counts"], outline["size"]
        runs = shapes.coco_runs(counts) if isinstance(counts, str) else counts
        return shapes.traced(shapes.from_runs(runs, height, width).T, 0, 0)  # COCO runs down the columns
    if outline:
        return [polygon for points in outline for polygon in shapes.polygon(points)]
    if annotation.get("keypoints") or not annotation.get("bbox"):
        return []
    left, top, width, height = annotation["bbox"]
    return shapes.box(left, top, left + width - 1, top + height - 1)


def _cvat(content: bytes) -> Iterator[Drawing]:
    for image in ElementTree.fromstring(content).iter("image"):
        drawn = [Shape(one.attrib["label"], _cvat_polygons(one)) for one in image if one.tag != "tag"]
        tags = [
            " ".join([tag.attrib["label"], *(f"{one.get('name')} {one.text}" for one in tag if one.text)])
            for tag in image.iter("tag")
        ]
        size = _size(image.get("width"), image.get("height"))
        yield Drawing(image.attrib["name"], drawn, {"tags": ";".join(tags)} if tags else {}, size)


def _cvat_polygons(shape: ElementTree.Element) -> list[Polygon]:
    def numbers(*names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names]

    turn = float(np.radians(float(shape.get("rotation", 0))))
    if shape.tag == "polygon":
        return shapes.polygon([float(n) for n in shape.attrib["points"].replace(";", ",").split(",")])
    if shape.tag == "box":
        left, top, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
        return shapes.box(left, top, right, bottom, turn)
    if shape.tag == "ellipse":
        x, y, across, down = numbers("cx", "cy", "rx", "ry")
        return shapes.ellipse(x, y, across, down, turn)
    if shape.tag == "mask":
        left, top, width, height = map(int, numbers("left", "top", "width", "height"))
        runs = [int(run) for run in shape.attrib["rle"].split(",")]
        return shapes.traced(shapes.from_runs(runs, width, height), left, top)
    return []


_TOOLS = (
    ("VIA", (b'"regions"', b'"filename"'), _via),
    ("LabelMe", (b'"shapes"', b'"imagePath"'), _labelme),
    ("COCO", (b'"images"', b'"file_name"', b'"annotations"'), _coco),
    ("CVAT", (b"<annotations>", b"<image "), _cvat),
)
