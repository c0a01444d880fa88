"""What the built-in networks see: real photographs, and model-labelled ones made from them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from fundus_runtime.data.case import Case
from fundus_training.augment import defects
from fundus_training.augment.camera import other_camera, outline, reframe, reframe_crop, warp
from fundus_training.augment.lesions import graft, random_region, sprinkle
from fundus_training.augment.not_retinas import not_a_retina
from fundus_training.augment.paint import distance, log_uniform
from fundus_training.example import Draw, Example, Random
from fundus_training.recipes.builtin.library import DISEASES, DR_LESIONS, DR_LEVELS, Library, is_hazy, key
from fundus_training.sampling import Urn, balanced, mixture

_FOVEA_DISTANCE = 2.5  # from the disc's centre, in disc diameters
# How often an ODIR eye is shown, against a normal one: most for signs that are both rare and hard to learn.
_NEEDS = {"amd": 3, "glaucoma": 2.6, "hypertensive_retinopathy": 2.6, "other_abnormality": 1.8, "myopia": 1.1}
_NEEDS |= {"cataract": 1.6, DR_LEVELS[0]: 0.7, DR_LEVELS[1]: 1.7, DR_LEVELS[3]: 4}


def field_draw(library: Library, pictures: Sequence[Path], gate: float = 1) -> Draw:
    """`gate` above 1 shows more of the hardest choice: a dense cataract, or no retina at all."""
    return _Fields(library, pictures).draw(gate)


def disc_draw(library: Library, pictures: Sequence[Path], disc_crop: float) -> Draw:
    return _Discs(library, pictures, disc_crop).draw()


def _need(case: Case) -> float:
    return max((need for name, need in _NEEDS.items() if case.labels.get(name)), default=1)


def _relabelled(example: Example, **labels: float) -> Example:
    return replace(example, labels={**example.labels, **labels})


def _absences(example: Example) -> Example:
    """Only what was known to be absent: the rest may have been cut off or hidden."""
    labels = {name: 0.0 for name in (*DISEASES, *DR_LEVELS) if example.labels.get(name) == 0}
    masks = {name: mask for name, mask in example.masks.items() if mask is None}
    return replace(example, labels=labels, masks=masks)


def _spoiled(random: Random, example: Example) -> Example:
    name = list(defects.DEFECTS)[random.integers(len(defects.DEFECTS))]
    spoiled = _absences(defects.DEFECTS[name](random, example))
    causes = {cause: float(cause == name) for cause in defects.DEFECTS}
    return _relabelled(spoiled, retina=1.0, off_centre=0.0, **causes)


def _disc_circle(example: Example) -> tuple[np.ndarray, float]:
    """The disc's centre and diameter, where the frame runs from -1 to 1."""
    moments = cv2.moments(np.asarray(example.masks["disc"]), True)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    return (centre + 0.5) * 2 / example.size - 1, 4 * float(np.sqrt(moments["m00"] / np.pi)) / example.size


