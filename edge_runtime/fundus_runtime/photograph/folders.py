"""Find the photographs among files and folders."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from fundus_runtime.photograph.formats import EXTENSION, HEAD_BYTES, format_of

# What operating systems and network drives leave behind, thumbnails and deleted photographs included.
_JUNK = frozenset(
    {"thumbs.db", "__macosx", "@eadir", "$recycle.bin", "system volume information", "dicomdir"}
)


def find_photographs(paths: Iterable[str | os.PathLike[str]]) -> Iterator[str]:
    """Each file as given, and the photographs below each folder in sorted order.

    Whatever might be a photograph but cannot be read is yielded too, so that opening it reports the cause.

    Args:
        paths: Files and folders.

    Example:
        >>> list(find_photographs(["clinic/"]))
        ['clinic/001/left.jpg', 'clinic/001/right.jpg']
    """
    for path in (os.fspath(given) for given in paths):
        if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises where a folder is locked)
            yield from _walk(path)
        else:
            yield path


def _walk(top: str) -> Iterator[str]:
    """A stack in place of recursion, since folders may be nested deeper than Python's calls."""
    seen, stack = set(), [top]
    while stack:
        path = stack.pop()
        if not os.path.isdir(path):  # noqa: PTH112
            if _may_be_photograph(Path(path)):
                yield path
        elif (real := Path(path).resolve()) not in seen:
            seen.add(real)
            try:
                names = sorted(os.listdir(path), reverse=True)  # noqa: PTH208 (paths stay as they were given)
            except OSError:
                yield path
                continue
            kept = (name for name in names if not name.startswith(".") and name.lower() not in _JUNK)
            stack += (os.path.join(path, name) for name in kept)  # noqa: PTH118


def _may_be_photograph(path: Path) -> bool:
    if EXTENSION.fullmatch(path.suffix):
        return True
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return format_of(file.read(HEAD_BYTES)) is not None
    except OSError:
        return True
