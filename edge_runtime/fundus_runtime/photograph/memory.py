"""Keep down the memory of large pictures that can only be decoded whole."""

import ctypes
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import cv2

_LARGE_PIXELS = 6_000_000
_LARGE_BLOCK = 2 * 2**20  # below the chroma planes of a 12-megapixel picture
_M_MMAP_THRESHOLD = -3  # from malloc.h
_TURNS = threading.Semaphore(max(1, cv2.getNumberOfCPUs() // 2))


@contextmanager
def whole_decode(size: tuple[int, int]) -> Iterator[None]:
    """Wait for a turn, if the picture is large. There is one turn for every two cores."""
    if size[0] * size[1] < _LARGE_PIXELS:
        yield
        return
    _return_large_blocks()
    with _TURNS:
        yield


@cache
def _return_large_blocks() -> None:
    """Have glibc give large blocks back when they are freed.

    Left alone, it comes to keep blocks of up to 32 MB for the thread that freed them, and decoders use many
    threads. It learns how much spare memory to hold from the blocks that it sees, so it is shown one first.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        bytes(_LARGE_BLOCK)
        mallopt(_M_MMAP_THRESHOLD, _LARGE_BLOCK)
