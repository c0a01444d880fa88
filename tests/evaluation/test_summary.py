import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from evaluation.made_up import MANIFEST, prediction, relabelled, table

from fundus_runtime.bundle import Bundle
from fundus_runtime.card import card_text, model_card, with_history
from fundus_runtime.decision import NOTICE
from fundus_runtime.errors import BundleError
from fundus_runtime.evaluation.predictions import Prediction, Predictions
from fundus_runtime.evaluation.summary import compute_metrics
from fundus_runtime.levels import grade_labels
from fundus_runtime.result import Result

ILL, WELL = {"amd": True}, {"amd": False}


def summarise(rows):
    return compute_metrics(table(rows))


@pytest.fixture(scope="module")
def summary():
    unreadable = Prediction(prediction(8, ILL, camera="b").case, Result("error", ("Damaged",)))
    cases = [
        prediction(0, ILL, camera="a", amd=3),
        prediction(0, ILL, camera="a", amd=2),
        prediction(1, ILL, camera="b", amd=-2),
        prediction(2, ILL, camera="b", retina=-9),
        prediction(3, WELL, camera="a", amd=-3),
        prediction(4, WELL, camera="a", amd=1),
        prediction(5, WELL, camera="b", amd=-4, glare=9),
        prediction(6, WELL, camera="b", amd=-5),
        prediction(7, WELL, camera="b", retina=-9),
    ]
    return summarise([*cases, unreadable])


def values(figures, *names):
    return [figures[name]["value"] for name in names]


def test_every_photograph_is_counted(summary):
    assert (summary["photographs"], summary["patients"]) == (10, 9)
    assert summary["decisions"] == {"refer": 3, "no_referral": 3, "retake": 3, "error": 1}
    assert json.loads(json.dumps(summary, allow_nan=False)) == summary


def test_a_photograph_without_an_answer_is_no_correct_negative(summary):
    amd = summary["findings"]["amd"]
    assert (amd["confusion"], amd["unread"]) == ([[3, 1], [1, 2]], 3)
    found = values(amd, "sensitivity", "specificity", "precision", "f1", "accuracy", "auc", "kappa")
    assert found == pytest.approx([2 / 3, 3 / 4, 2 / 3, 2 / 3, 5 / 7, 11 / 12, 5 / 12], abs=1e-4)
    assert "myopia" not in summary["findings"]
    assert summary["not_measured"] == {"myopia": "myopia"}


def test_a_retake_is_neither_cleared_nor_referred(summary):
    names = ("diseased_not_cleared", "diseased_referred", "normal_cleared", "with_verdict")
    assert values(summary["referral"], *names) == [3 / 4, 2 / 4, 2 / 5, 6 / 10]


def test_the_causes_of_false_referrals_and_retakes_are_counted(summary):
    assert summary["causes"] == {"false_referrals": {"amd": 1}, "retakes": {"not_retina": 2, "glare": 1}}


def test_a_photograph_labelled_unfit_measures_only_the_gate():
    unfit = [prediction(0, WELL, glare=9), prediction(1, WELL), prediction(2, ILL, amd=3)]
    fit = [prediction(3, WELL), prediction(4, ILL, amd=3, glare=9)]
    found = summarise([relabelled(row, gradable=row in fit) for row in (*unfit, *fit)])
    gate = values(found["gate"], "sensitivity", "unfit_not_cleared", "specificity")
    assert gate == pytest.approx([1 / 3, 2 / 3, 1 / 2], abs=1e-4)
    assert found["findings"]["amd"]["confusion"] == [[1, 0], [0, 1]]
    assert values(found["referral"], "normal_cleared", "with_verdict") == [1, 1]


def test_cameras_are_measured_apart(summary):
    by_camera = {name: one["findings"]["amd"] for name, one in summary["cameras"].items()}
    assert values(by_camera["a"], "sensitivity", "specificity") == [1, 0.5]
    assert values(by_camera["b"], "sensitivity", "specificity") == [0, 1]


