"""The built-in model's calibration and thresholds, all from validation patients."""

from dataclasses import replace

from fundus_runtime.evaluation.calibration import fit_readouts
from fundus_runtime.evaluation.predictions import Predictions
from fundus_runtime.evaluation.thresholds import set_thresholds
from fundus_runtime.manifest import Manifest
from fundus_training.recipes.builtin.labels import known_labels

_SENSITIVITY = 0.9


def with_referral_thresholds(validation: Predictions) -> Manifest:
    rows = (replace(row, case=replace(row.case, labels=known_labels(row.case))) for row in validation)
    labelled = Predictions(validation.manifest, rows)
    return set_thresholds(labelled.under(fit_readouts(labelled)), sensitivity=_SENSITIVITY)
