"""`screen --by patient`, with a model whose answers are fixed."""

import csv
import io
import json
import shutil
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from evaluation.made_up import steady_bundle
from PIL import Image
from pydicom import Dataset, uid

from fundus_edge.cli import main
from fundus_edge.patients import screen_patients
from fundus_edge.patients.identity import identify
from fundus_runtime.builtin import SAMPLE_PHOTOGRAPH
from fundus_runtime.bundle import save_bundle
from fundus_runtime.errors import DataError
from fundus_runtime.screener import Screener

SAMPLE = Image.open(SAMPLE_PHOTOGRAPH).resize((300, 300))
TURNS = count()


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def clears():
    return Screener(steady_bundle())


def photographs(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        SAMPLE.rotate(next(TURNS)).save(name)


def dicom(name, patient, side):
    dataset = Dataset()
    dataset.SOPClassUID, dataset.Modality = uid.OphthalmicPhotography8BitImageStorage, "OP"
    dataset.PatientID, dataset.ImageLaterality = patient, side
    dataset.set_pixel_data(np.asarray(SAMPLE.rotate(next(TURNS))), "RGB", 8)
    dataset.save_as(name, enforce_file_format=True)


def who(*paths):
    return [(taken[0].patient, sorted(str(one.eye) for one in taken)) for taken in identify(paths or ["."])]


def decisions(screener, *paths):
    return {result.patient: result.outcome.decision for result in screen_patients(paths or ".", screener)}


BOTH = ["left", "right"]


@pytest.mark.parametrize(
    "names",
    [("P7_OD.jpg", "p7-left.png"), ("P7/left.jpg", "P7/OD.jpg"), ("left/P7.jpg", "right/P7.jpg")],
)
def test_names_give_the_patient_and_the_eye(names):
    photographs(*names)
    assert who() == [("P7", BOTH)]


def test_one_id_in_two_folders_is_two_patients():
    photographs("monday/1_left.jpg", "tuesday/1_right.jpg", "tuesday/IMG_4.jpg")
    assert who() == [("1", ["left"]), ("1", ["right"]), (None, ["None"])]


@pytest.mark.parametrize(
    "table",
    ["image,patient,eye\na.jpg,007,OD\nb.jpg,007,OS", "Patient;Photo OD;Photo OS\n007;a.jpg;b.jpg"],
)
def test_a_table_is_used_whether_it_is_named_or_lies_in_the_folder(table):
    photographs("day/a.jpg", "day/b.jpg")
    Path("day/list.csv").write_text(table)
    Path("day/results.csv").touch()
    assert who("day") == who("day/list.csv") == who("day", "day/list.csv") == [("007", BOTH)]


def test_dicom_tags_give_them_unless_an_anonymiser_wrote_the_id():
    for name, patient, side in [("1", "A", "R"), ("2", "A", "L"), ("3", "ANON", "R"), ("4", "ANON", "L")]:
        dicom(f"{name}.dcm", patient, side)
    for name in ("p_R", "p_L", "q_R", "q_L"):
        dicom(f"{name}.dcm", "12345", name[-1])
    assert who() == [("A", BOTH), (None, ["right"]), (None, ["left"]), ("p", BOTH), ("q", BOTH)]


def test_with_no_id_at_all_or_two_tables_that_disagree_it_stops():
    photographs("a.jpg")
    with pytest.raises(DataError, match="Nothing says whose"):
        who()
    for patient in "AB":
        Path(f"{patient}.csv").write_text(f"image,patient\na.jpg,{patient}")
    with pytest.raises(DataError, match="disagree about a"):
        who()


def test_only_two_clear_eyes_of_the_patients_own_clear_them(clears):
    photographs("whole_L.jpg", "whole_R.jpg", "half_L.jpg", "copy_L.jpg", "torn_L.jpg", "x_L.jpg", "x_R.jpg")
    photographs("y_L.jpg")
    shutil.copy("copy_L.jpg", "copy_R.jpg")
    shutil.copy("x_R.jpg", "y_R.jpg")
    Path("torn_R.jpg").write_bytes(b"\xff\xd8\xff")
    found = decisions(clears)
    assert (found.pop("whole"), len(found), set(found.values())) == ("no_referral", 5, {"incomplete"})


def test_a_table_that_the_files_contradict_clears_nobody(clears):
    for name, patient, side in [("1", "A", "R"), ("2", "A", "R"), ("3", "B", "R"), ("4", "C", "L")]:
        dicom(f"{name}.dcm", patient, side)
    Path("list.csv").write_text("image,patient,eye\n1.dcm,a,R\n2.dcm,a,L\n3.dcm,b,R\n4.dcm,b,L")
    assert decisions(clears) == {"a": "incomplete", "b": "incomplete"}


def test_the_command_gives_a_row_a_patient_in_each_format():
    photographs("in/=A_OD.jpg", "in/=A_OS.jpg", "in/stray.jpg")
    Path("in/B_OD.jpg").write_bytes(b"")
    save_bundle(steady_bundle(9), "model.fundus")

    def screen(*more):
        outcome = CliRunner().invoke(
            main, ["screen", "in", "--by", "patient", "--model", "model.fundus", *more]
        )
        assert outcome.exit_code == 1, outcome.output  # for the empty file
        return outcome.stdout

    lines = [json.loads(line) for line in screen("--format", "jsonl").splitlines()]
    expected = [("=A", "refer"), ("B", "incomplete"), (None, "refer")]
    assert [(line["patient"], line["decision"]) for line in lines] == expected
    first, *_ = csv.DictReader(io.StringIO(screen("--format", "csv", "--overlays", "out")))
    assert (first["patient"], first["right_status"], first["files"].count("overlay")) == ("'=A", "refer", 2)
    table = screen()
    for part in ("Right eye: Signs of", "Left eye: No photograph", "unknown (in/stray.jpg)", "Of 3: 2 refer"):
        assert part in table
