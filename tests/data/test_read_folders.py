import numpy as np
import pytest
from data.read_layouts import confirm, make, patch, picture, positives
from PIL import Image

from fundus_runtime.data import Case, Description, MaskPart, load_mask, read_cases, survey_cases
from fundus_runtime.errors import DataError

SIZE = (80, 60)


def test_class_folders_inside_splits(tmp_path):
    files = [
        "set/train/Healthy images/1.jpg",
        "set/val/healthy/1.jpg",
        "set/test/ARMD/1.jpg",
        "set/train/scar/2.png",
    ]
    cases = read_cases([make(tmp_path, *files, "set/train/scar/.3.png", "notes.txt")])
    assert positives(cases) == dict(
        zip(files, [(set(), True), (set(), True), ({"amd"}, False), ({"scar"}, False)], strict=True)
    )
    assert all(case.labels.keys() == {"amd", "scar"} for case in cases)
    assert len({case.group for case in cases}) == 4


@pytest.mark.parametrize(
    ("healthy", "diseased", "label"),
    [
        ("0", "1", "abnormal"),
        ("negative", "positive", "abnormal"),
        ("non-glaucoma", "Glaucoma", "glaucoma"),
        ("normal", "not normal", "abnormal"),
        ("No_DR", "DR", "diabetic_retinopathy"),
    ],
)
def test_evident_normal_classes(tmp_path, healthy, diseased, label):
    cases = read_cases([make(tmp_path, f"{healthy}/a.jpg", f"{diseased}/a.jpg")])
    assert {(case.path.parent.name, case.labels[label], case.normal) for case in cases} == {
        (healthy, False, True),
        (diseased, True, False),
    }


def test_classes_at_different_depths(tmp_path):
    files = [
        "batch2/healthy/1.jpg",
        "batch2/scar/1.jpg",
        "healthy/1.jpg",
        "scar/1.jpg",
        "scar/negative/1.jpg",
    ]
    cases = {case.name: case.labels for case in read_cases([make(tmp_path, *files)])}
    assert [cases[name] for name in files] == [{"scar": yes} for yes in (False, True, False, True, False)]


def test_paths_from_the_working_folder(tmp_path, monkeypatch):
    picture(tmp_path / "masks/a.png", patch())
    text = f"image,label,cup_mask\n{tmp_path / 'images/a.jpg'},amd,{tmp_path / 'masks/a.png'}\n"
    monkeypatch.chdir(make(tmp_path, "images/a.jpg", t_csv=text))
    for path in (".", "t.csv"):
        (case,) = survey_cases([path]).cases
        assert (case.name, case.source, list(case.masks)) == ("images/a.jpg", tmp_path.name, ["cup"])


def test_folders_and_names_give_patient_camera_and_eye(tmp_path):
    files = ["north/normal/patient1/left/a.jpg", "south/glaucoma/patient1/right/a.jpg"]
    cases = read_cases(
        [make(tmp_path / "c", *files), make(tmp_path / "d", "normal/10_left.jpg", "amd/10_right.jpg")]
    )
    assert [(case.group, case.camera, case.eye) for case in cases] == [
        ("c/patient1", "north", "left"),
        ("c/patient1", "south", "right"),
        ("d/10", None, "right"),
        ("d/10", None, "left"),
    ]


def test_a_table_of_patients_beside_class_folders(tmp_path):
    texts = {
        "patients_csv": "image,patient\na,7\nb,7\ngone,8\n",
        "out_csv": "source,decision,dr_grade\na.jpg,refer,4\n",
    }
    cases = read_cases([make(tmp_path / "c", "normal/a.jpg", "amd/b.jpg", **texts)])
    assert [(case.group, case.labels) for case in cases] == [("c/7", {"amd": False}), ("c/7", {"amd": True})]


def test_sets_of_one_name_stay_apart_and_a_repeated_set_counts_once(tmp_path):
    first, second = (make(tmp_path / site / "data", "normal/1.jpg", "amd/2.jpg") for site in "ab")
    assert (
        len({case.group for case in read_cases([first, second])})
        == len(read_cases([first, second, first]))
        == 4
    )


def test_links_are_kept_and_loops_end(tmp_path):
    make(tmp_path / "store", "x.jpg", "amd/y.jpg")
    (tmp_path / "c/normal").mkdir(parents=True)
    (tmp_path / "c/normal/1.jpg").symlink_to(tmp_path / "store/x.jpg")
    (tmp_path / "c/amd").symlink_to(tmp_path / "store/amd")
    (tmp_path / "c/normal/loop").symlink_to(tmp_path / "c")
    assert [case.path for case in read_cases([tmp_path / "c"])] == [
        tmp_path / "c/amd/y.jpg",
        tmp_path / "c/normal/1.jpg",
    ]


