"""From a photograph's patches to its class."""

from collections.abc import Mapping

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fundus_training.methods.heads.patches.network import Dense, chance, lesion_logits

_RANKS = np.array([0, 1, 3, 7, 15, 31, 63, 127])
_STRONGEST = 8
_PENALTIES = (0.03, 0.01, 0.1, 0.3)  # scikit-learn's C; the first stands where too few can validate it
_LEAST_VALIDATION = 20


def pooled(dense: Dense, features: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """How strong and how many the lesions are, what the strongest look like, and what all patches do."""
    patches = features[inside]
    logits = lesion_logits(dense, patches)
    order = np.argsort(-logits, kind="stable")
    ranked = np.tanh(logits[order[np.minimum(_RANKS, len(order) - 1)]] / 6)
    counts = np.log1p([chance(logits - least).sum() for least in (0, 2, 4)])
    return np.concatenate([ranked, counts, patches[order[:_STRONGEST]].mean(axis=0), patches.mean(axis=0)])


def grade(
    rows: np.ndarray, train: Mapping[int, int], validation: Mapping[int, int], outputs: int
) -> np.ndarray:
    """Each row's probabilities, by logistic regression. The two mappings give some rows' targets."""
    present = sorted(set(train.values()))

    def fit(penalty: float) -> np.ndarray:
        probabilities = np.zeros((len(rows), outputs), np.float32)
        if len(present) == 1:
            probabilities[:, present] = 1
            return probabilities
        regression = LogisticRegression(C=penalty, class_weight="balanced", max_iter=500)
        model = make_pipeline(StandardScaler(), regression).fit(rows[list(train)], list(train.values()))
        probabilities[:, present] = model.predict_proba(rows)
        return probabilities

    if len(validation) < _LEAST_VALIDATION:
        return fit(_PENALTIES[0])
    truth = np.eye(outputs)[list(validation.values())]
    return min(map(fit, _PENALTIES), key=lambda found: np.square(found[list(validation)] - truth).sum())