class _Fields:
    def __init__(self, library: Library, pictures: Sequence[Path]) -> None:
        self._library, self._pictures = library, pictures
        where = library.where
        self._odir = Urn(odir := where(lambda case: case.source == "odir"), [_need(case) for case in odir])
        self._idrid = balanced(where(lambda case: case.source == "idrid"), 0.3)
        self._otfid = balanced(where(lambda case: case.source == "otfid"), 0.3)
        self._cataracts = Urn(where(lambda case: case.labels.get("cataract")))
        self._scars = Urn(where(lambda case: case.masks.get("toxoplasmosis")))
        self._healthy_children = Urn(where(lambda case: case.source == "otfid" and case.normal))
        self._outlined = Urn(where(lambda case: all(case.masks.get(name) for name in DR_LESIONS)))
        self._normal = self._across_cameras(where(lambda case: case.normal))
        self._clear = self._across_cameras(where(lambda case: not is_hazy(case)))
        self._aimed = Urn(
            where(lambda case: not is_hazy(case) and case.source != "otfid" and key(case) in library.discs)
        )

    @staticmethod
    def _across_cameras(cases: Sequence[Case]) -> Urn[Case]:
        return Urn(cases, [{"odir": 1, "idrid": 2, "otfid": 4}.get(case.source, 1) for case in cases])

    def draw(self, gate: float) -> Draw:
        def real(urn: Urn[Case]) -> Draw:
            return lambda random, size: other_camera(
                random, self._control(random, self._framed(random, urn, size))
            )

        shares: list[tuple[float, Draw, object]] = [
            (58, real(self._odir), self._odir),
            (5, real(self._idrid), self._idrid),
            (1.5, real(self._outlined), self._outlined),
            (8.5, real(self._otfid), self._otfid),
            (6.5, self._scarred, self._scars and self._normal),
            (8, self._sprinkled, self._outlined and self._normal),
            (1, self._hazy, self._normal),
            (5.5, lambda random, size: _spoiled(random, real(self._clear)(random, size)), self._clear),
            (2.5, self._narrowed, self._aimed),
            (2.5 * (gate - 1), real(self._cataracts), self._cataracts),
            (4 * gate, lambda random, size: not_a_retina(random, self._pictures, size), True),
        ]
        return mixture([(share, draw) for share, draw, possible in shares if possible])

    def _framed(self, random: Random, urn: Urn[Case], size: int) -> Example:
        return reframe(random, self._library.load(urn(random)), size)

    def _control(self, random: Random, example: Example) -> Example:
        """Now and then, a healthy patch from the toxoplasmosis cameras in an eye with no disease."""
        diseased = any(example.labels.get(name) for name in (*DISEASES, *DR_LEVELS))
        if diseased or not self._healthy_children or random.random() > 0.12:
            return example
        donor = self._library.load(self._healthy_children(random))
        region = random_region(random, donor)
        if (disc := donor.masks.get("disc")) is None or (disc & region).any():
            return example
        return self._grafted(random, example, donor, region)[0]

    @staticmethod
    def _grafted(
        random: Random, host: Example, donor: Example, region: np.ndarray
    ) -> tuple[Example, np.ndarray]:
        grafted, landed = graft(random, host, donor, region)
        if (disc := host.masks.get("disc")) is not None and (disc & landed).any():
            grafted = replace(
                grafted, masks={name: mask for name, mask in host.masks.items() if name != "disc"}
            )
        return grafted, landed

    def _scarred(self, random: Random, size: int) -> Example:
        host, donor = self._framed(random, self._normal, size), self._library.load(self._scars(random))
        scarred, scar = self._grafted(random, host, donor, np.asarray(donor.masks["toxoplasmosis"]))
        if cv2.countNonZero(scar) < size**2 / 1000:
            return other_camera(random, host)
        active = {"toxoplasmosis_active": 0.0} if donor.labels.get("toxoplasmosis_active") == 0 else {}
        scarred = replace(scarred, masks={**scarred.masks, "toxoplasmosis": scar})
        return other_camera(random, _relabelled(scarred, toxoplasmosis=1.0, **active))

    def _sprinkled(self, random: Random, size: int) -> Example:
        host = self._framed(random, self._normal, size)
        diabetic = sprinkle(random, host, self._library.load(self._outlined(random)), DR_LESIONS)
        area = sum(mask.mean() / 255 for name in DR_LESIONS if (mask := diabetic.masks[name]) is not None)
        labels = {name: value for name, value in host.labels.items() if name not in DR_LEVELS[:3]}
        labels |= dict.fromkeys(DR_LEVELS[:2], 1.0) if area > 1.5e-4 else {}
        return other_camera(random, replace(diabetic, labels=labels))

    def _hazy(self, random: Random, size: int) -> Example:
        clear = self._framed(random, self._normal, size)
        hazy = replace(_absences(defects.haze(random, clear)), masks=clear.masks)
        return other_camera(random, _relabelled(hazy, retina=1.0, cataract=1.0, glare=0.0))

    def _narrowed(self, random: Random, size: int) -> Example:
        """A narrower field or a square crop, which either has both landmarks or clearly misses one."""
        example = self._library.load(self._aimed(random))
        disc, diameter = _disc_circle(example)
        off_axis = float(np.hypot(*disc))
        fovea = disc * (1 - _FOVEA_DISTANCE * diameter / max(off_axis, 1e-3))
        missing, square = random.random() < 0.5, random.random() < 0.3
        for _ in range(
            60 if off_axis > 0.35 else 0
        ):  # with a central disc, the fovea could be on either side
            radius = random.uniform(0.35, 0.7 if square else 0.85)
            room = 0.98 - radius * (1.41 if square else 1)
            centre = random.uniform(-1, 1, 2) * room
            norm = np.inf if square else 2
            beyond = max(np.linalg.norm(point - centre, norm) - radius for point in (disc, fovea))
            if np.hypot(*centre) <= room and (beyond > 0.1 if missing else beyond < -0.06):
                narrow = warp(
                    example,
                    size,
                    zoom=1 / radius,
                    centre=(centre[0], centre[1]),
                    angle=90 * int(random.integers(4)),
                    mirror=random.random() < 0.5,
                )
                narrow = replace(
                    narrow,
                    labels=_absences(example).labels,
                    inside=narrow.inside if square else narrow.inside & outline(random, size),
                )
                sound = dict.fromkeys(("too_dark", "glare", "covered"), 0.0)
                return other_camera(
                    random, _relabelled(narrow, retina=1.0, off_centre=float(missing), **sound)
                )
        return other_camera(random, reframe(random, example, size))


