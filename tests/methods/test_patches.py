"""The "patches" head, on the made-up clinic."""

import json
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
from fundus_training.methods.heads.patches import PICKERS, curve, train_patches
from fundus_training.methods.heads.patches.choice import best_photographs, chosen_cells, labelled_cells
from fundus_training.methods.heads.patches.grading import grade
from fundus_training.methods.heads.patches.network import CELL, PATCH, PatchNetwork, gradient_lengths
from fundus_training.methods.heads.patches.photographs import filtered_photographs
from fundus_training.methods.member import Member
from fundus_training.methods.study import MASK_CELLS, Study
from fundus_training.methods.task import Task

MEMBER = Member(
    "patch",
    preprocess=("shearlet_graham",),
    size=128,
    augment=("flips", "rotation"),
    head="patches",
    dropout=0.5,
    optimiser="sgd",
    rate=0.01,
    decay="plateau",
    batch=8,
    epochs=24,
)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("patches")
    cases = sorted(read_cases(write_clinic(folder / "data", 32)), key=lambda case: int(case.path.stem))
    cache = Cache(folder / "cache", 160)
    cache.fill(cases)
    task = Task("binary", ("scar",))
    return Study(
        task, cache, cases[:16], cases[16:22], cases[22:], folder / "work", 0, 0.06, folder / "shown"
    )


@pytest.fixture(scope="module")
def answers(study):
    return train_patches(MEMBER, study)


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
    dense, random = PatchNetwork(replace(MEMBER, hidden=hidden), 1).dense, np.random.default_rng(1)
    dense.set_weights([random.normal(0, 0.2, weights.shape) for weights in dense.get_weights()])
    features, expected = random.normal(size=(5, dense.input_shape[1])).astype("f"), np.zeros(5)
    for row, label in np.ndindex(5, 2):
        with tf.GradientTape() as tape:
            probabilities = tf.nn.softmax(dense(features[row : row + 1]))[0]
            loss = keras.losses.sparse_categorical_crossentropy([label], probabilities[None])
        expected[row] += probabilities[label] * tf.linalg.global_norm(tape.gradient(loss, dense.weights))
    assert np.allclose(gradient_lengths(dense.get_weights(), features), expected, rtol=1e-4)


def test_cells_are_labelled_by_what_is_known(study):
    normal, scarred = filtered_photographs(MEMBER, study)[:2]
    assert [len(cells) for cells in labelled_cells(normal)] == [normal.inside.sum(), 0]
    background, lesions = labelled_cells(scarred)
    mask = cv2.resize(
        study.cache.load(scarred.case).masks["scar"], (8, 8), interpolation=cv2.INTER_AREA
    ).ravel()
    assert mask.argmax() in lesions and not mask[background].any()

    undrawn, logits = replace(scarred, drawn=normal.drawn), np.arange(64.0)
    assert not any(map(len, labelled_cells(undrawn)))
    assert not any(map(len, labelled_cells(replace(undrawn, target=None), logits)))
    background, lesions = labelled_cells(undrawn, logits)
    assert lesions.max() == np.flatnonzero(undrawn.inside).max() and background.max() < lesions.min()

    shift = np.zeros(2, int)
    assert np.array_equal(scarred.crop(2 * 8 + 3, PATCH, shift).pixels, scarred.pixels()[16:64, 32:80])


def test_the_longest_patches_and_photographs_are_chosen(study, network):
    normal, dense = filtered_photographs(MEMBER, study)[0], network.dense.get_weights()
    random, picker = np.random.default_rng(0), PICKERS["gradient-length"]
    features = random.normal(size=(5, 64, len(dense[0]))).astype("f")
    lengths = np.array([gradient_lengths(dense, cells) * normal.inside for cells in features])
    assert chosen_cells(random, normal, features[0], dense, picker)[0][0] == lengths[0].argmax()
    order = best_photographs(random, ((cells, normal.inside) for cells in features), dense, picker)
    assert order == np.argsort(-lengths.sum(axis=1)).tolist()


def test_it_learns_the_scar_and_where_it_is(study, answers):
    held = study.rows("held")
    assert np.allclose(answers.probabilities.sum(axis=1), 1, atol=1e-5)
    assert auc(study.task.targets(study.held)[:, 1], answers.probabilities[held, 1]) > 0.9
    assert answers.masks["lesions"].shape == (32, MASK_CELLS, MASK_CELLS)
    facts = json.loads(json.dumps(answers.facts))
    assert facts["patch_auc"]["value"] > 0.9 and facts["patch_auc"]["n"] == 8
    assert facts["parameters"] > 0 and facts["latency_ms"] > 0
    assert cv2.imread(str(study.exhibits / "patch.png")).std() > 10


def test_a_resumed_run_gives_the_same_answers(study, answers):
    for name in ("patches-3.npz", "features.bin", "dense.npz"):
        (study.work / "patch" / name).unlink()
    again = train_patches(MEMBER, replace(study, exhibits=None))
    assert np.allclose(again.probabilities, answers.probabilities, atol=1e-4)
    assert "latency_ms" not in again.facts


def test_tiny_data_with_no_mask_no_normal_eye_and_no_validation(study, tmp_path):
    grades = [grade_labels("dr_grade", level, 3) for level in (1, 3, 1, 3)] + [{}]
    cases = [replace(case, labels=one, masks={}) for case, one in zip(study.train, grades, strict=False)]
    study.cache.fill(cases)
    task = Task("grades", tuple(grades[0]))
    tiny = Study(task, study.cache, cases, [], [], tmp_path, 0, 0.001, tmp_path)
    found = train_patches(replace(MEMBER, size=100, preprocess=(), picker="random", curve=3), tiny)
    assert (found.probabilities > 0).all(axis=0).tolist() == [False, True, False, True]
    assert found.facts["learning_curve"] == [] and "patch_auc" not in found.facts
    with pytest.raises(DataError, match="training photographs"):
        train_patches(MEMBER, replace(tiny, train=cases[-1:]))


def test_one_class_is_always_the_answer():
    assert grade(np.eye(3), {0: 2, 1: 2}, {}, 3).tolist() == [[0, 0, 1]] * 3


def test_the_curve_learns_from_chosen_photographs_alone(study, tmp_path, monkeypatch):
    photographs, seen = filtered_photographs(MEMBER, study), []
    pretrain, fine_tune = curve.pretrain, curve.fine_tune

    def pretraining(member, train, validation, *rest):
        seen.append({one.file for one in (*train, *validation)})
        return pretrain(member, train, validation, *rest)

    def tuning(network, member, train, validation, *rest):
        train = list(train)
        seen.append({one.file for one, _ in (*train, *validation)})
        return fine_tune(network, member, train, validation, *rest)

    monkeypatch.setattr(curve, "pretrain", pretraining)
    monkeypatch.setattr(curve, "fine_tune", tuning)
    member = replace(MEMBER, epochs=0.5, curve=2)
    rows = curve.learning_curve(member, study.task, photographs[:16], photographs[22:], tmp_path, 0)

    assert [(row["picker"], row["photographs"]) for row in rows] == [(p, n) for p in PICKERS for n in (4, 8)]
    assert rows[0]["accuracy"] == rows[2]["accuracy"] and rows[1]["kappa"]["n"] == 10
    first, pool = seen[0], {one.file for one in photographs[:16]}
    assert len(first) == 4 and all(start == first for start in seen[1::2])
    assert all(first < grown <= pool and len(grown) == 8 for grown in seen[2::2])
