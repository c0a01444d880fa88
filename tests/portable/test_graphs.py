"""The built-in model's graphs, called as a host calls them."""

from functools import cache

import cv2
import numpy as np
import onnx
import pytest
from ai_edge_litert.interpreter import Interpreter
from photographs.scenes import phone_frame
from portable.pictures import FORMATS, builtin_files, eye

from fundus_converters.portable.host import Host, draw
from fundus_runtime.cameras.guidance import guide
from fundus_runtime.field import find_field
from fundus_runtime.screener import Screener


@cache
def host_of(kind):
    return Host(builtin_files(), kind)


@pytest.fixture(params=FORMATS)
def host(request):
    return host_of(request.param)


@pytest.fixture(scope="module")
def screener():
    return Screener()


def screen(host, rgb, **options):
    return host.screen(host.square(np.ascontiguousarray(rgb), **options))


@pytest.mark.parametrize("graph", ["locate", "screen"])
def test_the_files_hold_only_what_a_browser_takes(graph):
    interpreter = Interpreter(model_content=builtin_files()[f"{graph}.tflite"])
    [signature] = interpreter.get_signature_list().values()
    ends = interpreter.get_input_details() + interpreter.get_output_details()
    assert signature["inputs"] == ["picture"]
    assert {end["dtype"] for end in ends} == {np.uint8, np.int32, np.float32}
    assert all(min(tensor["shape_signature"], default=1) > 0 for tensor in interpreter.get_tensor_details())
    model = onnx.load_from_string(builtin_files()[f"{graph}.onnx"])
    onnx.checker.check_model(model, full_check=True)
    assert {node.domain for node in model.graph.node} == {""}
    assert {output.name for output in model.graph.output} == set(signature["outputs"])


@pytest.mark.parametrize("cut", [np.s_[:], np.s_[50:-50], np.s_[:, ::-1]], ids=["whole", "cut", "mirrored"])
def test_a_photograph_gets_the_sdks_answer(host, screener, cut):
    rgb = np.ascontiguousarray(np.pad(eye(800), ((0, 0), (150, 90), (0, 0)))[cut])
    answer, result = screen(host, rgb), screener.screen(rgb)
    assert (answer["decision"], answer["eye_seen"]) == (result.decision, result.eye_seen)
    expected = {name: one.probability for name, one in result.findings.items()}
    assert {name: answer["probabilities"][name] for name in answer["findings"]} == pytest.approx(
        expected, abs=0.08
    )
    assert answer["cup_disc_ratio"] == pytest.approx(result.cup_disc_ratio, abs=0.05)


