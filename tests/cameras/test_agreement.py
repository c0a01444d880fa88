import itertools
import json
from pathlib import Path

import pytest

from fundus_runtime.cameras import Agreement, judge_sweep

TABLE = json.loads(Path(__file__).with_name("sweep_cases.json").read_text())


def frame(words):
    result = dict(TABLE["base"])
    for trait in words.split():
        result |= TABLE["traits"][trait]
    return result


@pytest.mark.parametrize("case", TABLE["cases"], ids=lambda case: case["name"])
def test_the_table_of_cases(case):
    agreement = judge_sweep(list(map(frame, case["frames"])))
    assert agreement == Agreement(case["frame"], tuple(case["disputed"]))


def test_no_sweep_is_cleared_past_a_good_frames_finding_or_referred_past_a_clear_best_frame():
    kinds = ["clear", "dr", "scar urgent", "glaucoma", "other", "poor", "dr unfit", "error"]
    for words in itertools.product(kinds, repeat=3):
        results = list(map(frame, words))
        good = [result["decision"] for result in results if result["quality"]["gradable"]]
        agreement = judge_sweep(results)
        kept = results[agreement.frame]["decision"]
        assert (kept == "no_referral") == (set(good) == {"no_referral"}), words
        if good[:1] == ["no_referral"] and "refer" in good:
            assert agreement.disputed, words
