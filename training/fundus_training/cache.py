"""Photographs decoded and framed once, on disk, so that memory stays flat as the data grows."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from fundus_runtime.data import load_mask
from fundus_runtime.data.case import Case
from fundus_runtime.errors import PhotographError
from fundus_runtime.files import replacing
from fundus_runtime.progress import progress_bar
from fundus_runtime.screener import Screener, usable_cores
from fundus_runtime.view import frame_field, frame_square, load_view
from fundus_training.example import Example

NO_DISC = "no disc was found"
_screener = cache(Screener)


@dataclass(frozen=True)
class Cache:
    folder: Path
    size: int
    disc_crops: bool = False  # a whole photograph is cropped to its disc, as screening would crop it

    def fill(self, cases: Sequence[Case]) -> dict[Path, str]:
        """Frame whatever is not cached yet. Returns the photographs that cannot be used, with the cause."""
        self.folder.mkdir(parents=True, exist_ok=True)
        cases, unusable = [c for c in cases if not (c.path.exists() and self._file(c).exists())], {}
        with progress_bar("Decoding", len(cases)) as advance, ThreadPoolExecutor(usable_cores()) as pool:
            for case, cause in zip(cases, pool.map(self._store, cases), strict=True):
                advance()
                if cause:
                    unusable[case.path] = cause
        return unusable

    def load(self, case: Case) -> Example:
        with self._file(case).open("rb") as file:
            pixels, inside = np.load(file), self._unpack(np.load(file))
            masks = {name: self._unpack(np.load(file)) for name in _drawn(case)}
        empty = dict.fromkeys(case.masks)
        return Example(
            pixels, inside, {name: float(value) for name, value in case.labels.items()}, empty | masks
        )

    @property
    def _detail(self) -> int:
        return (
            max(network.size for network in _screener().manifest.networks) if self.disc_crops else self.size
        )

    def _unpack(self, bits: np.ndarray) -> np.ndarray:
        return np.unpackbits(bits, count=self.size**2).reshape(self.size, self.size) * np.uint8(255)

    def key(self, case: Case) -> str:
        """It changes when the photograph or its masks do."""
        parts = [(name, case.masks[name]) for name in _drawn(case)]
        files = [case.path, *(part.file for _, mask in parts for part in mask if part.file)]
        stamps = [(str(file), (stat := file.stat()).st_size, stat.st_mtime_ns) for file in files]
        key = repr((stamps, parts, "crop" if self.disc_crops else case.view, self.size))
        return hashlib.sha256(key.encode()).hexdigest()[:32]

    def _file(self, case: Case) -> Path:
        return self.folder / f"{self.key(case)}.npy"

    def _store(self, case: Case) -> str | None:
        try:
            view = load_view(case.path, self._detail, whole=case.view == "disc")
        except PhotographError as error:
            return str(error)
        if view.field is None:
            return "no field of view was found"
        frame = frame_field(view, self.size)
        if self.disc_crops and not view.filled:
            if not (disc := _screener().screen(case.path).regions.get("disc")):
                return NO_DISC
            x, y, across = disc.circle()
            frame = frame_square(view, x, y, across * _screener().manifest.disc_crop, self.size)
        # Masks are read at about the frame's own scale, so that the warp does not drop small lesions.
        scale = 1 / float(frame.to_photograph[0, 0])
        to_mask = frame.to_photograph * scale
        to_mask[:, 2] += (scale - 1) / 2
        planes = [frame.inside]
        for name in _drawn(case):
            mask = load_mask(case, name, (round(view.size[0] * scale), round(view.size[1] * scale)))
            flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
            planes.append(cv2.warpAffine(mask.astype(np.uint8), to_mask, (self.size, self.size), flags=flags))
        with replacing(self._file(case), durable=False) as file:
            for array in (frame.pixels, *map(np.packbits, planes)):
                np.save(file, array)
        return None


def _drawn(case: Case) -> list[str]:
    return sorted(name for name, parts in case.masks.items() if parts)
