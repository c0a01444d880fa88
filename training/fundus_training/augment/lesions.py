"""Lesions carried from one camera's photographs into another's, so that no camera stands for a disease."""

from dataclasses import replace

import cv2
import numpy as np

from fundus_training.augment.camera import warp
from fundus_training.augment.paint import blur, log_uniform, mix
from fundus_training.example import Example, Random


def graft(random: Random, host: Example, donor: Example, region: np.ndarray) -> tuple[Example, np.ndarray]:
    """Blend the donor's `region` into the host. Returns the result, and where the region landed.

    Graft healthy regions too, or the seam becomes the sign of disease.
    """
    x, y, width, height = cv2.boundingRect(region)
    extent = max(width, height, 1) / donor.size
    zoom = np.clip(log_uniform(random, 0.6, 1.3), 0.07 / extent, 0.65 / extent)
    middle = np.array([x + width / 2, y + height / 2]) * 2 / donor.size - 1
    reach = max(0.1, 0.8 - extent * zoom)
    centre = middle + random.uniform(-0.8, 0.8, 2) * reach / zoom
    moved = warp(
        replace(donor, masks={"region": region}),
        host.size,
        zoom=float(zoom),
        centre=(centre[0], centre[1]),
        angle=random.uniform(0, 360),
        mirror=random.random() < 0.5,
    )
    visible = moved.inside & host.inside
    landed = np.asarray(moved.masks["region"]) & visible
    feather = random.uniform(0.003, 0.016) * host.size
    grown: np.ndarray = cv2.dilate(
        landed, np.ones((int(random.uniform(0, 2.5) * feather) * 2 + 1,) * 2, np.uint8)
    )
    around = ~grown & cv2.dilate(grown, np.ones((host.size // 20,) * 2, np.uint8)) & visible
    if not around.any():
        return host, np.zeros_like(landed)
    ours, theirs = (np.array(cv2.mean(one.pixels, around)[:3]) + 4 for one in (host, moved))
    # Match the surroundings by gain, by offset or by something between; now and then, hardly at all.
    gain = np.clip(ours / theirs, 0.3, 3) ** random.uniform(0, 1)
    offset = ours - gain * theirs
    if random.random() < 0.2:
        share = random.uniform(0, 0.7)
        gain, offset = gain**share, offset * share
    patch = cv2.transform(moved.pixels, np.column_stack([np.diag(gain), offset]))
    alpha = blur(grown.astype(np.float32) / 255, feather) * (visible > 0) * random.uniform(0.85, 1.1)
    return host.painted(mix(host.pixels, patch, alpha)), landed


def random_region(random: Random, example: Example) -> np.ndarray:
    """A lesion-sized oval somewhere in the field."""
    size = example.size
    x, y = (size * random.uniform(0.25, 0.75, 2)).astype(int)
    axes = size * log_uniform(random, 0.04, 0.2) * random.uniform(0.7, 1.2, 2)
    region = np.zeros((size, size), np.uint8)
    cv2.ellipse(
        region, (int(x), int(y)), (int(axes[0]), int(axes[1])), random.uniform(0, 180), 0, 360, (255,), -1
    )
    return region & example.inside


def sprinkle(random: Random, host: Example, donor: Example, names: tuple[str, ...]) -> Example:
    """Copy some of the donor's small lesions, as ratios to their own background, with their masks."""
    x, y = random.uniform(-0.3, 0.3, 2)
    zoom, angle = log_uniform(random, 0.75, 1.2), random.uniform(0, 360)
    moved = warp(donor, host.size, zoom=zoom, centre=(x, y), angle=angle, mirror=random.random() < 0.5)
    keep = host.inside & cv2.erode(moved.inside, np.ones((host.size // 40,) * 2, np.uint8))  # rims are dark
    planes = [mask for name in names if (mask := moved.masks.get(name)) is not None]
    # Most referable eyes have far fewer lesions than the outlined ones: keep those round one of them.
    if planes and random.random() < 0.85:
        points = cv2.findNonZero(planes[random.integers(len(planes))] & keep)
        if points is not None:
            x, y = points.reshape(-1, 2)[random.integers(len(points))]
            radius = round(host.size * log_uniform(random, 0.03, 0.25))
            keep &= cv2.circle(np.zeros_like(keep), (int(x), int(y)), radius, (255,), -1)
    if (disc := host.masks.get("disc")) is not None:
        keep &= ~disc
    masks = {name: mask & keep for name in names if (mask := moved.masks.get(name)) is not None}
    lesions: np.ndarray = cv2.dilate(
        np.maximum.reduce([*masks.values(), np.zeros_like(keep)]), np.ones((3, 3), np.uint8)
    )
    clear = (moved.inside & ~lesions).astype(np.float32)[..., None] / 255
    pixels, sigma = moved.pixels.astype(np.float32) + 10, host.size / 55
    background = (blur(pixels * clear, sigma) + 1e-3 * pixels) / (
        blur(clear[..., 0], sigma)[..., None] + 1e-3
    )
    alpha = blur(lesions.astype(np.float32) / 255, 0.8)[..., None] * random.uniform(0.65, 1.2)
    ratio = np.clip(pixels / background, 0.4, 2.2)
    ratio[..., 2] += random.random() * (ratio[..., 1] - ratio[..., 2])  # the donors' camera sees little blue
    painted = host.painted(host.pixels * (1 + alpha * (ratio - 1)))
    return replace(painted, masks={**host.masks, **dict.fromkeys(names), **masks})
