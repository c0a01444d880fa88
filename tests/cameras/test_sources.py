import os
import sys
import threading
import time
from concurrent import futures
from types import SimpleNamespace
from unittest.mock import Mock

import cv2
import numpy as np
import psutil
import pytest
from cameras.footage import eventually, jpeg, mjpeg_stream, retina, write_video

from fundus_runtime.cameras import Camera, devices, find_source, folder
from fundus_runtime.errors import CameraError

FRAMES = [jpeg(retina(size=(160, 120)), number) for number in range(40)]


@pytest.mark.parametrize("lengths", [True, False])
@pytest.mark.parametrize("boundary", ["frame", "--myboundary"])
def test_a_stream_gives_the_cameras_own_bytes(lengths, boundary):
    with mjpeg_stream(lambda: FRAMES[:4], lengths=lengths, boundary=boundary) as url:
        frames = find_source(url).connect()
        assert [next(frames).encoded() for _ in range(3)] == FRAMES[:3]
        with pytest.raises(CameraError, match="has stopped"):
            list(frames)


def test_a_slow_reader_gets_the_newest_frame_and_no_backlog():
    done = threading.Event()

    def burst():
        yield from FRAMES
        done.wait()

    with mjpeg_stream(burst) as url, Camera(url) as camera:
        time.sleep(1)
        frame = camera.newest()
        assert frame.encoded() == FRAMES[-1]
        assert camera.newest(frame.arrived, timeout=0.05) is None
        done.set()


def test_a_lost_stream_says_so_offers_no_old_frame_and_reconnects():
    plugged, changes = threading.Event(), []
    plugged.set()

    def frames():
        while plugged.is_set():
            yield FRAMES[0]
            time.sleep(0.01)

    with mjpeg_stream(frames) as url, Camera(url, changes.append) as camera:
        assert camera.newest()
        plugged.clear()
        eventually(lambda: changes)
        assert camera.newest(timeout=0) is None
        with pytest.raises(CameraError, match="Check the phone's app"):
            next(camera.sweep(1, patience=0.1))
        plugged.set()
        assert camera.newest()
        eventually(lambda: len(changes) == 2)
        assert changes == [f"The stream {url} has stopped. Check the phone's app and Wi-Fi.", None]


def test_a_streams_password_is_sent_and_never_shown():
    with mjpeg_stream(lambda: FRAMES, login="Basic YW5hOnNAbA==") as url:
        assert next(find_source(url.replace("//", "//ana:s%40l@")).connect()).encoded() == FRAMES[0]
        with pytest.raises(CameraError, match="answered 401") as refusal:
            next(find_source(url.replace("//", "//ana:wrong@")).connect())
    assert "wrong" not in str(refusal.value)


def test_a_web_page_is_not_a_stream():
    with mjpeg_stream(list) as url, pytest.raises(CameraError, match="not an MJPEG stream"):
        next(find_source(url.removesuffix("/video")).connect())


def test_droidcams_busy_page_is_not_called_a_wrong_address():
    page = b"<html><body><h5>DroidCam is Busy</h5></body></html>"
    with mjpeg_stream(list, page=page) as url, pytest.raises(CameraError, match="busy with another viewer"):
        next(find_source(url).connect())


def test_a_video_plays_in_rgb_and_over_again(tmp_path):
    with Camera(write_video(tmp_path / "eye.avi", [retina()] * 3)) as camera:
        frames = list(camera.sweep(1))
    assert len(frames) > 3
    assert np.abs(frames[0].pixels(480).astype(int) - retina()).mean() < 3


@pytest.mark.parametrize("source", ["", "nothing.mp4", "http://[oops/video"])
def test_an_unknown_source_is_refused(source):
    with pytest.raises(CameraError):
        find_source(source)


def test_a_usb_camera_is_reopened_after_it_was_unplugged(tmp_path, monkeypatch):
    """A video file stands in for the device: at its end, reading fails as it does without a cable."""
    device, open_video, asked = tmp_path / "video2.avi", cv2.VideoCapture, []
    monkeypatch.setattr(devices, "_USB_NODE", str(tmp_path / "video{}.avi"))
    monkeypatch.setattr(cv2, "VideoCapture", lambda name, api: asked.append(name) or open_video(str(device)))
    changes = []
    with Camera("usb:2", changes.append):
        assert "USB camera" in eventually(lambda: changes)[0]
        write_video(tmp_path / "eye.avi", [retina()] * 3).rename(device)
        eventually(lambda: len(changes) >= 3)
    assert changes[1:3] == [None, "The USB camera 2 has stopped. Check its cable."]
    assert set(asked) == {2}


def test_on_macos_the_camera_is_first_opened_on_the_main_thread(monkeypatch):
    threads = []
    refused = Mock(**{"isOpened.return_value": False})
    monkeypatch.setattr(devices, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: threads.append(threading.current_thread()) or refused)
    with Camera(0) as camera:
        assert "Privacy & Security" in eventually(lambda: camera.problem)
    assert threads[0] is threading.main_thread()


