"""suggest, through the built-in networks."""

import csv
import io
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from evaluation.made_up import paint_cases, steady_bundle

import fundus_edge
from fundus_edge.cli import main
from fundus_runtime.builtin import SAMPLE_PHOTOGRAPH
from fundus_runtime.bundle import load_bundle, save_bundle
from fundus_runtime.data import read_cases
from fundus_runtime.errors import DataError
from fundus_runtime.evaluation.gradient_length import expected_gradient_length
from fundus_runtime.evaluation.seen import fingerprint
from fundus_runtime.evaluation.suggest import finding_length, suggest
from fundus_runtime.manifest import CUP_SIZE, Network, Probe, Readout
from fundus_runtime.reading import score_slopes
from fundus_runtime.result import Result


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    return [str(case.path) for case in paint_cases(tmp_path_factory.mktemp("painted"), "blots", 6)]


def changed(bundle, **fields):
    return replace(bundle, manifest=replace(bundle.manifest, **fields))


def lenient():
    """The built-in findings behind a gate that passes every photograph."""
    steady = steady_bundle()
    gate = [signal for signal in steady.manifest.signals if signal.role in ("retina", "defect")]
    return changed(steady, signals=(*gate, *load_bundle().manifest.findings))


def by_differences(loss, weights):
    """The length of the loss's gradient."""
    steps = 1e-6 * np.eye(weights.size).reshape(-1, *weights.shape)
    return np.linalg.norm([(loss(weights + step) - loss(weights - step)) / 2e-6 for step in steps])


