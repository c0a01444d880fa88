"""Training from Python objects, with each kind of choice. A tiny backbone keeps it quick."""

from dataclasses import replace

import numpy as np
import pytest
from training.clinic import photograph, write_clinic

from fundus_edge import Case, Screener, export, from_bgr, load_bundle, read_cases, train
from fundus_runtime.errors import DataError, RunError
from fundus_training.framework import tf
from fundus_training.models.backbones import BACKBONES, Backbone
from fundus_training.recipes import default

TINY = {"backbone": "tiny", "size": 64, "match_eyes": False}


def tiny(net, x):
    for stage in range(3):
        yield (x := net.conv(x, f"conv{stage}", 16, 3, 2))


@pytest.fixture(autouse=True)
def one_table_entry(monkeypatch):
    monkeypatch.setitem(BACKBONES, "tiny", Backbone(tiny, stages=3))


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    return write_clinic(tmp_path_factory.mktemp("data") / "clinic", 32)


@pytest.fixture(scope="module")
def cases(clinic):
    return [
        replace(case, masks={}) for case in sorted(read_cases(clinic), key=lambda case: int(case.path.stem))
    ]


def test_your_own_cases_split_backbone_filter_loss_and_callback_end_in_an_int8_bundle(cases, tmp_path):
    def squared(targets, logits):
        return (targets - tf.sigmoid(logits)) ** 2

    parts, seen = {"train": cases[:20], "val": cases[20:26], "test": cases[26:]}, []
    options = {"loss": squared, "callback": seen.append, "learning_rate": 0.01, "steps": np.int64(120)}
    run = train(parts, tmp_path / "run", preprocess="clahe_lab", augment=["flips"], **options, **TINY)
    assert [[c.path for c in some] for some in run.parts.values()] == [
        [c.path for c in s] for s in parts.values()
    ]
    assert max(step.learning_rate for step in seen) == pytest.approx(0.01, rel=0.05)
    assert seen[0].steps == 120 and seen[0].loss < 0.45  # cross-entropy would start near 0.7
    assert run.metrics["test"]["findings"]["scar"]["auc"]["value"] == 1
    assert run.model().output_shape["scores"] == (None, 1)

    export(run, tmp_path / "tiny.fundus", steps=10)
    network = load_bundle(tmp_path / "tiny.fundus").manifest.network("own_field")
    assert (network.steps, network.precision) == (("clahe_lab",), "int8")
    for backend in ("litert", "onnx"):
        screener = Screener(tmp_path / "tiny.fundus", backend)
        results = [screener.screen(from_bgr(photograph(seed, seed % 2)[0])) for seed in (100, 101)]
        assert [result.findings["scar"].positive for result in results] == [False, True]


def test_official_folders_keep_their_split(cases, tmp_path):
    for number, case in enumerate(cases):
        part = "train" if number < 20 else "val" if number < 26 else "test"
        folder = tmp_path / "set" / part / ("glaucoma" if case.labels["scar"] else "normal")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / case.path.name).write_bytes(case.path.read_bytes())
    run = train(tmp_path / "set", tmp_path / "run", steps=2, sampler="smote-tomek", loss="focal", **TINY)
    assert run.metrics["photographs"] == {"train": 20, "validation": 6, "test": 6}
    assert {case.path.parents[1].name for case in run.parts["validation"]} == {"val"}
    assert run.metrics["comparison"]["measures"][0]["title"] == "glaucoma: AUC"


def test_an_unfit_photograph_is_no_example_and_may_show_nothing(cases, tmp_path):
    import cv2

    cv2.imwrite(str(tmp_path / "black.png"), np.zeros((300, 300, 3), np.uint8))
    black = Case(tmp_path / "black.png", "black.png", "clinic", "x", gradable=False)
    unfit = [replace(case, labels={"scar": True, "rare": True}, gradable=False) for case in cases[:8:2]]
    parts = {"train": [*unfit, *cases[8:24], black], "validation": cases[24:]}
    run = train(parts, tmp_path / "run", steps=2, **TINY)
    assert run.plan.specs[0].scores == ("scar",) and run.metrics["comparison"]["verdict"] == "unknown"
    draw, random = default.draw(run, run.plan.specs[0], run.fold), np.random.default_rng(0)
    assert not any("rare" in draw(random, 64).labels for _ in range(60))
    export(run, tmp_path / "untested.fundus", method="float32")


