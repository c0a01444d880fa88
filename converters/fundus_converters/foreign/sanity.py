"""Checks the user's words about a model against labelled photographs, since wrong ones raise no error."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fundus_converters.errors import ConversionError
from fundus_converters.foreign.contract import SCALES, Contract, ForeignModel
from fundus_runtime.backends import choose_backend, open_model
from fundus_runtime.data import Case
from fundus_runtime.evaluation.metrics import Estimate, estimate_auc

_BACKWARDS = 0.35  # an AUC that no trained model has, unless its outputs are misnamed
_SOUND = 0.9  # at this AUC the scale is not worth doubting


def check_against_labels(
    model: ForeignModel, contract: Contract, frames: Sequence[tuple[Case, np.ndarray]]
) -> list[str]:
    """Warnings about a classifier that does badly, and about any other scale at which it does clearly better.

    Args:
        model: What `open_model` gave.
        contract: What `understand` gave.
        frames: Labelled photographs, with the model's input for each.

    Raises:
        ConversionError: It ranks a label backwards, as it does when its outputs are named in the wrong order.
    """
    stated = {} if contract.output.is_mask else _aucs(model, contract, frames)
    for label, auc in stated.items():
        if auc.value < _BACKWARDS and auc.high < 0.5:
            raise ConversionError(
                f"The model ranks {label} backwards: its AUC is {auc.value:.2f} on {auc.n} photographs. "
                "Check the order of --labels, and --scale. Keras and torchvision number class folders "
                "alphabetically."
            )
    warnings = [
        f"These photographs do not show that the model finds {label}: its AUC is {auc.value:.2f}."
        for label, auc in stated.items()
        if auc.low <= 0.5
    ]
    if not stated or max(auc.value for auc in stated.values()) >= _SOUND:
        return warnings
    for scale in (scale for scale in SCALES if scale not in (contract.scale, "caffe")):
        other = _aucs(model, replace(contract, scale=scale), frames)
        if label := next((label for label, auc in other.items() if auc.low > stated[label].high), ""):
            warnings.append(
                f"With --scale {scale}, the AUC of {label} is {other[label].value:.2f}, against "
                f"{stated[label].value:.2f} with {contract.scale}. Check which the model was trained with."
            )
    return warnings


def _aucs(
    model: ForeignModel, contract: Contract, frames: Sequence[tuple[Case, np.ndarray]]
) -> dict[str, Estimate]:
    session = open_model(model.adapted(contract), choose_backend("auto", model.format), 1)
    logits = np.nan_to_num([session.run(pixels, ["scores"])["scores"] for _, pixels in frames])
    groups, found = np.array([case.group for case, _ in frames]), {}
    for label, column in zip(contract.head.names, logits.T, strict=True):
        labels = np.array([case.labels.get(label) for case, _ in frames], float)
        known = np.isfinite(labels)
        if len(set(labels[known])) == 2 and (
            auc := estimate_auc(labels[known] == 1, column[known], groups[known])
        ):
            found[label] = auc
    return found
