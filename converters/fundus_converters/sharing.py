"""Screeners of one model's variants, which run the networks that they have in common only once.

That halves the parity gate's time. It also keeps one backend's rounding of the built-in networks from being
blamed on the conversion.
"""

import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from fundus_runtime.backends import Session
from fundus_runtime.bundle import Bundle
from fundus_runtime.screener import Screener


def shared_screeners(
    variants: Mapping[str, tuple[Bundle, str]], differing: Collection[str]
) -> dict[str, Screener]:
    """A screener for each bundle and backend. A thread should give one photograph to each in turn."""
    last = threading.local()

    class Sharing(Screener):
        @contextmanager
        def sessions(self, threads: int | None = None) -> Iterator[dict[str, Any]]:
            with super().sessions(threads) as sessions:
                yield {
                    name: session
                    if name in differing
                    else _Remembering(session, vars(last).setdefault(name, {}))
                    for name, session in sessions.items()
                }

    return {name: Sharing(bundle, backend) for name, (bundle, backend) in variants.items()}


class _Remembering:
    def __init__(self, session: Session, last: dict[str, Any]) -> None:
        self.inputs, self._session, self._last = session.inputs, session, last

    def run(self, pixels: np.ndarray, outputs: Sequence[str]) -> Mapping[str, np.ndarray]:
        if not np.array_equal(pixels, self._last.get("pixels", ())):
            self._last.update(pixels=pixels, outputs=self._session.run(pixels, outputs))
        return self._last["outputs"]
