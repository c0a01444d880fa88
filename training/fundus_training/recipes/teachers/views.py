"""What a member reads of a photograph, and the cache of what its frozen part makes of that."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from fundus_runtime.data.case import Case
from fundus_runtime.files import replacing
from fundus_runtime.preprocess import prepare
from fundus_runtime.progress import progress_bar
from fundus_training.augment.basic import augmented
from fundus_training.example import Example, Random
from fundus_training.fitting import chunks
from fundus_training.recipes.teachers.member import Member
from fundus_training.recipes.teachers.trial import Trial

Arrays = list[np.ndarray]


def view_of(example: Example, member: Member, random: Random | None = None) -> Example:
    """Resized, cropped and filtered; with `random`, also augmented."""
    side = round(member.size / member.crop)
    example = example.moved(lambda plane: cv2.resize(plane, (side, side), interpolation=cv2.INTER_AREA))
    example = replace(example, inside=(example.inside > 127) * np.uint8(255))
    x = y = (side - member.size) // 2
    if random:
        example = augmented(random, example, member.augment)
        x, y = random.integers(side - member.size + 1, size=2).tolist()
    example = example.moved(lambda plane: plane[y : y + member.size, x : x + member.size].copy())
    pixels = cv2.copyTo(example.pixels, example.inside)
    return example.painted(prepare(pixels, example.inside, member.preprocess))


class Views:
    """`encode(pixels)` of each view of each photograph, made once for all the members and folds that agree.

    View 0 is not augmented. `title` must name whatever else `encode` depends on.
    """

    def __init__(self, trial: Trial, member: Member, title: str, encode: Callable[..., Arrays]) -> None:
        self._cache, self._seed = trial.cache, trial.seed
        self._member, self._title, self._encode = member, title, encode
        key = repr((title, member.size, member.crop, member.preprocess, member.augment, trial.seed))
        self._folder = trial.cache.folder / f"views-{hashlib.sha256(key.encode()).hexdigest()[:16]}"

    def fill(self, cases: Sequence[Case], views: int) -> None:
        missing = [(case, n) for case in cases for n in range(views) if not self._file(case, n).exists()]
        with progress_bar(f"Encoding with {self._title}", len(missing)) as advance:
            for some in chunks(missing):
                arrays = self._encode(np.stack([self.example(*one).pixels for one in some]))
                for row, one in enumerate(some):
                    with replacing(self._file(*one), durable=False) as file:
                        for array in arrays:
                            np.save(file, array[row].astype(np.float16))
                    advance()

    def draw(self, random: Random, case: Case) -> tuple[int | Example, Arrays]:
        """A cached view's number and its encoding; or, without `views`, a new view and its pixels."""
        if self._member.views:
            return (view := int(random.integers(self._member.views))), self.load(case, view)
        return (example := view_of(self._cache.load(case), self._member, random)), [example.pixels]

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
