import random
from collections import Counter
from hashlib import sha256
from pathlib import Path

import pytest

from fundus_runtime.data import Case, MaskPart, read_cases
from fundus_runtime.data.splits import fold_of, part_of, split_cases


def make_case(name, group, **known):
    return Case(Path(name), name, "clinic", group, **known)


def small_set(seed):
    rng = random.Random(seed)
    classes = ["healthy", "scar", "active", "other"][: rng.randint(2, 4)]
    cases = []
    for patient in range(rng.randint(10, 75)):
        label = rng.choices(classes, weights=[8, 4, 1, 1][: len(classes)])[0]
        labels = {name: name == label for name in classes[1:]}
        for eye in range(rng.randint(1, 3)):
            cases.append(make_case(f"{patient}_{eye}.jpg", f"{seed}/{patient}", labels=labels))
    return cases


def test_the_parts_are_fixed_for_ever():
    for group in [f"odir/{number}" for number in range(500)] + ["Zoë", ""]:
        percent = int(sha256(group.encode()).hexdigest()[:16], 16) % 100
        assert part_of(group) == ("test" if percent < 12 else "validation" if percent < 25 else "train")


def test_folds_are_even_within_each_part():
    groups = [str(number) for number in range(20_000)]
    for part in ("train", "validation"):
        counts = Counter(fold_of(group, 5) for group in groups if part_of(group) == part)
        assert sorted(counts) == [0, 1, 2, 3, 4]
        assert max(counts.values()) < 1.25 * min(counts.values())


def test_one_fold_is_refused():
    with pytest.raises(ValueError, match="at least 2"):
        fold_of("a", 1)


@pytest.mark.parametrize("seed", range(100))
def test_a_small_set_has_every_answer_on_both_sides(seed):
    cases = small_set(seed)
    parts = split_cases(cases)
    assert sorted(case.name for part in parts.values() for case in part) == sorted(c.name for c in cases)
    assert parts["test"] == [case for case in cases if part_of(case.group) == "test"]
    assert not {case.group for case in parts["train"]} & {case.group for case in parts["validation"]}
    usable = parts["train"] + parts["validation"]
    for answer in {answer for case in usable for answer in case.labels.items()}:
        assert any(answer in case.labels.items() for case in parts["train"])
        if len({case.group for case in usable if answer in case.labels.items()}) > 1:
            assert any(answer in case.labels.items() for case in parts["validation"])
    assert split_cases(cases[::-1])["validation"] == parts["validation"][::-1]


def test_masks_reach_both_sides():
    groups = [group for group in map(str, range(20)) if part_of(group) == "train"]
    masks = {"scar": (MaskPart(Path("mask.png")),)}
    parts = split_cases(
        make_case(group, group, masks=masks if group in groups[:2] else {}) for group in groups
    )
    assert [sum(bool(case.masks) for case in parts[part]) for part in ("train", "validation")] == [1, 1]


def test_a_large_set_is_split_by_hash_alone():
    cases = [make_case(str(n), str(n), labels={"amd": n % 10 == 0}) for n in range(2000)]
    assert all(part_of(case.group) == part for part, held in split_cases(cases).items() for case in held)


def stated_set(*parts):
    return [
        make_case(str(n), str(n), labels={"amd": n % 7 == 0}, split=parts[n % len(parts)]) for n in range(300)
    ]


@pytest.mark.parametrize("stated", [("train", "validation", "test"), ("train", "validation")])
def test_a_stated_split_is_kept(stated):
    cases = stated_set(*stated)
    assert all(case.split == part for part, held in split_cases(cases).items() for case in held)


def test_validation_is_carved_from_a_stated_training_part():
    cases = stated_set("train", "test")
    parts = split_cases(cases)
    assert parts["test"] == cases[1::2]
    assert 10 < len(parts["validation"]) < 40
    assert {case.labels["amd"] for case in parts["validation"]} == {True, False}


def test_a_patient_in_two_stated_parts_is_held_out_with_a_warning(caplog):
    cases = [make_case(part, "p7", split=part) for part in ("train", "test")] + [make_case("c", "p7")]
    assert split_cases(cases)["test"] == cases
    assert "'p7'" in caplog.text


def test_a_misspelt_part_is_refused():
    with pytest.raises(ValueError, match="'val'"):
        split_cases([make_case("a", "a", split="val")])


def test_the_real_sets_keep_the_split_that_the_built_in_model_has(shared_data):
    parts = split_cases(
        read_cases([shared_data / name for name in ("otfid", "odir", "idrid", "drishti_crops")])
    )
    lines = sorted(f"{case.source}/{case.name} {part}" for part, held in parts.items() for case in held)
    assert sha256("\n".join(lines).encode()).hexdigest()[:16] == "62491b383f6f7d3e"
