"""Outlines from VIA, LabelMe, COCO and CVAT."""

import base64
import io
import json

import cv2
import numpy as np
import pytest
from data.read_layouts import make, patch, picture, summary, write
from PIL import Image

from fundus_runtime.data import Description, load_mask, read_cases, survey_cases
from fundus_runtime.data.shapes import coco_runs
from fundus_runtime.errors import DataError

SIZE = (80, 60)
CORNERS = [[24, 16], [55, 16], [55, 31], [24, 31]]  # of `patch`


def labelme(*shapes, scale=1, **more):
    shapes = [{"label": "Optic disc", "shape_type": "polygon", **shape} for shape in shapes]
    size = {"imageWidth": 80 * scale, "imageHeight": 60 * scale}
    return json.dumps({"version": "5.4.1", "shapes": shapes, "imagePath": "..\\a.jpg", **size, **more})


def coco(**annotation):
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": "a.jpg", "width": 80, "height": 60}],
            "categories": [{"id": 2, "name": "OD"}],
            "annotations": [{"image_id": 7, "category_id": 2, **annotation}],
        }
    )


def cvat(shapes):
    return f'<annotations><image id="0" name="a.jpg" width="80" height="60">{shapes}</image></annotations>'


def runs(mask):
    changes = np.flatnonzero(np.diff(mask.ravel() > 0, prepend=False))
    return np.diff([0, *changes, mask.size]).tolist()


def png(pixels):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "PNG")
    return base64.b64encode(buffer.getvalue()).decode()


def only_case(root, name, text, **options):
    picture(root / "images/a.jpg")
    write(root / name, text)
    (case,) = read_cases([root], **options)
    return case


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("images/a.json", labelme({"points": CORNERS})),
        ("images/a.json", labelme({"points": CORNERS}, imagePath="before renaming.jpg")),
        ("json/x.json", labelme({"points": [CORNERS[2], CORNERS[0]], "shape_type": "rectangle"})),
        ("json/a.json", labelme({"points": (np.array(CORNERS) * 4).tolist()}, scale=4)),
        (
            "a.json",
            labelme({"points": CORNERS[::2], "shape_type": "mask", "mask": png(patch()[16:32, 24:56])}),
        ),
        ("annotations/instances.json", coco(segmentation=[np.ravel(CORNERS).tolist()])),
        ("annotations/instances.json", coco(segmentation=[], bbox=[24, 16, 32, 16])),
        ("annotations/instances.json", coco(segmentation={"size": [60, 80], "counts": runs(patch().T)})),
        ("annotations.xml", cvat('<polygon label="disc" points="24,16;55,16;55.0,31.0;24,31"/>')),
        ("annotations.xml", cvat('<box label="disc" xtl="32" ytl="8" xbr="47" ybr="39" rotation="90"/>')),
        (
            "annotations.xml",
            cvat('<mask label="disc" rle="0, 512" left="24" top="16" width="32" height="16"/>'),
        ),
    ],
)
def test_the_same_outline_from_every_tool(tmp_path, name, text):
    case = only_case(tmp_path, name, text)
    assert list(case.masks) == ["disc"]
    assert (load_mask(case, "disc", SIZE) == (patch() > 0)).all()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", labelme({"points": [[40, 30], [46, 38]], "shape_type": "circle"})),
        ("a.xml", cvat('<ellipse label="disc" cx="40" cy="30" rx="10" ry="10"/>')),
    ],
)
def test_circles(tmp_path, name, text):
    rows, columns = np.nonzero(load_mask(only_case(tmp_path, name, text), "disc", SIZE))
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (20, 40, 30, 50)


@pytest.mark.parametrize("seed", range(10))
def test_a_painted_mask_keeps_its_holes_and_specks(tmp_path, seed):
    noise = np.random.default_rng(seed).normal(size=(60, 80))
    mask = cv2.GaussianBlur(noise, (0, 0), 2) > -0.1
    mask[0, :3], mask[1, :3] = (True, False, False), False
    case = only_case(tmp_path, "c.json", coco(segmentation={"size": [60, 80], "counts": runs(mask.T)}))
    found = load_mask(case, "disc", SIZE)
    assert (found >= mask).all()
    assert (found > mask).sum() <= 0.01 * mask.sum()  # a cut may cross another hole


def test_cocos_packed_runs():
    assert coco_runs("`]1`0\\1CTT1U1Yj0") == [1456, 16, 44, 3, 1200, 40, 2041]  # as pycocotools packs them


