import json
import os
import random
import subprocess
import sys

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from data.read_layouts import confirm
from data.retinas import retina, save

from fundus_edge.cli import main
from fundus_runtime.data.camera_bias import camera_bias
from fundus_runtime.data.check import Conflict, check_data


def run(*arguments):
    return CliRunner().invoke(main, ["data", "check", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    """Four good photographs, and one of every fault."""
    folder = tmp_path_factory.mktemp("clinic")
    for seed in range(4):
        save(folder / f"{seed}.jpg", retina(seed))
    save(folder / "again.jpg", retina(0, gaze=(30, 10)))
    save(folder / "black.jpg", np.zeros((300, 300, 3), np.uint8))
    (folder / "broken.jpg").write_bytes((folder / "0.jpg").read_bytes()[:3000])
    rows = ["image,label", "0.jpg,normal", "1.jpg,normal", "2.jpg,glaucoma", "3.jpg,glaucoma", "3.jpg,normal"]
    rows += ["again.jpg,glaucoma", "black.jpg,normal", "broken.jpg,normal", "absent.jpg,normal"]
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder


def test_every_fault_is_reported(clinic):
    report = check_data([clinic])
    eye = [str(clinic / "0.jpg"), str(clinic / "again.jpg")]
    assert (report.images, report.groups, sum(report.parts.values())) == (7, 5, 6)
    assert (report.labels["glaucoma"].positive, report.labels["glaucoma"].negative) == (3, 3)
    assert report.same_eye == [eye]
    assert report.same_eye_conflicts == [Conflict(["glaucoma", "needs referral"], eye)]
    assert [file.path for file in report.unreadable] == [str(clinic / "broken.jpg")]
    assert report.no_field == [str(clinic / "black.jpg")]
    messages = {problem.kind: problem.message for problem in report.problems}
    assert "absent.jpg" in messages["missing"]
    assert "3.jpg" in messages["conflict"]


def test_standard_output_is_json_alone(clinic):
    result = run(clinic, "--format", "json")
    assert result.exit_code == 0
    report = json.loads(result.stdout)
    assert report["images"] == 7
    assert report["same_eye"] == [[str(clinic / "0.jpg"), str(clinic / "again.jpg")]]


def test_the_text_names_each_faulty_file(clinic):
    result = run(clinic)
    assert result.exit_code == 0
    for name in ("again.jpg", "black.jpg", "broken.jpg", "absent.jpg", "3.jpg"):
        assert name in result.stdout


def test_unlabelled_photographs_and_links(tmp_path):
    link = tmp_path / "[red]\x1b[2J.jpg"
    link.symlink_to(save(tmp_path / "a.jpg", retina(0)))
    save(tmp_path / "b.jpg", retina(1))
    report = check_data([tmp_path])
    assert (report.images, report.labels) == (3, {})
    assert [set(eye) for eye in report.same_eye] == [{str(link), str(tmp_path / "a.jpg")}]
    assert "[red]\\x1b[2J.jpg" in run(tmp_path).stdout


def test_a_normal_label_that_is_not_evident(tmp_path):
    save(tmp_path / "apples" / "a.jpg", retina(0))
    save(tmp_path / "pears" / "b.jpg", retina(1))
    result = run(tmp_path)
    assert result.exit_code == 0
    assert "--normal" in result.stdout
    assert "No problems found" in run(tmp_path, "--normal", "apples").stdout


def test_it_shows_how_each_column_and_word_was_understood(tmp_path):
    for seed in range(3):
        save(tmp_path / f"{seed}.jpg", retina(seed))
    text = "Foto,Edad,Diagnóstico\n0,61,sin patología\n1,70,RDNP leve + EMD\n2,55,mácula rara\n"
    (tmp_path / "t.csv").write_text(text, "utf-8")
    lines = [" ".join(line.split()) for line in run(tmp_path).stdout.splitlines()]
    start = lines.index("column Foto image")
    assert lines[start + 1 : start + 7] == [
        "column Edad ignore",
        "column Diagnóstico diagnosis",
        "EMD (1) macular_oedema",
        "mácula rara (1) finding mácula_rara <- a guess",
        "RDNP leve (1) dr_grade 1",
        "sin patología (1) normal",
    ]
    assert "labels.toml" in lines[-1]
    assert "No problems found." not in lines
    confirm(tmp_path)
    assert "No problems found." in run(tmp_path).stdout


def test_under_a_locale_that_is_not_utf8(tmp_path):
    for seed in range(5):
        save(tmp_path / ("sin patología" if seed else "catarata") / f"眼{seed}.jpg", retina(seed))
    (tmp_path / "t.csv").write_text("image,patient\n眼0,Ñu\n", "utf-8")
    ascii_only = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-c", "from fundus_edge.cli import main; main()", "data", "check", tmp_path]
    result = subprocess.run(command, env=ascii_only, capture_output=True, text=True)
    assert (result.returncode, "No problems found" in result.stdout) == (0, True), result.stderr
    assert "cataract" in result.stdout


def test_an_unreadable_mask(tmp_path):
    save(tmp_path / "a.jpg", retina(0))
    (tmp_path / "drawn.png").write_text("no picture")
    (tmp_path / "labels.csv").write_text("image,label,mask\na.jpg,toxoplasmosis,drawn.png\n")
    assert "drawn.png" in run(tmp_path).stdout


def test_data_that_cannot_be_read_fails(tmp_path):
    assert run(tmp_path / "absent").exit_code == run(tmp_path).exit_code == 1
    (tmp_path / "a.jpg").write_text("no photograph")
    result = run(tmp_path, "--format", "json")
    assert result.exit_code == 1
    assert "a.jpg" in result.output


def test_picture_size_stands_for_the_camera(tmp_path):
    for seed in range(16):
        label, side = ("normal", 300) if seed % 2 else ("amd", 200)
        save(tmp_path / label / f"{seed}.jpg", cv2.resize(retina(seed), (side, side)))
    bias = check_data([tmp_path]).camera_predicts[0]
    assert (bias.label, bias.balanced_accuracy) == ("amd", 1)
    assert bias.positive_share == {"200×200, round field": 1, "300×300, round field": 0}


def test_chance_is_seldom_called_bias():
    rng = random.Random(0)
    alarms = 0
    for _ in range(200):
        cameras, share = rng.randint(2, 30), rng.uniform(0.05, 0.5)
        patients = [
            (str(n), str(rng.randrange(cameras)), rng.random() < share) for n in range(rng.randint(10, 300))
        ]
        alarms += camera_bias("amd", patients * 4) is not None
    assert alarms <= 6