def test_a_card_says_when_training_changed_nothing(cases, tmp_path):
    run = train(cases, tmp_path / "run", steps=3, learning_rate=1.0, optimiser="sgd", **TINY)
    export(run, tmp_path / "same.fundus", method="float32")
    assert "keeps them unchanged" in load_bundle(tmp_path / "same.fundus").manifest.card["method"]


def test_cross_validation_holds_out_each_fold_and_camera(cases, tmp_path):
    run = train(cases, tmp_path / "run", steps=2, folds=2, by_camera=True, **TINY)
    metrics, held = run.metrics, len(run.parts["train"]) + len(run.parts["validation"])
    assert list(metrics["cameras"]["each"]) == ["a", "b"] and list(metrics["folds"]["each"]) == ["1", "2"]
    assert metrics["folds"]["pooled"]["photographs"] == metrics["cameras"]["pooled"]["photographs"] == held


def test_masks_alone_go_beside_the_built_in_findings(clinic, tmp_path):
    rows = [f"{clinic}/images/{number}.jpg,{clinic}/masks/{number}.png" for number in range(1, 32, 2)]
    (tmp_path / "outlines.csv").write_text("\n".join(["image,mask", *rows]))
    with pytest.raises(DataError, match="clear everybody"):
        train(tmp_path / "outlines.csv", tmp_path / "run", only=True, **TINY)
    options = {"learning_rate": 0.01, "steps": 100, "augment": "flips", "mask_loss": "jaccard"}
    export(
        train(tmp_path / "outlines.csv", tmp_path / "run", **options, **TINY),
        tmp_path / "m.fundus",
        method="float32",
    )
    pixels, drawn = photograph(1001, scarred=True)
    result = Screener(tmp_path / "m.fundus").screen(from_bgr(pixels))
    assert result.findings == Screener().screen(from_bgr(pixels)).findings
    assert result.mask("lesion")[drawn > 0].mean() > 0.7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": "bultin"}, "Did you mean 'builtin'"),
        ({"start": "."}, "Only the builtin recipe"),
        ({"learningrate": 0.1}, "Did you mean 'learning_rate'"),
        ({"learning_rate": "0.1"}, "learning_rate: .*number"),
        ({"loss": "dice"}, "loss: 'dice'.*focal"),
        ({"preprocess": ["sharpen"]}, "preprocess: 'sharpen'"),
        ({"budget": 0}, "budget"),
        ({"folds": 30}, "too few patients"),
        ({"paper_split": True}, "do not apply"),
        ({"recipe": "builtin", "only": True}, "its own choices"),
    ],
)
def test_a_wrong_option_is_named_before_anything_is_trained(cases, tmp_path, options, message):
    with pytest.raises((RunError, DataError), match=message):
        train(cases, tmp_path / "run", match_eyes=False, size=64, **options)
    assert not (tmp_path / "run" / "run.json").exists()


def test_wrong_data_is_named(clinic, cases, tmp_path):
    (tmp_path / "empty.jpg").write_bytes(b"")
    for data, message in [
        ({"training set": cases}, "not 'training set'"),
        ([replace(cases[0], labels={"scar": 2}), *cases[1:]], "True or False"),
        ([*cases, cases[0]], "several cases"),
        ([replace(case, group="one") for case in cases], "only 1 different eyes"),
        ([replace(case, labels={"glare": case.labels["scar"]}) for case in cases], "'glare'"),
        ([replace(cases[0], path=tmp_path / "empty.jpg"), *cases[1:]], r"empty\.jpg"),
        ([replace(cases[0], path=tmp_path / "gone.jpg"), *cases[1:]], r"gone\.jpg"),
    ]:
        with pytest.raises(DataError, match=message):
            train(data, tmp_path / "run", **TINY)
