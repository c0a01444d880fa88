"""Run the portable files as a phone would, to check and to measure them."""

import json
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from fundus_runtime.backends import Session
from fundus_runtime.backends.litert import LiteRTSession
from fundus_runtime.bundle import Format

WORDS = "portable.json"
# The table of words in which each output's indices are looked up.
_CODES = {"decision": "decisions", "urgency": "urgencies", "eye_seen": "eyes"}
_LISTS = {
    **dict.fromkeys(("signs", "urgent", "ruled_out", "findings", "details", "quality"), "signals"),
    "defects": "defects",
    "advice": "advice",
}
_ROWS = ("reasons", "probabilities", "grades")


def open_graph(content: bytes, kind: Format) -> Session:
    if kind == "tflite":
        return LiteRTSession(content, 1)
    from fundus_runtime.backends.onnx import OnnxSession

    return OnnxSession(content, 1)


class Host:
    """Draws a square, calls, and looks the answer's names up."""

    def __init__(self, files: Mapping[str, bytes], kind: Format) -> None:
        self.words = json.loads(files[WORDS])
        self._graphs = {name: open_graph(files[f"{name}.{kind}"], kind) for name in ("locate", "screen")}

    def run(self, graph: str, picture: np.ndarray, *outputs: str) -> Mapping[str, np.ndarray]:
        return self._graphs[graph].run(picture, outputs)

    def whole(self, rgb: np.ndarray, graph: str = "locate") -> np.ndarray:
        """The photograph, centred on a black square of the graph's size."""
        return draw(rgb, 0.5, 0.5, max(rgb.shape[:2]), self.words[graph]["size"])

    def square(self, rgb: np.ndarray, *, enlarge: bool = False) -> np.ndarray:
        """The picture for `screen`. With `enlarge`, as a careless host would draw it."""
        x, y, side = self.run("locate", self.whole(rgb), "square")["square"].tolist()
        least = 1 if enlarge else self.words["screen"]["least_side"]
        return draw(rgb, x, y, max(round(side * max(rgb.shape[:2])), least), self.words["screen"]["size"])

    def screen(self, picture: np.ndarray) -> dict[str, Any]:
        """The answer, under the names of `Result`'s attributes."""
        outputs = self.run("screen", picture, *_LISTS, *_CODES, *_ROWS, "cup_disc_ratio")
        ratio = float(outputs["cup_disc_ratio"])
        return read_answer(outputs, self.words) | {"cup_disc_ratio": ratio if ratio >= 0 else None}


def read_answer(outputs: Mapping[str, np.ndarray], words: Mapping[str, Any]) -> dict[str, Any]:
    """The verdict in `screen`'s outputs, with names in place of indices."""

    def listed(output: str, table: str) -> list[Any]:
        return [words[table][int(index)] for index in outputs[output] if index >= 0]

    def known(output: str, names: list[str]) -> dict[str, float]:
        values = zip(names, outputs[output].tolist(), strict=False)
        return {name: round(value, 4) for name, value in values if value >= 0}

    return {
        **{output: words[table][int(outputs[output])] for output, table in _CODES.items()},
        **{output: tuple(row["name"] for row in listed(output, table)) for output, table in _LISTS.items()},
        "reasons": tuple(listed("reasons", "reasons")),
        "probabilities": known("probabilities", [signal["name"] for signal in words["signals"]]),
        "grades": known("grades", words["scales"]),
    }


def draw(rgb: np.ndarray, x: float, y: float, side: int, size: int) -> np.ndarray:
    """The square of `side` pixels whose centre is at these shares of the whole, black beyond its edges."""
    height, width = rgb.shape[:2]
    longer = max(height, width)
    left, top = (
        round(share * longer - (longer - length + side) / 2) for share, length in ((x, width), (y, height))
    )
    square = cv2.warpAffine(
        rgb, np.array([[1.0, 0, -left], [0, 1, -top]]), (side, side), flags=cv2.INTER_NEAREST
    )
    return cv2.resize(square, (size, size), interpolation=cv2.INTER_AREA if side > size else cv2.INTER_LINEAR)
