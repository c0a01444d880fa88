"""A mistake clears nobody, and can be put right."""

from contextlib import closing

import cv2
import pytest
from cameras.footage import jpeg, retina
from station.eyes import PROLIFERATIVE, black, dicom, eye, photograph
from station.running import get, patients, start_exam, table, upload, whole_exam

from fundus_edge.station.database import Database
from fundus_edge.station.editing import Editor
from fundus_edge.station.records import Records
from fundus_edge.station.screening import Screening, Shot
from fundus_runtime.screener import Screener

RIGHT, LEFT = photograph(0, "right"), photograph(0, "left")


def state(exam):
    return exam["decision"], exam["eyes"]["right"]["status"], exam["eyes"]["left"]["status"]


def change(client, photo, **fields):
    return client.patch(f"/api/photos/{photo['id']}", json=fields).raise_for_status().json()


CLEARED = "no_referral", "no_referral", "no_referral"


def test_two_right_eyes_are_held_until_the_worker_answers(open_station):
    client = open_station("looks_right")
    exam = whole_exam(client)
    assert state(get(client, exam)) == ("incomplete", "no_referral", "unconfirmed")
    assert patients(client, finished=False) == ["P-1"]
    second = get(client, exam)["photos"][1]
    assert second["doubts"] == ["looks_other_side"]
    assert state(change(client, second, eye="right")["exam"]) == ("incomplete", "no_referral", "missing")
    change(client, second, eye="left")
    assert state(change(client, second, confirm=["looks_other_side"])["exam"]) == CLEARED


@pytest.mark.parametrize(
    ("tags", "doubts"),
    [
        ({"ImageLaterality": "R"}, ["file_side"]),
        ({"Laterality": "R", "PatientID": "7124"}, ["file_patient", "file_side"]),
        ({"ImageLaterality": "L", "PatientID": "7-123"}, []),
        ({"PatientID": "ANONYMOUS"}, []),
    ],
)
def test_a_dicom_files_side_and_patient_are_checked(client, tags, doubts):
    exam = start_exam(client, "007123")
    upload(client, exam, RIGHT)
    photo = upload(client, exam, dicom(eye(0), **tags), "left").json()
    assert (photo["doubts"], photo["exam"]["decision"]) == (doubts, "incomplete" if doubts else "no_referral")
    assert state(change(client, photo, confirm=doubts)["exam"]) == CLEARED


def test_correcting_the_id_settles_or_raises_the_files_doubt(client):
    exam = start_exam(client, "A-41")
    assert upload(client, exam, dicom(eye(0), PatientID="A-14"), "left").json()["file_patient"] == "A-14"
    for patient, doubts in ("A-14", []), ("A-15", ["file_patient"]):
        assert (
            client.patch(f"/api/exams/{exam}", json={"patient_id": patient}).json()["photos"][0]["doubts"]
            == doubts
        )
    assert (patients(client, q="a-15"), patients(client, q="a-41")) == (["A-15"], [])
    trail = [(one["field"], one["was"], one["now"]) for one in get(client, exam)["changes"]]
    assert trail == [("patient_id", "A-41", "A-14"), ("patient_id", "A-14", "A-15")]


COPIES = {
    "the same bytes": lambda pixels: jpeg(pixels),
    "other metadata": lambda pixels: jpeg(pixels, "exported again"),
    "another format": lambda pixels: cv2.imencode(".png", pixels[..., ::-1])[1].tobytes(),
    "smaller": lambda pixels: jpeg(cv2.resize(pixels, (560, 420), interpolation=cv2.INTER_AREA)),
}


@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
def test_a_copy_clears_neither_the_other_eye_nor_another_patient(client, copy):
    exam = start_exam(client)
    for content, side in (RIGHT, "right"), (copy(eye(0, "right")), "left"), (photograph(1, "right"), "right"):
        assert upload(client, exam, content, side).json()["exam"]["decision"] == "incomplete"
    assert state(upload(client, exam, LEFT, "left").json()["exam"]) == CLEARED
    other = start_exam(client, "P-2")
    for side in "right", "left":
        photo = upload(client, other, copy(eye(0, side)), side).json()
        assert (photo["doubts"], photo["copy_of"]) == (["other_patient"], exam)
    assert state(get(client, exam)) == CLEARED
    client.delete(f"/api/exams/{exam}")
    assert state(get(client, other)) == ("incomplete", "unconfirmed", "unconfirmed")


def test_photographs_that_were_filed_under_the_wrong_patient_clear_only_one(client):
    wrong, right = whole_exam(client, "wrong"), whole_exam(client, "right")
    for exam, cleared in (right, ["right"]), (wrong, ["wrong"]):
        for photo in get(client, exam)["photos"]:
            change(client, photo, confirm=["other_patient"])
        assert patients(client, decision="no_referral") == cleared


