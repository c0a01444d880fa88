"""The app's JavaScript passes the tables of cases that Python passes, and agrees with it beyond them."""

import itertools
import json
import random
import re
from dataclasses import asdict

from app.phones import call
from cameras import test_agreement as sweeps
from station import test_patient as patients
from station.test_words import ENGLISH

from fundus_edge.app.build import SITE_FOLDER
from fundus_edge.station.outcome import outcome_of
from fundus_runtime.cameras import judge_sweep
from fundus_runtime.patient import EYES, SYMPTOM_URGENCY


def each(page, module, name, arguments):
    script = f"(module, given) => JSON.stringify(JSON.parse(given).map((one) => module.{name}(...one)))"
    return json.loads(call(page, f"phone/{module}", script, json.dumps(arguments)))


def test_the_table_of_patients(page):
    cases = patients.TABLE["cases"]
    given = [[patients.photos(case["photos"]), case.get("symptoms", [])] for case in cases]
    for case, outcome in zip(cases, each(page, "patient", "judgePatient", given), strict=True):
        assert patients.part_of(outcome, case["expected"]) == case["expected"], case["name"]


def test_the_table_of_sweeps(page):
    cases = sweeps.TABLE["cases"]
    outcomes = each(
        page, "sweep", "judgeSweep", [[list(map(sweeps.frame, case["frames"]))] for case in cases]
    )
    assert outcomes == [{"frame": case["frame"], "disputed": case["disputed"]} for case in cases]


def test_any_exam_has_the_stations_outcome(page):
    draw, exams = random.Random(0), []
    kinds = ["clear"] * 4 + [
        "mild",
        "poor",
        "poor",
        "dr",
        "glaucoma",
        "dr unfit",
        "pdr unfit",
        "dr unfit stands",
    ]
    notes = [""] * 4 + ["A", "B", "looks_left", "looks_right", "file_left", "other_patient", "confirmed"]
    for _ in range(3000):
        photos = patients.photos(
            " ".join([draw.choice(EYES), draw.choice(kinds), *draw.sample(notes, 2)])
            for _ in range(draw.randrange(7))
        )
        seen, urgency = photos[: draw.choice([9, 9, 2])], draw.choice([None, None, "routine", "urgent"])
        review = {
            "decision": "refer" if urgency else "no_referral",
            "urgency": urgency,
            "photos": {photo["id"]: photo["eye"] for photo in seen},
            "gradable": {photo["id"]: draw.random() < 0.8 for photo in seen},
        }
        symptoms = draw.sample(list(SYMPTOM_URGENCY), draw.choice([0, 0, 0, 1]))
        exams.append([photos, symptoms, draw.choice([None, review])])
    for exam, outcome in zip(exams, each(page, "patient", "outcomeOf", exams), strict=True):
        assert outcome == outcome_of(*exam), exam


def test_any_sweep_has_the_stations_outcome(page):
    kinds = ["clear", "dr", "scar urgent", "glaucoma", "other", "poor", "poorer", "no_retina", "dr unfit"]
    given = [[list(map(sweeps.frame, words))] for words in itertools.product(kinds, repeat=3)]
    expected = json.loads(json.dumps([asdict(judge_sweep(*one)) for one in given]))
    assert each(page, "sweep", "judgeSweep", given) == expected


def test_the_app_has_all_its_words_in_both_languages(page):
    words = call(page, "words", "({ LANGUAGES }) => LANGUAGES")
    blanks = [{key: re.findall(r"{\w+}", text) for key, text in one.items()} for one in words.values()]
    assert blanks[0] == blanks[1]
    scripts = "".join(path.read_text() for path in SITE_FOLDER.rglob("*.js"))
    refusals = {f"error.{code}" for code in re.findall(r'Refusal\("(\w+)"', scripts)}
    assert {*re.findall(r'\bt\(\s*"([\w.]+)"', scripts), *refusals} <= words["en"].keys()
    assert [key for key in refusals if key in ENGLISH and "station" in words["en"][key]] == []
