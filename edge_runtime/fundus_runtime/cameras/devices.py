"""Frames from a USB camera, the Raspberry Pi's camera and a video file."""

import os
import sys
import time
from collections.abc import Generator
from concurrent import futures
from contextlib import closing
from pathlib import Path
from typing import Any

import cv2

from fundus_runtime.cameras.frame import SILENCE, CameraFrame, Frames
from fundus_runtime.errors import CameraError
from fundus_runtime.libraries import numpy_mismatch
from fundus_runtime.photograph import from_bgr

_USB_NODE = "/dev/video{}"
# A driver that lacks this size picks its nearest.
_USB_SIZE = 1920, 1080
# 4:3 like the sensors, and 30 frames a second on each of them.
_PI_SIZE = 1640, 1232
# libcamera's AfModeEnum.Continuous and AfRangeEnum.Full. A handheld lens forms its image a hand's length
# from the camera, which is at the near end of the normal range or beyond it.
_PI_FOCUS = {"AfMode": 2, "AfRange": 2}


def ask_for_usb(device: int | str) -> None:
    """macOS asks the user for the camera only if OpenCV opens it on the main thread."""
    if sys.platform == "darwin":
        cv2.VideoCapture(device, cv2.CAP_ANY).release()


def usb_frames(device: int | str) -> Frames:
    node = Path(_USB_NODE.format(device) if isinstance(device, int) else device)
    if sys.platform == "linux" and not node.exists():  # OpenCV would log a warning at every attempt
        raise CameraError(f"There is no USB camera at {node}. Plug it in.")
    video = cv2.VideoCapture(device, cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY)
    try:
        if not video.isOpened():
            allow = (
                "allow this terminal under System Settings, Privacy & Security, Camera"
                if sys.platform == "darwin"
                else 'check that this user is in the group "video"'
            )
            raise CameraError(
                f"Cannot open the USB camera {device}. Close other programs that use it, and {allow}."
            )
        # USB 2 carries full HD at 30 frames a second only when it is compressed.
        video.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        video.set(cv2.CAP_PROP_FRAME_WIDTH, _USB_SIZE[0])
        video.set(cv2.CAP_PROP_FRAME_HEIGHT, _USB_SIZE[1])
        yield from _read(video)
        raise CameraError(f"The USB camera {device} has stopped. Check its cable.")
    finally:
        video.release()


def pi_frames(number: int) -> Frames:
    try:
        from picamera2 import Picamera2
    except (ImportError, ValueError) as error:
        if mismatch := numpy_mismatch(error):
            raise CameraError(f"The Pi camera cannot start: {mismatch}") from error
        raise CameraError(
            f"The Pi camera needs Picamera2 ({error}): run `sudo apt install python3-picamera2`, "
            "and make the virtual environment with --system-site-packages."
        ) from error
    try:
        with closing(_open_pi(Picamera2, number)) as camera:
            # libcamera names formats by their bits, so its BGR888 is red, green, blue in memory.
            stream = {"size": _PI_SIZE, "format": "BGR888"}
            focus = {name: value for name, value in _PI_FOCUS.items() if name in camera.camera_controls}
            camera.configure(camera.create_video_configuration(main=stream, queue=False, controls=focus))
            camera.start()
            try:
                while True:
                    yield CameraFrame(camera.wait(camera.capture_array(wait=False), timeout=SILENCE))
            finally:
                camera.cancel_all_and_flush()  # closing would wait behind a capture that never ends
    except IndexError as error:
        raise CameraError(
            f"There is no Pi camera {number}. Turn the Pi off, check the camera's ribbon, and start it again."
        ) from error
    except (RuntimeError, OSError, futures.TimeoutError) as error:
        raise CameraError(
            f"The Pi camera {number} gives no picture. Check its ribbon, and close programs that use it."
        ) from error


def _open_pi(kind: Any, number: int) -> Any:
    """Picamera2 opens a pipe before it looks for the camera, and leaves it open if it then fails."""
    camera = kind.__new__(kind)
    try:
        camera.__init__(number)
    except Exception:
        if getattr(camera, "is_open", False):
            camera.close()
        elif (pipe := getattr(camera, "notifymeread", None)) and not pipe.closed:
            pipe.close()
            os.close(camera.notifyme_w)
        raise
    return camera


def video_frames(path: Path, *, paced: bool = False) -> Frames:
    """Every frame in order: at the video's own speed if `paced`, else as fast as they are asked for."""
    video = cv2.VideoCapture(str(path.resolve()))
    try:
        rate = video.get(cv2.CAP_PROP_FPS)
        period = 1 / rate if 1 <= rate <= 240 else 1 / 30
        start, count = time.monotonic(), 0
        for count, frame in enumerate(_read(video), 1):
            yield frame
            if paced:
                time.sleep(max(0, start + count * period - time.monotonic()))
        if not count:
            raise CameraError(f"{path} is damaged or is not a video. Copy it again, or save it as MP4.")
    finally:
        video.release()


def _read(video: cv2.VideoCapture) -> Generator[CameraFrame, None, None]:
    while (read := video.read())[0]:
        yield CameraFrame(from_bgr(read[1]))
