"""A new finding for a finished bundle. Its networks, and so its other findings, stay as they are."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from fundus_runtime.bundle import Bundle, save_bundle
from fundus_runtime.card import with_history
from fundus_runtime.data import Case, label_key
from fundus_runtime.errors import BundleError, DataError
from fundus_runtime.evaluation.calibration import fit_readout
from fundus_runtime.evaluation.inputs import (
    Data,
    Location,
    Model,
    labelled_cases,
    unknown_labels,
    unread_warnings,
)
from fundus_runtime.evaluation.predictions import Prediction, Predictions, predict
from fundus_runtime.evaluation.probe import FOLDS, learn_probe, posed_features
from fundus_runtime.evaluation.revision import revised
from fundus_runtime.evaluation.seen import fingerprint
from fundus_runtime.evaluation.summary import detection
from fundus_runtime.evaluation.thresholds import set_thresholds
from fundus_runtime.evaluation.truth import is_unfit
from fundus_runtime.files import refuse_overwrite
from fundus_runtime.levels import split_level
from fundus_runtime.manifest import Manifest, Signal
from fundus_runtime.reporting import interval, printable
from fundus_runtime.screener import Screener

_SENSITIVITY = 0.9
_LEAST_AUC = 0.7  # below it, that sensitivity refers most healthy eyes
_OUTDATED = (
    "A finding was added after these figures were measured. Those of the referral as a whole no longer "
    "apply; each earlier finding's still do."
)


@dataclass(frozen=True)
class AddedFinding:
    """What `add_finding` did.

    Attributes:
        bundle: The new bundle.
        name: The new finding's name.
        figures: Its sensitivity, specificity and AUC, cross-validated by patient.
        warnings: Sentences for the user.
    """

    bundle: Bundle = field(repr=False)
    name: str
    figures: dict[str, Any]
    warnings: tuple[str, ...]

    def __str__(self) -> str:
        return printable(f"Added {_described(self.name, self.figures)}")


def add_finding(
    data: Data,
    out: Location,
    model: Model = None,
    *,
    name: str | None = None,
    normal: str | None = None,
    overwrite: bool = False,
) -> AddedFinding:
    """Write a copy of a bundle that also screens for a new disease. Its networks stay as they are.

    Args:
        data: A folder or table of labelled photographs, a list of them, or a list of `Case`.
        out: The new bundle's path.
        model: A bundle or its path. Default: the built-in model.
        name: The label to learn. Default: the only one that the model lacks.
        normal: The label that needs no referral, where that is not evident.
        overwrite: Whether to replace `out` if it exists.

    Raises:
        DataError: If there are too few patients, or the model cannot tell the disease from the rest.

    Example:
        >>> print(add_finding("photographs/", "wider.fundus", name="papilloedema"))
    """
    refuse_overwrite(Path(out), overwrite)
    screener = Screener(model, keep_features=True)
    cases = labelled_cases(data, normal)
    name = _new_label(screener.manifest, cases, name)
    predictions = predict(screener, examples_of(name, cases))
    warnings = unread_warnings(predictions)
    network = network_for(screener.manifest, predictions)
    examples = [row for row in predictions if row.result.findings and network in row.result.features]
    ill = {row.case.group for row in examples if row.case.labels[name]}
    well = {row.case.group for row in examples} - ill
    if min(len(ill), len(well)) < FOLDS:
        raise DataError(
            f"Too few patients to learn {name}: {len(ill)} with it and {len(well)} without, and it takes "
            f"{FOLDS} of each. A few dozen of each is a good start. {' '.join(warnings)}"
        )
    if len(normal_eyes := {row.case.group for row in examples if row.case.normal is not False} - ill) < FOLDS:
        raise DataError(
            f"Only {len(normal_eyes)} of these patients need no referral, and it takes {FOLDS}. Without "
            f"normal eyes, nothing would stop {name} from being found in every one. Add some from the same "
            "camera."
        )
    features = posed_features(screener, examples, network)
    manifest, figures = with_finding(screener.manifest, name, network, examples, features)
    if figures["auc"]["value"] < _LEAST_AUC:
        raise DataError(
            f"This model cannot tell {name} from the rest: its cross-validated AUC is "
            f"{interval(figures['auc'])}, below {_LEAST_AUC}. Add photographs, or use `fundus-edge train`, "
            "which changes the network itself."
        )
    manifest = with_history(
        manifest,
        f"added {_described(name, figures)}",
        _OUTDATED,
        trained_on=[fingerprint(row.case.path) for row in examples],
        limits=[f"{name} was learned from {len(ill)} patients with it, and is untested on other cameras."],
    )
    bundle = revised(screener.bundle, manifest)
    save_bundle(bundle, out, overwrite=overwrite)
    return AddedFinding(bundle, name, figures, tuple(warnings))


def examples_of(name: str, cases: Sequence[Case]) -> list[Case]:
    """The cases that have the label, lack it or are normal, with that label alone."""
    known = (case for case in cases if (name in case.labels or case.normal) and not is_unfit(case))
    return [replace(case, labels={name: case.labels.get(name, False)}, masks={}) for case in known]


def network_for(manifest: Manifest, predictions: Sequence[Prediction]) -> str:
    """Of the networks with features, the first that ran on the most photographs. Findings' own come first."""
    readable = [
        one.name for one in sorted(manifest.networks, key=lambda one: one.view != "field") if one.features
    ]
    if not readable:
        raise BundleError(
            f"The model {manifest.name} has no features to learn from. Use `fundus-edge train`."
        )
    used = {name for finding in manifest.findings for name in finding.networks}
    names = [name for name in readable if name in used] or readable
    return max(names, key=lambda name: sum(name in row.result.features for row in predictions))


