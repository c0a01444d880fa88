"""Putting converted networks, the gate and test vectors into a bundle."""

from collections.abc import Mapping
from dataclasses import replace

import cv2
import numpy as np

from fundus_runtime.builtin import SAMPLE_PHOTOGRAPH
from fundus_runtime.bundle import Bundle, load_bundle, network_file
from fundus_runtime.manifest import Manifest, Mask, Readout, Signal
from fundus_runtime.preprocess import prepare
from fundus_runtime.screener import Screener
from fundus_runtime.view import frame_field, frame_square, load_view
from fundus_training.run import Plan

_SAMPLE_DISC = (225, 640, 340)  # x, y and side of a crop of the sample photograph's disc
_TOLERANCE = 1.0  # logits by which another processor's or library's rounding may differ


def assemble(name: str, plan: Plan, files: Mapping[str, bytes], precision: str) -> Bundle:
    """A bundle of the plan's networks, behind the built-in gate unless they have their own."""
    networks = tuple(design.network(precision) for design in plan.designs)
    if any(signal.role == "retina" for signal in plan.signals):
        return Bundle(Manifest(name, networks, plan.signals, plan.masks), files)
    builtin = load_bundle()
    # Networks that only outline would clear everybody, so they go beside the built-in findings.
    whole = not any(signal.role == "finding" for signal in plan.signals)
    views = {"field", "disc"} if whole else {"field", *(design.view for design in plan.designs)}
    lent = tuple(network for network in builtin.manifest.networks if network.view in views)
    names = {network.name for network in lent}

    def usable(readout: Readout) -> bool:
        return all(score.partition("/")[0] in names for score in readout.weights)

    signals: list[Signal] = [
        replace(signal, readouts=tuple(filter(usable, signal.readouts)))
        for signal in builtin.manifest.signals
        if whole or signal.role in ("retina", "defect")
    ]
    masks = {
        mask.name: replace(mask, networks=tuple(one for one in mask.networks if one in names))
        for mask in builtin.manifest.masks
        if (whole or mask.name in ("disc", "cup")) and names.intersection(mask.networks)
    }
    for own in plan.masks:
        others = masks.get(own.name, Mask(own.name, ())).networks
        masks[own.name] = replace(own, networks=own.networks + (others if own.name == "disc" else ()))
    lent_files = {
        network_file(n, kind): builtin.network(n, kind) for n in names for kind in ("tflite", "onnx")
    }
    manifest = replace(
        builtin.manifest,
        name=name,
        networks=lent + networks,
        signals=(*signals, *plan.signals),
        masks=tuple(masks.values()),
        card={},
        test_vectors={},
    )
    return Bundle(manifest, {**lent_files, **files})


def with_test_vectors(bundle: Bundle) -> Bundle:
    """What each network answers to the CC0 sample, for `fundus-edge doctor` to replay."""
    screener, files, networks = Screener(bundle, "litert"), dict(bundle.files), {}
    view = load_view(SAMPLE_PHOTOGRAPH, max(network.size for network in bundle.manifest.networks))
    with screener.sessions() as sessions:
        for network in bundle.manifest.networks:
            frame = (
                frame_field(view, network.size)
                if network.view == "field"
                else frame_square(view, *_SAMPLE_DISC, network.size)
            )
            pixels = prepare(frame.pixels, frame.inside, network.steps)
            file = f"vectors/{network.name}.png"
            files[file] = cv2.imencode(".png", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1].tobytes()
            scores = sessions[network.name].run(pixels, ["scores"])["scores"]
            networks[network.name] = {
                "input": file,
                "scores": np.round(scores.astype(float), 4).tolist(),
                "tolerance": _TOLERANCE,
            }
    result = screener.screen(SAMPLE_PHOTOGRAPH)
    sample = {
        "decision": result.decision,
        "probabilities": {name: one.probability for name, one in result.findings.items()},
    }
    return Bundle(replace(bundle.manifest, test_vectors={"networks": networks, "sample": sample}), files)
