"""Dust on a camera: a small spot at the same place of the picture in several different patients.

No network takes part, so dust is found whether or not it fools a model. Anatomy repeats between patients
too, but only roughly. A place counts if spots meet there to within about a pixel, and far more often than
they do round about it.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from fundus_runtime.errors import PhotographError
from fundus_runtime.photograph import Source
from fundus_runtime.spots import SIDE, Spot, Spots, find_spots, spots_at
from fundus_runtime.view import View, load_view

CLEAN_THE_LENS = "There is dust on the camera: clean the lens, and have the sensor cleaned if the dust stays"
MIN_PATIENTS = 4

# Lengths are in the pixels of `spots.SIDE`.
_SAME_PLACE, _BESIDE, _ROUND_ABOUT = 1.3, 4.0, 15.0
_SHARPNESS = 1.5  # spots at the place for each beside it, though that ring has eight times the area
_CHANCE = 1e-7  # at most, that so many patients have a spot at one place
_VISIBLE = 0.05  # a fainter speck is no reason to stop work
_ALIKE = 1.6  # a spot that is this many times as wide or as deep as the speck is more than the speck
_SAME_VESSELS = 320  # of the 1,024 bits; 238 eyes from one camera all differed in 396 or more


@dataclass(frozen=True)
class Dust:
    """The specks on one camera.

    Attributes:
        size: The width and height of the camera's upright pictures.
        specks: Where they lie and how they usually look, the deepest first.
        patients: For each speck, the number of patients in whom it was seen.
    """

    size: tuple[int, int]
    specks: tuple[Spot, ...]
    patients: tuple[int, ...]

    def circles(self) -> list[tuple[float, float, float]]:
        """Each speck's x, y and radius, in the photograph's own pixels."""
        scale = min(self.size) / SIDE
        return [(speck.x * scale, speck.y * scale, speck.radius * scale) for speck in self.specks]

    def seen_in(self, view: View) -> "Dust":
        """Only the specks that this photograph shows, with nothing larger or deeper on top of them."""
        if view.size != self.size or view.field is None or not self.specks:
            return Dust(self.size, (), ())
        here = spots_at(view, np.array([complex(speck.x, speck.y) for speck in self.specks]))
        seen = [index for index, speck in enumerate(self.specks) if _shows_only(speck, here)]
        return Dust(self.size, tuple(self.specks[i] for i in seen), tuple(self.patients[i] for i in seen))

    def remove(self, view: View) -> View:
        """The decoded photograph without the specks that it shows. Other cameras' pictures are unchanged.

        Example:
            >>> screener.screen("next.jpg", retouch=dust.remove)
        """
        if not (specks := self.seen_in(view).specks):
            return view
        pixels = view.pixels.copy()
        for speck in specks:
            _lift(pixels, speck)
        return replace(view, pixels=pixels)

    def picture(self, side: int = 640) -> np.ndarray:
        """An RGB diagram of the camera's picture with a ring round each speck. It shows nobody's eye.

        Args:
            side: The diagram's longer side, in pixels.
        """
        scale = side / max(self.size)
        diagram = np.full((round(self.size[1] * scale), round(self.size[0] * scale), 3), 235, np.uint8)
        for x, y, radius in self.circles():
            centre = round(x * scale), round(y * scale)
            cv2.circle(diagram, centre, max(2, round(radius * scale)), (40, 40, 40), cv2.FILLED, cv2.LINE_AA)
            cv2.circle(diagram, centre, side // 40, (179, 38, 30), 2, cv2.LINE_AA)
        return diagram


def find_dust(
    photos: Iterable[Source], patients: Iterable[Hashable], *, inverted: bool = False
) -> list[Dust]:
    """Find dust in the photographs of several patients.

    Args:
        photos: Whole photographs as the camera saved them, since cropping moves the specks. Any that cannot
            be read is passed over.
        patients: Whose each photograph is. A speck must show in at least four patients.
        inverted: As for `Screener.screen`.

    Returns:
        One entry for each size of picture that has dust.

    Example:
        >>> cases = read_cases(["clinic"])
        >>> for dust in find_dust([case.path for case in cases], [case.group for case in cases]):
        ...     print(dust.size, dust.circles())
    """

    def seen() -> Iterator[tuple[Hashable, Spots]]:
        for photo, patient in zip(photos, patients, strict=True):
            try:
                yield patient, find_spots(load_view(photo, SIDE, inverted=inverted))
            except PhotographError:
                continue

    return dust_among(seen())


def dust_among(photos: Iterable[tuple[Hashable, Spots]]) -> list[Dust]:
    """As `find_dust`, from pairs of a patient and what `spots.find_spots` kept of a photograph."""
    cameras: dict[tuple[int, int], list[tuple[Hashable, Spots]]] = defaultdict(list)
    for patient, spots in photos:
        if spots.spots:
            cameras[spots.size].append((patient, spots))
    found = []
    for size, taken in cameras.items():
        specks = [*_specks(taken, -1), *_specks(taken, 1)] if len(taken) >= MIN_PATIENTS else []
        if specks := sorted(specks, key=lambda one: -abs(one[0].depth)):
            found.append(Dust(size, *zip(*specks, strict=True)))
    return found


def _specks(photos: Sequence[tuple[Hashable, Spots]], sign: int) -> Iterator[tuple[Spot, int]]:
    """The dark specks or the bright ones, each with its number of patients."""
    rows = [
        (*spot, index) for index, (_, one) in enumerate(photos) for spot in one.spots if spot.depth * sign > 0
    ]
    if len(rows) < MIN_PATIENTS:
        return
    table = np.array(sorted(rows))
    places = table[:, 0] + 1j * table[:, 1]
    usual = len(table) * _ROUND_ABOUT**2 / (SIDE / 2) ** 2  # round about a place, if they lay evenly
    taken: list[complex] = []
    for seed in _crowded(places):
        if any(abs(seed - place) < _BESIDE for place in taken):
            continue
        band = slice(
            *np.searchsorted(table[:, 0], (seed.real - _ROUND_ABOUT - 2, seed.real + _ROUND_ABOUT + 2))
        )
        place = places[band][np.abs(places[band] - seed) < 2].mean()
        distance = np.abs(places[band] - place)
        meeting = table[band][distance < _SAME_PLACE]
        beside, around = (int((distance < reach).sum()) - len(meeting) for reach in (_BESIDE, _ROUND_ABOUT))
        if len(meeting) < max(MIN_PATIENTS, _SHARPNESS * beside):
            continue
        count = _different_patients([photos[int(index)] for index in meeting[:, 4]])
        expected = max(around, usual) * (_SAME_PLACE / _ROUND_ABOUT) ** 2
        speck = Spot(*np.median(meeting[:, :4], axis=0).round(3).tolist())
        if count >= MIN_PATIENTS and abs(speck.depth) >= _VISIBLE and _is_no_chance(count - 1, expected):
            taken.append(place)
            yield speck, count


def _crowded(places: np.ndarray) -> np.ndarray:
    """The places worth a closer look, the most crowded first."""
    rows, columns = (np.maximum(part, 0).astype(int) for part in (places.imag, places.real))
    counts = np.zeros((rows.max() + 1, columns.max() + 1), np.float32)
    np.add.at(counts, (rows, columns), 1)
    near, wide = (
        cv2.boxFilter(counts, -1, (side, side), normalize=False, borderType=cv2.BORDER_CONSTANT)[
            rows, columns
        ]
        for side in (3, 7)
    )
    worth = (near >= MIN_PATIENTS) & (2 * near > wide)
    return places[worth][np.argsort(-near[worth], kind="stable")]


def _different_patients(photos: Sequence[tuple[Hashable, Spots]]) -> int:
    """One picture under several names repeats its lesions exactly, so it counts once."""
    vessels: dict[Hashable, int] = {}
    for patient, spots in photos:
        if all((spots.vessels ^ other).bit_count() >= _SAME_VESSELS for other in vessels.values()):
            vessels.setdefault(patient, spots.vessels)
    return len(vessels)


def _is_no_chance(count: int, expected: float) -> bool:
    """By Poisson's distribution, whose tail is little more than its first term this far out."""
    logarithm = count * math.log(expected) - expected - math.lgamma(count + 1)
    return count > 4 * expected and logarithm < math.log(_CHANCE)


def _shows_only(speck: Spot, spots: Sequence[Spot]) -> bool:
    there = [spot for spot in spots if math.hypot(spot.x - speck.x, spot.y - speck.y) < _SAME_PLACE]
    spot = max(there, key=lambda one: abs(one.depth), default=None)
    return (
        spot is not None and 0 < spot.depth / speck.depth < _ALIKE and spot.radius < _ALIKE * speck.radius + 1
    )


def _lift(pixels: np.ndarray, speck: Spot) -> None:
    """Fill the speck's circle from its rim."""
    scale = min(pixels.shape[:2]) / SIDE
    x, y, radius = speck.x * scale - 0.5, speck.y * scale - 0.5, (1.3 * speck.radius + 1) * scale
    top, left = (max(0, int(middle - radius) - 4) for middle in (y, x))
    patch = pixels[top : int(y + radius) + 6, left : int(x + radius) + 6]
    rows, columns = np.indices(patch.shape[:2])
    covered = np.hypot(columns + left - x, rows + top - y) <= radius
    patch[:] = cv2.inpaint(np.ascontiguousarray(patch), covered.view(np.uint8), 3, cv2.INPAINT_NS)