def test_a_patients_own_photographs_count_on_the_day_and_not_next_year(client, data):
    first, again = whole_exam(client), whole_exam(client)
    assert state(get(client, again)) == CLEARED
    assert client.patch(f"/api/exams/{again}", json={"patient_id": "P-2"}).json()["decision"] == "incomplete"
    client.delete(f"/api/exams/{again}")
    with closing(Database(data)) as database:
        database.rows("UPDATE exams SET created = '2020-01-01T00:00:00+00:00' WHERE id = ?", [first])
    assert get(client, whole_exam(client))["photos"][0]["doubts"] == ["earlier_visit"]


def test_an_eye_is_the_worst_of_its_photographs_in_every_form(open_station):
    proliferative, client = (
        open_station(*PROLIFERATIVE),
        open_station("toxoplasmosis", "toxoplasmosis_active"),
    )
    exam = start_exam(client)
    upload(proliferative, exam, RIGHT)
    upload(client, exam, photograph(1, "right"))
    outcome = get(client, exam)["eyes"]["right"]
    assert (outcome["grades"]["dr_grade"], set(outcome["urgent"])) == (
        4,
        {"dr_grade>=4", "toxoplasmosis_active"},
    )
    [row] = table(client.get("/api/export.csv").content)
    cells = "dr_grade", "diabetic_retinopathy", "toxoplasmosis", "glaucoma"
    assert ([row[f"right_{cell}"] for cell in cells], row["left_glaucoma"]) == (["4", "1", "1", "0"], "")
    assert "Urgent: proliferative diabetic retinopathy" in row["right_reasons"]
    assert "LA18648-8" in client.get(f"/api/exams/{exam}/fhir").text


@pytest.mark.parametrize(("signals", "then"), [(["glaucoma"], "no_referral"), (PROLIFERATIVE, "refer")])
def test_a_good_retake_overrules_a_poor_photographs_finding_unless_it_is_urgent(open_station, signals, then):
    client = open_station()
    exam = start_exam(client)
    upload(client, exam, LEFT, "left")
    first = upload(open_station("glare", *signals), exam, RIGHT).json()["exam"]
    assert (first["decision"], first["eyes"]["right"]["retake"], first["finished"]) == ("refer", True, False)
    upload(client, exam, photograph(1, "right"))
    assert [(one["decision"], one["finished"]) for one in client.get("/api/exams").json()] == [(then, True)]


def test_a_photograph_is_withdrawn_and_comes_back(open_station):
    client = open_station()
    exam = whole_exam(client)
    wrong = upload(open_station(*PROLIFERATIVE), exam, photograph(1)).json()
    for _ in range(2):
        assert state(client.delete(f"/api/photos/{wrong['id']}").json()["exam"]) == CLEARED
    after = get(client, exam)
    assert (len(after["photos"]), after["withdrawn"][0]["id"], len(after["changes"])) == (2, wrong["id"], 1)
    assert patients(client, urgency="urgent") == []
    assert upload(client, exam, photograph(1)).json()["exam"]["urgency"] == "urgent"
    assert client.delete("/api/photos/nothing").status_code == 404


def test_withdrawn_tries_do_not_count(client):
    exam = start_exam(client)
    *_, third = (upload(client, exam, black(mark)).json() for mark in range(3))
    assert state(client.delete(f"/api/photos/{third['id']}").json()["exam"]) == (
        "incomplete",
        "retake",
        "missing",
    )


def test_moving_a_photograph_turns_its_rims_and_meets_its_twin(client):
    exam = start_exam(client)
    first = upload(client, exam, LEFT).json()
    moved = change(client, first, eye="left")
    assert moved["rim_widths"] == upload(client, start_exam(client), LEFT, "left").json()["rim_widths"]
    twin = upload(client, exam, LEFT).json()
    assert change(client, twin, eye="left")["id"] == first["id"]
    assert state(get(client, exam)) == ("incomplete", "missing", "no_referral")


def test_the_same_file_the_other_way_up_is_screened_again(open_station):
    exam = start_exam(client := open_station())
    first = upload(open_station("off_centre"), exam, jpeg(eye(0)[::-1, ::-1]), "left").json()
    turned = upload(client, exam, jpeg(eye(0)[::-1, ::-1]), "left", inverted="true").json()
    assert (turned["id"], turned["inverted"], turned["decision"]) == (first["id"], True, "no_referral")
    [entry] = get(client, exam)["changes"]
    assert (entry["was"]["decision"], turned["exam"]["eyes"]["left"]["tries"]) == ("retake", 1)
    assert (
        client.post(f"/api/photos/{first['id']}/turn", json={"inverted": False}).json()["inverted"] is False
    )


def test_the_built_in_model_notices_two_left_eyes(data):
    with closing(Database(data, create=True)) as database:
        screening = Screening(records := Records(database), Screener())
        exam = Editor(records).start_exam({"patient_id": "P-1"})["id"]
        for side, size in ("right", (1024, 768)), ("left", (900, 900)):
            screening.add(Shot(exam, side), jpeg(retina(size=size)))  # the sample is a left eye
        stored = records.exam(exam)
    assert [photo["doubts"] for photo in stored["photos"]] == [["looks_other_side"], []]
    assert stored["decision"] != "no_referral"
