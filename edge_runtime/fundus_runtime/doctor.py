"""Whether this installation computes what the bundle's maker computed."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Literal

import numpy as np

from fundus_runtime.backends import BACKENDS, Session, choose_backend
from fundus_runtime.bench.device import library_versions
from fundus_runtime.bench.sensors import Sensors
from fundus_runtime.bench.system import System, first_match
from fundus_runtime.builtin import SAMPLE_PHOTOGRAPH
from fundus_runtime.bundle import Bundle, load_bundle
from fundus_runtime.errors import BackendError, BundleError
from fundus_runtime.libraries import import_library
from fundus_runtime.manifest import Network
from fundus_runtime.photograph import open_photograph
from fundus_runtime.reading import reference_logits
from fundus_runtime.screener import Screener

# Versions of OpenCV round pixels differently, so the whole path is held less tightly than a network.
SAMPLE_TOLERANCE = 0.1
_READERS = {"PIL": "pillow", "pi_heif": "pi-heif-decoder", "pydicom": "pydicom"}
# The bits of `vcgencmd get_throttled` that stay set until the Pi restarts, from its documentation.
_PI_SINCE_BOOT = {
    16: "under-voltage",
    17: "a capped clock",
    18: "throttling",
    19: "the soft temperature limit",
}


@dataclass(frozen=True)
class Check:
    """One line of the report. "absent" is a backend that nobody asked for, and that cannot run."""

    name: str
    status: Literal["ok", "warning", "absent", "failed"]
    detail: str


def examine(
    model: str | os.PathLike[str] | Bundle | None = None, backend: str = "auto", **options: Any
) -> Iterator[Check]:
    """Check the installation and the power supply, then replay the model's test vectors.

    Args:
        model: A bundle or its path. None is the built-in model.
        backend: The backend to replay on. "auto" replays on every one that starts.
        **options: They go to the backend, as in `Screener`.

    Example:
        >>> [check.name for check in examine() if check.status == "failed"]
        []
    """
    yield from _installation()
    yield from _power()
    bundle = model if isinstance(model, Bundle) else load_bundle(model)
    yield Check("bundle", "ok", f"{bundle.manifest.name}, checksum {bundle.checksum[:12]}")
    needed = choose_backend(backend, bundle)
    for name in BACKENDS if backend == "auto" and not any(options.values()) else [needed]:
        try:
            screener = Screener(bundle, name, **options)
        except BackendError as error:
            yield Check(name, "failed" if name == needed else "absent", str(error))
        else:
            yield from _replay(screener)


def _installation() -> Iterator[Check]:
    for module, package in _READERS.items():
        try:
            import_library(module)
        except ImportError as error:
            yield Check(package, "failed", f"Some formats cannot be read ({error}): pip install {package}")
    if find_spec("picamera2"):
        try:
            import_library("picamera2")
        except ImportError as error:
            yield Check("picamera2", "warning", f"The Pi camera cannot start: {error}")
    if {"onnxruntime", "onnxruntime-gpu"} <= library_versions().keys():
        advice = "onnxruntime and onnxruntime-gpu overwrite each other. Uninstall both, then install one."
        yield Check("onnxruntime", "warning", advice)


def _power() -> Iterator[Check]:
    """An idle device seldom shows its fault at this moment, so its record since it started counts too."""
    if flags := Sensors().read().flags:
        yield Check(
            "power", "warning", f"The device reports: {', '.join(flags)}. Check its supply and cooling."
        )
    bits = int(
        first_match(r"throttled=(0x[0-9a-fA-F]+)", System().ask("vcgencmd", "get_throttled")) or "0", 16
    )
    if past := [fault for bit, fault in _PI_SINCE_BOOT.items() if bits >> bit & 1]:
        remedy = (
            "Change its supply or cable: low voltage slows it, and can damage what is on its card"
            if "under-voltage" in past
            else "Give it a heat sink or a fan"
        )
        yield Check("power", "warning", f"Since it started, this Pi has had {', '.join(past)}. {remedy}.")


def _replay(screener: Screener) -> Iterator[Check]:
    vectors = screener.manifest.test_vectors
    try:
        with screener.sessions() as sessions:
            for name, session in sessions.items():
                title = f"{screener.backend}: {name}"
                if vector := vectors.get("networks", {}).get(name):
                    network, picture = screener.manifest.network(name), screener.bundle.files[vector["input"]]
                    yield _replay_network(title, network, session, picture, vector)
                else:
                    yield Check(title, "failed", "The bundle has no test vector for it. Export it again.")
        if "sample" in vectors:
            yield _replay_sample(screener, vectors["sample"])
    except BackendError as error:
        yield Check(screener.backend, "failed", str(error))
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise BundleError(f"The bundle's test vectors are malformed ({error}). Export it again.") from error


def _replay_network(
    title: str, network: Network, session: Session, picture: bytes, vector: Mapping[str, Any]
) -> Check:
    logits = reference_logits(network, session, open_photograph(picture).decode())
    distance = float(np.abs(logits - np.reshape(vector["scores"], logits.shape)).max())
    detail = f"logits differ by {distance:.3f} (limit {vector['tolerance']:.3f}) on {session.accelerator()}"
    if not distance <= vector["tolerance"]:
        return Check(title, "failed", f"{detail}. Do not screen with this backend on this device.")
    if fallen := sorted(set(session.fallback_operators())):
        return Check(title, "warning", f"{detail}, which did not take {', '.join(fallen)}")
    return Check(title, "ok", detail)


def _replay_sample(screener: Screener, expected: Mapping[str, Any]) -> Check:
    title, result = f"{screener.backend}: sample photograph", screener.screen(SAMPLE_PHOTOGRAPH)
    found = {name: answer.probability for name, answer in result.findings.items()}
    distance = max(
        (abs(found.get(name, np.inf) - p) for name, p in expected["probabilities"].items()), default=0
    )
    detail = f"{result.decision}; probabilities differ by {distance:.3f} (limit {SAMPLE_TOLERANCE})"
    if distance > SAMPLE_TOLERANCE:
        return Check(title, "failed", f"{detail}. Do not screen with this installation.")
    if result.decision == expected["decision"]:
        return Check(title, "ok", detail)
    detail += f", but the bundle expects {expected['decision']}"
    # A probability at its threshold may land on either side of it on a sound device.
    if any(abs(answer.probability - answer.threshold) <= distance for answer in result.findings.values()):
        return Check(title, "warning", f"{detail}: a finding lies at its threshold")
    return Check(title, "failed", f"{detail}. Do not screen with this installation.")
