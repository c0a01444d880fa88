"""Photographs as phones give them."""

import io
import random

import numpy as np
import pytest
from app.phones import AS_BLOBS, FINDING, add, api, as_text, bundle, call, photograph, pixels, start
from cameras.footage import jpeg
from PIL import Image

from fundus_runtime.errors import PhotographError
from fundus_runtime.photograph import open_photograph
from fundus_runtime.screener import Screener


def saved(rgb, kind="JPEG", **options):
    Image.fromarray(np.ascontiguousarray(rgb)).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def centre_of_disc(photo):
    [outlines] = (mark["outlines"] for mark in photo["marks"] if mark["name"] == "disc")
    points = np.reshape(outlines[0], (-1, 2))
    return (points.min(0) + points.max(0)) / 2


def accepted(page, files):
    check = "(blob) => opened(blob).then(({ verify }) => verify()).then(() => true, () => false)"
    script = f"({{ opened }}, files) => Promise.all({AS_BLOBS}.map({check}))"
    return call(page, "phone/photograph", script, as_text(files))


def station_reads(content):
    try:
        return open_photograph(content).decode(1.0) is not None
    except PhotographError:
        return False


def test_the_result_and_its_marks_are_the_sdks_whichever_way_up_it_is_stored(page):
    upright = np.pad(pixels(1, ill=True), [(0, 90), (200, 0), (0, 0)])
    expected = Screener(bundle()).screen(upright)
    rows, columns = np.nonzero(expected.mask("disc"))
    turned, mirrored = Image.Exif(), Image.Exif()
    turned[274], mirrored[274] = 6, 2
    for content, inverted in [
        (saved(upright, "PNG"), False),
        (saved(np.rot90(upright), exif=turned, quality=95), False),
        (saved(upright[::-1], exif=mirrored, quality=95, progressive=True), True),
    ]:
        photo = add(page, start(page, "P-1"), "left", content, inverted=inverted)
        assert (photo["size"], photo["signs"]) == (list(expected.size), [FINDING])
        assert centre_of_disc(photo) == pytest.approx([columns.mean(), rows.mean()], abs=12)
        assert photo["cup_disc_ratio"] == pytest.approx(expected.cup_disc_ratio, abs=0.08)
        assert expected.to_dict().keys() - photo.keys() == {"source"}
        assert photo["findings"].keys() == expected.findings.keys()


def test_a_large_photograph_is_screened_and_a_small_one_is_a_retake(page):
    exam, picture = start(page, "P-2"), Image.fromarray(pixels(2))
    large, small = (saved(np.array(picture.resize(size))) for size in [(8000, 6000), (120, 90)])
    assert add(page, exam, "left", large)["decision"] == "no_referral"
    assert add(page, exam, "right", small)["decision"] == "retake"


def test_what_cannot_be_read_is_refused_and_is_no_try(page):
    exam, whole = start(page, "P-3"), photograph(3)
    size = whole.index(b"\xff\xc0") + 5
    assert (
        add(page, exam, "left", whole[:size] + b"\x7c\x00\x7c\x00" + whole[size + 4 :])["code"] == "too_large"
    )
    frames = [Image.fromarray(pixels(number)[::8, ::8]) for number in range(2)]
    frames[0].save(animation := io.BytesIO(), "PNG", save_all=True, append_images=frames[1:])
    middle = len(whole) // 2
    damaged = whole[:3], whole[:-2], whole[:middle] + whole[-2:], whole[:middle] + whole[middle + 900 :]
    for content in b"", b"text", *damaged, saved(pixels(3), "WEBP"), animation.getvalue():
        assert add(page, exam, "left", content)["code"] == "unreadable"
    assert add(page, exam, "left", whole, whole[:9000], whole)["code"] == "unreadable"
    assert api(page, "exam", exam)["photos"] == []


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"subsampling": 0, "optimize": True},
        {"subsampling": 1, "restart_marker_blocks": 7},
        {"progressive": True},
        {"progressive": True, "restart_marker_rows": 1},
        {"kind": "PNG"},
    ],
    ids=str,
)
def test_a_damaged_file_that_a_station_would_refuse_is_refused(page, options):
    draw, picture = random.Random(0), pixels(4)[1:-2:3, 5::3]
    whole, grey = saved(picture, **options), saved(picture[..., 1], **options)
    assert accepted(page, [whole, grey, whole + b"a motion photo's video"]) == [True] * 3
    damaged = []
    for _ in range(12):
        at = draw.randrange(700, len(whole) - 700)
        middles = [(bytes(512), 512), (draw.randbytes(64).replace(b"\xff", b"\x01"), 64), (b"", 300)]
        damaged += [whole[:at], whole[:at] + whole[-2:]]
        damaged += [whole[:at] + middle + whole[at + lost :] for middle, lost in middles]
    passed = [file for file, passes in zip(damaged, accepted(page, damaged), strict=True) if passes]
    assert len(passed) < len(damaged) / 4
    assert all(map(station_reads, passed))


def test_a_finding_must_hold_over_a_sweep_and_disagreement_clears_nobody(page):
    exam = start(page, "P-5")
    well, ill = ([photograph(number, "right", dim) for number in (5, 6, 7)] for dim in (False, True))
    photo = add(page, exam, "right", well[0], well[1], ill[2])
    assert (photo["decision"], photo["quality"]["defects"]) == ("retake", ["frames_disagree"])
    assert photo["findings"][FINDING]["positive"]
    assert api(page, "turnPhoto", photo["id"], True)["code"] == "bad_request"
    assert add(page, exam, "right", ill[0], jpeg(0 * pixels(0)), ill[1])["signs"] == [FINDING]


def test_a_copy_is_recognised_through_scaling_and_compression(page):
    exam, picture = start(page, "P-6"), Image.fromarray(pixels(8))
    add(page, exam, "left", photograph(8))
    copy = add(page, exam, "right", saved(np.array(picture.resize((800, 600))), quality=70))
    assert (copy["doubts"], copy["exam"]["decision"]) == (["same_photograph"], "incomplete")
    assert add(page, exam, "right", photograph(9))["exam"]["decision"] == "no_referral"
