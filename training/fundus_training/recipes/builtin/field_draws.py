"""What the built-in field network sees: real photographs, and model-labelled ones made from them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from fundus_runtime.data.case import Case
from fundus_training.augment import defects
from fundus_training.augment.camera import other_camera, outline, reframe, warp
from fundus_training.augment.lesions import graft, random_region, sprinkle
from fundus_training.augment.not_retinas import not_a_retina
from fundus_training.example import Draw, Example, Random
from fundus_training.recipes.builtin.library import DISEASES, DR_LESIONS, DR_LEVELS, Library, is_hazy, key
from fundus_training.recipes.builtin.relabelling import absences, disc_circle, relabelled, spoil
from fundus_training.sampling import Urn, balanced, mixture

_FOVEA_DISTANCE = 2.5  # from the disc's centre, in disc diameters
# How often an ODIR eye is shown, against a normal one: most for signs that are both rare and hard to learn.
_NEEDS = {"amd": 3, "glaucoma": 2.6, "hypertensive_retinopathy": 2.6, "other_abnormality": 1.8, "myopia": 1.1}
_NEEDS |= {"cataract": 1.6, DR_LEVELS[0]: 0.7, DR_LEVELS[1]: 1.7, DR_LEVELS[3]: 4}


def field_draw(library: Library, pictures: Sequence[Path], gate: float = 1) -> Draw:
    """`gate` above 1 shows more of the hardest choice: a dense cataract, or no retina at all."""
    return _Fields(library, pictures).draw(gate)


def _need(case: Case) -> float:
    return max((need for name, need in _NEEDS.items() if case.labels.get(name)), default=1)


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
            (5.5, lambda random, size: spoil(random, real(self._clear)(random, size)), self._clear),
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
        return other_camera(random, relabelled(scarred, toxoplasmosis=1.0, **active))

    def _sprinkled(self, random: Random, size: int) -> Example:
        host = self._framed(random, self._normal, size)
        diabetic = sprinkle(random, host, self._library.load(self._outlined(random)), DR_LESIONS)
        area = sum(mask.mean() / 255 for name in DR_LESIONS if (mask := diabetic.masks[name]) is not None)
        labels = {name: value for name, value in host.labels.items() if name not in DR_LEVELS[:3]}
        labels |= dict.fromkeys(DR_LEVELS[:2], 1.0) if area > 1.5e-4 else {}
        return other_camera(random, replace(diabetic, labels=labels))

    def _hazy(self, random: Random, size: int) -> Example:
        clear = self._framed(random, self._normal, size)
        hazy = replace(absences(defects.haze(random, clear)), masks=clear.masks)
        return other_camera(random, relabelled(hazy, retina=1.0, cataract=1.0, glare=0.0))

    def _narrowed(self, random: Random, size: int) -> Example:
        """A narrower field or a square crop, which either has both landmarks or clearly misses one."""
        example = self._library.load(self._aimed(random))
        disc, diameter = disc_circle(example)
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
                    labels=absences(example).labels,
                    inside=narrow.inside if square else narrow.inside & outline(random, size),
                )
                sound = dict.fromkeys(("too_dark", "glare", "covered"), 0.0)
                return other_camera(
                    random, relabelled(narrow, retina=1.0, off_centre=float(missing), **sound)
                )
        return other_camera(random, reframe(random, example, size))
