"""What comparing three frames does to a sweep's decision, against its best frame alone.

python benchmarks/sweeps.py DATA [EYES]

DATA needs DR grades. Each photograph becomes a made-up sweep: three views that turn and shift a little,
without and with two lamp reflections that move. It takes EYES, 60 by default, of grade 0 and of 2 or more.
"""

import sys
from collections import Counter, defaultdict

import cv2
import numpy as np

from fundus_runtime.cameras import CameraFrame, guide, screen_best
from fundus_runtime.data import read_cases
from fundus_runtime.screener import Screener
from fundus_runtime.view import frame_field, load_view

SIDE = 800
LENS = cv2.circle(np.zeros((SIDE, SIDE, 3), np.uint8), (SIDE // 2, SIDE // 2), SIDE // 2, (1, 1, 1), -1)


def moved(field: np.ndarray, random: np.random.Generator) -> np.ndarray:
    view = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), random.uniform(-3, 3), 1.12)
    view[:, 2] += random.uniform(-0.05, 0.05, 2) * SIDE
    return cv2.warpAffine(field, view, (SIDE, SIDE)) * LENS


def reflected(frame: np.ndarray, lamps: np.ndarray, random: np.random.Generator) -> np.ndarray:
    light = np.zeros_like(frame)
    for x, y in (lamps + random.normal(0, 0.04 * SIDE, lamps.shape)).astype(int).tolist():
        cv2.circle(light, (x, y), 7, (255, 255, 255), -1)
        cv2.line(light, (x - 50, y - 40), (x - 20, y - 12), (20, 130, 150), 4)
    return cv2.add(frame, cv2.GaussianBlur(light, (0, 0), 1.5))


def main(data: str, eyes: str = "60") -> None:
    screener, random, cases = Screener(), np.random.default_rng(0), read_cases([data])
    groups = {
        "no DR": [case for case in cases if case.labels.get("dr_grade>=1") is False],
        "referable DR": [case for case in cases if case.labels.get("dr_grade>=2")],
    }
    decisions: dict[tuple[str, str, str], Counter] = defaultdict(Counter)
    for group, members in groups.items():
        for case in members[: int(eyes)]:
            field = frame_field(load_view(case.path, SIDE), SIDE).pixels
            clean, lamps = [moved(field, random) for _ in range(3)], random.uniform(0.35, 0.65, (2, 2)) * SIDE
            for lens, frames in (
                ("clean", clean),
                ("reflections", [reflected(f, lamps, random) for f in clean]),
            ):
                best = max(frames, key=lambda frame: guide(frame).score)
                for rule, seen in ("best frame", [best]), ("three frames", frames):
                    decision = screen_best(map(CameraFrame, seen), screener).result.decision
                    decisions[group, lens, rule][decision] += 1
    for names, counts in decisions.items():
        print(", ".join(names).ljust(42), *(f"{d} {counts[d]:3}" for d in ("refer", "retake", "no_referral")))


if __name__ == "__main__":
    main(*sys.argv[1:] or sys.exit(__doc__))
