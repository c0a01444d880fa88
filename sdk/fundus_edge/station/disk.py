"""Files that only their owner can read, and that outlast a power cut."""

import errno
import fcntl
import os
import re
import shutil
import sqlite3
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fundus_edge.station.errors import StationError
from fundus_runtime.files import replacing

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_STAGE = re.compile(r".+\.[0-9a-f]{8}\.partial")
_STAGE_MARK = "unfinished-copy"


def make_private_folder(folder: Path) -> None:
    if not folder.is_dir():
        folder.mkdir(0o700, parents=True, exist_ok=True)
        sync_folder(folder.parent)


def write_private(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        keep_private(Path(file.name))
        file.write(content)
    sync_folder(path.parent)


def keep_private(path: Path) -> None:
    with suppress(PermissionError):  # a USB stick's FAT has no owners
        path.chmod(0o700 if path.is_dir() else 0o600)


def sync_folder(folder: Path) -> None:
    """A file's own fsync does not save its name."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def storage_errors() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.DatabaseError) as error:
        if getattr(error, "errno", None) in _NO_ROOM or "disk is full" in str(error):
            raise StationError(
                "disk_full", "The disk is full, so this was not saved. Free some space, and try again."
            ) from error
        cause = getattr(error, "strerror", None) or error
        raise StationError(
            "storage", f"The station cannot use its data ({cause}). Check the disk and its free space."
        ) from error


@contextmanager
def staging(target: Path) -> Iterator[Path]:
    """A private folder beside `target` in which to build it. Patients' data must not outlast the block there.

    If this process is killed, a small one that waits on its pipe removes the folder. If the power fails, the
    next use of the same parent folder does.
    """
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned_stages(target.parent)
    stage = target.with_name(f"{target.name}.{os.urandom(4).hex()}.partial")
    janitor = ["/bin/sh", "-c", 'trap "" HUP INT TERM; read _; rm -rf -- "$0"', str(stage)]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(janitor, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True):
        make_private_folder(stage)
        with _locked(stage):
            (stage / _STAGE_MARK).touch()
            yield stage
    sync_folder(target.parent)


def _remove_abandoned_stages(parent: Path) -> None:
    """Version 0.1's backups left theirs unmarked. A folder with a token has served as a station."""
    for path in parent.glob("*.partial"):
        with suppress(OSError):
            is_ours = (path / _STAGE_MARK).exists() or (path / "station.sqlite3").exists()
            if _STAGE.fullmatch(path.name) and is_ours and not (path / "token").exists():
                with _locked(path):
                    shutil.rmtree(path)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Raises BlockingIOError if a live process holds the folder. Some network drives have no locks."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if isinstance(error, BlockingIOError):
                raise
        yield
    finally:
        os.close(descriptor)
