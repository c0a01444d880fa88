"""evaluate, calibrate, add-finding and info, through the built-in networks."""

import csv
import io
import json
import re
import shutil
import sys
from collections import Counter
from dataclasses import replace

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from evaluation.made_up import paint_cases, steady_bundle

from fundus_edge.cli import main
from fundus_runtime.builtin import SAMPLE_PHOTOGRAPH
from fundus_runtime.bundle import load_bundle, save_bundle
from fundus_runtime.data import MaskPart
from fundus_runtime.data.splits import part_of
from fundus_runtime.errors import DataError, FundusError
from fundus_runtime.evaluation import report
from fundus_runtime.evaluation.add_finding import add_finding
from fundus_runtime.evaluation.calibrate import calibrate, patients_needed
from fundus_runtime.evaluation.evaluate import evaluate
from fundus_runtime.evaluation.predictions import predict
from fundus_runtime.evaluation.probe import learn_probe
from fundus_runtime.evaluation.report import write_report
from fundus_runtime.evaluation.revision import revised
from fundus_runtime.screener import Screener


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return paint_cases(tmp_path_factory.mktemp("painted"), "blots", 42)


@pytest.fixture(scope="module")
def added(cases, tmp_path_factory):
    """A finding learned from the first 20 photographs."""
    return add_finding(cases[:20], tmp_path_factory.mktemp("bundle") / "blots.fundus", steady_bundle())


def changed(bundle, **fields):
    return replace(bundle, manifest=replace(bundle.manifest, **fields))


def with_threshold(bundle, threshold):
    *others, last = bundle.manifest.signals
    return changed(bundle, signals=(*others, replace(last, threshold=threshold)))


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_an_added_finding_works_on_other_photographs(added, cases):
    evaluation = evaluate(cases[20:], added.bundle)
    assert added.figures["auc"]["value"] > 0.9
    assert evaluation.summary["findings"]["blots"]["accuracy"]["value"] > 0.85
    assert evaluation.warnings == ()


def test_an_added_finding_leaves_every_other_output_as_it_was(added, cases):
    old, new = Screener(steady_bundle()), Screener(added.bundle)
    assert new.bundle.files == old.bundle.files
    assert new.manifest.signals[:-1] == old.manifest.signals
    for photograph in (SAMPLE_PHOTOGRAPH, cases[20].path):
        before, after = old.screen(photograph), new.screen(photograph)
        assert before.scores.items() < after.scores.items()
        assert before.findings.items() < after.findings.items()
        assert (before.quality, before.grades, before.disc) == (after.quality, after.grades, after.disc)
        assert all(np.array_equal(before.mask(name), after.mask(name)) for name in before.regions)


def test_a_probe_is_never_scored_on_a_patient_that_it_saw():
    random = np.random.default_rng(0)
    features = random.normal(size=(100, 1, 400)).repeat(3, axis=0)  # nothing but each patient's identity
    labels = (np.arange(100) % 2 == 0).repeat(3)
    _, held_out = learn_probe(features, labels, np.arange(100).repeat(3).astype(str).tolist())
    assert 0.3 < np.mean((held_out > 0) == labels) < 0.7


def test_add_finding_refuses_what_it_cannot_learn(added, cases, tmp_path):
    out, bundle = tmp_path / "new.fundus", steady_bundle()
    two_labels = [replace(case, labels={"blots": True, "spots": True}) for case in cases[:2]]
    alike = [replace(case, path=cases[1].path) for case in cases[:10]]
    for data, model, cause in [
        (cases[:6], bundle, "3 with it and 3 without"),
        (two_labels, bundle, "--name .* blots, spots"),
        (cases, added.bundle, "no label that the model lacks"),
        (alike, bundle, "cannot tell blots"),
    ]:
        with pytest.raises(DataError, match=cause):
            add_finding(data, out, model)
    assert not out.exists()


def test_calibration_repairs_a_threshold_and_says_so(added, cases, tmp_path):
    figures = [{"measure": "Sensitivity", "value": 0.9}]
    alarmed = changed(
        with_threshold(added.bundle, 0), card={**added.bundle.manifest.card, "figures": figures}
    )
    out = tmp_path / "site.fundus"
    calibration = calibrate(cases[18:], out, alarmed, sensitivity=0.75)
    assert calibration.warnings == ("2 photographs that the model was trained on were left out.",)
    assert calibration.before["normal_cleared"]["value"] == 0
    assert calibration.after["normal_cleared"]["value"] > 0.8
    assert calibration.after["diseased_referred"]["value"] >= 0.75
    assert load_bundle(out).manifest.signals[:-1] == alarmed.manifest.signals[:-1]

    evaluation = evaluate(cases[20:], out)
    assert evaluation.summary["referral"] == calibration.after
    assert "calibrated on 22 of these 22" in evaluation.warnings[0]
    card = run("info", out).output
    assert "no longer apply" in card
    assert "calibrated for a sensitivity of 0.75 on 11 diseased patients" in card


