"""Work on several cores, with results in order and memory that does not grow with the job."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Output = TypeVar("Output")


def map_in_order(function: Callable[[Item], Output], items: Iterable[Item], workers: int) -> Iterator[Output]:
    """As `map`, on `workers` threads. It takes only a few items ahead of the results that it has given."""
    pending: deque[Future[Output]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 4 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
