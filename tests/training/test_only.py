"""`--only`: one small network, with a gate of its own."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from training.clinic import photograph, write_clinic

from fundus_edge import Screener, export, from_bgr, load_bundle, read_cases, train
from fundus_runtime.errors import RunError
from fundus_runtime.manifest import Readout, Signal
from fundus_training.recipes import default, own_gate


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return [replace(case, masks={}) for case in read_cases(write_clinic(tmp_path_factory.mktemp("data"), 24))]


@pytest.fixture(scope="module")
def run(cases, tmp_path_factory):
    options = {"size": 96, "steps": 200, "learning_rate": 1e-3, "match_eyes": False}
    return train(cases, tmp_path_factory.mktemp("only"), only=True, **options)


def test_it_stands_alone_says_what_it_dropped_and_refuses_unfit_pictures(run, tmp_path):
    from skimage.data import coffee

    report = export(run, tmp_path / "small.fundus", method="float32")
    screener, builtin = Screener(tmp_path / "small.fundus"), load_bundle().manifest
    assert [(network.name, network.size) for network in screener.manifest.networks] == [("own_field", 96)]
    assert report.dropped == tuple(finding.name for finding in builtin.findings) and not report.kept
    assert "It does not look for" in str(report) and "Not a retina" in str(report)
    assert set(builtin.card["trained_on"]) < set(screener.manifest.card["trained_on"])

    healthy, scarred = (photograph(seed, seed % 2)[0] for seed in (100, 101))
    assert [screener.screen(from_bgr(one)).decision for one in (healthy, scarred)] == ["no_referral", "refer"]
    for unfit in (coffee(), from_bgr(healthy // 9), from_bgr(cv2.GaussianBlur(healthy, (0, 0), 9))):
        assert screener.screen(unfit).defects


def test_a_gate_that_lets_pictures_through_is_not_exported(run, tmp_path, monkeypatch):
    def wide_open(run, validation):
        sure = {"retina": (Readout({}, 9.0),), "defect": (Readout({}, -9.0),)}
        signals = (
            replace(one, readouts=sure.get(one.role, one.readouts)) for one in validation.manifest.signals
        )
        return replace(validation.manifest, signals=tuple(signals), needs_disc=False)

    monkeypatch.setattr(own_gate, "calibrate", wide_open)
    monkeypatch.setattr(
        "fundus_edge.training.gate_check._KINDS", {"not a retina": ("Not a retina", 12, 0.02)}
    )
    with pytest.raises(RunError, match="lets unfit pictures through"):
        export(run, tmp_path / "open.fundus", method="float32")
    assert not (tmp_path / "open.fundus").exists()


def test_it_learns_whichever_defects_the_built_in_gate_has(run, monkeypatch):
    builtin = load_bundle().manifest
    extra = [Signal(name, "defect", (Readout({}),), 0.3) for name in ("hazy", "poor_quality")]
    others = [signal for signal in builtin.signals if signal.name not in ("hazy", "poor_quality")]
    monkeypatch.setattr(own_gate, "_builtin", lambda: replace(builtin, signals=(*others, *extra)))
    plan = default.plan_for([default.spec_for("field", ["scar"], [], run.settings)], run.settings)
    assert {signal.name: signal.threshold for signal in plan.signals}["hazy"] == 0.3
    draw, random = default.draw(replace(run, plan=plan), plan.specs[0], run.fold), np.random.default_rng(0)
    positive = {name for _ in range(300) for name, value in draw(random, 64).labels.items() if value == 1}
    assert positive >= set(plan.specs[0].scores)
