import itertools
import json
import runpy
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from cameras.footage import jpeg, mjpeg_stream, retina, rigged_bundle, write_video
from click.testing import CliRunner

from fundus_edge.cli import main
from fundus_runtime.cameras import CameraFrame, guide, screen_best
from fundus_runtime.errors import CameraError
from fundus_runtime.screener import Screener

SHARP, SOFT, BLURRED, BLACK = (jpeg(one) for one in (retina(), retina(1.5), retina(5), retina(light=0)))


@pytest.fixture(scope="module")
def screener():
    return Screener(rigged_bundle())


def capture(*arguments):
    return CliRunner().invoke(main, ["capture", *map(str, arguments)])


def test_the_one_sharp_frame_is_found_wherever_it_lies(screener):
    random = np.random.default_rng(0)
    for count in 1, 2, 12, 13, 25, 60:
        frames = [(SOFT, BLURRED, BLACK)[index] for index in random.integers(3, size=count)]
        frames[random.integers(count)] = SHARP
        best = screen_best(map(CameraFrame, frames), screener)
        assert (best.photograph, best.frames, best.result.decision) == (SHARP, count, "no_referral")


def test_a_gradable_frame_beats_many_sharper_ones_that_the_model_refuses():
    bundle = rigged_bundle()
    screener = Screener(replace(bundle, manifest=replace(bundle.manifest, min_field=400)))
    small = jpeg(retina(span=0.7))
    assert guide(retina(span=0.7)).score > guide(retina(5)).score
    assert screen_best(map(CameraFrame, [small] * 30 + [BLURRED] * 4), screener).photograph == BLURRED
    assert screen_best(map(CameraFrame, [BLACK, small]), screener).result.defects == ("too_small",)


class Spotter:
    """Finds diabetic retinopathy in the frames that are marked "spot", and nothing in the others."""

    def __init__(self, screener):
        self.screeners, self.seen = [screener, Screener(rigged_bundle("diabetic_retinopathy"))], []

    def screen_many(self, photos, **options):
        self.seen += photos
        return [self.screeners[b"spot" in photo[:20]].screen(photo, **options) for photo in photos]


def test_a_spot_that_comes_and_goes_is_a_retake_and_one_that_stays_is_referred(screener):
    spotter, sharp, soft = Spotter(screener), jpeg(retina(), "spot"), jpeg(retina(1.5), "spot")
    for frames, spotted in ([sharp] * 4 + [SOFT] * 8, sharp), ([SHARP] * 8 + [soft] * 4, soft):
        taken = screen_best(map(CameraFrame, frames), spotter)
        result = taken.result.to_dict()
        assert (taken.photograph, taken.disputed) == (spotted, ("diabetic_retinopathy",))
        assert (result["decision"], result["urgency"], result["signs"]) == ("retake", None, [])
        assert (result["quality"]["defects"], result["dr_grade"]) == (["frames_disagree"], None)
    assert len(spotter.seen) == 6
    for frames in [soft, sharp, soft], [BLACK, sharp, BLACK, BLACK]:
        taken = screen_best(map(CameraFrame, frames), spotter)
        assert (taken.photograph, taken.result.decision, taken.disputed) == (sharp, "refer", ())


def test_every_compared_frame_is_retouched(screener):
    views = []
    screen_best(map(CameraFrame, [SHARP] * 3), screener, retouch=lambda view: views.append(view) or view)
    assert len(views) == 3


def test_damaged_frames_are_skipped_and_nothing_is_not_cleared(screener):
    assert screen_best(map(CameraFrame, [SHARP[:9000], SOFT]), screener).photograph == SOFT
    assert screen_best([CameraFrame(BLACK)], screener).result.decision == "retake"
    with pytest.raises(CameraError, match="no frame"):
        screen_best([CameraFrame(b"junk")], screener)


@pytest.mark.parametrize(("name", "codec"), [("sweep.avi", "MJPG"), ("sweep.mp4", "mp4v")])
def test_capture_saves_exactly_what_it_screened(tmp_path, name, codec):
    video = write_video(tmp_path / name, [retina(blur) for blur in (8, 6, 4, 0, 4, 6)], codec)
    row = json.loads(capture(video, "--format", "jsonl", "--out", tmp_path / "kept").stdout)
    [saved] = (tmp_path / "kept").iterdir()
    assert (row["source"], row["frames"], row["files"]) == (str(video), 6, [str(saved)])
    assert row["findings"] == Screener().screen(saved).to_dict()["findings"]
    assert guide(CameraFrame(saved.read_bytes()).pixels(480)).score > guide(retina(2)).score


def test_capture_guides_the_operator_through_a_stream(tmp_path):
    def frames():
        for frame in itertools.chain([BLACK] * 12, itertools.repeat(SHARP)):
            yield frame
            time.sleep(0.03)

    with mjpeg_stream(frames) as url:
        run = capture(url, "--seconds", 1.5, "--out", tmp_path)
    assert run.exit_code == 0
    assert "Too dark: use more light\nGood: hold still\n" in run.stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [SHARP]


def test_capture_watches_a_folder_until_it_is_interrupted(tmp_path):
    command = [Path(sys.executable).with_name("fundus-edge"), "capture", tmp_path, "--format", "jsonl"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert "Watching" in process.stderr.readline()
            for name in "first.jpg", "second.jpg":
                (tmp_path / name).write_bytes(BLACK)
                row = json.loads(process.stdout.readline())
                assert (row["source"], row["decision"]) == (str(tmp_path / name), "retake")
            time.sleep(0.3)
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(20) == 0


def test_capture_names_what_is_wrong(tmp_path):
    (tmp_path / "cut.mp4").write_bytes(b"\0" * 100)
    for arguments, words in [
        ([tmp_path / "cut.mp4"], "is not a video"),
        ([tmp_path / "none.mp4"], "There is no camera, video or folder"),
        ([tmp_path, "--out", tmp_path / "kept"], "inside the watched folder"),
    ]:
        run = capture(*arguments)
        assert run.exit_code != 0
        assert words in run.stderr


def test_the_example_runs(tmp_path, monkeypatch, capsys):
    video = write_video(tmp_path / "sweep.avi", [retina(light=0)] * 3)
    monkeypatch.setattr(sys, "argv", ["capture_sweep.py", str(video), "0.3"])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "capture_sweep.py"), run_name="__main__")
    assert "retake" in capsys.readouterr().out
