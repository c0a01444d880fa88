"""Runs that version 0.1.0 wrote. Their MobileNetV2 was cut to three stages, to keep the files small."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from training.clinic import write_clinic

from fundus_edge import SAMPLE_PHOTOGRAPH, Screener, export, open_run, train

OPTIONS = {"size": 64, "budget": 0.4, "match_eyes": False}


@pytest.fixture
def old(tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("runs-0.1.0"), tmp_path / "old")
    write_clinic(folder / "clinic", 24)
    for file in folder.glob("*/run.json"):
        file.write_text(file.read_text().replace("/tmp/old", str(folder)))
    return folder


def test_a_finished_run_opens_and_exports_with_the_built_in_findings(old):
    run = open_run(old / "finished")
    assert run.metrics["photographs"] == {part: len(cases) for part, cases in run.parts.items()}
    outputs = run.model()((np.arange(64 * 64 * 3) % 251).reshape(1, 64, 64, 3).astype("f4"))
    as_released = pytest.approx([-1.5417, -4.0268], abs=1e-3)
    assert [float(outputs["scores"][0, 0]), np.mean(outputs["masks"])] == as_released
    report = export(run, old / "old.fundus", steps=2)
    assert {*report.kept, "scar"} == set(Screener(old / "old.fundus").screen(SAMPLE_PHOTOGRAPH).findings)
    assert not report.dropped


def test_an_unfinished_run_goes_on_from_its_checkpoint(old, monkeypatch):
    monkeypatch.setattr("fundus_training.models.builtin_weights_file", None)  # since replaced, so of no use
    steps = []
    run = train(old / "clinic", old / "unfinished", callback=steps.append, **OPTIONS)
    assert [progress.step for progress in steps] == [*range(31, 61)]
    resumed, finished = run.model(), open_run(old / "finished").model()
    for frozen in ("conv_stem", "blocks.2.2.conv_pwl"):
        for ours, theirs in zip(
            *(model.get_layer(frozen).weights for model in (resumed, finished)), strict=True
        ):
            np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_a_recipe_files_run_resumes_and_gets_its_student_at_export(old):
    assert list(export(old / "teacher", old / "old.fundus", method="float32").distillation) == [
        "teacher",
        "student",
    ]
    (old / "teacher" / "metrics.json").unlink()
    steps = []
    run = train(old / "clinic", old / "teacher", recipe=old / "mine.toml", callback=steps.append, **OPTIONS)
    assert not steps and run.metrics["members"]["small_cnn"]["steps"] == 24