def test_folders_without_labels_or_photographs(tmp_path):
    with pytest.raises(DataError, match="does not exist"):
        survey_cases([tmp_path / "none"])
    with pytest.raises(DataError, match="No photographs"):
        survey_cases([tmp_path])
    assert len(survey_cases([make(tmp_path, "images/a.jpg", "images/b.jpg")]).cases) == 2
    with pytest.raises(DataError, match=r"No photograph in .* has a label"):
        read_cases([tmp_path])


@pytest.mark.parametrize(
    ("photograph", "mask", "name"),
    [
        ("images/1.jpg", "masks/1.png", "lesion"),
        ("images/1.jpg", "masks/1-a-2.png", "lesion"),
        ("1.jpg", "1_mask.png", "lesion"),
        ("train/images/1.jpg", "train/labels/1.png", "lesion"),
        ("segmentation/images/1.jpg", "segmentation/masks/Hard Exudates/1.png", "exudates"),
        ("images/1.jpg", "scar_masks/1_gt.png", "scar"),
        ("images/1.jpg", "masks/1_cup.png", "cup"),
        ("images/1.jpg", "masks/OD/1.png", "disc"),
        ("images/1.jpg", "hemorrhages/1.png", "haemorrhages"),
        ("images/toxo/1.jpg", "masks/toxo/1.png", "toxoplasmosis"),
    ],
)
def test_mask_folders(tmp_path, photograph, mask, name):
    picture(tmp_path / photograph)
    picture(tmp_path / mask, patch())
    (case,) = read_cases([tmp_path])
    assert (case.name, case.masks) == (photograph, {name: (MaskPart(tmp_path / mask),)})


@pytest.mark.parametrize("cells", [("", ""), (",mask", ",1.png")])
def test_only_a_normal_eye_has_an_empty_mask(tmp_path, cells):
    text = "image,label{}\n1,scar{}\n2,scar\n3,healthy\n".format(*cells)
    picture(make(tmp_path, "1.png", "2.png", "3.png", t_csv=text) / "masks/1.png", patch())
    for path in (tmp_path, tmp_path / "t.csv"):
        assert [case.masks for case in read_cases([path])] == [
            {"scar": (MaskPart(tmp_path / "masks/1.png"),)},
            {},
            {"scar": ()},
        ]


def test_masks_that_match_nothing_are_an_error(tmp_path):
    with pytest.raises(DataError, match=r"m1.png is a mask with no photograph"):
        read_cases([make(tmp_path, "healthy/1.jpg", "scar/2.jpg", "masks/m1.png")])


@pytest.mark.parametrize(("code", "half", "view"), [((0, 1, 2), 20, "disc"), ((255, 128, 0), 5, "field")])
def test_disc_and_cup_in_one_mask(tmp_path, code, half, view):
    pixels = np.full((60, 80), code[0], np.uint8)
    pixels[30 - half : 30 + half, 40 - half : 40 + half] = code[1]
    pixels[28:32, 38:42] = code[2]
    picture(tmp_path / "outlines/a.png", pixels)
    picture(tmp_path / "a.jpg")
    (case,) = read_cases([make(tmp_path, t_csv="image,label,mask\na.jpg,normal,outlines/a.png\n")])
    assert case.view == view
    assert {name: load_mask(case, name, SIZE).sum() for name in case.masks} == {
        "disc": 4 * half**2,
        "cup": 16,
    }


def two_values(outer, inner, background=0):
    """A disc of 1,600 pixels round a cup of 400."""
    index = np.zeros((60, 80), np.uint8)
    index[10:50, 20:60], index[20:40, 30:50] = 1, 2
    return np.array([background, outer, inner], np.uint8)[index]


def areas(case):
    return {name: int(load_mask(case, name, SIZE).sum()) for name in case.masks}


@pytest.mark.parametrize(
    ("file", "pixels", "label_map"),
    [
        ("masks/a.png", two_values(128, 255), ""),
        ("masks/a.bmp", two_values(255, 128), ""),
        ("masks/a.jpg", two_values(128, 255), ""),
        ("masks/a.png", two_values(2, 1), ""),
        ("Disc_Cup_Masks/a.bmp", two_values(128, 0, 255), ""),
        ("masks/a.png", two_values((200, 0, 0), (0, 0, 200), (0, 0, 0)), ""),
        ("masks/a.png", two_values((9,) * 3, (7,) * 3, (0,) * 3), ""),
        (
            "SegmentationClass/a.png",
            two_values((48, 112, 32), (176, 112, 32), (0, 0, 0)),
            "# label:color_rgb:parts:actions\nOC:176,112,32::\nbackground:0,0,0::\nOptic disc:48,112,32::\n",
        ),
    ],
)
def test_a_cup_inside_a_disc_in_any_colours(tmp_path, file, pixels, label_map):
    picture(tmp_path / file, pixels)
    picture(tmp_path / "a.jpg")
    (case,) = read_cases([make(tmp_path, t_csv="image,label\na,glaucoma", labelmap_txt=label_map)])
    assert areas(case) == pytest.approx({"disc": 1600, "cup": 400}, abs=4 * file.endswith("jpg"))