def picamera2(monkeypatch, failure=None, controls=()):
    """Stands in for Picamera2 0.3, which opens a pipe before it looks for its camera. Returns its calls."""
    calls = Mock(camera_controls=controls, **{"wait.side_effect": [retina(), futures.TimeoutError]})

    class Picamera2:
        def __init__(self, number):
            reading, self.notifyme_w = os.pipe()
            self.notifymeread, self.is_open = os.fdopen(reading, "rb"), failure is None
            if failure:
                raise failure

        def close(self):
            calls.close()
            self.notifymeread.close()
            os.close(self.notifyme_w)

        def __getattr__(self, name):
            return getattr(calls, name)

    monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=Picamera2))
    return calls


@pytest.mark.parametrize("focus", [{}, {"AfMode": 2, "AfRange": 2}])
def test_the_pi_camera_gives_fresh_rgb_focuses_if_it_can_and_is_closed_when_it_stalls(monkeypatch, focus):
    calls = picamera2(monkeypatch, controls=["ExposureTime", *focus])
    frames = find_source("picamera").connect()
    assert np.array_equal(next(frames).pixels(480), retina())
    with pytest.raises(CameraError, match="ribbon"):
        next(frames)
    asked = calls.create_video_configuration.call_args.kwargs
    assert (asked["main"]["format"], asked["queue"], asked["controls"]) == ("BGR888", False, focus)
    calls.close.assert_called_once()


@pytest.mark.parametrize(
    ("failure", "words"), [(IndexError, "no Pi camera"), (RuntimeError, "close programs")]
)
def test_a_missing_or_busy_pi_camera_leaks_no_descriptor(monkeypatch, failure, words):
    picamera2(monkeypatch, failure)
    before = psutil.Process().num_fds()
    for _ in range(20):
        with pytest.raises(CameraError, match=words):
            next(find_source("picamera").connect())
    assert psutil.Process().num_fds() <= before


def test_a_missing_picamera2_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "picamera2", None)
    with pytest.raises(CameraError, match="apt install python3-picamera2"):
        next(find_source("picamera").connect())


@pytest.fixture
def watch(tmp_path, monkeypatch):
    """Gives what a few polls of the folder find."""
    monkeypatch.setattr(folder, "SETTLE", 0.001)
    monkeypatch.setattr(folder, "_POLL", 0.005)
    (tmp_path / "yesterday.jpg").write_bytes(FRAMES[0])
    frames = find_source(tmp_path).connect()
    return lambda: [frame.encoded() for frame in (next(frames) for _ in range(8)) if frame]


def test_a_folder_gives_each_new_photograph_once_in_order(tmp_path, watch):
    (tmp_path / "today").mkdir()
    for number, name in enumerate(["z.JPG", "today/a.jpg", "b.jpg.part"], 1):
        (tmp_path / name).write_bytes(FRAMES[number])
        os.utime(tmp_path / name, (number, number))
    (tmp_path / "notes.txt").write_text("no photograph")
    assert watch() == FRAMES[1:3]
    (tmp_path / "b.jpg.part").rename(tmp_path / "b.jpg")
    assert watch() == [FRAMES[3]]
    (tmp_path / "yesterday.jpg").write_bytes(FRAMES[14])
    assert (watch(), watch()) == ([FRAMES[14]], [])


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".tiff"])
@pytest.mark.parametrize("sized_in_advance", [False, True])
def test_a_half_written_file_is_never_given(tmp_path, watch, suffix, sized_in_advance):
    if sized_in_advance and suffix == ".bmp" and sys.platform != "linux":
        pytest.skip("only Linux says whether a file is open for writing")
    content = cv2.imencode(suffix, retina())[1].tobytes()
    with (tmp_path / f"eye{suffix}").open("wb", buffering=0) as file:
        file.truncate(len(content) * sized_in_advance)
        for start, end in (0, 0), (0, len(content) // 2), (len(content) // 2, -200):
            file.write(content[start:end])
            assert watch() == []
        file.write(content[-200:])
    assert watch() == [content]


def test_a_file_that_stays_damaged_is_passed_on_in_the_end(tmp_path, watch, monkeypatch):
    (tmp_path / "cut.jpg").write_bytes(FRAMES[0][:900])
    assert watch() == []
    monkeypatch.setattr(folder, "PATIENCE", 0.001)
    assert watch() == [FRAMES[0][:900]]


def test_a_folder_that_comes_back_does_not_repeat_its_files(tmp_path):
    share, away = tmp_path / "share", tmp_path / "away"
    share.mkdir()
    (share / "old.jpg").write_bytes(FRAMES[0])
    with Camera(share) as camera:
        share.rename(away)
        assert "is gone" in eventually(lambda: camera.problem)
        away.rename(share)
        eventually(lambda: not camera.problem)
        assert camera.newest(timeout=1) is None
