"""The built-in model's calibration and thresholds, all from validation patients."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from scipy.special import expit, logit

from fundus_runtime.evaluation.metrics import confusion, quadratic_kappa
from fundus_runtime.evaluation.observe import Observation
from fundus_runtime.manifest import Manifest
from fundus_training.recipes.builtin.library import DR_LEVELS, assumed_labels
from fundus_training.thresholds import calibrated, probabilities, with_thresholds

_CLEARED = 0.82  # of ODIR's normal eyes, by all findings and the gate together
_FALSE_TOXOPLASMOSIS = 0.006  # of the same eyes: it is rare in most clinics, and can be urgent
# Mild retinopathy counts against a referable grade in calibration, but is no normal eye. So it needs less.
_LOGITS_LESS = {"diabetic_retinopathy": 0.5}


def with_referral_thresholds(manifest: Manifest, observations: Sequence[Observation]) -> Manifest:
    """Calibrated findings share one threshold: a referral then needs the same risk, whatever its cause."""
    observations = [
        replace(one, case=replace(one.case, labels=assumed_labels(one.case))) for one in observations
    ]
    learned = {signal.name for signal in manifest.signals if signal.role in ("finding", "detail")}
    manifest = calibrated(manifest, observations, learned)
    normal = [one for one in observations if one.case.normal and one.case.source == "odir"]
    said = {finding.name: np.nan_to_num(probabilities(finding, normal)) for finding in manifest.findings}
    toxoplasmosis = said.pop("toxoplasmosis")
    rare = float(np.clip(np.quantile(toxoplasmosis, 1 - _FALSE_TOXOPLASMOSIS), 0.1, 0.5))
    stopped = (toxoplasmosis >= rare) | np.array([bool(one.result.defects) for one in normal])
    less = {name: _LOGITS_LESS.get(name, 0.0) for name in said}
    logits = [logit(np.clip(values, 1e-6, 1 - 1e-6)) + less[name] for name, values in said.items()]
    common = min(0.0, float(np.quantile(np.where(stopped, 99, np.max(logits, axis=0)), _CLEARED)))
    thresholds = {name: float(expit(common - less[name])) for name in said} | {"toxoplasmosis": rare}
    return _with_grades(with_thresholds(manifest, thresholds), observations)


def _with_grades(manifest: Manifest, observations: Sequence[Observation]) -> Manifest:
    """The other DR levels' thresholds, from a coarse grid, for the best kappa averaged over the data sets."""
    graded = [one for one in observations if one.result.scores and one.case.grade("dr_grade") is not None]
    truth = np.array([one.case.grade("dr_grade") for one in graded])
    sources = np.array([one.case.source for one in graded])
    levels = {signal.answers: signal for signal in manifest.signals if signal.answers in DR_LEVELS}
    mild, referable, severe, proliferative = (probabilities(levels[name], graded) for name in DR_LEVELS)
    refer = referable >= levels[DR_LEVELS[1]].threshold

    def kappa(cuts: tuple[float, ...]) -> float:
        beyond = severe >= cuts[1]
        grades = np.where(refer, 2 + beyond + (beyond & (proliferative >= cuts[2])), mild >= cuts[0])
        kappas = [
            quadratic_kappa(confusion(truth[sources == s], grades[sources == s])) for s in ("odir", "idrid")
        ]
        return sum(one or 0.0 for one in kappas)

    best = max(product((0.3, 0.4, 0.5), repeat=3), key=kappa)
    return with_thresholds(manifest, dict(zip((DR_LEVELS[0], *DR_LEVELS[2:]), best, strict=True)))
