"""Probabilities from raw scores, fitted to labelled photographs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fundus_runtime.evaluation.logistic import fit_logistic
from fundus_runtime.evaluation.predictions import Predictions
from fundus_runtime.manifest import Manifest, Readout, Signal

_WEIGHT_STIFFNESS = 4.0  # a normal prior with a deviation of 0.5
_BIAS_STIFFNESS = 0.5
_LEAST_WEIGHT = 0.05  # a score never counts against its own finding


def fit_readout(
    scores: Sequence[Mapping[str, float]], labels: Sequence[bool], names: Sequence[str]
) -> Readout:
    """Platt scaling of the named scores, shrunk towards their plain mean.

    Photographs that lack one of the scores are left out. With one class or none, it is the plain mean.
    """
    whole = [(row, label) for row, label in zip(scores, labels, strict=True) if row.keys() >= set(names)]
    truth = np.array([label for _, label in whole], float)
    fitted = prior = np.array([*[1 / len(names)] * len(names), 0.0])
    if 0 < truth.sum() < len(truth):
        columns = np.array([[*(row[name] for name in names), 1.0] for row, _ in whole])
        stiffness = np.array([*[_WEIGHT_STIFFNESS] * len(names), _BIAS_STIFFNESS])
        for _ in range(len(names) + 1):
            fitted = fit_logistic(columns, truth, prior, stiffness, np.ones(len(truth)))
            if not len(weak := np.flatnonzero(fitted[:-1] < _LEAST_WEIGHT / 2)):
                break
            prior[weak], stiffness[weak] = _LEAST_WEIGHT, 1e12  # pinned, while the others are fitted again
    *weights, bias = (round(float(value), 6) for value in fitted)
    return Readout(dict(zip(names, weights, strict=True)), bias)


def fit_readouts(predictions: Predictions, only: Collection[str] | None = None) -> Manifest:
    """Calibrate a model's probabilities on validation photographs. Set its thresholds afterwards.

    Args:
        predictions: The validation photographs.
        only: The signals to calibrate. Default: every finding and detail.

    Returns:
        The manifest with new readouts, and without the sensitivities that were measured under the old ones.

    Example:
        >>> validation = validation.under(fit_readouts(validation))
    """

    def refit(signal: Signal) -> Signal:
        if not (signal.role in ("finding", "detail") if only is None else signal.name in only):
            return signal
        column = predictions.column(signal.name)
        scores, labels = [row.result.scores for row in column.rows], column.labels.tolist()
        if not column.has_both_classes:
            return signal
        readouts = tuple(fit_readout(scores, labels, list(readout.weights)) for readout in signal.readouts)
        return replace(signal, readouts=readouts, sensitivity=None)

    return replace(predictions.manifest, signals=tuple(map(refit, predictions.manifest.signals)))
