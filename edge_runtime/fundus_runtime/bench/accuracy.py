"""A few measures to set beside latency. `fundus-edge evaluate` gives the full report."""

from collections.abc import Sequence

import numpy as np

from fundus_runtime.data import Case, label_key
from fundus_runtime.data.words import is_normal_word
from fundus_runtime.errors import DataError
from fundus_runtime.evaluation.metrics import Estimate
from fundus_runtime.evaluation.predictions import Predictions
from fundus_runtime.evaluation.summary import detection, referral
from fundus_runtime.manifest import Readout, Signal

_SHARES = {"diseased referred": "diseased_referred", "normal cleared": "normal_cleared"}


def accuracy(predictions: Predictions, *, decides: bool = True) -> dict[str, Estimate]:
    """Whatever the labels allow. `decides` is false for a network that ranks, but has no threshold."""
    shares = referral(predictions) if decides else {}
    measures = {name: shares.get(key) for name, key in _SHARES.items()}
    for column in predictions.columns("finding"):
        measures[f"AUC {column.signal.name}"] = detection(column)["auc"]
    return {name: Estimate(**measure) for name, measure in measures.items() if measure}


def bare_accuracy(
    cases: Sequence[Case], outputs: np.ndarray, labels: Sequence[str], normal: str | None
) -> dict[str, Estimate]:
    """Of a classifier whose outputs, a row a case, may be logits, probabilities or their integers.

    Where one output is the normal class, the highest wins, and a class's score is its lead over the rest.
    Otherwise each output is a score of its own. Either way only their order matters.
    """
    if outputs.shape[1] != len(labels):
        raise DataError(
            f"The network's first output has {outputs.shape[1]} values, and --labels names {len(labels)}. "
            "Name each value, in order."
        )
    names = [label_key(label) for label in labels]
    healthy = [is_normal_word(label) or label_key(label) == label_key(normal or "") for label in labels]
    signals, scores = [], {}
    for index in np.flatnonzero(np.logical_not(healthy)):
        name, score = names[index], outputs[:, index]
        if any(healthy):
            score = score - np.delete(outputs, index, axis=1).max(axis=1)
        # Ranks keep each score's order and sign, and no probability made from them rounds into a tie.
        distinct, ranks = np.unique(np.abs(score), return_inverse=True)
        scores[f"network/{name}"] = np.sign(score) * 2 * (ranks + 1) / len(distinct)
        graded = "dr_grade>=2" if name == "diabetic_retinopathy" else ""
        signals.append(Signal(name, "finding", (Readout({f"network/{name}": 1.0}),), label=graded))
    rows = (dict(zip(scores, values, strict=True)) for values in zip(*scores.values(), strict=True))
    predictions = Predictions.from_scores(signals, cases, rows) if signals else None
    if not (predictions and predictions.columns("finding")):
        known = sorted({name for case in cases for name in case.labels})
        raise DataError(
            f"None of --labels is a label of the photographs, which have: {', '.join(known) or 'none'}."
        )
    return accuracy(predictions, decides=any(healthy))