def apart():
    pixels = patch(1)
    pixels[40:50, 10:20] = 2
    return pixels


@pytest.mark.parametrize(
    ("label", "pixels", "correction", "right"),
    [
        ("DR", apart(), ('"lesion_1"', '"hard exudates"'), {"exudates": 512, "lesion_2": 100}),
        ("toxo", two_values(1, 2), ('"cup"', '"active"'), {"disc": 1200, "active": 400}),
        ("glaucoma", patch(), ('"disc"', '"cup"'), {"cup": 512}),
        ("normal", patch(), ('"ignore"', '"ignore"'), {}),
    ],
)
def test_masks_that_could_show_several_things_are_asked_about(tmp_path, label, pixels, correction, right):
    picture(tmp_path / "masks/a.png", pixels)
    picture(make(tmp_path, t_csv=f"image,label\na,{label}") / "a.jpg")
    with pytest.raises(DataError, match=r"a.png and the masks beside it"):
        read_cases([tmp_path])
    assert not survey_cases([tmp_path]).cases[0].masks
    confirm(tmp_path, correction)
    assert areas(read_cases([tmp_path])[0]) == right


def test_stated_colours_must_cover_the_mask(tmp_path):
    picture(tmp_path / "masks/a.png", two_values((200, 0, 0), (0, 0, 200), (0, 0, 0)))
    picture(tmp_path / "images/a.jpg")
    with pytest.raises(DataError, match="also hold '#0000c8'"):
        read_cases([tmp_path], description=Description(masks={"#C80000": "scar"}))
    (case,) = read_cases([tmp_path], description=Description(masks={"#C80000": "scar", "#0000c8": "scar"}))
    assert areas(case) == {"scar": 1600}


def test_folders_too_deep(tmp_path):
    make(tmp_path, "a/" * 110 + "1.jpg")
    with pytest.raises(DataError, match="more than 100 deep"):
        survey_cases([tmp_path])


def mask_of(tmp_path, file, size=SIZE):
    case = Case(picture(tmp_path / "p.jpg"), "p.jpg", "s", "s/p", masks={"m": (MaskPart(file),)})
    return load_mask(case, "m", size)


ZERO, FULL = patch(0), patch(0) + 255
STYLES = {
    "white.png": patch(),
    "white.jpg": patch(),
    "ones.png": patch(1),
    "bits.tif": patch(True, bool),
    "deep.png": patch(1000, np.uint16),
    "float.tif": patch(1, np.float32),
    "inverse.png": 255 - patch(),
    "inverse.jpg": 255 - patch(),
    "red.jpg": np.dstack([patch(), ZERO, ZERO]),
    "red_on_white.png": np.dstack([FULL, 255 - patch(), 255 - patch()]),
    "opaque.png": np.dstack([ZERO, patch(128), ZERO, FULL]),
    "transparent.png": np.dstack([ZERO, ZERO, ZERO, patch()]),
    "palette.gif": np.dstack([patch(), ZERO, ZERO]),
    "larger.png": np.kron(patch(), np.ones((3, 3), np.uint8)),
    "smaller.png": patch()[::2, ::2],
}


@pytest.mark.parametrize("name", STYLES)
def test_masks_as_tools_save_them(tmp_path, name):
    mask = mask_of(tmp_path, picture(tmp_path / name, STYLES[name]))
    assert mask.dtype == bool
    assert (mask != patch(True, bool)).sum() <= 4  # JPEG and enlarging round the corners


def test_noise_is_an_empty_mask(tmp_path):
    noise = np.random.default_rng(0).integers(0, 12, (60, 80), np.uint8)
    assert not mask_of(tmp_path, picture(tmp_path / "m.jpg", noise)).any()


def test_shrinking_keeps_every_small_lesion_and_the_area_of_large_ones(tmp_path):
    rng = np.random.default_rng(0)
    pixels = np.zeros((600, 800), np.uint8)
    rows, columns = rng.integers(1, 290, 50), rng.integers(1, 799, 50)
    pixels[rows, columns] = pixels[403:503, 203:403] = 255
    mask = mask_of(tmp_path, picture(tmp_path / "m.png", pixels))
    assert set(zip(*np.nonzero(mask[:30]), strict=True)) == set(zip(rows // 10, columns // 10, strict=True))
    assert mask[30:].sum() in (199, 200)


def test_a_mask_is_turned_by_its_own_exif_and_refused_sideways(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    assert (
        mask_of(tmp_path, picture(tmp_path / "m.png", np.rot90(patch()), exif=exif)) == (patch() > 0)
    ).all()
    with pytest.raises(DataError, match="sideways"):
        mask_of(tmp_path, picture(tmp_path / "m.png", np.rot90(patch())))
    with pytest.raises(DataError, match=r"x.png cannot be read"):
        mask_of(tmp_path, make(tmp_path, "x.png") / "x.png")