def test_a_revised_bundle_expects_its_own_decision_on_the_sample(added):
    alarmed = revised(added.bundle, with_threshold(added.bundle, 0).manifest)
    before, after = (bundle.manifest.test_vectors["sample"] for bundle in (load_bundle(), alarmed))
    assert after == before | {"decision": "refer"}


def test_calibration_counts_patients_not_photographs(added, cases, tmp_path):
    assert [patients_needed(one) for one in (0.5, 0.9, 0.95, 0.99)] == [10, 29, 59, 299]
    one_patient = [replace(case, group="one") if case.labels["blots"] else case for case in cases[20:]]
    with pytest.raises(DataError, match=r"needs 11 .* blots 1 with and 11 normal"):
        calibrate(one_patient, tmp_path / "site.fundus", added.bundle, sensitivity=0.75)
    with pytest.raises(DataError, match="No photograph is labelled with a finding"):
        calibrate(cases[1::2], tmp_path / "site.fundus")
    assert not list(tmp_path.iterdir())


def test_no_threshold_is_set_without_normal_eyes(added, cases, tmp_path):
    out = tmp_path / "site.fundus"

    def but_healthy(**fields):
        return [replace(case, **fields) if case.normal else case for case in cases[20:]]

    other_disease = but_healthy(normal=False, labels={"blots": False, "spots": True})
    few_normal = [*other_disease, cases[21]]
    for data, cause in [
        (other_disease, "no normal eye"),
        (cases[20::2], "no normal eye"),
        (few_normal, "blots 11 with and 1 normal"),
        (but_healthy(path=tmp_path / "lost.jpg"), "blots 11 with and 0 normal"),
        (but_healthy(path=cases[1].path), "blots 11 with and 0 normal.* trained on"),
        ([replace(c, labels={"blots": c.normal}, normal=not c.normal) for c in cases[20:]], "than chance"),
    ]:
        with pytest.raises(DataError, match=cause):
            calibrate(data, out, added.bundle, sensitivity=0.75)
    with pytest.raises(DataError, match="Only 0 of these patients need no referral"):
        add_finding(other_disease[:10], out, steady_bundle(), name="blots")
    assert not out.exists()


def test_thresholds_that_would_refer_nearly_everyone_are_refused(added, cases, tmp_path):
    *gate_and_others, blots = added.bundle.manifest.signals
    alarmed = [replace(one, threshold=0) if one.role == "finding" else one for one in gate_and_others]
    with pytest.raises(DataError, match="would clear only 0%"):
        calibrate(
            cases[20:], tmp_path / "out", changed(added.bundle, signals=(*alarmed, blots)), sensitivity=0.75
        )


@pytest.mark.parametrize(
    "command", ["calibrate --out", "add-finding --out", "evaluate --report", "evaluate --predictions"]
)
def test_no_command_overwrites_unasked(command, tmp_path):
    (mine := tmp_path / "mine").write_text("mine")
    outcome = run(*command.split(), mine, tmp_path)
    assert (outcome.exit_code, mine.read_text()) == (1, "mine")
    assert "--overwrite" in outcome.output


def test_a_part_holds_only_its_patients(cases):
    evaluation = evaluate(cases, steady_bundle(), part="test")
    assert [one.case for one in evaluation.predictions] == [c for c in cases if part_of(c.group) == "test"]


def test_masks_are_compared_and_then_dropped(cases, tmp_path):
    bundle = steady_bundle()
    screener = Screener(bundle)
    drawn = screener.screen(SAMPLE_PHOTOGRAPH).mask("disc").astype(np.uint8) * 255
    drawn[int(np.median(np.nonzero(drawn)[0])) :] = 0
    cv2.imwrite(str(tmp_path / "half.png"), drawn)
    half, empty = (
        replace(cases[0], path=SAMPLE_PHOTOGRAPH, masks={"disc": parts})
        for parts in ((MaskPart(tmp_path / "half.png"),), ())
    )
    first, second = predict(screener, [half, empty])
    assert first.overlaps["disc"] == pytest.approx(2 / 3, abs=0.02)
    assert second.overlaps == first.result.regions == first.result.outlines == {}


