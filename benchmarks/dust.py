"""What the dust check finds in a labelled set, and what removing it does to referrals.

python benchmarks/dust.py DATA [--model BUNDLE]

"As a station" takes the photographs in order, and knows only the 40 before each. The control moves each
photograph's spots together by a few pixels, which scatters dust and leaves anatomy about where it was.
"""

import argparse
import random
from dataclasses import replace
from functools import partial

from fundus_edge.station.lenses import REMEMBERED
from fundus_runtime.data import read_cases
from fundus_runtime.dust import Dust, dust_among
from fundus_runtime.screener import Screener
from fundus_runtime.spots import SIDE, Spots, find_spots
from fundus_runtime.view import View, load_view


def without(found: list[Dust], view: View) -> View:
    return next((dust.remove(view) for dust in found if dust.size == view.size), view)


def shifted(spots: Spots, draw: random.Random) -> Spots:
    x, y = draw.gauss(0, 4), draw.gauss(0, 4)
    return replace(spots, spots=tuple(spot._replace(x=spot.x + x, y=spot.y + y) for spot in spots.spots))


def windows(seen: list[tuple[object, Spots]]) -> list[list[Dust]]:
    return [dust_among(seen[max(0, end - REMEMBERED) : end]) for end in range(len(seen))]


def main(data: str, model: str | None) -> None:
    cases, screener, draw = read_cases([data]), Screener(model), random.Random(0)
    seen = [(case.group, find_spots(load_view(case.path, SIDE))) for case in cases]
    found, rolling = dust_among(seen), windows(seen)
    for dust in found:
        print(
            f"{dust.size[0]}x{dust.size[1]}: {len(dust.specks)} specks, in {sorted(dust.patients)} patients"
        )
    first = next((index for index, known in enumerate(rolling) if known), None)
    print(f"A station first finds dust after {first} photographs")
    control = [(patient, shifted(spots, draw)) for patient, spots in seen]
    alarms = sum(map(bool, windows(control)))
    print(f"Control: {len(dust_among(control))} dusty cameras, and dust in {alarms} of {len(seen)} windows")
    ways = {"as they are": [[]] * len(cases), "as a station": rolling, "all at once": [found] * len(cases)}
    for name, known in ways.items():
        referred: dict[bool | None, list[bool]] = {True: [], False: [], None: []}
        for case, dust in zip(cases, known, strict=True):
            referred[case.normal].append(
                screener.screen(case.path, retouch=partial(without, dust)).decision == "refer"
            )
        normal, diseased = (f"{sum(referred[kind])} of {len(referred[kind])}" for kind in (True, False))
        print(f"{name:13} normal eyes referred: {normal}; eyes that need a referral: {diseased}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data")
    parser.add_argument("--model")
    main(**vars(parser.parse_args()))
