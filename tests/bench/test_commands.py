import json
import shutil
from copy import deepcopy
from dataclasses import asdict
from pathlib import Path

import cv2
import numpy as np
import pytest
from backends.graphs import onnx_model, onnx_relu, tflite_chain
from click.testing import CliRunner
from onnx import helper

from fundus_runtime.bench.cli import OVER_LIMIT, main
from fundus_runtime.bench.measure import measure_here
from fundus_runtime.bench.measurement import load_measurements
from fundus_runtime.bench.plan import Rule, Trial, choose_cases, sweep
from fundus_runtime.builtin import BUILTIN_BUNDLE, SAMPLE_PHOTOGRAPH
from fundus_runtime.errors import BackendError, DataError
from fundus_runtime.screener import Screener

BRIEF = ["--queries", "4", "--seconds", "0"]


def bench(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def said(*arguments):
    return " ".join(bench(*arguments).output.split())


def here(model=BUILTIN_BUNDLE, backend="litert", **settings):
    threads = cv2.getNumThreads()
    try:
        return measure_here(Trial(model, backend, **{"rule": Rule(2, 0)} | settings))
    finally:
        cv2.setNumThreads(threads)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A real run of the built-in model, started by a process that holds 400 MB."""
    path = tmp_path_factory.mktemp("run") / "R.json"
    ballast = np.ones(400_000_000, np.uint8)
    done = bench("run", *BRIEF, "--model", "builtin", "--out", path, "--budget-ms", 60_000)
    del ballast
    assert done.exit_code == 0, done.output
    assert "end to end" in done.output
    return json.loads(path.read_text())


@pytest.fixture
def saved(tmp_path, stored):
    """Saves that run under a name, with its latency scaled and other keys replaced."""

    def save(name, slower=1.0, **changes):
        run = deepcopy(stored) | {"contention": {}} | changes
        run["latency_ms"]["intervals"] = {}
        run["latency_ms"] |= {
            key: 10 * slower * factor for key, factor in (("p50", 1), ("p90", 2), ("p99", 3))
        }
        (tmp_path / name).write_text(json.dumps(run))
        return tmp_path / name

    return save


@pytest.fixture
def network(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return save


def test_a_run_reports_every_stage_and_they_add_up(stored):
    latency, stages = stored["latency_ms"], stored["stages_ms"]
    assert 0 < latency["p50"] <= latency["p90"] <= latency["p99"]
    assert list(stages)[:5] == ["read", "decode", "field", "preprocess", "network:fundus"]
    assert list(stages)[-1] == "postprocess"
    assert sum(stage["mean"] for stage in stages.values()) == pytest.approx(latency["mean"], rel=0.2)
    assert (latency["count"], stored["single_stream"], stored["accuracy"]) == (4, False, {})
    assert stored["networks"]["fundus"] == {"accelerator": "XNNPACK", "fallback_operators": {}}
    assert stored["all_cores"]["at_once"] == stored["device"]["cores"]
    assert stored["all_cores"]["per_second"] > 0
    assert stored["model"]["file_bytes"] == BUILTIN_BUNDLE.stat().st_size


def test_peak_memory_is_the_runs_own(stored):
    assert 30 < stored["peak_memory_mb"] < 400


def test_a_run_lasts_until_both_minimums_are_met(network):
    model = network("a.onnx", onnx_relu((1, 5)))
    assert here(model, "onnx", rule=Rule(1, 0.05)).seconds >= 0.05
    assert here(model, "onnx", rule=Rule(300, 0)).latency_ms.count == 300


def test_a_sweep_keeps_every_run_and_the_budget_sets_the_status(network, tmp_path):
    lite, onnx = (
        network("a.tflite", tflite_chain(["RELU", "LOG_SOFTMAX"])),
        network("b.onnx", onnx_relu((1, 5))),
    )
    out = tmp_path / "new" / "R.json"
    done = bench("run", *BRIEF, "--model", lite, "--model", onnx, "--out", out, "--budget-ms", 0)
    assert done.exit_code == OVER_LIMIT
    assert "fell back: 1 LOG_SOFTMAX" in done.output
    whole = json.loads(out.read_text())
    assert [run["backend"] for run in whole["sweep"]] == ["litert", "onnx"]
    assert whole["latency_ms"] == whole["sweep"][0]["latency_ms"]
    assert "different models (a.tflite, litert against b.onnx, onnx)" in said("compare", out)


def test_a_sweep_pairs_models_with_the_backends_that_can_run_them(network):
    lite = network("no suffix", tflite_chain(["RELU"]))
    trials = sweep(Trial(), [lite, BUILTIN_BUNDLE], ["auto", "litert", "onnx"], [1, 2])
    pairs = [(lite, "litert"), (BUILTIN_BUNDLE, "litert"), (BUILTIN_BUNDLE, "onnx")]
    assert [(t.model, t.backend, t.threads) for t in trials] == [(*p, n) for p in pairs for n in (1, 2)]
    for backends in (["onnx"], ["litert", "onnx"]):
        with pytest.raises(BackendError, match="onnx can"):
            sweep(Trial(), [lite], backends, [1])


@pytest.mark.parametrize(
    ("shape", "given", "fed"),
    [
        (("n", 3, "h", "w"), (), "1×3×224×224"),
        (("n", "h", "w", 1), [(2, 40, 30, 1)], "2×40×30×1"),
        ((1, 3, 16, 24), (), "1×3×16×24"),
    ],
)
def test_a_bare_network_gets_photographs_in_its_own_layout(network, shape, given, fed):
    run = here(network("a.onnx", onnx_relu(shape)), "onnx", shapes=given)
    assert run.model.inputs == [f"float32 {fed}"]
    assert list(run.stages_ms) == ["read", "decode", "preprocess", "network"]


def test_a_bare_network_with_other_inputs_gets_numbers(network):
    nodes = [helper.make_node("Gather", ["table", "index"], ["scores"])]
    model = network("a.onnx", onnx_model(nodes, {"table": (np.float32, (2, 9)), "index": (np.int64, ())}))
    run = here(model, "onnx")
    assert (list(run.stages_ms), run.photographs.count) == (["network"], 0)
    with pytest.raises(DataError, match="does not take one picture"):
        here(model, "onnx", cases=choose_cases(SAMPLE_PHOTOGRAPH, 1))


def test_labels_give_accuracy_and_unreadable_files_are_counted(tmp_path):
    for name in ("normal/a.jpg", "normal/b.jpg", "glaucoma/c.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(SAMPLE_PHOTOGRAPH, tmp_path / name)
    (tmp_path / "normal/Jane Doe.jpg").write_bytes(b"\xff\xd8\xff")
    run = here(cases=choose_cases(tmp_path, 10), rule=Rule(4, 0))
    decision = Screener().screen(SAMPLE_PHOTOGRAPH).decision
    assert (run.photographs.count, run.photographs.unreadable, run.latency_ms.count) == (3, 1, 6)
    assert run.photographs.decisions == {decision: 3}
    cleared, referred = run.accuracy["normal cleared"], run.accuracy["diseased referred"]
    assert (cleared.value, cleared.n, referred.value) == (decision == "no_referral", 2, decision == "refer")
    assert run.accuracy["AUC glaucoma"].value == 0.5
    assert "Jane" not in repr(run)


def test_the_choice_of_photographs_does_not_depend_on_where_they_lie(tmp_path):
    for folder in ("here", "there/too"):
        (tmp_path / folder).mkdir(parents=True)
        for index in range(9):
            (tmp_path / folder / f"{index}.jpg").symlink_to(SAMPLE_PHOTOGRAPH)
    first, second = (
        [case.path.name for case in choose_cases(tmp_path / f, 4)] for f in ("here", "there/too")
    )
    assert first == second
    assert len(set(first)) == 4


def test_bad_input_is_a_clear_error(network, tmp_path):
    (tmp_path / "empty").mkdir()
    kept = network("kept.json", b"mine")
    for arguments, words in [
        (["--images", tmp_path / "empty"], "no photographs"),
        (["--model", network("a.tflite", b"text")], "damaged"),
        (["--out", kept], "--overwrite"),
        (["--backend", "npu"], "no backend named"),
        (["--threads", "1,0"], "--threads"),
        (["--budget-ms", "nan"], "--budget-ms"),
        (["--quick", "--sustained"], "not both"),
        (["--model", "nowhere.fundus"], "does not exist"),
        (["--labels", "normal,amd"], "needs --images"),
        (["--scale", "-1..1"], "A bundle needs neither"),
        (["--batch", "4"], "Only ONNX"),
    ]:
        done = bench("run", *BRIEF, *arguments)
        assert done.exit_code in (1, 2)
        assert words in done.output
    assert kept.read_bytes() == b"mine"


def test_like_runs_compare_without_a_warning_and_others_with_one(saved, stored):
    first, second = saved("a.json", label="Pi"), saved("b.json", label="Jetson")
    output = bench("compare", first, second).output
    assert "Pi" in output
    assert "Jetson" in output
    assert "Warning" not in output
    other = saved(
        "c.json",
        label="phone",
        photographs=stored["photographs"] | {"checksum": "0"},
        throttling=["under-voltage"],
    )
    output = said("compare", first, second, other)
    assert "different photographs (Pi and Jetson against phone)" in output
    assert "phone did not keep its pace: under-voltage" in output


@pytest.mark.parametrize(
    ("slower", "limit", "status"),
    [
        (1.09, ["--max-regression", 10], 0),
        (1.11, ["--max-regression", 10], OVER_LIMIT),
        (0.5, ["--max-regression", 0], 0),
        (1, ["--budget-ms", 20], 0),
        (1.01, ["--budget-ms", 20], OVER_LIMIT),
    ],
)
def test_limits_set_the_exit_status(saved, slower, limit, status):
    assert bench("compare", saved("a.json"), saved("b.json", slower), *limit).exit_code == status


def test_a_regression_is_judged_against_the_matching_run_of_a_sweep(saved):
    runs = [json.loads(saved("a.json", 1 / n, threads=n).read_text()) for n in (1, 2)]
    baseline = saved("sweep.json", sweep=runs)
    for threads, status in ((1, 0), (2, OVER_LIMIT), (4, 1)):
        later = saved("b.json", 0.9, threads=threads)
        assert bench("compare", baseline, later, "--max-regression", 10).exit_code == status


def test_the_page_has_charts_and_keeps_labels_as_text(saved, stored, tmp_path):
    hot = [
        stored["timeline"][0] | {"seconds": n, "temperature_c": 70 + n, "flags": ["<b>"]} for n in range(5)
    ]
    result = saved("a.json", label="<script>\x1b[2J", timeline=hot)
    done = bench("compare", result, "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert page.count("<figure") == 4
    assert "&lt;script&gt;" in page
    assert not any(part in page for part in ("<script", "<b>", "http"))
    assert "\x1b" not in done.output + page


@pytest.mark.parametrize("content", [b"", b"[]", b"{}", b"\xff\xfe\0", b'{"format": 2}', b"[" * 100_000])
def test_a_file_that_is_no_result_is_named(network, content):
    done = bench("compare", network("other.json", content))
    assert done.exit_code == 1
    assert "other.json" in done.output


@pytest.mark.parametrize("wrong", [None, "text", float("nan"), [[]], {"p50": []}])
def test_a_wrong_value_anywhere_never_gives_a_traceback(stored, network, tmp_path, wrong):
    for key in stored:
        path = network("wrong.json", json.dumps(stored | {key: wrong}).encode())
        done = bench("compare", path, "--html", tmp_path / "page.html", "--overwrite")
        assert done.exit_code == 1 if key in ("latency_ms", "threads") else done.exit_code in (0, 1)


def test_compare_names_the_faster_run_its_ratio_and_the_cause(saved, stored):
    stages = deepcopy(stored["stages_ms"])
    stages["decode"]["mean"] += 500
    pi = saved("a.json", 4, label="Pi 4", stages_ms=stages, all_cores={"per_second": 900, "at_once": 4})
    output = said("compare", pi, saved("b.json", label="Jetson"))
    assert output.startswith("Jetson is 4.0 times as fast as Pi 4: a median of 10.0 ms against 40.0.")
    for part in ("widest gap is in decode", "On Jetson, a query spends", "Pi 4 gets through the most"):
        assert part in output
    assert "Latency, ms Pi 4 Jetson p50" in output
    assert said("compare", saved("before.json"), saved("after.json", 1.02)).startswith(
        "before and after cannot be told apart"
    )


def test_a_busy_machine_decides_no_ranking(saved):
    idle = saved("a.json", backend="onnx")
    for slower, words in ((1.5, "onnx and litert cannot be ranked"), (3, "onnx is 3.0 times as fast")):
        output = said("compare", idle, saved("b.json", slower, contention={"waiting": 0.5}))
        assert output.startswith(words)
        assert "litert was measured on a busy machine: it waited for a core 50% of the time" in output


def test_a_result_of_the_first_release_opens_whole(tmp_path):
    path = Path(__file__).with_name("result_1.json")
    for run, written in zip(load_measurements(path), json.loads(path.read_text())["sweep"], strict=True):
        assert json.loads(json.dumps({key: asdict(run)[key] for key in written})) == written
    assert "Latency, ms litert onnx p50 167" in said("compare", path, "--html", tmp_path / "page.html")


def test_the_manuals_smallest_result_compares_with_a_whole_one(saved, network, tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "edge-bench.md").read_text("utf-8")
    phone = network("phone.json", manual.split("```json")[1].split("```")[0].encode())
    assert "end to end 180" in said("compare", phone, "--html", tmp_path / "alone.html")
    output = said("compare", phone, saved("b.json"), "--html", tmp_path / "both.html")
    assert "18.0 times as fast" in output
    assert "Warning" not in output


def test_batches_give_the_answers_of_single_pictures_or_are_left_out(network):
    assert here(backend="onnx", batch=2).batched.at_once == 2
    mixing = [helper.make_node("Softmax", ["pixels"], ["scores"], axis=0)]
    run = here(network("a.onnx", onnx_model(mixing, {"pixels": (np.float32, (1, 5))})), "onnx", batch=4)
    assert run.batched is None
    assert "other answers in a batch" in run.warnings[0]


def test_a_bare_classifier_gets_its_accuracy(network, tmp_path):
    """Its second output is the brightness, which passes its first only where pixels run from 0 to 1."""
    for number, shade in enumerate((40, 90, 140, 120, 200, 250)):
        (folder := tmp_path / "data" / ("healthy" if number < 3 else "cataract")).mkdir(
            parents=True, exist_ok=True
        )
        cv2.imwrite(str(folder / f"{number}.png"), np.full((64, 64, 3), shade, np.uint8))
    nodes = [
        helper.make_node("ReduceMean", ["pixels"], ["mean"], axes=[1, 2], keepdims=0),
        helper.make_node("Gemm", ["mean", "weights", "bias"], ["scores"]),
    ]
    constants = {"weights": np.float32([[0, 1], [0, 0], [0, 0]]), "bias": np.float32([0.4, 0])}
    model = network("a.onnx", onnx_model(nodes, {"pixels": (np.float32, (1, 8, 8, 3))}, constants))
    cases = choose_cases(tmp_path / "data", 10)

    def accuracy(labels, scale="0..1"):
        run = here(model, "onnx", cases=cases, labels=labels.split(","), scale=scale)
        return {name: estimate.value for name, estimate in run.accuracy.items()}

    assert accuracy("Normal,Cataract") == {
        "diseased referred": 1,
        "normal cleared": 0.6667,
        "AUC cataract": 0.8889,
    }
    assert accuracy("normal,cataract", "0..255")["normal cleared"] == 0
    assert accuracy("amd,cataract", "imagenet") == {"AUC cataract": 0.8889}
    for labels, scale, words in [
        ("a,b", None, "--scale"),
        ("a", "0..1", "2 values"),
        ("a,b", "0..1", "cataract"),
    ]:
        with pytest.raises((BackendError, DataError), match=words):
            accuracy(labels, scale)