def test_tags_are_diagnoses_and_outlines_can_be_renamed(tmp_path):
    shapes = '<tag label="DR"><attribute name="grade">2</attribute></tag><tag label="DME"/>'
    shapes += '<polygon label="EX" points="1,1;9,1;9,9"/><box label="crop" xtl="0" ytl="0" xbr="9" ybr="9"/>'
    description = Description(masks={"ex": "exudates", "crop": "ignore"})
    case = only_case(tmp_path / "c", "a.xml", cvat(shapes), description=description)
    assert (summary(case), list(case.masks)) == ("refer macular_oedema grade=2", ["exudates"])
    flagged = only_case(tmp_path / "l", "a.json", labelme(flags={"glaucoma": True, "normal": False}))
    assert summary(flagged) == "refer glaucoma"


def test_a_point_blocks_nothing(tmp_path):
    shapes = [
        {"name": "point", "cx": 3, "cy": 4},
        {"name": "rect", "x": 24, "y": 16, "width": 32, "height": 16},
    ]
    regions = [
        {"shape_attributes": shape, "region_attributes": {"type": name}}
        for shape, name in zip(shapes, ("fovea", "disc"), strict=True)
    ]
    case = only_case(tmp_path, "via.json", json.dumps([{"filename": "a.jpg", "regions": regions}]))
    assert list(case.masks) == ["disc"]
    (problem,) = survey_cases([tmp_path]).problems
    assert "'fovea' is a point" in problem.message


def test_files_of_other_tools_are_named(tmp_path):
    make(tmp_path, "amd/a.jpg", a_xml="<annotation><object/></annotation>")
    (problem,) = survey_cases([tmp_path]).problems
    assert (problem.blocking, "a.xml is not from" in problem.message) == (False, True)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", labelme({"points": CORNERS})[:-5], "not a whole LabelMe"),
        ("a.json", labelme({"points": "here"}), "not a whole LabelMe"),
        ("a.json", labelme({"points": [[1e99, 0]] * 3}), "far outside"),
        ("a.json", labelme({"points": CORNERS}, imageWidth=60), "drawn on a picture of 60 by 60"),
        ("c.json", coco(category_id=9), "not a whole COCO"),
        ("c.json", coco(image_id=9), "no image has the id 9"),
        ("c.json", coco(segmentation={"size": [60, 80], "counts": [5]}), "do not add up"),
        ("c.json", coco(segmentation={"size": [10**6, 10**6], "counts": [10**12]}), "1000000 by"),
        (
            "c.json",
            coco(bbox=[1, 1, 5, 5])
            .replace("a.jpg", "gone.jpg")
            .replace("[{", '[{"id":1,"file_name":"x"},{', 1),
            "no file",
        ),
        ("a.xml", cvat('<polygon label="disc" points="1,2;3"/>'), "not a whole CVAT"),
        ("a.xml", cvat("<polygon"), "not a whole CVAT"),
    ],
)
def test_damaged_files(tmp_path, name, text, message):
    with pytest.raises(DataError, match=message):
        only_case(tmp_path, name, text)


@pytest.mark.parametrize("version", ["export", "project", "first"])
def test_via(tmp_path, version):
    shapes = [
        ({"name": "polygon", "all_points_x": [24, 45, 45, 24], "all_points_y": [16, 16, 31, 31]}, "Scar"),
        ({"name": "rect", "x": 40, "y": 16, "width": 16, "height": 16}, "scar"),
        ({"name": "ellipse", "cx": 60, "cy": 30, "rx": 10, "ry": 4, "theta": 1.571}, "optic disc"),
    ]
    regions = [{"shape_attributes": shape, "region_attributes": {"type": name}} for shape, name in shapes]
    entries = {
        f"{name}123": {"filename": name, "regions": drawn, "file_attributes": {"diagnosis": label}}
        for name, drawn, label in [
            ("a.jpg", dict(enumerate(regions)) if version == "first" else regions, "scar"),
            ("b.jpg", [], "scar"),
            ("c.jpg", [], "healthy"),
        ]
    }
    picture(tmp_path / "images/a.jpg")
    text = json.dumps({"_via_img_metadata": entries} if version == "project" else entries)
    drawn, undrawn, healthy = read_cases([make(tmp_path, "images/b.jpg", "images/c.jpg", via_json=text)])
    assert (load_mask(drawn, "scar", SIZE) == (patch() > 0)).all()
    assert [np.ptp(axis) for axis in np.nonzero(load_mask(drawn, "disc", SIZE))] == [20, 8]
    assert (undrawn.labels, undrawn.masks, healthy.masks) == ({"scar": True}, {}, {"scar": ()})
    with pytest.raises(DataError, match="not a whole VIA file"):
        read_cases([make(tmp_path, via_json=text[:-9])])
