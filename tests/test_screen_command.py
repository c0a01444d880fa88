import csv
import io
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import pytest
from click.testing import CliRunner
from evaluation.made_up import steady_bundle

from fundus_edge.cli import main
from fundus_runtime.builtin import SAMPLE_PHOTOGRAPH
from fundus_runtime.bundle import save_bundle
from fundus_runtime.decision import ADVICE, NOTICE, SYMPTOMS
from fundus_runtime.manifest import Readout, Signal
from fundus_runtime.screener import Screener


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def copy_sample(*names):
    for name in names:
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy(SAMPLE_PHOTOGRAPH, name)


def screen(*arguments):
    return CliRunner().invoke(main, ["screen", *arguments], catch_exceptions=False)


def records(outcome):
    return [json.loads(line) for line in outcome.stdout.splitlines()]


def test_a_line_is_what_python_returns():
    outcome = screen("--sample", "--format", "jsonl", "--eye", "OS", "--inverted")
    assert outcome.exit_code == 0
    assert records(outcome) == [Screener().screen(SAMPLE_PHOTOGRAPH, eye="left", inverted=True).to_dict()]


def test_the_batch_goes_on_after_an_error_and_exits_with_one():
    copy_sample("eyes/b.jpg")
    Path("eyes/a.jpg").write_bytes(SAMPLE_PHOTOGRAPH.read_bytes()[:9000])
    outcome = screen("missing.jpg", "eyes", "--format", "jsonl", "--overlays", "out")
    assert outcome.exit_code == 1
    found = [(row["source"], row["decision"] == "error", row["files"]) for row in records(outcome)]
    assert found == [
        ("missing.jpg", True, []),
        ("eyes/a.jpg", True, []),
        ("eyes/b.jpg", False, ["out/b.overlay.jpg"]),
    ]


def test_nothing_to_screen_is_a_failure():
    assert screen().exit_code == 2
    outcome = screen(".")
    assert (outcome.exit_code, "no photographs" in outcome.output) == (1, True)


def test_the_table_gives_the_evidence_for_a_referral():
    save_bundle(bundle := steady_bundle(9), "model.fundus")
    table = screen("--sample", "--model", "model.fundus").stdout
    named = next(finding for finding in bundle.manifest.findings if not finding.catch_all)
    assert f"Signs of {named.words} (probability 1.00, threshold 0.50)" in table
    assert (NOTICE in table, "No cleared" in table) == (True, False)


def test_a_cleared_eye_gets_its_side_its_advice_and_only_what_is_ruled_out():
    def steady(name, role, logit, **fields):
        return Signal(name, role, (Readout({score: 0.0}, logit),), **fields)

    bundle = steady_bundle()
    [score] = bundle.manifest.signals[0].readouts[0].weights
    signals = (
        *(signal for signal in bundle.manifest.signals if signal.role in ("retina", "defect")),
        steady("right_eye", "side", 9, threshold=0.9),
        steady("sharp", "finding", -9, sensitivity=0.9),
        steady("blunt", "finding", -9, sensitivity=0.3),
        steady("retinopathy", "finding", -9, sensitivity=0.9, label="dr_grade>=2"),
        steady("dr_grade>=1", "detail", 9),
    )
    save_bundle(replace(bundle, manifest=replace(bundle.manifest, signals=signals, masks=())), "model.fundus")
    table = screen("--sample", "--model", "model.fundus").stdout
    for part in ("right", ADVICE["mild_dr"], "shows signs of: sharp.", SYMPTOMS):
        assert part in table
    [row] = csv.DictReader(
        io.StringIO(screen("--sample", "--model", "model.fundus", "--format", "csv").stdout)
    )
    assert (row["eye_seen"], row["advice"], row["ruled_out"]) == ("right", "mild_dr", "sharp")


def test_csv_has_the_same_columns_for_every_decision():
    copy_sample("=1+1.jpg")
    good, bad = csv.DictReader(io.StringIO(screen("=1+1.jpg", "missing.jpg", "--format", "csv").stdout))
    assert (good["source"], bad["decision"], bad["notice"]) == ("'=1+1.jpg", "error", NOTICE)
    for name, answer in Screener().screen(SAMPLE_PHOTOGRAPH).findings.items():
        assert (float(good[f"{name}_probability"]), bad[f"{name}_probability"]) == (answer.probability, "")


def test_a_semicolon_in_a_name_starts_no_formula():
    copy_sample("a;=1+1.jpg")
    output = screen("a;=1+1.jpg", "b;=2.jpg", "--format", "csv", "--overlays", "out").stdout
    assert [row["source"] for row in csv.DictReader(io.StringIO(output))] == ["a;=1+1.jpg", "b;=2.jpg"]
    assert not any(
        cell.startswith("=") for row in csv.reader(io.StringIO(output), delimiter=";") for cell in row
    )


def test_saved_pictures_replace_nothing_and_are_not_screened_again():
    copy_sample("a/eye.jpg", "b/eye.jpg")
    Path("eye.overlay.jpg").write_text("mine")
    save_bundle(steady_bundle(), "model.fundus")
    arguments = (".", "--model", "model.fundus", "--format", "jsonl", "--overlays", ".", "--masks", "masks")
    rows = [*records(screen(*arguments)), *records(screen(*arguments))]
    assert [row["files"][0] for row in rows] == [f"eye-{number}.overlay.jpg" for number in (2, 3, 4, 5)]
    assert Path("eye.overlay.jpg").read_text() == "mine"
    assert cv2.imread(rows[0]["files"][1]).shape == cv2.imread(str(SAMPLE_PHOTOGRAPH)).shape


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.parametrize(("form", "encoding"), [("table", "utf-8"), ("csv", "cp1252"), ("jsonl", "ascii")])
def test_odd_file_names_stay_text(form, encoding):
    names = ["[red]\x1b[2J\n.jpg", os.fsdecode(b"caf\xe9.jpg"), "眼" * 83 + ".jpg"]
    copy_sample(*names)
    command = [
        sys.executable,
        "-c",
        "from fundus_edge.cli import main; main()",
        "screen",
        ".",
        "--overlays",
        "out",
    ]
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    output = subprocess.run(
        [*command, "--format", form], env=environment, capture_output=True, check=True
    ).stdout
    assert b"[red]" in output
    assert b"\x1b" not in output
    assert len(list(Path("out").iterdir())) == 3