@pytest.mark.parametrize("seed", range(5))
def test_a_softmax_agrees_with_finite_differences(seed):
    random = np.random.default_rng(seed)
    jacobian, weights = random.normal(size=(4, 7)), random.normal(size=7)

    def softmax(weights):
        return np.exp(jacobian @ weights) / np.exp(jacobian @ weights).sum()

    lengths = [by_differences(lambda w, j=j: -np.log(softmax(w)[j]), weights) for j in range(4)]
    found = expected_gradient_length(softmax(weights), jacobian @ jacobian.T)
    assert found == pytest.approx(softmax(weights) @ lengths, rel=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_a_finding_agrees_with_finite_differences(seed):
    random = np.random.default_rng(seed)
    features, weights = random.uniform(0, 1, (3, 3, 5)), random.normal(0, 0.5, (6, 3))
    network = Network("net", "field", 96, ("a", "b"), probes={"c": Probe((0.0,) * 5, 0)})
    readout = Readout({"net/a": 0.7, "net/b": -0.4, "net/c": 1.3}, 0.2)

    def scores(weights):
        maps = features @ weights[:-1] + weights[-1]
        values = maps.mean(axis=(0, 1)) + maps.max(axis=(0, 1)) * (1, 1, 0)
        return dict(zip(readout.weights, values, strict=True))

    def chance(weights):
        return readout.probability(scores(weights))

    expected = chance(weights) * by_differences(lambda w: -np.log(chance(w)), weights)
    expected += (1 - chance(weights)) * by_differences(lambda w: -np.log(1 - chance(w)), weights)
    slopes = score_slopes(network, {"features": features, "maps": features @ weights[:-1, :2]})
    result = Result("refer", (), scores=scores(weights), slopes=slopes)
    assert finding_length(readout, result) == pytest.approx(expected, rel=1e-5)


def test_keeping_slopes_changes_no_score():
    result = fundus_edge.Screener(keep_slopes=True).screen(SAMPLE_PHOTOGRAPH)
    assert result.scores == fundus_edge.Screener().screen(SAMPLE_PHOTOGRAPH).scores
    assert result.slopes.keys() == {name for name in result.scores if not name.endswith(CUP_SIZE)}


def test_the_longest_come_first_on_any_number_of_threads(paths):
    ranked = fundus_edge.suggest(paths, lenient(), threads=1).chosen
    lengths = [one.gradient_length for one in ranked]
    assert len(set(lengths)) == 6 and lengths == sorted(lengths, reverse=True)
    assert suggest(paths[::-1], lenient(), 3, threads=3).chosen == ranked[:3]


def test_only_findings_count_and_the_least_sure_is_named(paths):
    bundle = lenient()
    unsure = bundle.manifest.findings[-1]
    score = next(iter(unsure.readouts[0].weights))
    # The retina signal is as unsure as that finding, and steeper.
    readouts = {"retina": Readout({score: 0.02}, 1.0), "defect": Readout({}, -9.0)}
    signals = [
        replace(signal, readouts=(readouts.get(signal.role, Readout({score: 0.01}, -30.0)),))
        for signal in bundle.manifest.signals[:-1]
    ]
    unsure = replace(unsure, readouts=(Readout({score: 0.01}),))
    bundle = changed(bundle, signals=(*signals, unsure))
    (one,) = suggest(paths[0], bundle).chosen
    assert (one.finding, round(one.probability, 1)) == (unsure.name, 0.5)
    alone = finding_length(
        unsure.readouts[0], fundus_edge.Screener(bundle, keep_slopes=True).screen(paths[0])
    )
    assert one.gradient_length == pytest.approx(alone)


def test_ties_keep_the_order_given(paths):
    for given in (paths[:4], paths[:4][::-1]):
        assert [one.source for one in suggest(given, steady_bundle(), 3).chosen] == given[:3]


def test_what_cannot_teach_is_passed_over(paths, tmp_path):
    for name, path in {"a.jpg": paths[0], "b.jpg": paths[0], "c.jpg": paths[1]}.items():
        shutil.copy(path, tmp_path / name)
    shutil.copy(paths[2], tmp_path / "a.overlay.jpg")
    (tmp_path / "d.jpg").write_bytes(b"no picture")
    cv2.imwrite(str(tmp_path / "e.png"), np.zeros((300, 300, 3), np.uint8))
    cv2.imwrite(str(tmp_path / "f.png"), cv2.resize(cv2.imread(paths[3]), (160, 160)))
    referring = changed(steady_bundle(logit=2.0), card={"trained_on": [fingerprint(Path(paths[1]))]})
    found = suggest(tmp_path, referring)
    assert [Path(one.source).name for one in found.chosen] == ["a.jpg"]
    causes = ["copy", "trained on", "unreadable", "no retina", "ungradable"]
    assert [one.cause for one in found.passed_over] == causes
    assert "a.jpg" in found.passed_over[0].reason and "too small" in found.passed_over[-1].reason
    assert str(found).startswith("Suggested 1 of 6. Passed over: copy 1, trained on 1,")


def test_nothing_to_rank_is_an_error(tmp_path):
    with pytest.raises(DataError, match="no photographs"):
        suggest(tmp_path)
    with pytest.raises(ValueError, match="count"):
        suggest(SAMPLE_PHOTOGRAPH, count=0)


def test_the_command_keeps_names_as_text(paths, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_bundle(lenient(), "model.fundus")
    name = "=1+{x}\x1b[31m.jpg"
    shutil.copy(paths[0], name)

    def run(form, *more):
        return CliRunner().invoke(main, ["suggest", name, *more, "--model", "model.fundus", "--format", form])

    lines = run("jsonl", "gone\x1b.jpg")
    assert lines.exit_code == 1 and r"gone\x1b.jpg (unreadable)" in lines.stderr
    (row,) = map(json.loads, lines.stdout.splitlines())
    assert (row["rank"], row["source"]) == (1, name)
    (cells,) = csv.DictReader(io.StringIO(run("csv").stdout))
    assert cells == {key: str(value) for key, value in row.items()} | {"source": r"'=1+{x}\x1b[31m.jpg"}
    table = run("table")
    assert table.exit_code == 0 and r"=1+{x}\x1b[31m.jpg" in table.stdout and row["finding"] in table.stdout


def test_it_needs_no_training_library():
    script = (
        "import sys, fundus_edge as f; assert f.suggest(f.SAMPLE_PHOTOGRAPH).files == 1;"
        "assert not {'tensorflow', 'sklearn', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_diagnosis_added_to_the_csv_is_the_truth_and_the_models_finding_is_not(
    paths, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(Path(paths[0]).parents[1], "clinic")
    save_bundle(lenient(), "model.fundus")
    arguments = ["suggest", "clinic", "--model", "model.fundus", "--count", "2", "--format", "csv"]
    header, first, second = CliRunner().invoke(main, arguments).stdout.splitlines()
    Path("clinic/to-label.csv").write_text(f"{header}\n{first}\n{second}\n")
    assert {name for case in read_cases(["clinic"]) for name in case.labels} == {"blots"}
    Path("labelled.csv").write_text(f"{header},diagnosis\n{first},normal\n{second},retinal detachment\n")
    cases = read_cases(["labelled.csv"])
    assert sorted(case.labels["retinal_detachment"] for case in cases) == [False, True]
    assert all(case.labels.keys() == {"retinal_detachment"} for case in cases)
