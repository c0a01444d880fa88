"""What the built-in field network sees: real photographs, and model-labelled ones made from them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from fundus_runtime.data.case import Case
from fundus_training.augment import defects
from fundus_training.augment.artefacts import behind_lens, shrink, with_artefacts
from fundus_training.augment.camera import other_camera, reframe
from fundus_training.augment.lesions import graft, random_region, sprinkle
from fundus_training.augment.not_retinas import not_a_retina
from fundus_training.example import Draw, Example, Random
from fundus_training.recipes.builtin.balance import by_need, within_cameras
from fundus_training.recipes.builtin.labels import (
    CATCH_ALL,
    DISEASES,
    MILD,
    PROLIFERATIVE,
    QUALITY,
    REFERABLE,
    SEVERE,
    is_clear,
    is_unfit,
)
from fundus_training.recipes.builtin.library import DR_LESIONS, Library
from fundus_training.recipes.builtin.relabelling import (
    absences,
    narrowed,
    oedema_of,
    relabelled,
    spoiled,
    wiped,
    without,
)
from fundus_training.samplers import Sampler, balanced, mixture

# How often a healthy eye of each set hosts a made-up lesion or defect, against one of ODIR's.
_HOST_WEIGHTS = {"eyepacs": 3, "mexico": 2.5, "idrid": 2, "otfid": 3, "jsiec": 6}
# Too few eyes have these for their sets' own shares to teach them.
_SCARCE = {
    "retinal_detachment": 3,
    "vascular_occlusion": 2,
    "artery_occlusion": 0.7,
    "disc_swelling": 0.6,
    "wet_amd": 1.5,
    "hypertensive_retinopathy": 1.5,
    "glaucoma": 2,
    PROLIFERATIVE: 1.5,
}


def field_draw(library: Library, pictures: Sequence[Path], shares: Mapping[str, float]) -> Draw:
    """`shares` says how often each kind of example comes, by the names in `_Fields.draws`."""
    draws = _Fields(library, pictures).draws()
    return mixture([(share, draws[name]) for name, share in shares.items() if share and name in draws])


def _photographed(random: Random, example: Example) -> Example:
    return other_camera(random, with_artefacts(random, example))


class _Fields:
    def __init__(self, library: Library, pictures: Sequence[Path]) -> None:
        self._library, self._pictures = library, pictures
        where = library.where
        clear = where(is_clear)
        self._scars = Sampler(where(lambda case: case.masks.get("toxoplasmosis")))
        self._healthy_children = Sampler(where(lambda case: case.source == "otfid" and case.normal))
        self._outlined = Sampler(where(lambda case: all(case.masks.get(name) for name in DR_LESIONS)))
        self._normal = self._across_cameras([c for c in clear if library.labels(c).get(CATCH_ALL) is False])
        self._clear = self._across_cameras(clear)
        self._aimed = Sampler([case for case in clear if case.source != "otfid" and library.disc(case)])

    @staticmethod
    def _across_cameras(cases: Sequence[Case]) -> Sampler[Case]:
        return Sampler(cases, [_HOST_WEIGHTS.get(case.source, 1) for case in cases])

    def draws(self) -> dict[str, Draw]:
        """Those for which there are photographs."""
        where = self._library.where

        def of(source: str) -> list[Case]:
            return where(lambda case: case.source == source)

        real = {
            "odir": by_need(of("odir")),
            "eyepacs": within_cameras(of("eyepacs")),
            "aptos": within_cameras(of("aptos")),
            "mexico": Sampler([case for case in of("mexico") if not is_unfit(case)]),
            "idrid": balanced(of("idrid"), 0.3),
            "otfid": balanced(of("otfid"), 0.3),
            "jsiec": balanced(of("jsiec"), 0.5),
            "jsiec_healthy": Sampler([case for case in of("jsiec") if case.normal]),
            "outlined": self._outlined,
            "cataracts": Sampler(where(lambda case: case.labels.get("cataract"))),
        }
        rare = {name: Sampler([c for c in where(bool) if c.labels.get(name)]) for name in _SCARCE}
        scarce = [(_SCARCE[name], partial(self._real, sampler)) for name, sampler in rare.items() if sampler]
        unfit = self._across_cameras(where(is_unfit))
        made: list[tuple[str, Draw, object]] = [
            ("scarce", lambda random, size: mixture(scarce)(random, size), scarce),
            ("behind_lens", self._behind_lens, self._clear),
            ("unfit", partial(self._unfit, unfit), unfit),
            ("scarred", self._scarred, self._scars and self._normal),
            ("sprinkled", self._sprinkled, self._outlined and self._normal),
            ("hazy", self._hazy, self._normal),
            ("tiny", self._tiny, self._clear),
            ("spoiled", self._spoiled, self._clear),
            ("narrowed", self._narrowed, self._aimed),
            ("wiped", self._wiped, self._clear),
            ("not_retinas", lambda random, size: not_a_retina(random, self._pictures, size), True),
        ]
        draws: dict[str, Draw] = {
            name: partial(self._real, sampler) for name, sampler in real.items() if sampler
        }
        return draws | {name: draw for name, draw, possible in made if possible}

    def _real(self, sampler: Sampler[Case], random: Random, size: int) -> Example:
        return _photographed(random, self._control(random, self._framed(random, sampler, size)))

    def _unfit(self, sampler: Sampler[Case], random: Random, size: int) -> Example:
        """Left as dark as it is, since another exposure could make it gradable."""
        return with_artefacts(random, self._framed(random, sampler, size))

    def _behind_lens(self, random: Random, size: int) -> Example:
        """Whether that leaves it gradable is not known."""
        hosts = self._normal if self._normal and random.random() < 0.6 else self._clear
        return without(behind_lens(random, self._framed(random, hosts, size)), *QUALITY, "cataract")

    def _tiny(self, random: Random, size: int) -> Example:
        """As coarse as APTOS's copies, so that coarseness does not stand for that set's labels."""
        example = shrink(random, self._framed(random, self._normal, size), 0.35, 0.55)
        return other_camera(random, without(example, *QUALITY))

    def _spoiled(self, random: Random, size: int) -> Example:
        return spoiled(random, _photographed(random, self._framed(random, self._clear, size)))

    def _wiped(self, random: Random, size: int) -> Example:
        return wiped(random, self._framed(random, self._clear, size))

    def _narrowed(self, random: Random, size: int) -> Example:
        return narrowed(random, self._library.load(self._aimed(random)), size)

    def _framed(self, random: Random, sampler: Sampler[Case], size: int) -> Example:
        return reframe(random, self._library.load(sampler(random)), size)

    def _control(self, random: Random, example: Example) -> Example:
        """Now and then, a healthy patch from the toxoplasmosis cameras in an eye with no disease."""
        diseased = any(example.labels.get(name) for name in DISEASES)
        if diseased or not self._healthy_children or random.random() > 0.1:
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
            return _photographed(random, host)
        active = {"toxoplasmosis_active": 0.0} if donor.labels.get("toxoplasmosis_active") == 0 else {}
        scarred = replace(scarred, masks={**scarred.masks, "toxoplasmosis": scar})
        return _photographed(random, relabelled(scarred, toxoplasmosis=1.0, other_abnormality=1.0, **active))

    def _sprinkled(self, random: Random, size: int) -> Example:
        host = self._framed(random, self._normal, size)
        diabetic = sprinkle(random, host, self._library.load(self._outlined(random)), DR_LESIONS)
        area = sum(mask.mean() / 255 for name in DR_LESIONS if (mask := diabetic.masks[name]) is not None)
        diabetic = without(diabetic, MILD, REFERABLE, SEVERE, CATCH_ALL, "macular_oedema")
        labels = dict.fromkeys((MILD, REFERABLE, CATCH_ALL) if area > 1.5e-4 else (), 1.0)
        return _photographed(random, relabelled(diabetic, **labels, **oedema_of(diabetic)))

    def _hazy(self, random: Random, size: int) -> Example:
        clear = self._framed(random, self._normal, size)
        hazy = replace(absences(defects.haze(random, clear)), masks=clear.masks)
        return other_camera(random, relabelled(hazy, retina=1.0, cataract=1.0, hazy=1.0, glare=0.0))
