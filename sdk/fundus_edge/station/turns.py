"""Whose turn it is at a tabletop camera, whose files say nothing of whose eye they show."""

import threading
import time

AWAY = 30.0  # seconds
_REMEMBERED = 100  # exams


class Turns:
    """All times are `time.monotonic()`'s, so setting the clock changes nothing."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._exams: dict[str, tuple[float, float]] = {}  # when its turn began, and when it last looked

    def began(self, exam_id: str) -> float:
        """Note that an exam is at the camera, and give the time before which files are not its own.

        Its turn begins anew if it has been away while another exam was there.
        """
        with self._lock:
            now = time.monotonic()
            is_latest = next(reversed(self._exams), None) == exam_id
            began, looked = self._exams.pop(exam_id, (now, now))
            if not is_latest and now - looked > AWAY:
                began = now
            self._exams[exam_id] = began, now
            if len(self._exams) > _REMEMBERED:
                del self._exams[next(iter(self._exams))]
            return began
