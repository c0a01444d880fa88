"""What stays known of an example once it is spoiled or cropped."""

from dataclasses import replace

import cv2
import numpy as np

from fundus_training.augment import defects
from fundus_training.augment.camera import other_camera, outline, reframe, warp
from fundus_training.augment.tissue import tissue
from fundus_training.example import Example, Random
from fundus_training.recipes.builtin.labels import DISEASES

_FOVEA_DISTANCE = 2.5  # from the disc's centre, in disc diameters


def relabelled(example: Example, **labels: float) -> Example:
    return replace(example, labels={**example.labels, **labels})


def without(example: Example, *names: str) -> Example:
    return replace(
        example, labels={name: value for name, value in example.labels.items() if name not in names}
    )


def absences(example: Example) -> Example:
    """Only what was known to be absent: the rest may have been cut off or hidden."""
    labels = {name: 0.0 for name in DISEASES if example.labels.get(name) == 0}
    masks = {name: mask for name, mask in example.masks.items() if mask is None}
    return replace(example, labels=labels, masks=masks, nasal=None)


def spoil(random: Random, example: Example) -> Example:
    name = list(defects.DEFECTS)[random.integers(len(defects.DEFECTS))]
    spoiled = absences(defects.DEFECTS[name](random, example))
    causes = {cause: float(cause == name) for cause in defects.DEFECTS}
    return relabelled(spoiled, retina=1.0, off_centre=0.0, poor_quality=1.0, **causes)


def spoil_macula(random: Random, example: Example) -> Example:
    """A small pupil's shadow, or a flare, over the macula. The rest of the retina stays sharp."""
    shadow = random.random() < 0.7
    x, y = fovea(example) + random.normal(0, 0.07, 2)
    spoiled = absences((defects.shadow_at if shadow else defects.flare_at)(random, example, x, y))
    causes = {"too_dark": float(shadow), "glare": float(not shadow), "out_of_focus": 0.0}
    return relabelled(spoiled, retina=1.0, vessels=1.0, off_centre=0.0, poor_quality=1.0, **causes)


def disc_circle(example: Example) -> tuple[np.ndarray, float]:
    """The disc's centre and diameter, where the frame runs from -1 to 1."""
    moments = cv2.moments(np.asarray(example.masks["disc"]), True)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    return (centre + 0.5) * 2 / example.size - 1, 4 * float(np.sqrt(moments["m00"] / np.pi)) / example.size


def fovea(example: Example) -> np.ndarray:
    """About where the fovea is; the middle of the frame if the disc or the side is unknown."""
    if example.nasal is None or not np.any(example.masks.get("disc")):
        return np.zeros(2)
    disc, diameter = disc_circle(example)
    return np.clip(disc - _FOVEA_DISTANCE * diameter * np.array(example.nasal), -0.7, 0.7)


def oedema_of(example: Example) -> dict[str, float]:
    """IDRiD's rule: exudates within a disc's width of the fovea. Those not much further leave it unknown."""
    exudates = example.masks.get("exudates")
    if exudates is None or (points := cv2.findNonZero((exudates > 127).view(np.uint8))) is None:
        return {"macular_oedema": 0.0}
    if example.nasal is None or not np.any(example.masks.get("disc")):
        return {}
    away = np.linalg.norm(points.reshape(-1, 2) * 2 / example.size - 1 - fovea(example), axis=1)
    near, far = (np.count_nonzero(away < discs * disc_circle(example)[1]) for discs in (0.9, 1.7))
    return {"macular_oedema": 1.0} if near > 12 else {} if far else {"macular_oedema": 0.0}


def spoiled(random: Random, example: Example) -> Example:
    return (spoil_macula if random.random() < 0.35 else spoil)(random, example)


def wiped(random: Random, example: Example) -> Example:
    """A retina's colours and light on other tissue, so that only a disc or vessels tell them apart."""
    coarse, size = cv2.resize(example.pixels, (48, 48), interpolation=cv2.INTER_AREA), example.size
    ground = cv2.resize(cv2.blur(cv2.medianBlur(coarse, 15), (5, 5)), (size, size))
    labels = {"retina": 0.0, "vessels": 0.0}
    return other_camera(random, Example(tissue(random, size, ground), example.inside, labels, {"disc": None}))


def narrowed(random: Random, example: Example, size: int) -> Example:
    """A narrower field or a square crop, which either has both landmarks or clearly misses one."""
    landmarks = disc_circle(example)[0], fovea(example)
    missing, square = random.random() < 0.5, random.random() < 0.3
    for _ in range(60 if example.nasal else 0):
        radius = random.uniform(0.35, 0.7 if square else 0.85)
        room = 0.98 - radius * (1.41 if square else 1)
        centre = random.uniform(-1, 1, 2) * room
        norm = np.inf if square else 2
        beyond = max(np.linalg.norm(point - centre, norm) - radius for point in landmarks)
        if np.hypot(*centre) <= room and (beyond > 0.1 if missing else beyond < -0.06):
            angle, mirror = 90 * int(random.integers(4)), random.random() < 0.5
            crop = warp(
                example, size, zoom=1 / radius, centre=(centre[0], centre[1]), angle=angle, mirror=mirror
            )
            inside = crop.inside if square else crop.inside & outline(random, size)
            labels = {"retina": 1.0, "vessels": 1.0, "off_centre": float(missing), **absences(example).labels}
            labels |= dict.fromkeys(("too_dark", "glare", "covered"), 0.0)
            return other_camera(
                random, replace(crop, labels=labels, nasal=None if missing else crop.nasal, inside=inside)
            )
    return other_camera(random, reframe(random, example, size))
