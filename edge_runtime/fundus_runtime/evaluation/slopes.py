"""The gradient of each score in the last layer's weights, read from a forward pass alone."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fundus_runtime.backends import Session
from fundus_runtime.manifest import Network
from fundus_runtime.result import Result
from fundus_runtime.screener import Screener


def score_slopes(network: Network, outputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """By "network/score", the score's gradient in its own kernel and, last, its bias.

    A score is its map's mean plus its peak, and a probe is a mean alone.
    """
    cells = outputs["features"].reshape(-1, outputs["features"].shape[-1])
    peaks = outputs["maps"].reshape(len(cells), -1).argmax(axis=0)
    mean = np.append(cells.mean(axis=0), 1)
    slopes = dict.fromkeys(network.probes, mean) | {
        name: mean + np.append(cells[peak], 1) for name, peak in zip(network.scores, peaks, strict=True)
    }
    return {f"{network.name}/{name}": slope for name, slope in slopes.items()}


@dataclass
class _Watched:
    session: Session
    network: Network
    slopes: dict[str, np.ndarray]

    def run(self, pixels: np.ndarray, outputs: Sequence[str]) -> Mapping[str, np.ndarray]:
        found = self.session.run(pixels, list(dict.fromkeys([*outputs, "features"])))
        self.slopes |= score_slopes(self.network, found)
        return found


class SlopeScreener(Screener):
    """Its results' `features` are the `score_slopes` of every network that ran."""

    _thread = threading.local()

    @contextmanager
    def sessions(self, threads: int | None = None) -> Iterator[dict[str, Any]]:
        slopes = self._thread.slopes = {}
        with super().sessions(threads) as sessions:
            yield {name: _Watched(one, self.manifest.network(name), slopes) for name, one in sessions.items()}

    def _screen(self, *args: Any, **options: Any) -> Result:
        result = super()._screen(*args, **options)
        return replace(result, features=self._thread.slopes)
