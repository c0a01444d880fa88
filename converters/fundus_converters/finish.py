"""The last steps of any conversion: thresholds, the parity gate, the card and the test vectors."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from fundus_converters.pack import inherit_card, with_test_vectors
from fundus_converters.parity import FLOAT, ParityError, ParityReport, check_parity, screen_variants
from fundus_runtime.backends import open_session
from fundus_runtime.bundle import Bundle
from fundus_runtime.data import Case
from fundus_runtime.evaluation.predictions import Predictions, predict
from fundus_runtime.evaluation.summary import compute_metrics
from fundus_runtime.evaluation.thresholds import with_thresholds
from fundus_runtime.manifest import Manifest
from fundus_runtime.screener import Screener

_BACKENDS = {"tflite": "litert", "onnx": "onnx"}


@dataclass(frozen=True)
class Finished:
    """A bundle that has passed the parity gate, ready for `save_bundle`.

    Attributes:
        bundle: With its thresholds, card and test vectors.
        parity: The gate's figures.
        validation: The photographs that set the thresholds, decided under them.
        test: The photographs that chose nothing.
    """

    bundle: Bundle
    parity: ParityReport
    validation: Predictions
    test: Predictions


def finish(
    bundle: Bundle,
    reference: Bundle,
    *,
    own: Collection[str],
    validation: Sequence[Case],
    test: Sequence[Case] = (),
    calibrate: Callable[[Predictions], Manifest] = lambda predictions: predictions.manifest,
    card: Mapping[str, Any] | None = None,
    method: str = "converted",
    others: Mapping[str, Bundle] | None = None,
) -> Finished:
    """Set a bundle's thresholds, check each of its formats against the float model, and write its card.

    Args:
        bundle: What `pack` made of the converted networks.
        reference: What it made of the same networks in float32. One format is enough.
        own: The names of those networks.
        validation: Photographs for the thresholds and the parity gate.
        test: Photographs for the card's figures.
        calibrate: Takes the bundle's predictions on `validation`, and gives the manifest to ship.
        card: The card's entries, such as "summary", "limits", "data" and "trained_on". It gains "created",
            "parity", "evaluation", and the built-in model's origins if the bundle holds its networks.
        method: The bundle's name in the parity report.
        others: More variants to show in the report. They are not judged.

    Raises:
        ParityError: A format does not keep the float model's answers.

    Example:
        >>> done = finish(int8, float32, own=["own"], validation=validation, test=test)
        >>> save_bundle(done.bundle, "mine.fundus")
    """
    shipped = {
        method if kind == "tflite" else f"{method} (ONNX)": (bundle, _BACKENDS[kind])
        for kind in bundle.formats
    }
    unjudged = {name: (variant, "auto") for name, variant in {FLOAT: reference, **(others or {})}.items()}
    screened = screen_variants(unjudged | shipped, _screenable(bundle.manifest, validation), own)
    first = next(iter(shipped))
    manifest = calibrate(screened.predictions[first])
    report = check_parity(screened, manifest, list(shipped))
    if "tflite" in bundle.formats:
        outside = {name: open_session(bundle, name, "litert", 1).fallback_operators() for name in own}
        report = replace(report, outside_xnnpack=outside)
    if report.failures:
        raise ParityError(report)

    tested = predict(Screener(replace(bundle, manifest=manifest)), _screenable(manifest, test))
    card = {**(card or {}), "created": date.today().isoformat(), "parity": report.to_dict()}
    if tested:
        card["evaluation"] = compute_metrics(tested)
        manifest = _with_lower_sensitivities(tested)
    if any(network.name not in own for network in manifest.networks):
        card = inherit_card(card)
    bundle = with_test_vectors(replace(bundle, manifest=replace(manifest, card=card)))
    return Finished(bundle, report, screened.predictions[first].under(manifest), tested)


def _with_lower_sensitivities(tested: Predictions) -> Manifest:
    """A cleared patient must not be told of a finding that the card's own figures show to be often missed."""
    manifest = tested.manifest
    again = with_thresholds(tested, {finding.name: finding.threshold for finding in manifest.findings})
    signals = (
        old
        if old.sensitivity is None or new.sensitivity is None or new.sensitivity > old.sensitivity
        else new
        for old, new in zip(manifest.signals, again.signals, strict=True)
    )
    return replace(manifest, signals=tuple(signals))


def _screenable(manifest: Manifest, cases: Sequence[Case]) -> list[Case]:
    """Crops of the disc count only where some finding can be read from one."""
    discs = {score for one in manifest.networks if one.view == "disc" for score in one.score_names}
    reads_crops = any(one.weights.keys() <= discs for signal in manifest.findings for one in signal.readouts)
    return [case for case in cases if reads_crops or case.view != "disc"]
