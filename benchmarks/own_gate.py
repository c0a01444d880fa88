"""A bundle of `train --only` beside the built-in model: what its gate refuses, and how fast it screens."""

import argparse
import csv
import statistics
import time
from pathlib import Path

import cv2
import numpy as np

from fundus_edge import SAMPLE_PHOTOGRAPH, Screener, find_photographs, from_bgr, open_run
from fundus_runtime.evaluation.metrics import estimate_share
from fundus_runtime.reporting import Table, interval, show
from fundus_training.augment.not_retinas import find_pictures, not_a_retina


def drawn(pictures, count):
    random = np.random.default_rng(2)
    examples = (not_a_retina(random, pictures, 512) for _ in range(count))
    return [cv2.copyTo(example.pixels, example.inside) for example in examples]


def refused(screeners, sets):
    rows = []
    for title, photos in sets.items():
        shares = []
        for screener in screeners:
            results = screener.screen_many(photos)
            hits = [bool(set(result.defects) - {"too_small"}) for result in results]
            shares.append(interval(estimate_share(hits, np.arange(len(hits))).to_dict()))
        rows.append([title, str(len(photos)), *shares])
    return Table("Share that the gate refuses", ["Pictures", "n", "Built-in", "New"], rows)


def timed(screeners, repeats=60):
    """In turn, so that both meet the same load."""
    sample, rows = cv2.imread(str(SAMPLE_PHOTOGRAPH)), []
    for side in (640, len(sample)):
        pixels, times = from_bgr(cv2.resize(sample, (side, side), interpolation=cv2.INTER_AREA)), ([], [])
        for _ in range(repeats):
            for screener, taken in zip(screeners, times, strict=True):
                start = time.perf_counter()
                screener.screen(pixels)
                taken.append(1000 * (time.perf_counter() - start))
        builtin, new = map(statistics.median, times)
        rows.append([f"{side} px", f"{builtin:.1f}", f"{new:.1f}", f"{builtin / new:.1f}"])
    return Table("Median milliseconds for an array", ["Array", "Built-in", "New", "Times as fast"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--run", type=Path, help="its run. Without one, it is only timed.")
    parser.add_argument("--eyepacs", type=Path, help="`images/` and `labels.csv`, with EyeQ's grades")
    parser.add_argument("--everyday", type=Path, help="pictures of anything else, which it never saw")
    given = parser.parse_args()
    screeners = Screener(), Screener(given.bundle)
    if not given.run:
        parser.exit(message=show([timed(screeners)]) + "\n")
    sets = {"Normal eyes of its test part": [c.path for c in open_run(given.run).parts["test"] if c.normal]}
    if given.eyepacs:
        rows = list(csv.DictReader((given.eyepacs / "labels.csv").read_text().splitlines()))
        for grade in ("good", "reject"):
            names = [row["image"] for row in rows if row["eyeq"] == grade][:100]
            sets[f"EyePACS, graded {grade}"] = [given.eyepacs / "images" / name for name in names]
    sets["Not a retina, of the kinds that it learned from"] = drawn(find_pictures(), 300)
    if given.everyday:
        sets["Not a retina, from other pictures"] = drawn(
            [*map(Path, find_photographs([given.everyday]))], 200
        )
    print(show([refused(screeners, sets)]))