def with_finding(
    manifest: Manifest, name: str, network: str, examples: Sequence[Prediction], features: np.ndarray
) -> tuple[Manifest, dict[str, Any]]:
    """The manifest with a probe, whose calibration, threshold and figures come from held-out scores."""
    labels = [row.case.labels[name] for row in examples]
    probe, held_out = learn_probe(features, np.array(labels), [row.case.group for row in examples])
    score = f"{network}/{name}"
    scored = [
        replace(row, result=replace(row.result, scores={**row.result.scores, score: float(value)}))
        for row, value in zip(examples, held_out, strict=True)
    ]
    signal = Signal(name, "finding", (fit_readout([row.result.scores for row in scored], labels, [score]),))
    networks = (
        replace(one, probes={**one.probes, name: probe}) if one.name == network else one
        for one in manifest.networks
    )
    manifest = replace(manifest, networks=tuple(networks), signals=(*manifest.signals, signal))
    manifest = set_thresholds(Predictions(manifest, scored), sensitivity=_SENSITIVITY, only=[name])
    return manifest, detection(Predictions(manifest, scored).column(name))


def _new_label(manifest: Manifest, cases: Sequence[Case], name: str | None) -> str:
    taken = {score for network in manifest.networks for score in (*network.scores, *network.probes)}
    new = [
        label for label in unknown_labels(manifest, cases) if label not in taken and not split_level(label)
    ]
    chosen = new if name is None else [label for label in new if label_key(label) == label_key(name)]
    if len(chosen) == 1:
        return chosen[0]
    if not new:
        raise DataError(
            "This data has no label that the model lacks. "
            "To tune a finding that it has, use `fundus-edge calibrate`."
        )
    raise DataError(f"Pass --name with one of the labels that the model lacks: {', '.join(new)}.")


def _described(name: str, figures: dict[str, Any]) -> str:
    return (
        f"{name} from {figures['positives']} photographs with it and {figures['negatives']} without. "
        f"Cross-validated by patient: AUC {interval(figures['auc'])}, sensitivity "
        f"{interval(figures['sensitivity'])}, specificity {interval(figures['specificity'])}."
    )
