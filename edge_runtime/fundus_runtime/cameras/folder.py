"""Frames from a folder into which a tabletop camera drops its files."""

import hashlib
import io
import signal
import sys
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from fundus_runtime.cameras.frame import CameraFrame, Frames, extension_of
from fundus_runtime.errors import CameraError, PhotographError
from fundus_runtime.photograph import find_photographs

SETTLE = 0.5  # seconds without a change before a file is tried
PATIENCE = 15.0  # seconds without a change before a file that does not decode is passed on as it is
_LEASE_PATIENCE = 60.0  # a network file system may refuse a lease although nobody writes
_POLL = 0.2
_UNFINISHED = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", "~")
_SAMPLE = 8192  # bytes

_Stamp = tuple[int, int]  # a file's size and time of change


class WatchedFolder:
    """Gives each photograph that appears from now on, once, when it is whole.

    A file that is only touched, renamed or moved is no new photograph. A copy is, since someone asked for it.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._given = self._stamps()
        self._waiting: dict[tuple[Path, _Stamp], float] = {}
        self._places: dict[bytes, set[Path]] = defaultdict(set)  # where each known content has lain
        for path in self._given:
            with suppress(OSError), path.open("rb") as file:
                self._places[_identity(file)].add(path)

    def frames(self) -> Frames:
        while True:
            began = time.monotonic()
            stamps = self._stamps()
            new = [item for item in stamps.items() if self._given.get(item[0]) != item[1]]
            now = time.monotonic()
            self._waiting = {
                item: self._waiting.get(item, now) for item in sorted(new, key=lambda i: i[1][1])
            }
            for (path, stamp), since in self._waiting.items():
                if now - since >= SETTLE and (frame := _whole(path, stamp, now - since)):
                    self._given[path] = stamp
                    if self._is_new(path, frame.encoded(), stamps):
                        yield frame
            yield None
            time.sleep(max(_POLL, 2 * (now - began)))  # a folder of many thousands must not fill a core

    def _is_new(self, path: Path, content: bytes, stamps: dict[Path, _Stamp]) -> bool:
        places = self._places[_identity(io.BytesIO(content))]
        is_new = path not in places and all(place in stamps for place in places)
        places.add(path)
        return is_new

    def _stamps(self) -> dict[Path, _Stamp]:
        if not self._folder.is_dir():
            raise CameraError(f"The folder {self._folder} is gone. Reconnect its drive or network share.")
        stamps = {}
        for path in map(Path, find_photographs([self._folder])):
            if not path.name.lower().endswith(_UNFINISHED) and not path.is_dir():
                with suppress(FileNotFoundError):
                    stamps[path] = _stamp(path)
        return stamps


def _stamp(path: Path) -> _Stamp:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _identity(file: BinaryIO) -> bytes:
    """From the size, the start, the middle and the end: thousands of files take too long to read whole."""
    size = file.seek(0, io.SEEK_END)
    digest = hashlib.sha256(str(size).encode())
    for start in 0, size // 2, max(0, size - _SAMPLE):
        file.seek(start)
        digest.update(file.read(_SAMPLE))
    return digest.digest()


def _whole(path: Path, stamp: _Stamp, quiet: float) -> CameraFrame | None:
    """The file, if it is finished. It has not changed for `quiet` seconds."""
    try:
        with path.open("rb") as file:
            content = file.read()
            # JPEG and PNG end in a mark. Other formats may decode with their second half still zeros.
            is_marked = extension_of(content) in (".jpg", ".png")
            if _stamp(path) != stamp or (not is_marked and quiet < _LEASE_PATIENCE and _has_writer(file)):
                return None
        frame = CameraFrame(content, str(path))
        if quiet < PATIENCE:
            frame.pixels(1)
    except (PhotographError, FileNotFoundError):
        return None
    except OSError as error:
        if quiet < PATIENCE:
            return None
        raise CameraError(f"A new file in the watched folder cannot be read: {error.strerror}.") from error
    return frame


def _has_writer(file: BinaryIO) -> bool:
    """Linux refuses a read lease on a file that is open for writing."""
    if sys.platform != "linux":
        return False
    import fcntl

    try:
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # a broken lease's usual signal ends the process
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