def test_the_report_stands_alone_and_shows_mistakes(added, cases, tmp_path):
    (broken := tmp_path / "<b>broken.jpg").write_bytes(b"no photograph")
    named = [
        replace(case, name="<script>", camera=f"<i>{number % 2}") for number, case in enumerate(cases[:4])
    ]
    evaluation = evaluate([*named, replace(cases[4], path=broken)], with_threshold(added.bundle, 0))
    assert list(evaluation.to_dict()["unreadable"]) == [str(broken)]
    assert "1 of 5 files cannot be read" in evaluation.warnings[0]
    write_report(evaluation, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert (page.count("ROC curve</"), page.count('src="data:image/jpeg')) == (2, 2)  # and the catch-all
    assert not re.search(r"<script|<i>\d|<b>broken|https?:", page)
    with pytest.raises(FundusError, match="exists"):
        write_report(evaluation, tmp_path / "report.html")


def test_evaluate_reads_class_folders(added, cases, tmp_path):
    for case in cases[20:24]:
        (folder := tmp_path / "data" / case.path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(case.path, folder)
    save_bundle(with_threshold(added.bundle, 0), model := tmp_path / "model.fundus")
    outcome = run("evaluate", tmp_path / "data", "--model", model, "--format", "json")
    assert json.loads(outcome.stdout)["findings"]["blots"]["confusion"] == [[0, 2], [0, 2]]
    assert {one["kind"] for one in json.loads(outcome.stdout)["mistakes"]} == {"false_referral"}
    table = tmp_path / "predictions.csv"
    text = run(
        "evaluate", tmp_path / "data", "--model", model, "--prevalence", "8%", "--predictions", table
    ).stdout
    assert text.startswith("Verdict:")
    for part in ("Next step:", "Sensitivity", "Specificity", " 8%", "Wrong on 2 of 4", "Not measured"):
        assert part in text
    rows = list(csv.DictReader(io.StringIO(table.read_text("utf-8"))))
    columns = ("expected_decision", "decision", "mistake", "blots_expected", "blots_positive")
    assert Counter(tuple(row[name] for name in columns) for row in rows) == {
        ("refer", "refer", "", "True", "True"): 2,
        ("no_referral", "refer", "false_referral", "False", "True"): 2,
    }


@pytest.mark.parametrize("prevalence", ["8", "0", "100%", "nan", "many"])
def test_a_prevalence_that_is_no_share_is_refused(prevalence, tmp_path):
    outcome = run("evaluate", tmp_path, "--prevalence", prevalence)
    assert (outcome.exit_code, "0.08" in outcome.output) == (2, True)


def test_the_report_lists_every_mistake_though_it_shows_only_some(cases, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MOST_PICTURES", 2)
    write_report(evaluate(cases[:10], steady_bundle()), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Diseased, but cleared: 5" in page
    assert "The pictures show 2, and the table lists all." in page
    assert re.findall(r"<td>painted/(\d).jpg", page) == list("02468")


def test_a_large_set_without_ids_is_not_matched_unless_asked(cases, tmp_path, monkeypatch):
    monkeypatch.setattr(sys.modules[evaluate.__module__], "MOST_MATCHED", 3)
    for case in cases[:4]:  # all painted from one retina
        (folder := tmp_path / case.path.parent.name).mkdir(exist_ok=True)
        shutil.copy(case.path, folder)
    quick, matched = (evaluate(tmp_path, steady_bundle(), match_eyes=match) for match in (False, True))
    assert (quick.summary["patients"], matched.summary["patients"]) == (4, 1)
    assert "--match-eyes" in quick.warnings[0]


def test_dust_is_reported_and_can_be_removed(cases, tmp_path):
    dusty = []
    for case in cases[1:16:2]:
        picture = cv2.resize(cv2.imread(str(case.path)), (640, 640)).astype(float)
        y, x = np.mgrid[:640, :640]
        picture *= 1 - 0.4 * np.exp(-((x - 400) ** 2 + (y - 250) ** 2) / 12)[..., None]
        cv2.imwrite(str(path := tmp_path / case.path.name), picture.astype(np.uint8))
        dusty.append(replace(case, path=path))
    seen, removed = (evaluate(dusty, steady_bundle(), remove_dust=remove) for remove in (False, True))
    [camera] = seen.to_dict()["dust"]
    assert camera["specks"][0][:2] == pytest.approx([400, 250], abs=2)
    assert "clean the lens" in seen.warnings[-1]
    assert "without that dust" in removed.warnings[-1]
    assert [row.result.scores for row in seen.predictions] != [
        row.result.scores for row in removed.predictions
    ]
    write_report(removed, tmp_path / "report.html")
    assert "Where it lies" in (tmp_path / "report.html").read_text("utf-8")


def test_info_describes_the_built_in_model():
    bundle = load_bundle()
    card = json.loads(run("info", "--format", "json").stdout)
    assert list(card["findings"]) == [signal.name for signal in bundle.manifest.findings]
    assert bundle.checksum in run("info").stdout
