"""The built-in model, as a user meets it."""

import json
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from photographs.forms import FORMS
from skimage import data

from fundus_edge import SAMPLE_PHOTOGRAPH, PhotographError, Screener, from_bgr

RETINA = from_bgr(cv2.imread(str(SAMPLE_PHOTOGRAPH)))
SMALL = cv2.resize(RETINA, (600, 600), interpolation=cv2.INTER_AREA)


@pytest.fixture(scope="module")
def screener():
    return Screener()


def apart(one, other):
    return max(
        abs(one.findings[name].probability - other.findings[name].probability) for name in one.findings
    )


def lens(pixels):
    square = cv2.resize(pixels, (600, 600))
    return square * cv2.circle(np.zeros((600, 600, 1), np.uint8), (300, 300), 290, 1, -1)


def test_the_sample_is_cleared_from_a_path_bytes_or_an_array(screener):
    results = [
        screener.screen(photo) for photo in (SAMPLE_PHOTOGRAPH, SAMPLE_PHOTOGRAPH.read_bytes(), RETINA)
    ]
    assert [result.decision for result in results] == ["no_referral"] * 3
    line = json.loads(json.dumps(results[0].to_dict()))
    assert line["source"] == str(SAMPLE_PHOTOGRAPH) and line["dr_grade"] == 0 and len(line["findings"]) == 11
    assert line["rim_widths"]["nasal"] is None and 0.1 < line["cup_disc_ratio"] < 0.7


def test_masks_are_in_the_photographs_own_pixels(screener):
    result = screener.screen(np.pad(RETINA, ((0, 100), (500, 0), (0, 0))))
    disc, cup = result.mask("disc"), result.mask("cup")
    assert disc.shape == (1511, 1911) and disc.dtype == bool
    assert np.mean(np.nonzero(disc), axis=1) == pytest.approx((640, 725), abs=30)
    assert cup.any() and not (cup & ~disc).any() and not result.mask("toxoplasmosis").any()
    assert result.activation_map("glaucoma").shape == disc.shape
    with pytest.raises(ValueError, match="It has: toxoplasmosis"):
        result.mask("drusen")


def test_a_disc_that_the_rim_cuts_is_not_measured(screener):
    result = screener.screen(lens(RETINA[140:1140, 200:1200]))
    assert result.mask("disc").any() and result.cup_disc_ratio is None


def test_an_inverted_image_is_turned_upright(screener):
    upright, turned = (
        screener.screen(SMALL, eye="left"),
        screener.screen(SMALL[::-1, ::-1], eye="left", inverted=True),
    )
    assert turned.to_dict() == upright.to_dict() and turned.disc.nasal is not None


def test_a_disc_crop_is_screened_for_glaucoma_alone(screener):
    result = screener.screen_disc(RETINA[470:810, 55:395])
    assert list(result.findings) == ["glaucoma"] and result.dr_grade is None
    assert result.mask("disc")[170, 170] and 0.1 < result.mask("disc").mean() < 0.5
    assert screener.screen_disc(data.coffee()).to_dict()["findings"] == {}
    assert screener.screen_disc(RETINA[500:840, 800:1140]).decision == "retake"


@pytest.mark.parametrize("form", FORMS)
def test_every_ordinary_form_gives_the_same_answer(screener, form):
    assert apart(screener.screen(FORMS["jpeg"](SMALL)), screener.screen(FORMS[form](SMALL))) < 0.15


SPOILED = {
    "out_of_focus": lambda a: cv2.GaussianBlur(a, (0, 0), 8),
    "too_dark": lambda a: a // 14,
    "glare": lambda a: cv2.circle(a.copy(), (330, 300), 190, (255, 255, 255), -1),
    "covered": lambda a: lens(cv2.circle(a.copy(), (300, -250), 560, (120, 75, 60), -1)),
    "too_small": lambda a: cv2.resize(a, (150, 150), interpolation=cv2.INTER_AREA),
    "no_disc": lambda a: lens(a[130:470, 200:540]),
    "grey": lambda a: np.repeat(a[..., 1:2], 3, axis=2),
    "no_field": np.zeros_like,
}


@pytest.mark.parametrize("defect", SPOILED)
def test_an_unfit_photograph_is_never_cleared_and_says_why(screener, defect):
    result = screener.screen(SPOILED[defect](SMALL))
    assert result.decision != "no_referral" and defect in result.defects


@pytest.mark.parametrize("dress", [np.asarray, lens, lambda a: lens((a * (1, 0.5, 0.2)).astype(np.uint8))])
@pytest.mark.parametrize(
    "picture",
    [
        data.coffee,
        data.astronaut,
        data.chelsea,
        data.rocket,
        lambda: np.full((99, 99, 3), (200, 50, 30), np.uint8),
    ],
)
def test_what_is_no_retina_gets_no_findings(screener, picture, dress):
    result = screener.screen(dress(picture()))
    assert (result.decision, dict(result.findings), result.cup_disc_ratio) == ("retake", {}, None)
    assert not result.mask("disc").any()


def test_a_bad_file_raises_alone_and_is_an_error_in_a_batch(screener):
    with pytest.raises(PhotographError):
        screener.screen(b"not a picture")
    results = screener.screen_many([SMALL, b"not a picture", SMALL] * 8)
    assert [result.decision for result in results] == ["no_referral", "error", "no_referral"] * 8


def test_threads_that_share_a_screener_get_their_own_answers(screener):
    photos = [SMALL, SPOILED["glare"](SMALL), SMALL[:, ::-1]] * 6
    with ThreadPoolExecutor(4) as pool:
        together = [result.scores for result in pool.map(screener.screen, photos)]
    assert together == [screener.screen(photo).scores for photo in photos]


def test_litert_and_onnx_agree_on_real_photographs(screener, shared_data):
    paths = sorted((shared_data / "odir" / "preprocessed_images").iterdir())[::50]
    pairs = list(zip(screener.screen_many(paths), Screener(backend="onnx").screen_many(paths), strict=True))
    assert np.mean([ours.decision == theirs.decision for ours, theirs in pairs]) >= 0.98
    assert np.mean([apart(*pair) for pair in pairs if pair[0].findings and pair[1].findings]) <= 0.02


def test_no_disguised_everyday_picture_is_cleared(screener):
    from fundus_training.augment.not_retinas import find_pictures, not_a_retina

    random, pictures = np.random.default_rng(1), find_pictures()
    made = (not_a_retina(random, pictures, 448) for _ in range(300))
    results = list(screener.screen_many(cv2.copyTo(one.pixels, one.inside) for one in made))
    assert "no_referral" not in {result.decision for result in results}
    assert np.mean([not result.findings for result in results]) > 0.97


@pytest.mark.parametrize("stack", [np.hstack, np.vstack])
@pytest.mark.parametrize(("paper", "gap"), [(0, 0), (0, 25), (255, 25)])
def test_two_eyes_in_one_picture_are_retaken(screener, stack, paper, gap):
    eyes = (
        np.pad(eye, ((gap, gap), (gap, gap), (0, 0)), constant_values=paper)
        for eye in (SMALL, SMALL[:, ::-1])
    )
    result = screener.screen(stack(list(eyes)))
    assert (result.decision, result.defects, result.findings) == ("retake", ("two_eyes",), {})


def test_one_eye_at_the_side_of_a_wide_picture_is_screened(screener):
    assert screener.screen(np.hstack([SMALL, np.zeros_like(SMALL)])).decision == "no_referral"
