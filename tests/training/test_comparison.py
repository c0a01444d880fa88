"""The verdict on a new model, with made-up scores standing in for both models."""

from pathlib import Path

import numpy as np
import pytest

from fundus_edge import comparison
from fundus_runtime.data import Case
from fundus_runtime.evaluation.predictions import Predictions
from fundus_runtime.signals import signal_for

SIGNALS = [signal_for("glaucoma", ["net"], ["glaucoma"])]


def compared(monkeypatch, count, new, builtin, camera=lambda number: "one"):
    """`new` and `builtin` say how far apart each model's scores of the two classes lie."""
    cases = [
        Case(Path(f"{n}.jpg"), "", "", f"p{n}", {"glaucoma": n % 2 == 1}, normal=n % 2 == 0, camera=camera(n))
        for n in range(count)
    ]
    noise = np.random.default_rng(0).normal(size=count)
    ours, theirs = (
        Predictions.from_scores(
            SIGNALS, cases, [{"net/glaucoma": (n % 2 - 0.5) * gap + noise[n]} for n in range(count)]
        )
        for gap in (new, builtin)
    )
    monkeypatch.setattr(comparison, "Screener", lambda: None)
    monkeypatch.setattr(comparison, "predict", lambda screener, cases: theirs)
    return comparison.compare_with_builtin(ours, {"glaucoma"}, cases)


@pytest.mark.parametrize(
    ("count", "new", "builtin", "verdict", "words"),
    [
        (200, 3, 1, "better", "is better than the built-in one in: glaucoma: AUC"),
        (200, 1, 3, "worse", "is worse than the built-in one in: glaucoma: AUC"),
        (200, 2, 2, "same", "no clear difference"),
        (8, 0.5, 1.5, "may_be_worse", "too few test patients"),
    ],
)
def test_the_verdict_follows_the_paired_difference(monkeypatch, count, new, builtin, verdict, words):
    found = compared(monkeypatch, count, new, builtin)
    assert found.verdict == verdict and words in found.conclusion
    assert any("built-in one refers" in warning for warning in found.warnings) == (verdict == "worse")
    assert comparison.Comparison.from_dict(found.to_dict()) == found


def test_a_camera_that_predicts_the_label_is_named(monkeypatch):
    assert not compared(monkeypatch, 100, 2, 2, lambda number: "AB"[number // 2 % 2]).warnings
    (warning,) = compared(monkeypatch, 100, 2, 2, lambda number: "AB"[number % 2]).warnings
    assert "camera alone predicts glaucoma (positive: 0% of A, 100% of B)" in warning
