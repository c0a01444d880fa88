from dataclasses import replace

import numpy as np
import pytest
from evaluation.made_up import MANIFEST, paint_cases, prediction, relabelled, signal, table, with_signals

from fundus_runtime.bundle import load_bundle
from fundus_runtime.decision import Verdict
from fundus_runtime.evaluation.predictions import Predictions, predict
from fundus_runtime.evaluation.summary import compute_metrics
from fundus_runtime.evaluation.thresholds import with_thresholds
from fundus_runtime.evaluation.truth import true_label
from fundus_runtime.manifest import Mask, Readout
from fundus_runtime.screener import Screener


def verdicts(predictions):
    return [[getattr(row.result, name) for name in Verdict.__dataclass_fields__] for row in predictions]


def test_deciding_again_gives_what_screening_again_would(tmp_path):
    cases = paint_cases(tmp_path, "blots", 3)
    cases.append(replace(cases[0], path=tmp_path / "lost.jpg"))
    bundle = load_bundle()

    def with_gate(logit):
        signals = (
            replace(one, readouts=(Readout({}, logit),))
            if one.role == "retina"
            else replace(one, threshold=0.95)
            for one in bundle.manifest.signals
        )
        # So large a field that every photograph has a defect which no threshold sets.
        return replace(bundle, manifest=replace(bundle.manifest, signals=tuple(signals), min_field=500))

    shut, opened = with_gate(-9), with_gate(9)
    before, after = (predict(Screener(one), cases) for one in (shut, opened))
    assert verdicts(before.under(opened.manifest)) == verdicts(after) != verdicts(before)
    assert all("too_small" in row.result.defects for row in after[:3])


def test_plain_scores_give_the_figures_of_a_bundle():
    random = np.random.default_rng(0)
    rows = table([prediction(n // 2, {"amd": n % 3 == 0}, amd=random.normal(n % 3 == 0)) for n in range(40)])
    scores = [{name: row.result.scores[name] for name in ("net/amd", "net/myopia")} for row in rows]
    plain = Predictions.from_scores(MANIFEST.findings, [row.case for row in rows], scores)
    assert compute_metrics(plain) == compute_metrics(rows)
    assert compute_metrics(plain[:15] + plain[15:]) == compute_metrics(rows)


def test_plain_scores_may_be_missing_but_not_malformed():
    cases = [prediction(0, {"amd": True}).case]
    assert Predictions.from_scores([signal("amd")], cases, [{}]).column("amd").unread == 1
    with pytest.raises(ValueError, match="finite"):
        Predictions.from_scores([signal("amd")], cases, [{"net/amd": np.nan}])
    outlined = Predictions.from_scores([], cases, [{"net/unused": 0}], [{"disc": 0.9}])
    assert compute_metrics(outlined)["masks"]["disc"]["dice"]["value"] == 0.9


def test_a_mask_scores_nothing_while_its_finding_is_missed():
    manifest = with_signals(masks=(Mask("lesion", ("net",), of="amd"),))
    drawn = [prediction(0, {"amd": True}, amd=-1), prediction(1, {"amd": True}, retina=-9)]
    rows = table([replace(row, overlaps={"lesion": 0.8}) for row in drawn], manifest)
    np.testing.assert_equal(rows.dice("lesion"), [0, np.nan])
    np.testing.assert_equal(rows.under(with_thresholds(rows, {"amd": 0.1})).dice("lesion"), [0.8, np.nan])


@pytest.mark.parametrize(
    ("labels", "normal", "expected"),
    [
        ({}, True, False),
        ({"amd": True}, False, True),
        ({"glaucoma": True, "retinitis": True}, False, True),
        ({"other_abnormality": False, "dr_grade>=2": True}, False, True),
        ({"glaucoma": True, "cataract": True, "amd": False}, False, None),
        ({"glaucoma": True, "dr_grade>=1": True, "dr_grade>=2": False}, False, None),
        ({"dr_grade>=1": True, "dr_grade>=2": False}, None, None),
    ],
)
def test_the_truth_of_a_catch_all(labels, normal, expected):
    case = relabelled(prediction(0, labels), normal=normal).case
    assert true_label(signal("other_abnormality", catch_all=True), case) is expected


def test_an_unknown_signal_is_named():
    with pytest.raises(ValueError, match=r"no signal 'rop'.*amd, myopia"):
        Predictions(MANIFEST, []).column("rop")
