"""A progress bar on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_LOG_SECONDS = 60


@contextmanager
def progress_bar(title: str, total: int, done: int = 0) -> Iterator[Callable[..., None]]:
    """A progress bar on standard error. Where there is no terminal, it prints a line a minute instead.

    Args:
        title: What is being done.
        total: How many steps it has.
        done: How many are behind already.

    Example:
        >>> with progress_bar("Copying", len(paths)) as advance:
        ...     for path in paths:
        ...         advance()
    """
    console = Console(stderr=True)
    text = TextColumn("{task.description}", markup=False)
    note_column = TextColumn("{task.fields[note]}", markup=False)
    columns = (text, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), note_column)
    with Progress(*columns, console=console, redirect_stdout=False, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=total, completed=done, note="")
        logged = time.monotonic()

        def advance(note: str = "") -> None:
            nonlocal done, logged
            done += 1
            bar.update(task, advance=1, note=note)
            if not console.is_terminal and (done == total or time.monotonic() - logged > _LOG_SECONDS):
                logged = time.monotonic()
                console.out(f"{title}: {done}/{total} {note}", highlight=False)

        yield advance
