import json
import random
from dataclasses import asdict
from pathlib import Path

import pytest

from fundus_runtime.patient import EYES, judge_patient

TABLE = json.loads(Path(__file__).with_name("patient_cases.json").read_text())


def photos(descriptions):
    made = []
    for number, (eye, *traits) in enumerate(map(str.split, descriptions)):
        made.append(TABLE["base"] | {"id": str(number), "eye": eye if eye in EYES else None})
        for trait in traits:
            made[-1] |= TABLE["traits"][trait]
    return made


def part_of(outcome, expected):
    """As much of an outcome as a case names."""
    eyes = {
        eye: {key: outcome["eyes"][eye][key] for key in part}
        for eye, part in expected.get("eyes", {}).items()
    }
    return {key: (outcome | {"eyes": eyes})[key] for key in expected}


@pytest.mark.parametrize("case", TABLE["cases"], ids=lambda case: case["name"])
def test_the_table_of_cases(case):
    outcome = asdict(judge_patient(photos(case["photos"]), case.get("symptoms", ())))
    assert part_of(outcome, case["expected"]) == case["expected"]


def test_whatever_is_given_only_two_different_good_pictures_clear_a_patient():
    draw, cleared = random.Random(0), 0
    kinds = ["clear"] * 6 + ["poor", "dr", "dr unfit", "pdr unfit"]
    for _ in range(4000):
        given = photos(
            f"{draw.choice(EYES)} {draw.choice(kinds)} {draw.choice(['A', 'B', ''])} "
            + draw.choice(["", "", "", "looks_left", "looks_right", "other_patient"])
            for _ in range(draw.randrange(6))
        )
        outcome = judge_patient(given)
        assert (outcome.urgency == "urgent") == any(photo["urgent"] for photo in given)
        if outcome.decision == "no_referral":
            cleared += 1
            right, left = (given[int(outcome.eyes[eye].photo)] for eye in EYES)
            assert right.get("picture", "right") != left.get("picture", "left")
            seen = [right, left] + [photo for photo in given if outcome.swapped and photo["eye_seen"]]
            assert {photo["eye_seen"] or photo["eye"] for photo in seen} == set(EYES)
            assert all(one["decision"] == "no_referral" and "suspected" not in one for one in (right, left))
            assert all(photo["quality"]["defects"] for photo in given if photo["signs"])
    assert cleared > 200