def test_labels_that_match_no_finding_still_measure_the_referral():
    found = summarise([prediction(0, {"rop": True}, amd=3), prediction(1, {"rop": False})])
    assert found["findings"] == {}
    assert values(found["referral"], "diseased_referred", "normal_cleared") == [1, 1]


def test_one_class_or_none_gives_no_invented_figure():
    amd = summarise([prediction(0, WELL), prediction(1, WELL, amd=3)])["findings"]["amd"]
    assert [amd[name] for name in ("sensitivity", "auc", "precision", "kappa")] == [None] * 4
    assert summarise([prediction(0, ILL, retina=-9)])["findings"]["amd"]["accuracy"] is None
    assert summarise([])["referral"]["with_verdict"] is None


def test_grades_and_masks():
    cases = []
    for number, (truth, said, dice) in enumerate([(0, 0, 0.5), (2, 1, 0.7), (4, 4, 0.9)]):
        one = prediction(number, grade_labels("dr_grade", truth, 4))
        result = replace(one.result, grades={"dr_grade": said})
        cases.append(Prediction(one.case, result, {"disc": dice}))
    found = compute_metrics(Predictions(MANIFEST, cases))
    assert values(found["grades"]["dr_grade"], "kappa", "accuracy") == pytest.approx(
        [16 / 17, 2 / 3], abs=1e-4
    )
    assert values(found["masks"]["disc"], "dice", "iou") == pytest.approx(
        [0.7, (1 / 3 + 7 / 13 + 9 / 11) / 3], abs=1e-4
    )


def test_the_card_shows_what_the_bundle_records(summary):
    card = {
        "summary": "Two findings.\x1b[2J",
        "data": [{"name": "Site", "photographs": 10, "credit": "The clinic", "terms": "CC0"}],
        "figures": [{"measure": "AUC", "value": 0.9, "low": 0.8, "high": 0.95, "n": 7, "target": 0.93}],
        "evaluation": summary,
        "limits": ["Adults only."],
        "trained_on": ["0123abcd"],
    }
    bundle = Bundle(with_history(replace(MANIFEST, card=card), "tuned.", "Sensitivity is old."), {})
    text = card_text(bundle)
    for part in (
        NOTICE,
        bundle.checksum,
        "Terms: CC0",
        "0.900 (0.800–0.950)",
        "0.917",
        "Adults only.",
        "tuned.",
    ):
        assert part in text
    assert text.index("Sensitivity is old.") < text.index("0.900 (0.800–0.950)")
    assert "\x1b" not in text
    assert "0123abcd" not in text + json.dumps(model_card(bundle))
    assert "myopia" in card_text(Bundle(MANIFEST, {}))


def test_a_card_of_the_first_release_leads_with_sensitivity_and_specificity():
    card = json.loads(Path(__file__).with_name("card_1.json").read_text("utf-8"))
    text = card_text(Bundle(replace(MANIFEST, card=card), {}), full=True)
    assert text.index("Sensitivity") < text.index("Specificity") < text.index("Threshold")
    for line in ("Sensitivity (diseased, referred)  4  0.500", "Brier", "Findings by camera"):
        assert line in " ".join(text.splitlines()).replace("   ", "  ")


def test_screening_and_cards_load_nothing_of_labels_or_measuring():
    modules = ", ".join(f"fundus_runtime.{name}" for name in ("card", "tables", "screener", "picture_files"))
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {f"fundus_runtime.{name}" for name in ("data", "evaluation", "bench")} & set(loaded.split())


@pytest.mark.parametrize("evaluation", [{"photographs": 1}, {"decisions": []}])
def test_a_card_that_was_edited_wrongly_gives_a_clear_error(evaluation):
    with pytest.raises(BundleError, match="malformed"):
        card_text(Bundle(replace(MANIFEST, card={"evaluation": evaluation}), {}))
