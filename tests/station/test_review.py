"""A patient's details, the doctor's verdict, and the supervisor's filters."""

import io
import zipfile
from contextlib import closing

import pytest
from cameras.footage import jpeg
from click.testing import CliRunner
from station.eyes import PROLIFERATIVE, black, dicom, eye, photograph
from station.running import get, holds, patients, review, run, start_exam, upload, whole_exam

from fundus_edge.cli import main
from fundus_edge.station.database import Database
from fundus_runtime.data import read_cases
from fundus_runtime.photograph import open_photograph


def decided(exam):
    return exam["decision"], exam["urgency"], exam["reviewed"]


def test_details_are_kept_and_a_symptom_refers(client):
    details = {"age": 61, "sex": "female", "diabetes": True, "acuity": {"right": "6/12", "left": None}}
    exam = whole_exam(client, symptoms=["vision_loss"], **details)
    assert (details | {"decision": "refer", "urgency": "routine"}).items() <= get(client, exam).items()
    assert review(client, exam).json()["code"] == "cannot_clear"
    for symptoms, urgency in (["pain"], "urgent"), ([], None):
        assert client.patch(f"/api/exams/{exam}", json={"symptoms": symptoms}).json()["urgency"] == urgency
    review(client, exam).raise_for_status()
    assert decided(client.patch(f"/api/exams/{exam}", json={"symptoms": ["pain"]}).json()) == (
        "refer",
        "urgent",
        True,
    )


@pytest.mark.parametrize(
    "fields",
    [
        {"age": -1},
        {"age": 121},
        {"age": True},
        {"sex": "x"},
        {"diabetes": "perhaps"},
        {"acuity": "6/6"},
        {"symptoms": "pain"},
        {"symptoms": [["pain"]]},
        {"patient_id": None},
        {"attended": True},
    ],
)
def test_a_wrong_detail_changes_nothing(client, fields):
    exam = start_exam(client)
    before = get(client, exam)
    assert client.patch(f"/api/exams/{exam}", json={"sex": "male"} | fields).status_code == 400
    assert get(client, exam) == before


def test_a_verdict_decides_while_the_photographs_are_those_that_the_doctor_saw(open_station):
    client = open_station("glaucoma")
    exam = whole_exam(client)
    cleared = review(client, exam).json()
    assert (decided(cleared), cleared["screened"]["decision"]) == (("no_referral", None, True), "refer")
    added = upload(client, exam, photograph(1)).json()
    assert decided(added["exam"]) == ("refer", "routine", False)
    stale = {key: cleared["review"][key] for key in ("doctor", "decision", "gradable")}
    assert client.put(f"/api/exams/{exam}/review", json=stale).status_code == 409
    assert decided(review(client, exam, "urgent").json()) == ("refer", "urgent", True)
    assert decided(client.delete(f"/api/photos/{added['id']}").json()["exam"]) == ("refer", "urgent", False)
    assert decided(client.delete(f"/api/exams/{exam}/review").json()) == ("refer", "routine", False)


def test_no_verdict_clears_an_eye_that_was_not_seen(client):
    exam = start_exam(client)
    upload(client, exam, photograph(0))
    assert review(client, exam).status_code == 400
    upload(client, exam, photograph(0), "left")
    poor = upload(client, exam, black(0), "left").json()
    assert review(client, exam, ungradable=[poor["id"]]).status_code == 400


def test_verdicts_go_straight_into_evaluate(client, data, tmp_path):
    review(client, whole_exam(client, "Secret 1", 1), "routine", left={"dr_grade": 3}).raise_for_status()
    exam = start_exam(client, "Secret 2")
    poor = upload(client, exam, black(0)).json()
    upload(client, exam, dicom(eye(2, "right"), PatientID="Secret 2"))
    turned = upload(client, exam, jpeg(eye(2)[::-1, ::-1]), "left", inverted="true").json()
    review(client, exam, "routine", [poor["id"]], right={"findings": {"glaucoma": True}}).raise_for_status()
    whole_exam(client, "unreviewed", 3)
    out = tmp_path / "labels"
    assert run("labels", "--data", data, "--out", out).exit_code == 0
    cases = [case for case in read_cases([out]) if case.labels]
    found = {(case.eye, *sorted(name for name, yes in case.labels.items() if yes)) for case in cases}
    assert found == {
        ("right",),
        ("left",),
        ("right", "glaucoma"),
        ("left", *(f"dr_grade>={n}" for n in (1, 2, 3))),
    }
    assert (len(cases), len({case.group for case in cases}), sum(case.normal for case in cases)) == (4, 2, 2)
    assert not holds(out, b"Secret")
    assert (
        abs(open_photograph(out / "images" / f"{turned['id']}.png").decode().astype(int) - eye(2)).mean() < 2
    )
    assert CliRunner().invoke(main, ["evaluate", str(out)]).exit_code == 0
    with zipfile.ZipFile(io.BytesIO(client.get("/api/labels.zip").content)) as archive:
        assert archive.read("labels.csv") == (out / "labels.csv").read_bytes()


def test_filters_and_counts_follow_the_day(open_station, data):
    client = open_station()
    whole_exam(open_station(*PROLIFERATIVE), "urgent", 1)
    attended = whole_exam(client, "attended", 2, symptoms=["other"])
    client.patch(f"/api/exams/{attended}", json={"attended": True}).raise_for_status()
    review(client, whole_exam(client, "reviewed", 3))
    start_exam(client, "open")
    with closing(Database(data)) as database:
        database.rows("UPDATE exams SET created = '2025-03-10T02:30:00+00:00' WHERE patient_id = 'urgent'")
    groups = {"all": 4, "urgent": 1, "referred": 2, "unfinished": 1, "unreviewed": 3, "not_attended": 1}
    assert client.get("/api/counts").json() == groups
    assert client.get("/api/counts?from=2025-06-01").json() == dict(
        zip(groups, (3, 0, 1, 1, 2, 0), strict=True)
    )
    for query, expected in [
        ({"urgency": "urgent"}, ["urgent"]),
        ({"finished": False}, ["open"]),
        ({"reviewed": False, "decision": "refer"}, ["attended", "urgent"]),
        ({"attended": False}, ["urgent"]),
        ({"patient_id": "OPEN"}, ["open"]),
        ({"from": "2025-03-09T00:00-03:00", "to": "2025-03-09T23:59:59-03:00"}, ["urgent"]),
        ({"to": "2025-03-08"}, []),
    ]:
        assert patients(client, **query) == expected
    assert {
        client.get(f"/api/exams?{query}").status_code for query in ("from=10/03/2025", "to=0001-01-01")
    } == {400}
