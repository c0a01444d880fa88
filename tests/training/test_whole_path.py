"""Train, get killed, resume, quantize, export and screen."""

import json
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from training.clinic import photograph, write_clinic

from fundus_converters.parity import ParityError
from fundus_edge import SAMPLE_PHOTOGRAPH, Screener, export, from_bgr, load_bundle, open_run, train
from fundus_edge.cli import main
from fundus_runtime.backends.onnx import OnnxSession
from fundus_runtime.errors import FundusError, RunError
from fundus_runtime.evaluation.seen import fingerprint


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    return write_clinic(tmp_path_factory.mktemp("data") / "clinic")


@pytest.fixture(scope="module")
def printed():
    return {}


@pytest.fixture(scope="module")
def run(clinic, tmp_path_factory, printed):
    folder = tmp_path_factory.mktemp("runs") / "run"
    arguments = [
        "train",
        str(clinic),
        "--out",
        str(folder),
        "--size",
        "96",
        "--budget",
        "0.7",
        "--no-match-eyes",
    ]
    command = [sys.executable, "-c", "from fundus_edge.cli import main; main()", *arguments]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    while not list(folder.glob("work/*.checkpoint")):
        assert process.poll() is None
        time.sleep(0.1)
    process.kill()
    printed["start"] = process.communicate()[1]
    with pytest.raises(RunError, match="not finished"):
        export(folder, folder / "early.fundus")
    resumed = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert resumed.exit_code == 0 and "Resuming" in resumed.stderr
    printed["train"] = resumed.stdout
    return open_run(folder)


@pytest.fixture(scope="module")
def bundle(run, printed):
    path = run.folder.parent / "scars.fundus"
    arguments = ["export", str(run.folder), "--out", str(path), "--steps", "10"]
    exported = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert exported.exit_code == 0, exported.output
    printed["export"] = " ".join(exported.stdout.split())
    return path


@pytest.mark.parametrize("backend", ["litert", "onnx"])
def test_the_exported_model_has_learned_the_scars(bundle, backend):
    screener, overlaps = Screener(bundle, backend), []
    for seed in range(1000, 1012):
        pixels, mask = photograph(seed, scarred=seed % 2)
        result = screener.screen(from_bgr(pixels))
        assert result.findings["scar"].positive == seed % 2
        found, drawn = result.mask("scar"), mask > 0
        if seed % 2:
            overlaps.append(2 * (found & drawn).sum() / (found.sum() + drawn.sum()))
        else:
            assert not found.any()
    assert np.mean(overlaps) > 0.8


def test_it_keeps_all_that_the_built_in_model_finds(bundle, printed):
    from skimage.data import coffee

    ours, builtin = Screener(bundle), Screener()
    for photo in (SAMPLE_PHOTOGRAPH, *(from_bgr(photograph(seed, True)[0]) for seed in range(3))):
        new, old = ours.screen(photo), builtin.screen(photo)
        assert old.findings and {name: new.findings[name] for name in old.findings} == old.findings
        assert (new.grades, new.cup_disc_ratio) == (old.grades, old.cup_disc_ratio)
        assert new.regions.keys() > old.regions.keys()
    assert (ours.screen(coffee()).decision, dict(ours.screen(coffee()).findings)) == ("retake", {})
    assert (
        "It keeps these built-in findings:" in printed["export"] and "does not look" not in printed["export"]
    )


def test_the_card_states_its_origin(run, bundle):
    card, builtin = load_bundle(bundle).manifest.card, load_bundle().manifest.card
    assert {*builtin["trained_on"], fingerprint(run.parts["train"][0].path)} <= set(card["trained_on"])
    assert fingerprint(run.parts["test"][0].path) not in card["trained_on"]
    credits = {(entry.get("credit"), entry.get("terms")) for entry in card["data"]}
    assert {(entry["credit"], entry["terms"]) for entry in builtin["data"]} < credits
    assert "built-in model's weights. It has the weights of step" in card["method"]


def test_the_cards_figures_are_those_of_evaluate(run, bundle):
    from fundus_edge import evaluate

    measured = evaluate(list(run.parts["test"]), bundle, backend="litert").summary
    carded = load_bundle(bundle).manifest.card["evaluation"]
    assert [carded[key] for key in ("findings", "masks")] == [measured[key] for key in ("findings", "masks")]


