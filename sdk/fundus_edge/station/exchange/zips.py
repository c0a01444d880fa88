"""A zip file that is given out as it is written."""

import io
import time
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any

Member = tuple[str, Iterable[bytes]]  # a name, and the content in pieces


def zipped(members: Iterable[Member]) -> Iterator[bytes]:
    return filter(None, _pieces(members))


def _pieces(members: Iterable[Member]) -> Iterator[bytes]:
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w") as archive:
        for name, pieces in members:
            member = zipfile.ZipInfo(name, max(time.localtime()[:6], (1980, 1, 1, 0, 0, 0)))
            if name.endswith((".csv", ".json")):  # photographs are compressed already
                member.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(member, "w") as file:
                for piece in pieces:
                    file.write(piece)
                    yield pipe.drain()
    yield pipe.drain()


class _Pipe(io.RawIOBase):
    """What zipfile has written and nobody has taken yet."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def write(self, content: Any) -> int:
        self._chunks.append(bytes(content))
        return len(content)

    def drain(self) -> bytes:
        chunks, self._chunks = self._chunks, []
        return b"".join(chunks)
