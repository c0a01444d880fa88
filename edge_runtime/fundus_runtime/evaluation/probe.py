"""A linear reading of a frozen network's features, learned from few photographs."""

from collections.abc import Sequence

import numpy as np

from fundus_runtime.evaluation.predictions import Prediction
from fundus_runtime.manifest import Probe
from fundus_runtime.progress import progress_bar
from fundus_runtime.screener import Screener
from fundus_runtime.view import load_view

FOLDS = 5
_POSES = (np.fliplr, np.flipud, np.rot90)
# The best of 0.1 to 300 on three ODIR diseases. It is fixed, so the cross-validated figures choose nothing.
_RIDGE = 10.0


def posed_features(screener: Screener, predictions: Sequence[Prediction], network: str) -> np.ndarray:
    """Photographs × poses × features: each as it is, then mirrored, upside down and turned."""
    detail = 2 * max(one.size for one in screener.manifest.networks)
    rows = []
    with progress_bar("Turning", len(predictions)) as advance:
        for row in predictions:
            disc, plain = row.case.view == "disc", row.result.features[network]
            pixels = load_view(row.case.path, detail, whole=disc).pixels
            results = screener.screen_many((np.ascontiguousarray(pose(pixels)) for pose in _POSES), disc=disc)
            rows.append([plain, *(result.features.get(network, plain) for result in results)])
            advance()
    return np.array(rows, np.float32)


def learn_probe(features: np.ndarray, labels: np.ndarray, groups: Sequence[str]) -> tuple[Probe, np.ndarray]:
    """A probe fitted to all the photographs, and each one's score from a probe that never saw its patient.

    Scores are scaled to be roughly logits. Each class needs at least `FOLDS` patients.
    """
    folds, held_out = _folds(labels, groups), np.zeros(len(labels))
    for fold in range(FOLDS):
        weights, bias = _ridge(features[folds != fold], labels[folds != fold])
        held_out[folds == fold] = features[folds == fold, 0] @ weights + bias
    well, ill = held_out[~labels], held_out[labels]
    # The log odds between two normal distributions of one variance, kept within reason.
    scale = float(np.clip((ill.mean() - well.mean()) / ((ill.var() + well.var()) / 2 + 1e-9), 0.1, 10))
    centre = float(ill.mean() + well.mean()) / 2
    weights, bias = _ridge(features, labels)
    probe = Probe(tuple(float(f"{weight:.6g}") for weight in scale * weights), scale * (bias - centre))
    return probe, scale * (held_out - centre)


def _folds(labels: np.ndarray, groups: Sequence[str]) -> np.ndarray:
    """Patients are dealt out like cards, those with the finding first, so that every fold has both kinds."""
    ill = {group for group, label in zip(groups, labels, strict=True) if label}
    order = sorted(set(groups), key=lambda group: (group not in ill, group))
    fold_of = {group: place % FOLDS for place, group in enumerate(order)}
    return np.array([fold_of[group] for group in groups])


def _ridge(features: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, float]:
    """Ridge regression onto ±1, in which the two classes weigh the same."""
    rows = features.reshape(-1, features.shape[-1])
    ill = np.repeat(labels, features.shape[1])
    shares = np.where(ill, 0.5 / ill.sum(), 0.5 / (~ill).sum()).astype(np.float32)
    mean, deviation = shares @ rows, rows.std(axis=0)
    # A channel that hardly fired here may fire on the next photograph, and must not be magnified.
    spread = deviation + deviation.mean() + 1e-6
    roots = np.sqrt(shares)
    scaled, targets = (rows - mean) / (spread / 2) * roots[:, None], np.where(ill, roots, -roots)
    if len(scaled) < scaled.shape[1]:
        weights = scaled.T @ np.linalg.solve(scaled @ scaled.T + _RIDGE * np.eye(len(scaled)), targets)
    else:
        weights = np.linalg.solve(scaled.T @ scaled + _RIDGE * np.eye(scaled.shape[1]), scaled.T @ targets)
    weights /= spread / 2
    return weights, float(-mean @ weights)
