"""Finds the file that a table's cell means."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from fundus_runtime.data.paths import folder_part, gist, id_key, name_key
from fundus_runtime.photograph.formats import EXTENSION

# Where every patient's folder holds a "left.jpg", only the rarest folder that was named is searched.
_MANY_NAMESAKES = 32


def _stem(name: str) -> str:
    stem, extension = os.path.splitext(name_key(name))  # noqa: PTH122 (a cell need not be a valid path)
    return stem.strip() if EXTENSION.fullmatch(extension) else name_key(name)


def _telling(folders: Sequence[str]) -> list[str]:
    """Without those, such as "images", that say nothing of whose photograph it is."""
    return [id_key(name) for name in folders if gist(name)]


def _part(folders: Sequence[str]) -> str | None:
    return next(filter(None, map(folder_part, reversed(folders))), None)


class FileIndex:
    """Finds files by name, whatever the letter case, extension or leading folders."""

    def __init__(self, folders: Mapping[Path, Sequence[str]], top: str) -> None:
        """`folders` are each file's, below the folder `top`."""
        self._folders = {file: tuple(map(id_key, names)) for file, names in folders.items()}
        self._top = id_key(top)
        self.folder_names = {name for names in self._folders.values() for name in names}
        self._files: dict[tuple[str, str | None], list[Path]] = defaultdict(list)
        for file, names in self._folders.items():
            for folder in {None, *names}:
                self._files[id_key(_stem(file.name)), folder].append(file)

    def find(self, text: str, near: Sequence[str] = (), moved: bool = False) -> list[Path]:
        """The files that fit best. Among equals, those win that share most folder names with `near`.

        `moved`: the folders in `text` may be another machine's name for the folder that is here.
        """
        *folders, name = text.replace("\\", "/").split("/")
        stem, hints = id_key(_stem(name)), set(map(id_key, (*folders, *near)))
        found = self._files.get((stem, None), [])
        if len(found) > _MANY_NAMESAKES:
            found = min(
                filter(None, (self._files.get((stem, h)) for h in sorted(hints))), key=len, default=found
            )
        if folders:
            found = [file for file in found[: _MANY_NAMESAKES + 1] if self._fits(folders, file, moved)]
        if not 2 <= len(found) <= _MANY_NAMESAKES:
            return found
        ranks = {
            file: (
                _stem(file.name) == _stem(name),
                len(hints.intersection(self._folders[file])),
                name_key(file.name) == name_key(name),
                file.name == name,
            )
            for file in found
        }
        best = max(ranks.values())
        return [file for file in found if ranks[file] == best]

    def _fits(self, folders: Sequence[str], file: Path, moved: bool) -> bool:
        """P2/right.jpg is never P1/right.jpg, nor train/1.jpg test/1.jpg."""
        if len({_part(folders), _part(self._folders[file])} - {None}) > 1:
            return False
        wanted, own = _telling(folders), _telling(self._folders[file])
        if self._top in wanted and self._top not in own:
            wanted = wanted[len(wanted) - wanted[::-1].index(self._top) :]
        if set(wanted) <= set(own):
            return True
        if wanted[-1] in self.folder_names and wanted[-1] not in own:
            return False
        if all(one == other for one, other in zip(reversed(wanted), reversed(own), strict=False)):
            return True
        return moved and not re.search(r"\d", "".join(own))
