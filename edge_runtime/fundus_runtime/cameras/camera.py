"""A camera that always offers its newest frame, and reconnects by itself."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing

import cv2

from fundus_runtime.cameras.frame import SILENCE, CameraFrame
from fundus_runtime.cameras.sources import CameraSource, find_source
from fundus_runtime.errors import CameraError

RETRY = 0.5  # seconds between attempts to reconnect


class Camera:
    """A thread drains the source and keeps one frame, so a slow reader skips frames and never lags.

    Several threads may read at once. A video file plays at its own speed, over and over.
    On macOS, make it on the main thread, or the user is never asked for the camera.

    Args:
        source: A camera's number, "picamera", a stream's address, a video file or a folder.
        on_change: Hears the message when the camera is lost, and None when it is back.
    """

    def __init__(
        self,
        source: str | int | os.PathLike[str] | CameraSource,
        on_change: Callable[[str | None], None] = lambda problem: None,
    ) -> None:
        self.source = find_source(source)
        self.source.ask_permission()
        self.problem: str | None = None  # why there are no frames
        self._on_change = on_change
        self._newest: CameraFrame | None = None
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._keep_connected, name="camera", daemon=True)
        self._thread.start()

    def __enter__(self) -> "Camera":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed.set()
        self._thread.join(SILENCE + 1)

    def newest(self, after: float = 0.0, timeout: float = SILENCE) -> CameraFrame | None:
        """The newest frame, if one has arrived since the `time.monotonic()` `after` or does in time."""
        with self._changed:
            found = self._changed.wait_for(lambda: self._newest and self._newest.arrived > after, timeout)
            return self._newest if found else None

    def sweep(self, seconds: float, patience: float = SILENCE) -> Iterator[CameraFrame]:
        """New frames for `seconds` from the first. Raises CameraError if none comes within `patience`."""
        frame = self.newest(time.monotonic(), patience)
        if frame is None:
            raise CameraError(self.problem or f"The camera {self.source.name} gives no picture.")
        end = time.monotonic() + seconds
        while frame:
            yield frame
            left = end - time.monotonic()
            frame = self.newest(frame.arrived, left) if left > 0 else None

    def _keep_connected(self) -> None:
        while not self._closed.is_set():
            try:
                with closing(self.source.connect()) as frames:
                    for frame in frames:
                        if self._closed.is_set():
                            return
                        self._publish(frame or self._newest, None)
            except (CameraError, OSError, cv2.error) as error:
                self._publish(None, str(error))
                self._closed.wait(RETRY)

    def _publish(self, frame: CameraFrame | None, problem: str | None) -> None:
        with self._changed:
            changed = (problem is None) != (self.problem is None)
            self._newest, self.problem = frame, problem
            self._changed.notify_all()
        if changed:
            self._on_change(problem)
