"""What a member reads of a photograph, and the cache of what its frozen part makes of that."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from fundus_runtime.data.case import Case
from fundus_runtime.files import replacing
from fundus_runtime.progress import progress_bar
from fundus_training.cache import Cache
from fundus_training.example import UNKNOWN, Example, Random
from fundus_training.methods.member import Member
from fundus_training.methods.parts.augmentations import AUGMENTATIONS
from fundus_training.methods.parts.filters import apply_filters

Arrays = list[np.ndarray]
_CHUNK = 4


def view_of(example: Example, member: Member, random: Random | None = None) -> Example:
    """Resized, cropped and filtered; with `random`, also augmented."""
    side = round(member.size / member.crop)
    example = _each_plane(
        example, lambda plane: cv2.resize(plane, (side, side), interpolation=cv2.INTER_AREA)
    )
    example = replace(
        example, inside=cv2.compare(example.inside, np.full_like(example.inside, 127), cv2.CMP_GT)
    )
    x = y = (side - member.size) // 2
    if random:
        for name in member.augment:
            example = AUGMENTATIONS[name](random, example)
        x, y = random.integers(side - member.size + 1, size=2).tolist()
    example = _each_plane(example, lambda plane: plane[y : y + member.size, x : x + member.size].copy())
    pixels = cv2.copyTo(example.pixels, example.inside)
    return example.painted(apply_filters(pixels, example.inside, member.preprocess))


def _each_plane(example: Example, change: Callable[[np.ndarray], np.ndarray]) -> Example:
    masks = {name: mask if mask is None else change(mask) for name, mask in example.masks.items()}
    return Example(change(example.pixels), change(example.inside), example.labels, masks)


def mask_targets(example: Example, names: Sequence[str]) -> np.ndarray:
    planes = np.full((example.size, example.size, len(names)), UNKNOWN, np.float32)
    for channel, name in enumerate(names):
        if name in example.masks:
            planes[..., channel] = 0 if (mask := example.masks[name]) is None else mask / 255
    return planes


class Encoded:
    """`encode(pixels)` of each view of each photograph, made once for all the members and rounds that agree.

    View 0 is not augmented. `title` must name whatever else `encode` depends on.
    """

    def __init__(
        self, cache: Cache, member: Member, title: str, encode: Callable[[np.ndarray], Arrays], seed: int
    ) -> None:
        self._cache, self._member, self._title, self._encode, self._seed = cache, member, title, encode, seed
        recipe = repr((title, member.size, member.crop, member.preprocess, member.augment, seed))
        self._folder = cache.folder / f"encoded-{hashlib.sha256(recipe.encode()).hexdigest()[:16]}"

    def fill(self, cases: Sequence[Case], views: int) -> None:
        missing = [
            (case, view) for case in cases for view in range(views) if not self._file(case, view).exists()
        ]
        with progress_bar(f"Encoding with {self._title}", len(missing)) as advance:
            for start in range(0, len(missing), _CHUNK):
                some = missing[start : start + _CHUNK]
                arrays = self._encode(np.stack([self.example(*one).pixels for one in some]))
                for row, one in enumerate(some):
                    with replacing(self._file(*one), durable=False) as file:
                        for array in arrays:
                            np.save(file, array[row].astype(np.float16))
                    advance()

    def load(self, case: Case, view: int = 0) -> Arrays:
        arrays = []
        with self._file(case, view).open("rb") as file:
            while file.peek(1):
                arrays.append(np.load(file).astype(np.float32))
        return arrays

    def example(self, case: Case, view: int = 0) -> Example:
        name = int.from_bytes(hashlib.sha256(case.name.encode(errors="surrogateescape")).digest()[:8], "big")
        random = np.random.default_rng((self._seed, view, name)) if view else None
        return view_of(self._cache.load(case), self._member, random)

    def _file(self, case: Case, view: int) -> Path:
        return self._folder / f"{self._cache.key(case)}-{view}.npy"
