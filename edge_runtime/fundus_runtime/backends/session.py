"""What every backend offers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np


@dataclass(frozen=True)
class Input:
    """A network's input tensor."""

    name: str
    shape: tuple[int | None, ...]  # None: the caller chooses
    dtype: np.dtype

    def encode(self, pixels: np.ndarray) -> np.ndarray:
        """Bytes from 0 to 255 as a batch of one; less 128 if it is int8. Any scaling is the network's."""
        if self.dtype == np.int8:
            return (pixels ^ 128).view(np.int8)[None]
        return pixels.astype(self.dtype, copy=False)[None]


class Session(Protocol):
    """One loaded network. One thread at a time may use it."""

    inputs: tuple[Input, ...]

    def run(self, pixels: np.ndarray, outputs: Sequence[str]) -> Mapping[str, np.ndarray]:
        """RGB bytes, size × size × 3, to the named outputs as float32 without the batch axis."""

    def infer(self, tensors: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Any network's inputs to all its outputs, as they are stored. Returns once they are in memory."""

    def accelerator(self) -> str:
        """The delegate or execution provider that took the network."""

    def fallback_operators(self) -> list[str]:
        """The operators that it did not take, one entry a node."""
