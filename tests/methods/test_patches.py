"""The "patches" head, on the made-up clinic."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from training.clinic import write_clinic

from fundus_runtime.data import read_cases
from fundus_runtime.errors import DataError
from fundus_runtime.evaluation.metrics import auc
from fundus_runtime.levels import grade_labels
from fundus_training.cache import Cache
from fundus_training.framework import keras, tf
from fundus_training.recipes.teachers import patches
from fundus_training.recipes.teachers.member import Member
from fundus_training.recipes.teachers.patches import train_patches
from fundus_training.recipes.teachers.patches.learning import chosen_cells
from fundus_training.recipes.teachers.patches.network import CELL, PATCH, PatchNetwork, gradient_lengths
from fundus_training.recipes.teachers.patches.photographs import filtered
from fundus_training.recipes.teachers.task import Task
from fundus_training.recipes.teachers.trial import MASK_CELLS, Trial

MEMBER = Member(
    name="patch",
    preprocess=("shearlet_graham",),
    size=128,
    augment=("flips", "rotation"),
    head="patches",
    dropout=0.5,
    optimiser="sgd",
    learning_rate=0.01,
    decay="plateau",
    batch_size=8,
    epochs=24,
)


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("patches")
    cases = sorted(read_cases(write_clinic(folder / "data", 32)), key=lambda case: int(case.path.stem))
    cache = Cache(folder / "cache", 160)
    cache.fill(cases)
    task = Task("binary", ("scar",))
    return Trial(
        cases[:16], cases[16:22], cases[22:], folder / "work", task, cache, 0, 0.06, folder / "shown"
    )


def changed(**values):
    return MEMBER.model_copy(update=values)


@pytest.fixture(scope="module")
def outputs(trial):
    return train_patches(MEMBER, trial)


@pytest.fixture(scope="module")
def network():
    return PatchNetwork(MEMBER, 0)


def test_it_has_fourteen_layers_and_one_pass_equals_patch_by_patch(network):
    kinds = [type(layer).__name__ for layer in (*network.convolutions.layers, *network.dense.layers)]
    counted = [kind for kind in kinds if kind not in ("Rescaling", "Dropout")]
    assert counted == ["Conv2D", "BatchNormalization", "MaxPooling2D"] * 4 + ["Dense"] * 2
    pixels = np.random.default_rng(0).integers(256, size=(80, 80, 3), dtype=np.uint8)
    alone = network.whole(pixels[None, CELL : CELL + PATCH, :PATCH].astype("f"))
    assert np.allclose(network.dense(network.features(pixels))[2 * 5 + 1], alone[0], atol=1e-4)


@pytest.mark.parametrize("hidden", [(), (7, 5)])
def test_gradient_lengths_agree_with_tensorflow(hidden):
    dense, random = PatchNetwork(changed(hidden=hidden), 1).dense, np.random.default_rng(1)
    dense.set_weights([random.normal(0, 0.2, weights.shape) for weights in dense.get_weights()])
    features, expected = random.normal(size=(5, dense.input_shape[1])).astype("f"), np.zeros(5)
    for row, label in np.ndindex(5, 2):
        with tf.GradientTape() as tape:
            probabilities = tf.nn.softmax(dense(features[row : row + 1]))[0]
            loss = keras.losses.sparse_categorical_crossentropy([label], probabilities[None])
        expected[row] += probabilities[label] * tf.linalg.global_norm(tape.gradient(loss, dense.weights))
    assert np.allclose(gradient_lengths(dense.get_weights(), features), expected, rtol=1e-4)


def test_cells_are_labelled_by_what_is_known(trial):
    normal, scarred = (filtered(case, MEMBER, trial) for case in trial.train[:2])
    assert [len(cells) for cells in normal.labelled_cells()] == [normal.inside.sum(), 0]
    background, lesions = scarred.labelled_cells()
    mask = cv2.resize(
        trial.cache.load(trial.train[1]).masks["scar"], (8, 8), interpolation=cv2.INTER_AREA
    ).ravel()
    assert mask.argmax() in lesions and not mask[background].any()

    undrawn, logits = replace(scarred, drawn=normal.drawn), np.arange(64.0)
    assert not any(map(len, undrawn.labelled_cells()))
    assert not any(map(len, replace(undrawn, target=-1).labelled_cells(logits)))
    background, lesions = undrawn.labelled_cells(logits)
    assert lesions.max() == np.flatnonzero(undrawn.inside).max() and background.max() < lesions.min()

    shift = np.zeros(2, int)
    assert np.array_equal(scarred.crop(2 * 8 + 3, PATCH, shift).pixels, scarred.pixels()[16:64, 32:80])


def test_the_patch_with_the_longest_gradient_is_chosen_first(trial, network):
    normal, dense = filtered(trial.train[0], MEMBER, trial), network.dense.get_weights()
    features = np.random.default_rng(0).normal(size=(64, len(dense[0]))).astype("f")
    chosen = chosen_cells(np.random.default_rng(0), normal, features, dense, MEMBER)
    assert chosen[0][0] == (gradient_lengths(dense, features) * normal.inside).argmax()


def test_it_learns_the_scar_and_where_it_is(trial, outputs):
    test = trial.rows("test")
    assert np.allclose(outputs.probabilities.sum(axis=1), 1, atol=1e-5)
    assert auc(trial.task.targets(trial.test)[:, 1], outputs.probabilities[test, 1]) > 0.9
    assert outputs.masks["lesions"].shape == (32, MASK_CELLS, MASK_CELLS)
    drawn = [cv2.resize(trial.cache.load(case).masks["scar"], (MASK_CELLS,) * 2) for case in trial.test[1::2]]
    assert auc(np.ravel(drawn) > 0, outputs.masks["lesions"][test][1::2].ravel()) > 0.9
    assert cv2.imread(str(trial.pictures / "patch.png")).std() > 10


def test_a_resumed_run_gives_the_same_answers(trial, outputs):
    for name in ("round-3.state", "dense.state"):
        (trial.work / "patch" / name).unlink()
    assert np.allclose(train_patches(MEMBER, trial).probabilities, outputs.probabilities, atol=1e-4)


def test_tiny_data_with_no_mask_no_normal_eye_and_no_validation(trial, tmp_path):
    grades = [grade_labels("dr_grade", level, 3) for level in (1, 3, 1, 3)] + [{}]
    cases = [replace(case, labels=one, masks={}) for case, one in zip(trial.train, grades, strict=False)]
    trial.cache.fill(cases)
    tiny = Trial(cases, [], [], tmp_path, Task("grades", tuple(grades[0])), trial.cache, 0, 0.001, tmp_path)
    found = train_patches(changed(size=100, preprocess=(), picker="random", curve=3), tiny)
    assert (found.probabilities > 0).all(axis=0).tolist() == [False, True, False, True]
    with pytest.raises(DataError, match="one class"):
        train_patches(MEMBER, replace(tiny, train=cases[-1:]))


def test_the_curve_learns_from_chosen_photographs_alone(trial, tmp_path, monkeypatch):
    photographs, seen = [filtered(case, MEMBER, trial) for case in trial.cases], []
    pretrain, fine_tune = patches.pretrain, patches.fine_tune

    def pretraining(member, train, validation, *rest):
        seen.append({one.file for one in (*train, *validation)})
        return pretrain(member, train, validation, *rest)

    def tuning(network, member, train, *rest):
        seen.append({one.file for one, _ in train})
        return fine_tune(network, member, train, *rest)

    monkeypatch.setattr(patches, "pretrain", pretraining)
    monkeypatch.setattr(patches, "fine_tune", tuning)
    rows = patches.learning_curve(changed(epochs=0.2, curve=2), trial, photographs, tmp_path)
    assert [(row["picker"], row["photographs"]) for row in rows] == [
        (p, n) for p in patches.PICKERS for n in (4, 8)
    ]
    first, pool = seen[0], {one.file for one in photographs[:16]}
    assert len(first) == 4 and all(start == first for start in seen[1::2]) and rows[1]["kappa"]["n"] == 10
    assert all(first < grown <= pool and len(grown) == 8 for grown in seen[2::2]) and seen[2] != seen[4]
