"""Losses, samplers, fusions and figures, each against an independent calculation."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from imblearn.combine import SMOTETomek
from imblearn.over_sampling import SMOTE
from scipy.spatial.distance import dice, jaccard
from sklearn import metrics

from fundus_edge.training.metrics import paper_metrics
from fundus_runtime.data.case import Case
from fundus_runtime.errors import DataError
from fundus_runtime.levels import grade_labels
from fundus_training.framework import tf
from fundus_training.losses import Loss, contrastive
from fundus_training.recipes.teachers.fusions import FUSIONS
from fundus_training.recipes.teachers.task import Task, capped, dealt_by_photograph, task_for
from fundus_training.recipes.teachers.trial import Outputs, Trial
from fundus_training.samplers import SAMPLERS, resampled

BINARY, THREE = Task("binary", ("a",)), Task("classes", ("a", "b"))
GRADES = Task("grades", tuple(grade_labels("dr_grade", 0, 4)))


def case(number, normal=None, **labels):
    return Case(Path(f"{number}.jpg"), f"{number}.jpg", "clinic", f"p{number}", labels, normal=normal)


def cases_of(task, classes, first=0):
    labels = task.to_labels(np.eye(len(task.outputs))[classes]) > 0
    return [
        case(first + i, **dict(zip(task.labels, row.tolist(), strict=True))) for i, row in enumerate(labels)
    ]


def trial_of(task, train, validation=(), held=()):
    parts = [cases_of(task, list(some), 1000 * i) for i, some in enumerate((train, validation, held))]
    return Trial(*parts, Path(), task, None)


def loss(name, targets, predicted, done=0.0):
    logits = np.log(predicted[:, 1:] / predicted[:, :1])
    chosen = Loss(name, gamma=1.5, sigma=0.6, switch=0.4)
    return chosen.of_classes(tf.constant(targets, "float32"), tf.constant(logits, "float32"), done).numpy()


def figures(task, cases, probabilities):
    trial = Trial([], [], cases, Path(), task, None)
    return paper_metrics(task, trial.predictions(Outputs(probabilities), "test"))


@pytest.mark.parametrize("seed", range(3))
def test_class_losses(seed):
    random = np.random.default_rng(seed)
    predicted, classes = random.dirichlet(np.ones(4), 9), random.integers(4, size=9)
    targets, right = np.eye(4)[classes], predicted[np.arange(9), classes]
    focal = -((1 - right) ** 1.5) * np.log(right)
    bounded = [
        sum(1 - np.exp(-((y - p) ** 2) / 0.36) for y, p in zip(*row, strict=True))
        for row in zip(targets, predicted, strict=True)
    ]
    entropy = metrics.log_loss(classes, predicted, labels=range(4))
    assert loss("cross-entropy", targets, predicted).mean() == pytest.approx(entropy, rel=1e-4)
    assert loss("focal", targets, predicted) == pytest.approx(focal, rel=1e-4)
    assert loss("correntropy", targets, predicted) == pytest.approx(bounded, rel=1e-4)
    assert loss("focal-correntropy", targets, predicted, 0.39) == pytest.approx(focal, rel=1e-4)
    assert loss("focal-correntropy", targets, predicted, 0.41) == pytest.approx(bounded, rel=1e-4)


@pytest.mark.parametrize(("name", "distance"), [("dice", dice), ("jaccard", jaccard)])
def test_mask_losses_pass_over_an_unknown_mask(name, distance):
    drawn, found = np.random.default_rng(0).random((2, 1, 80, 80, 2)) < 0.4
    targets = np.where([True, False], drawn, -1.0)
    values = Loss(masks=name).of_masks(targets.astype("f4"), np.where(found, 30, -30).astype("f4"))
    assert values[0].numpy() == pytest.approx([distance(drawn[..., 0].flat, found[..., 0].flat), 0], abs=1e-3)


def test_contrastive_loss():
    points, classes = np.random.default_rng(0).normal(0, 0.3, (6, 3)), np.array([0, 0, 0, 2, 2, 2])
    apart = metrics.pairwise_distances(points)
    pairs = np.where(classes[:, None] == classes, apart**2, np.maximum(1 - apart, 0) ** 2)
    assert contrastive(np.eye(3)[classes], points).numpy() == pytest.approx(pairs.mean(axis=1), abs=1e-4)


def test_blends_are_the_points_that_smote_tomek_makes():
    random = np.random.default_rng(0)
    classes = np.repeat([0, 1, 2], [60, 12, 8])
    points = random.normal(classes[:, None], 1, (80, 4))
    wanted, wanted_classes = SMOTETomek(smote=SMOTE(random_state=3)).fit_resample(points, classes)
    blends = resampled(points, classes, 3)
    assert len(blends) < 180
    assert np.array([sum(share * points[i] for i, share in one) for one in blends]) == pytest.approx(wanted)
    assert [{classes[i] for i, _ in one} for one in blends] == [{label} for label in wanted_classes]


@pytest.mark.parametrize("classes", [[0, 1], [0, 0, 0, 1], [0, 0, 0, 0, 2, 2], [0, 0, 1, 1]])
def test_smote_takes_classes_too_small_for_it(classes):
    points = np.arange(len(classes))[:, None] ** 2 + np.zeros(2)
    kept = {classes[blend[0][0]] for blend in resampled(points, np.array(classes), 0)}
    assert kept == set(classes)


def test_balanced_batches_show_each_class_as_often():
    classes, random = np.repeat([0, 2], [95, 5]), np.random.default_rng(0)
    sampler = SAMPLERS["balanced"](cases_of(THREE, classes), None, 0)
    assert np.mean([sampler(random)[0][0].labels["b"] for _ in range(4000)]) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("task", [BINARY, THREE, GRADES])
def test_flipping_makes_that_share_of_training_labels_wrong_and_no_others(task):
    trial = trial_of(task, np.arange(100) % len(task.outputs), [0, 1], [0, 1])
    before, after = (task.targets(one.cases) for one in (trial, trial.flipped(0.2)))
    changed = (before != after).any(axis=1)
    assert changed[:100].sum() == 20 and not changed[100:].any() and (after.sum(axis=1) == 1).all()


def test_the_weighted_vote_is_the_papers_formula():
    trial = trial_of(BINARY, [0, 1], [0, 1, 1, 1], [1])
    votes = {
        "a": [0, 1, 0, 1, 1, 1, 1],
        "b": [0, 1, 1, 1, 1, 1, 1],
        "c": [0, 0, 0, 0, 0, 1, 0],
        "d": [1] * 6 + [0],
    }
    fused = FUSIONS["accuracy-vote"](
        {name: Outputs(np.eye(2)[v] * 0.8 + 0.1) for name, v in votes.items()}, trial
    )
    assert fused.facts["weights"] == {"a": 1, "b": 0.75, "c": 0.5, "d": 0.75}
    assert fused.probabilities[-1] == pytest.approx([1 - 1.75 / 4, 1.75 / 4])


def test_the_best_member_is_chosen_on_validation_alone():
    trial, truth = trial_of(BINARY, [0, 1], [0, 1], [0, 1]), np.eye(2)[[0, 1] * 3]
    validates = np.where(np.array([0, 0, 1, 1, 0, 0])[:, None], truth, 1 - truth)
    assert FUSIONS["best"]({"x": Outputs(1 - validates), "y": Outputs(validates)}, trial).facts == {
        "chosen": "y"
    }


def test_the_vote_of_five_reads_joined_features_and_no_held_label():
    random = np.random.default_rng(0)
    classes = (random.random(260) < 0.2).astype(int)
    trial = trial_of(BINARY, classes[:200], [], classes[200:])
    members = {"signal": Outputs(features=random.normal(3 * classes[:, None], 1, (260, 3)))}
    members["noise"] = Outputs(features=random.normal(0, 100, (260, 50)))
    predicted = FUSIONS["pca-vote"](members, trial).probabilities
    assert (predicted[200:].argmax(axis=1) == classes[200:]).mean() > 0.9
    assert (
        FUSIONS["pca-vote"](members, replace(trial, test=cases_of(BINARY, [0] * 60))).probabilities
        == predicted
    ).all()


@pytest.mark.parametrize("task", [BINARY, THREE, GRADES])
def test_figures_are_scikit_learns(task):
    random, count = np.random.default_rng(1), len(task.outputs)
    classes = random.integers(count, size=120)
    predicted = (random.dirichlet(np.ones(count), 120) + 0.2 * np.eye(count)[classes]) / 1.2
    found, best = figures(task, cases_of(task, classes), predicted), predicted.argmax(axis=1)
    average = "binary" if task is BINARY else "macro"
    wanted = {
        "accuracy": metrics.accuracy_score(classes, best),
        "sensitivity": metrics.recall_score(classes, best, average=average),
        "f1": metrics.f1_score(classes, best, average=average),
        "kappa": metrics.cohen_kappa_score(classes, best, weights="quadratic" if task is GRADES else None),
        "auc": metrics.roc_auc_score(task.to_labels(np.eye(count)[classes]), task.to_labels(predicted)),
    }
    assert {name: found[name]["value"] for name in wanted} == pytest.approx(wanted, abs=1e-3)


def test_a_label_that_is_unknown_or_unanswered_is_not_measured():
    cases = [case(0, a=True, b=True), case(1, a=False), case(2, a=True, b=False), case(3, a=False, b=False)]
    predicted = np.array([[0.9, 0.9], [0.1, 1.0], [np.nan, 0.1], [0.2, 0.2]])
    found = figures(Task("labels", ("a", "b")), cases, predicted)
    assert found["accuracy"]["value"] == found["auc"]["value"] == 1


def test_tasks_follow_the_data():
    cases = [case(0, True, a=False, b=False), case(1, False, a=True, b=False), case(2, False, a=True, b=True)]
    cases.append(case(3, False, a=False, b=False))
    assert task_for("binary", ["b"], cases).labels == ("b",)
    assert task_for("classes", ["a", "glaucoma"], cases) == THREE
    any_disease = task_for("binary", ["glaucoma"], cases)
    assert any_disease.targets(list(map(any_disease.relabel, cases)))[:, 1].tolist() == [0, 1, 1, 1]
    # Two diseases at once, or one that is no class, must not be taught as a class, least of all as normal.
    assert THREE.targets(list(map(THREE.relabel, cases))).tolist() == [
        [1, 0, 0],
        [0, 1, 0],
        [-1] * 3,
        [-1] * 3,
    ]
    with pytest.raises(DataError, match="grades"):
        task_for("grades", [], cases)


def test_a_limit_keeps_the_same_photographs_for_a_label_whatever_other_labels_there_are():
    random = np.random.default_rng(0)
    cases = [case(i, a=bool(random.random() < 0.3), b=bool(random.random() < 0.1)) for i in range(300)]
    alone = capped(list(map(BINARY.relabel, cases)), BINARY, 20)
    together = capped(cases, Task("labels", ("a", "b")), 20)
    assert len(alone) == 40 and capped(list(map(BINARY.relabel, together)), BINARY, 20) == alone


def test_a_split_by_photograph_differs_only_in_who_is_where():
    parts = {"train": cases_of(THREE, [0, 1, 2] * 20), "test": cases_of(THREE, [0, 0, 1] * 5, 100)}
    dealt = dealt_by_photograph(parts, 0)
    assert all((THREE.targets(dealt[part]) == THREE.targets(parts[part])).all() for part in parts)
    assert len({one.path for some in dealt.values() for one in some}) == 75
    assert {one.path for one in dealt["test"]} != {one.path for one in parts["test"]}
