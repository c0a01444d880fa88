"""Compare portable files with the SDK, on the sample photograph and on pictures that must not be cleared."""

from collections.abc import Iterator, Mapping

import cv2
import numpy as np

from fundus_converters.errors import ConversionError
from fundus_converters.portable.host import Host
from fundus_runtime.builtin import SAMPLE_PHOTOGRAPH
from fundus_runtime.bundle import Bundle, Format
from fundus_runtime.photograph import open_photograph
from fundus_runtime.result import Result
from fundus_runtime.screener import Screener

# An int8 network's scores move when its frame shifts by a fraction of a pixel. These allow for that.
_MEAN_TOLERANCE, _TOLERANCE = 0.3, 1.5  # in logits
_SURE = 0.02  # probabilities nearer than this to 0 or 1 count as equal
_BACKENDS = {"tflite": "litert", "onnx": "onnx"}


def check_files(files: Mapping[str, bytes], bundle: Bundle, kind: Format) -> None:
    """Raises ConversionError unless the files of this format answer as the SDK does."""
    host, screener = Host(files, kind), Screener(bundle, _BACKENDS[kind])
    for name, rgb in _pictures(host.words["screen"]["size"], bundle.manifest.min_field):
        if fault := _difference(host.screen(host.square(rgb)), screener.screen(rgb)):
            raise ConversionError(
                f"The portable {kind} files differ from the SDK on {name}: {fault}. Nothing was written. "
                "Run `fundus-edge doctor` on the bundle, and report this if it passes."
            )


def _pictures(size: int, min_field: int) -> Iterator[tuple[str, np.ndarray]]:
    def scaled(side: int) -> np.ndarray:
        return cv2.resize(sample, (side, side), interpolation=cv2.INTER_AREA)

    sample = open_photograph(SAMPLE_PHOTOGRAPH).decode(1)
    eye = scaled(size * 7 // 8)
    yield "the sample photograph", eye
    yield "its mirror image", cv2.flip(eye, 1)
    grain = np.random.default_rng(0).integers(5, size=eye.shape, dtype=np.uint8)
    yield "a blurred copy", cv2.add(cv2.GaussianBlur(eye, (0, 0), size / 200), grain)
    yield "a black picture", np.zeros_like(eye)
    if min_field > 100:
        yield "a small copy", scaled(min_field // 2 + 10)


def _difference(answer: Mapping, result: Result) -> str | None:
    expected = {**result.quality, **result.findings, **result.details}
    both = {name: one for name, one in expected.items() if name in answer["probabilities"]}
    gaps = {
        name: abs(_logit(one.probability) - _logit(answer["probabilities"][name]))
        for name, one in both.items()
    }
    if gaps and (max(gaps.values()) > _TOLERANCE or np.mean(list(gaps.values())) > _MEAN_TOLERANCE):
        name = max(gaps, key=gaps.__getitem__)
        return f"{name} is {answer['probabilities'][name]}, not {expected[name].probability}"
    # Within the tolerance, a probability may still fall on the other side of its threshold.
    is_close = any(
        (answer["probabilities"][name] >= one.threshold) != one.positive for name, one in both.items()
    )
    if answer["decision"] != result.decision and not is_close:
        return f"the decision is {answer['decision']}, not {result.decision}"
    return None


def _logit(probability: float) -> float:
    probability = min(max(probability, _SURE), 1 - _SURE)
    return float(np.log(probability / (1 - probability)))