def test_both_commands_end_with_the_comparison_and_tensorflow_says_nothing(run, bundle, printed):
    assert "Built-in against new" in printed["train"] and "scar: AUC" in printed["train"]
    assert "Sensitivity (diseased, referred)" in printed["export"]
    assert printed["start"].startswith(("Decoding", "Photographs")) and "0000 " not in printed["start"]
    assert (run.folder / "report.html").read_text().count("<polyline") == 2


def test_the_parity_report_compares_every_variant(run, bundle):
    report = json.loads((run.folder / "parity-qat.json").read_text())
    assert report["passed"] and report["outside_xnnpack"] == {"own_field": []}
    assert {row["output"] for row in report["rows"]} >= {"scar", "scar mask"}
    assert set(report["rows"][0]["values"]) == {"float", "post-training", "qat", "qat (ONNX)"}


def test_onnxruntime_runs_every_convolution_in_int8(bundle):
    operators = {name for name, _ in OnnxSession(load_bundle(bundle).network("own_field", "onnx"), 1).trace()}
    assert "QLinearConv" in operators and not {"Conv", "Pad"} & operators


def test_float16_is_an_option(run, bundle, tmp_path):
    assert export(run, tmp_path / "half.fundus", method="float16").rows[0].output == "scar"
    screener = Screener(tmp_path / "half.fundus")
    assert screener.manifest.network("own_field").precision == "float16"
    assert screener.screen(from_bgr(photograph(1001, scarred=True)[0])).findings["scar"].positive


def test_a_network_that_strays_is_refused(run, bundle, tmp_path):
    from tensorflow.lite.tools import flatbuffer_utils

    copy = replace(run, folder=shutil.copytree(run.folder, tmp_path / "run"))
    (converted,) = copy.folder.glob("export/*.qat-*.tflite")
    model = flatbuffer_utils.read_model(str(converted))
    largest = max(model.buffers, key=lambda buffer: 0 if buffer.data is None else len(buffer.data))
    largest.data = np.zeros_like(largest.data)
    flatbuffer_utils.write_model(model, str(converted))
    with pytest.raises(ParityError, match="scar"):
        export(copy, tmp_path / "bad.fundus", steps=10)
    assert not (tmp_path / "bad.fundus").exists()
    assert not json.loads((copy.folder / "parity-qat.json").read_text())["passed"]


def test_patients_stay_on_one_side_and_metrics_are_written(run):
    groups = [{case.group for case in cases} for cases in run.parts.values()]
    assert sum(map(len, groups)) == len(set.union(*groups)) == 48
    assert run.metrics["validation"]["findings"]["scar"]["auc"]["value"] > 0.9
    losses = [point["loss"] for point in run.metrics["history"]["own_field"] if "loss" in point]
    assert losses[-1] < losses[0] / 2


def test_nothing_is_overwritten_unasked(clinic, run, bundle, tmp_path):
    with pytest.raises(RunError, match="finished run"):
        train(clinic, run.folder, size=96, budget=0.7, match_eyes=False)
    with pytest.raises(RunError, match=r"other settings \(seed, learning_rate\)"):
        train(clinic, run.folder, size=96, budget=0.7, match_eyes=False, seed=1, learning_rate=0.1)
    with pytest.raises(FundusError, match="exists"):
        export(run, bundle)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(RunError, match="is not a run"):
        train(clinic, tmp_path)


def test_disc_crops_train_a_model_for_crops_and_whole_photographs(shared_data, tmp_path):
    run = train(shared_data / "drishti_crops", tmp_path / "run", budget=0.1, match_eyes=False, only=True)
    export(run, tmp_path / "discs.fundus", method="float32")
    screener = Screener(tmp_path / "discs.fundus")
    crop = run.parts["test"][0].path
    for result in (screener.screen(crop), screener.screen_disc(crop), screener.screen(SAMPLE_PHOTOGRAPH)):
        assert list(result.findings) == ["glaucoma"] and 0.2 < result.cup_disc_ratio < 1
