"""The overlay and mask files that `screen` saves."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np

from fundus_runtime.errors import DataError
from fundus_runtime.overlay import draw_overlay, encode_jpeg
from fundus_runtime.photograph import find_photographs
from fundus_runtime.reporting import printable
from fundus_runtime.result import Result

OVERLAY_SUFFIX, MASK_SUFFIX = ".overlay.jpg", ".mask.png"
_LONGEST_STEM = 120  # bytes; file systems allow 255 in a name

Picture = tuple[Path, str, bytes]  # its folder, the end of its name, and its content


class PictureFolders:
    """Saves `NAME.overlay.jpg` and `NAME.MASK.mask.png`. A NAME that is taken becomes NAME-2, and so on."""

    def __init__(self, overlays: Path | None, masks: Path | None) -> None:
        self._overlays, self._masks = overlays, masks
        self._tried: Counter[str] = Counter()
        for folder in filter(None, (overlays, masks)):
            folder.mkdir(parents=True, exist_ok=True)

    def pictures(self, result: Result) -> list[Picture]:
        """Draw and encode them, for a result that came from a file. Any thread may call this."""
        if result.source is None or result.decision == "error":
            return []
        pictures = []
        if self._overlays:
            pictures.append(
                (self._overlays, OVERLAY_SUFFIX, encode_jpeg(draw_overlay(result, result.source)))
            )
        # Where no retina was read, an empty mask would claim that there is no lesion.
        if self._masks and result.findings:
            for name in result.regions:
                mask = np.rot90(result.mask(name), 2 * result.inverted).astype(np.uint8) * np.uint8(255)
                word = "".join(letter if letter.isalnum() else "_" for letter in name[:24])
                pictures.append(
                    (self._masks, f".{word}{MASK_SUFFIX}", cv2.imencode(".png", mask)[1].tobytes())
                )
        return pictures

    def save(self, result: Result, pictures: Sequence[Picture] | None = None) -> list[str]:
        """Write a result's pictures, and return their paths. Call it in order, so that names are stable."""
        pictures = self.pictures(result) if pictures is None else pictures
        if result.source is None or not pictures:
            return []
        stem = os.fsencode(Path(result.source).stem)[:_LONGEST_STEM].decode(errors="ignore")
        while True:
            self._tried[stem] += 1
            name = stem if self._tried[stem] == 1 else f"{stem}-{self._tried[stem]}"
            files = {folder / (name + suffix): content for folder, suffix, content in pictures}
            if not any(map(os.path.lexists, files)):
                break
        for path, content in files.items():
            with path.open("xb") as file:
                file.write(content)
        return list(map(str, files))


def photographs_to_screen(paths: Iterable[str | os.PathLike[str]]) -> list[str]:
    """Overlays and masks that an earlier run saved into these folders are not patients' photographs."""
    given = [os.fspath(path) for path in paths]
    named, saved = set(given), (OVERLAY_SUFFIX, MASK_SUFFIX)
    if found := [path for path in find_photographs(given) if path in named or not path.endswith(saved)]:
        return found
    raise DataError(printable(f"There are no photographs in {', '.join(given) or 'an empty list'}."))
