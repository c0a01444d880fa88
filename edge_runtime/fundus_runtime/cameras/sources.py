"""From what a user types to a source of frames."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from fundus_runtime.cameras.devices import ask_for_usb, pi_frames, usb_frames, video_frames
from fundus_runtime.cameras.folder import WatchedFolder
from fundus_runtime.cameras.frame import Frames
from fundus_runtime.cameras.stream import stream_frames, stream_name
from fundus_runtime.errors import CameraError


@dataclass(frozen=True)
class CameraSource:
    """Where frames come from.

    Attributes:
        name: What messages and results call it.
        kind: A video is screened whole, and a folder file by file.
        connect: Gives frames as they come, and raises CameraError if it cannot or when they stop.
        ask_permission: Called once, on the thread that makes the `Camera`, before the first `connect`.
    """

    name: str
    kind: Literal["live", "video", "folder"]
    connect: Callable[[], Frames]
    ask_permission: Callable[[], None] = lambda: None


def find_source(source: str | int | os.PathLike[str] | CameraSource) -> CameraSource:
    """Understands 0, usb:0, /dev/video0, picamera, picamera:1, an http address, a video file, a folder."""
    if isinstance(source, CameraSource):
        return source
    text = str(source)
    if usb := re.fullmatch(r"(?:usb:?)?(\d{1,3})|usb", text, re.IGNORECASE):
        number = int(usb[1] or 0)
        return CameraSource(text, "live", partial(usb_frames, number), partial(ask_for_usb, number))
    if text.startswith(("/dev/video", "/dev/v4l/")):
        return CameraSource(text, "live", partial(usb_frames, text))
    if pi := re.fullmatch(r"picamera(?::(\d))?", text, re.IGNORECASE):
        return CameraSource(text, "live", partial(pi_frames, int(pi[1] or 0)))
    if re.match(r"https?://[^/]", text, re.IGNORECASE):
        try:
            return CameraSource(stream_name(text), "live", partial(stream_frames, text))
        except ValueError as error:
            raise CameraError(f"The stream's address is malformed: {error}.") from error
    path = Path(text)
    if text and path.is_dir():
        return CameraSource(text, "folder", WatchedFolder(path).frames)
    if path.is_file():
        return CameraSource(text, "video", partial(video_frames, path, paced=True))
    raise CameraError(
        f"There is no camera, video or folder {text!r}. Give a USB camera (0 or /dev/video0), picamera, "
        "an MJPEG stream's http:// address, a video file or a folder."
    )