class _Discs:
    def __init__(self, library: Library, pictures: Sequence[Path], disc_crop: float) -> None:
        self._library, self._pictures, self._crop = library, pictures, disc_crop
        self._crops = Urn([case for case in library.cases if case.view == "disc"])
        self._outlined = Urn(library.where(lambda case: case.masks.get("disc")))
        found = library.where(lambda case: key(case) in library.discs)
        self._found = Urn(found, [5 if case.labels.get("glaucoma") else 1 for case in found])
        self._clear = Urn([case for case in found if not is_hazy(case)])

    def draw(self) -> Draw:
        shares: list[tuple[float, Draw, object]] = [
            (24, self._given, self._crops),
            (8, lambda random, size: self._cut(random, self._outlined, size), self._outlined),
            (55, lambda random, size: self._cut(random, self._found, size), self._found),
            (6, self._spoiled, self._clear),
            (2, self._elsewhere, self._clear),
            (5, self._not_a_retina, True),
        ]
        return mixture([(share, draw) for share, draw, possible in shares if possible])

    def _given(self, random: Random, size: int) -> Example:
        example = reframe_crop(random, self._library.load(self._crops(random)), size, zoom=0.95)
        example = self._without_echoes(example)
        if random.random() < 0.4:
            example = self._smaller_cup(random, example)
        if (
            random.random() < 0.6
        ):  # as coarse as a disc in a small photograph: sharpness must not mean glaucoma
            side = int(log_uniform(random, 0.45, 1) * size)
            small = cv2.resize(example.pixels, (side, side), interpolation=cv2.INTER_AREA)
            example = example.painted(cv2.resize(small, (size, size)))
        return other_camera(random, example)

    @staticmethod
    def _smaller_cup(random: Random, example: Example) -> Example:
        """Pull the disc's inside to its centre: the outlined cups are nearly all large, unlike most."""
        centre, diameter = _disc_circle(example)
        x, y = (centre + 1) * example.size / 2 - 0.5
        away = np.minimum(distance(example.size, *centre) / (diameter / 2), 1)
        squeeze = random.uniform(0.3, 2.5)
        pull = (1 + squeeze) / (1 + squeeze * away)  # 1 at the disc's edge and beyond
        rows, columns = np.indices(away.shape, np.float32)
        maps = (x + (columns - x) * pull).astype(np.float32), (y + (rows - y) * pull).astype(np.float32)
        pixels, cup = (
            cv2.remap(np.asarray(one), *maps, cv2.INTER_LINEAR)
            for one in (example.pixels, example.masks["cup"])
        )
        labels = {name: value for name, value in example.labels.items() if name != "glaucoma"}
        return replace(example, pixels=pixels, labels=labels, masks={**example.masks, "cup": cup})

    @staticmethod
    def _without_echoes(example: Example) -> Example:
        """A reflected border can hold a sliver of a second disc; only the central one is the target."""
        parts = cv2.connectedComponents(np.asarray(example.masks["disc"]))[1]
        central = (parts == parts[example.size // 2, example.size // 2]).view(np.uint8)
        return replace(example, masks={n: m if m is None else m * central for n, m in example.masks.items()})

    def _cut(self, random: Random, urn: Urn[Case], size: int) -> Example:
        case = urn(random)
        example = self._library.load(case)
        centre, diameter = _disc_circle(example)
        zoom = 2 / (diameter * self._crop)
        # Model-labelled outlines are rough, so they are shown only often enough to anchor other cameras.
        masks = {"disc": example.masks["disc"]} if "disc" in case.masks or random.random() < 0.15 else {}
        crop = reframe_crop(random, replace(example, masks=masks), size, zoom, (centre[0], centre[1]))
        return other_camera(random, self._without_echoes(crop) if masks else crop)

    def _spoiled(self, random: Random, size: int) -> Example:
        example = self._cut(random, self._clear, size)
        spoiled = _spoiled(random, example)
        if spoiled.labels["out_of_focus"]:  # a crop is enlarged already, so only a wide blur spoils it
            return spoiled.painted(cv2.GaussianBlur(spoiled.pixels, (0, 0), size / 45))
        return spoiled

    def _elsewhere(self, random: Random, size: int) -> Example:
        """Retina with no disc in it."""
        example = self._library.load(self._clear(random))
        x, y = -0.4 * _disc_circle(example)[0] + random.uniform(-0.25, 0.25, 2)
        crop = warp(
            replace(example, masks={"disc": example.masks["disc"]}),
            size,
            zoom=random.uniform(3, 5),
            centre=(x, y),
        )
        empty = {} if np.any(crop.masks["disc"]) else {"disc": None, "cup": None}
        return other_camera(random, replace(crop, labels={}, masks=empty))

    def _not_a_retina(self, random: Random, size: int) -> Example:
        picture = not_a_retina(random, self._pictures, size)
        inside = np.full_like(picture.inside, 255) if random.random() < 0.7 else picture.inside
        return replace(picture, inside=inside, masks={"disc": None, "cup": None})
