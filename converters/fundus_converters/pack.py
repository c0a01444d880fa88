"""Putting converted networks into a bundle, behind a gate and beside the built-in findings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from fundus_converters.errors import ConversionError
from fundus_runtime.builtin import SAMPLE_PHOTOGRAPH
from fundus_runtime.bundle import Bundle, load_bundle, network_file
from fundus_runtime.manifest import Manifest, Mask, Network, Signal
from fundus_runtime.preprocess import prepare
from fundus_runtime.reading import reference_logits
from fundus_runtime.screener import Screener
from fundus_runtime.view import frame_field, frame_picture, frame_square, load_view

_GATE_ROLES = ("retina", "defect", "side")
_ANATOMY = ("disc", "cup")
_SAMPLE_DISC = (225, 640, 340)  # x, y and side of a crop of the sample photograph's disc
_TOLERANCE = 1.0  # logits by which another processor's or library's rounding may differ
_INHERITED = " (built-in model)"


def pack(
    name: str,
    networks: Sequence[Network],
    files: Mapping[str, bytes],
    signals: Sequence[Signal],
    masks: Sequence[Mask] = (),
    *,
    keep: bool = True,
) -> Bundle:
    """A bundle of new networks, behind the built-in model's retina and gradability gate.

    Networks whose signals include a "retina" have their own gate, and stand alone.

    Args:
        name: The model's name.
        networks: The new networks.
        files: Their files, as "networks/NAME.tflite" and "networks/NAME.onnx". The bundle holds the formats
            that all of them have.
        signals: What their scores mean. Each replaces the built-in signal that answers the same label.
        masks: What their masks mean. Each replaces the built-in mask of its name.
        keep: Keep every other built-in finding, detail, grade, mask and ratio, with its threshold.

    Raises:
        ConversionError: A name is one of the gate's, or the bundle would have no finding.

    Example:
        >>> network = Network("own", "field", 224, ("scar",), maps=False, features=False)
        >>> scar = Signal("scar", "finding", (Readout({"own/scar": 1.0}),))
        >>> bundle = pack("scars", [network], {"networks/own.tflite": content}, [scar])  # doctest: +SKIP
    """
    if any(signal.role == "retina" for signal in signals):
        finds_disc = any("disc" in network.masks for network in networks)
        manifest = Manifest(name, tuple(networks), tuple(signals), tuple(masks), needs_disc=finds_disc)
        return Bundle(manifest, files)
    builtin = load_bundle()
    check_names(signals, keep=keep, builtin=builtin.manifest)
    if taken := {one.name for one in networks} & {one.name for one in builtin.manifest.networks}:
        raise ConversionError(f"The built-in model already has a network named {min(taken)}. Rename yours.")
    offered = [signal for signal in builtin.manifest.signals if keep or signal.role in _GATE_ROLES]
    merged, renamed = _merge_signals(offered, signals)
    manifest = replace(
        builtin.manifest,
        name=name,
        networks=(*builtin.manifest.networks, *networks),
        signals=merged,
        masks=_merge_masks(builtin.manifest.masks, masks, renamed, keep),
        card={},
        test_vectors={},
    )
    lent = {
        network_file(network.name, kind): builtin.network(network.name, kind)
        for kind in builtin.formats
        for network in builtin.manifest.networks
        if all(network_file(own.name, kind) in files for own in networks)
    }
    return Bundle(manifest, {**lent, **files})


def check_names(signals: Sequence[Signal], *, keep: bool, builtin: Manifest | None = None) -> None:
    """Refuse what `pack` would, before any time is spent on converting."""
    gate = {one.name for one in (builtin or load_bundle().manifest).signals if one.role in _GATE_ROLES}
    if taken := gate.intersection(signal.name for signal in signals):
        raise ConversionError(
            f"The quality gate already has an output named {min(taken)!r}. Rename that label."
        )
    if not (keep or any(signal.role == "finding" for signal in signals)):
        raise ConversionError(
            "The model has no finding of its own, so alone it would clear every eye. Leave out --only."
        )


def _merge_signals(
    builtin: Sequence[Signal], own: Sequence[Signal]
) -> tuple[tuple[Signal, ...], dict[str, str]]:
    """All the signals, and the name under which each built-in one lives on."""
    own_by_label, taken = {signal.answers: signal for signal in own}, {signal.name for signal in own}
    kept, renamed = [], {}
    for signal in builtin:
        heir = own_by_label.get(signal.answers)
        # A data set's "other" is not the catch-all's "no healthy retina", so it does not take its place.
        if heir and heir.catch_all == signal.catch_all:
            renamed[signal.name] = heir.name
            if signal.role == "finding":
                own_by_label[signal.answers] = replace(heir, role="finding", of=None)
        elif signal.name in taken:
            # As where data says only "DR": the built-in grade 2, and the levels above it, still refer.
            renamed[signal.name] = name = f"builtin_{signal.name}"
            kept.append(replace(signal, name=name, label=signal.answers, title=signal.words + _INHERITED))
        else:
            kept.append(signal)
    kept = [replace(signal, of=renamed.get(signal.of or "", signal.of)) for signal in kept]
    return (*kept, *own_by_label.values()), renamed


def _merge_masks(
    builtin: Sequence[Mask], own: Sequence[Mask], renamed: Mapping[str, str], keep: bool
) -> tuple[Mask, ...]:
    masks = {
        mask.name: replace(mask, of=renamed.get(mask.of or "", mask.of))
        for mask in builtin
        if keep or mask.name == "disc"
    }
    for mask in own:
        # The built-in disc and cup still give the ratio where the new networks do not outline both.
        behind = masks[mask.name].networks if mask.name in _ANATOMY and mask.name in masks else ()
        masks[mask.name] = replace(mask, networks=mask.networks + behind)
    return tuple(masks.values())


def inherit_card(card: Mapping[str, Any]) -> dict[str, Any]:
    """The card of a model that holds a built-in network, or that started from its weights.

    Args:
        card: What the card says of the new networks.

    Returns:
        It, with the credits and terms of the built-in model's data, and with its lists of files, by which
        `evaluate` warns of photographs that the model has seen.
    """
    builtin, card = load_bundle().manifest.card, dict(card)
    sources = [{**source, "name": source["name"] + _INHERITED} for source in builtin.get("data", ())]
    card["data"] = [source for source in card.get("data", ()) if source not in sources] + sources
    for key in ("trained_on", "calibrated_on"):
        if files := sorted({*card.get(key, ()), *builtin.get(key, ())}):
            card[key] = files
    return card


def with_test_vectors(bundle: Bundle) -> Bundle:
    """The bundle with what each network answers to the CC0 sample, for `fundus-edge doctor` to replay."""
    screener, files, networks = Screener(bundle), dict(bundle.files), {}
    view = load_view(SAMPLE_PHOTOGRAPH, max(network.size for network in bundle.manifest.networks))
    with screener.sessions() as sessions:
        for network in bundle.manifest.networks:
            if network.view == "disc":
                frame = frame_square(view, *_SAMPLE_DISC, network.size)
            else:
                frame = (frame_field if network.view == "field" else frame_picture)(view, network.size)
            pixels = prepare(frame.pixels, frame.inside, network.steps)
            file = f"vectors/{network.name}.png"
            files[file] = cv2.imencode(".png", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1].tobytes()
            logits = reference_logits(network, sessions[network.name], pixels)
            networks[network.name] = {
                "input": file,
                "scores": np.round(logits.astype(float), 4).tolist(),
                "tolerance": _TOLERANCE,
            }
    result = screener.screen(SAMPLE_PHOTOGRAPH)
    sample = {
        "decision": result.decision,
        "probabilities": {name: answer.probability for name, answer in result.findings.items()},
    }
    return Bundle(replace(bundle.manifest, test_vectors={"networks": networks, "sample": sample}), files)