def test_the_masks_lie_where_the_sdks_do(host, screener):
    size = host.words["screen"]["size"]
    picture = eye(size).copy()
    cv2.circle(picture, (size * 2 // 3, size // 3), size // 14, (235, 225, 190), cv2.FILLED)
    cv2.circle(picture, (size * 2 // 3, size // 3), size // 14, (40, 20, 15), size // 60)
    result, outputs = screener.screen(picture), host.run("screen", picture, "masks", "mask_boxes")
    expected = {name: result.mask(name) for name in result.regions}
    expected["evidence"] = result.activation_map(result.signs[0]) > 0.7
    assert expected["disc"].any() and expected["evidence"].any()
    for mask, logits, box in zip(host.words["masks"], outputs["masks"], outputs["mask_boxes"], strict=True):
        left, top, width, height = box * size
        across, down = width / len(logits), height / len(logits)
        placed = np.array([[across, 0, left + (across - 1) / 2], [0, down, top + (down - 1) / 2]], float)
        drawn = cv2.warpAffine(logits, placed, (size, size), borderValue=-20) > 0 if width else np.False_
        wanted = expected[mask["name"]]
        assert (drawn ^ wanted).sum() <= 0.35 * wanted.sum() + 150, mask["name"]


@pytest.mark.parametrize("surround", ["black", "white", "lit", "textured", "skin"])
@pytest.mark.parametrize("mount", ["bare", "lens"])
def test_the_field_is_found_in_a_phone_frame(surround, mount):
    host, size = host_of("tflite"), (1600, 1200)
    frame, (x, y, radius) = phone_frame(
        eye(), find_field(eye()), np.random.default_rng(1), surround, mount, size
    )
    found = host.run("locate", host.whole(frame), "field")["field"] * 1600 - (0, 200, 0)
    assert found == pytest.approx((x, y, 2 * radius), abs=0.08 * radius)


@pytest.mark.parametrize("paper", [0, 255])
@pytest.mark.parametrize("axis", [0, 1])
def test_two_eyes_in_one_picture_are_sent_back(host, paper, axis):
    one = np.pad(eye(), ((20, 20), (20, 20), (0, 0)), constant_values=paper)
    answer = screen(host, np.concatenate([one, one[:, ::-1]], axis))
    assert (answer["decision"], answer["defects"], answer["findings"]) == ("retake", ("two_eyes",), ())


@pytest.mark.parametrize("enlarge", [False, True])
def test_a_small_photograph_is_not_cleared_even_if_the_host_enlarges_it(host, screener, enlarge):
    least = screener.manifest.min_field
    assert (
        "too_small"
        in screen(host, eye(least // 2 + 10 if enlarge else least - 8), enlarge=enlarge)["defects"]
    )
    assert "too_small" not in screen(host, eye(least * 3 // 2), enlarge=enlarge)["defects"]


def test_a_host_that_skips_locate_loses_only_detail(host, screener):
    wide = np.pad(eye(800), ((0, 0), (200, 100), (0, 0)))
    assert host.screen(host.whole(wide, "screen"))["decision"] == screener.screen(wide).decision
    far = np.pad(eye(), ((900, 300), (600, 1400), (0, 0)))
    assert "too_small" in host.screen(host.whole(far, "screen"))["defects"]


def test_an_eyelid_as_black_as_the_surround_is_not_taken_for_the_photographs_edge(host):
    covered = eye().copy()
    covered[:230] = 0
    assert screen(host, covered)["decision"] != "no_referral"


def test_what_is_no_retina_is_never_cleared(host):
    rng = np.random.default_rng(0)
    disc = cv2.circle(np.zeros((500, 700, 3), np.uint8), (350, 250), 240, (200, 90, 40), cv2.FILLED)
    clouds = cv2.resize(rng.integers(256, size=(9, 12, 3), dtype=np.uint8), (800, 600), interpolation=2)
    pictures = [
        *(np.full((300, 400, 3), level, np.uint8) for level in (0, 1, 128, 255)),
        *(rng.integers(256, size=(*size, 3), dtype=np.uint8) for size in ((1, 1), (3, 900), (640, 640))),
        np.pad(np.full((1, 1, 3), 255, np.uint8), ((300, 300), (200, 400), (0, 0))),
        np.repeat(eye()[..., 1:2], 3, 2),
        disc,
        clouds,
    ]
    for rgb in pictures:
        answer = screen(host, rgb)
        assert answer["decision"] != "no_referral" and answer["defects"]
        values = host.run("screen", host.square(rgb), "masks", "mask_boxes", "field", "probabilities")
        assert all(np.isfinite(one).all() for one in values.values())


def test_aiming_gives_the_sdks_advice_and_prefers_the_better_frame(host):
    good = np.pad(eye(480), ((0, 0), (80, 80), (0, 0)))
    glare = cv2.circle(good.copy(), (330, 200), 80, (255, 255, 255), cv2.FILLED)
    frames = [
        good,
        cv2.GaussianBlur(good, (0, 0), 6),
        good // 8,
        glare,
        np.pad(eye(100), ((190,), (190,), (0,)), constant_values=2),
    ]
    answers = [
        host.run("locate", draw(frame, 0.5, 0.5, max(frame.shape), 256), "aim", "score") for frame in frames
    ]
    assert [host.words["aim"][int(one["aim"])]["name"] for one in answers] == [
        guide(one).advice for one in frames
    ]
    assert all(answers[0]["score"] > one["score"] for one in answers[1:4])


def test_real_photographs_get_the_sdks_probabilities(shared_data, host, screener):
    for path in sorted((shared_data / "odir").rglob("*.jpg"))[:4000:400]:
        rgb = cv2.imread(str(path))[..., ::-1]
        answer, result = screen(host, rgb), screener.screen(rgb)
        gaps = [abs(answer["probabilities"][name] - one.probability) for name, one in result.findings.items()]
        assert np.mean(gaps or [0]) < 0.03
