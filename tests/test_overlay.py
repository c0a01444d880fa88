from dataclasses import replace

import cv2
import numpy as np
import pytest

from fundus_runtime.decision import Answer
from fundus_runtime.disc import DiscMeasures
from fundus_runtime.overlay import caption_lines, draw_overlay, overlay_legend
from fundus_runtime.picture_files import PictureFolders
from fundus_runtime.regions import Region
from fundus_runtime.result import Result

PHOTOGRAPH = np.full((400, 600, 3), (200, 90, 40), np.uint8)
PHOTOGRAPH[:10, :10] = 0


def square(x, y):
    """100 pixels wide, with its top left corner here."""
    logits = np.full((60, 60), -1, np.float32)
    logits[y // 10 : y // 10 + 10, x // 10 : x // 10 + 10] = 1
    return Region.over(logits, 600, np.eye(2, 3))


RESULT = Result(
    "refer",
    ("Signs of amd",),
    "routine",
    {"amd": Answer(0.7, 0.5), "myopia": Answer(0.8, 0.9)},
    signs=("amd",),
    size=(600, 400),
    field_circle=(300, 200, 400),
    regions={"scar": square(100, 100), "disc": None},
    activations={"amd": square(400, 100), "myopia": square(400, 280)},
)


@pytest.mark.parametrize("max_side", [300, 1024])
def test_outlines_and_evidence_lie_where_they_were_found(max_side):
    picture = draw_overlay(RESULT, PHOTOGRAPH, max_side, caption=False)
    step = 2 if max_side == 300 else 1
    assert picture.shape == (400 // step, 600 // step, 3)

    def at(x, y):
        return picture[y // step, x // step].tolist()

    legend = overlay_legend(RESULT)
    assert list(legend) == ["scar", "evidence for amd"]
    assert any(at(x, 150)[1] > 170 for x in range(90, 100))
    assert any(at(x, 150)[2] > 140 for x in range(375, 400))
    assert at(450, 270) == at(390, 330) == [200, 90, 40]  # a negative finding's map
    for left in (100, 400):  # neither lesion is drawn over
        assert (
            picture[104 // step : 196 // step, (left + 4) // step : (left + 96) // step] == (200, 90, 40)
        ).all()


def test_the_caption_names_the_file_the_grade_and_the_ratio():
    disc = DiscMeasures(0.456, 0.3, 0.3, None, None)
    result = replace(RESULT, source="clinic/eye 7.jpg", grades={"dr_grade": 0}, disc=disc, eye_seen="left")
    assert caption_lines(result)[:4] == [
        "REFER (ROUTINE)",
        "Signs of amd",
        "DR grade 0, cup-to-disc ratio 0.46, left eye",
        "eye 7.jpg",
    ]


def test_an_inverted_photograph_is_shown_upright():
    picture = draw_overlay(replace(RESULT, inverted=True), PHOTOGRAPH, caption=False)
    assert not picture[-1, -1].any()
    assert picture[150, 90:100, 1].max() > 170


def test_the_caption_covers_none_of_the_photograph():
    bare, captioned = (draw_overlay(RESULT, PHOTOGRAPH, caption=caption) for caption in (False, True))
    assert np.array_equal(captioned[:400], bare)
    assert captioned[400:].max() > 200
    assert (PHOTOGRAPH[150, 100] == (200, 90, 40)).all()


@pytest.mark.parametrize("size", [(16, 16), (5000, 16), (16, 5000)])
def test_a_photograph_of_any_shape_is_drawn(size):
    result = Result("retake", ("No retina is in view",), size=size)
    assert draw_overlay(result, np.zeros((size[1], size[0], 3), np.uint8), 100).shape[1] >= 480


def test_another_photograph_is_refused():
    with pytest.raises(ValueError, match="not of this photograph"):
        draw_overlay(RESULT, PHOTOGRAPH[:300])


@pytest.mark.parametrize(("inverted", "box"), [(False, (100, 100, 100, 100)), (True, (400, 200, 100, 100))])
def test_a_saved_mask_lies_over_the_file(inverted, box, tmp_path):
    scar, disc = PictureFolders(None, tmp_path).save(replace(RESULT, source="eye.jpg", inverted=inverted))
    assert cv2.boundingRect(cv2.imread(scar, cv2.IMREAD_GRAYSCALE)) == box
    assert not cv2.imread(disc).any()
