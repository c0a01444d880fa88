from pathlib import Path

import cv2
import numpy as np
import pytest
from training.clinic import photograph, write_clinic

from fundus_runtime.data import Case, read_cases
from fundus_runtime.evaluation.predictions import Predictions
from fundus_runtime.levels import grade_labels
from fundus_runtime.signals import signal_for
from fundus_training.augment import defects
from fundus_training.augment.camera import other_camera, reframe, reframe_crop
from fundus_training.augment.lesions import graft
from fundus_training.augment.not_retinas import find_pictures, not_a_retina
from fundus_training.cache import Cache
from fundus_training.example import UNKNOWN, Example, to_batch
from fundus_training.losses import Loss
from fundus_training.samplers import balanced
from fundus_training.spec import Head, ModelSpec

SPEC = ModelSpec("net", (Head("scar"), Head("other"), Head("scar", "mask"), Head("other", "mask")), size=96)


def example(seed=1, scarred=True):
    pixels, mask = photograph(seed, scarred)
    inside = cv2.circle(np.zeros_like(mask), (192, 192), 182, 255, -1)
    return Example(pixels[..., ::-1].copy(), inside, {"scar": float(scarred)}, {"scar": mask})


def test_unknown_targets_add_no_loss():
    _, scores, masks = to_batch([reframe(np.random.default_rng(0), example(), 96)], SPEC)
    assert scores.tolist() == [[1, UNKNOWN]] and (masks[..., 1] == UNKNOWN).all()
    np.testing.assert_allclose(Loss().of_scores(scores, np.zeros_like(scores)), [[np.log(2), 0]], rtol=1e-6)
    drawn = masks[0, ..., 0]
    dice = 1 - 2 * (drawn * 0.5).sum() / (drawn**2 + 0.25).sum()
    entropy = np.log(2) * (4 + 0.25 * (drawn**2).sum() / drawn.sum())
    np.testing.assert_allclose(Loss().of_masks(masks, np.zeros_like(masks)), [[dice + entropy, 0]], rtol=1e-4)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("move", [reframe, reframe_crop])
def test_a_mask_moves_with_its_photograph(seed, move):
    moved = move(np.random.default_rng(seed), example(seed), 192)
    scar, blue = moved.masks["scar"] > 250, moved.pixels[..., 2]
    assert (blue[scar] > 170).sum() > 0.9 * ((blue > 170) & (moved.pixels[..., 1] > 215)).sum() > 0


@pytest.mark.parametrize("seed", range(10))
def test_a_graft_changes_the_host_where_its_mask_says(seed):
    host, donor = example(0, scarred=False), example(seed)
    grafted, landed = graft(np.random.default_rng(seed), host, donor, donor.masks["scar"])
    change = cv2.absdiff(grafted.pixels, host.pixels).max(axis=2)
    assert change[landed > 250].mean() > 25
    assert change[cv2.dilate(landed, np.ones((85, 85), np.uint8)) == 0].max() <= 1


@pytest.mark.parametrize("seed", range(8))
def test_every_augmentation_gives_bytes_of_the_same_shape_and_repeats_with_its_seed(seed):
    start = example(seed)
    changes = [other_camera, defects.haze, *defects.DEFECTS.values()]
    for change in [*changes, lambda random, _: not_a_retina(random, find_pictures(), 384)]:
        first, second = (change(np.random.default_rng(seed), start) for _ in range(2))
        assert first.pixels.shape == start.pixels.shape and first.pixels.dtype == np.uint8
        np.testing.assert_array_equal(first.pixels, second.pixels)


def test_batches_are_balanced(tmp_path):
    cases = [Case(tmp_path, str(i), "set", str(i), {"scar": i < 10}) for i in range(100)]
    sampler, random = balanced(cases), np.random.default_rng(0)
    assert np.mean([sampler(random).labels["scar"] for _ in range(2000)]) == pytest.approx(0.5, abs=0.04)


def test_the_cache_lines_masks_up_and_notices_a_changed_file(tmp_path):
    case = next(case for case in read_cases([write_clinic(tmp_path / "clinic", 2)]) if case.labels["scar"])
    cache = Cache(tmp_path / "cache", 200)
    assert cache.fill([case]) == {}
    cached = cache.load(case)
    assert cached.pixels[..., 2][cached.masks["scar"] > 0].mean() > 130
    cv2.imwrite(str(case.path), photograph(1, scarred=False)[0])
    cache.fill([case])
    assert cache.load(case).pixels[..., 2][cached.masks["scar"] > 0].mean() < 100


def test_a_scale_has_one_finding():
    labels = list(grade_labels("dr_grade", 0, 4))
    signals = [signal_for(label, ["net"], labels) for label in labels]
    assert [(one.name, one.answers) for one in signals if one.role == "finding"] == [
        ("diabetic_retinopathy", "dr_grade>=2")
    ]
    assert [one.name for one in signals if one.urgent] == ["dr_grade>=4"]


def test_retinopathy_without_a_grade_is_a_finding_on_no_scale():
    signal = signal_for("diabetic_retinopathy", ["net"], ["diabetic_retinopathy"])
    result = Predictions.from_scores([signal], [Case(Path(), "", "", "")], [{"net/diabetic_retinopathy": 3}])[
        0
    ].result
    assert (result.decision, result.dr_grade) == ("refer", None)
