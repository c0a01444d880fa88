"""`fundus-edge suggest`."""

import json
import sys
from dataclasses import asdict
from typing import Any

import click

from fundus_edge.cli.evaluate import tolerant_stdout
from fundus_runtime.commands import backend_option, model_option, threads_option

_COLUMNS = ("rank", "source", "gradient_length", "finding", "probability")


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@model_option
@click.option("--count", type=click.IntRange(min=1), default=20, show_default=True, help="How many to list.")
@click.option(
    "--format", "form", type=click.Choice(["table", "jsonl", "csv"]), default="table", show_default=True
)
@backend_option
@threads_option
def suggest(
    paths: tuple[str, ...], model: str | None, count: int, form: str, backend: str, threads: int | None
) -> None:
    """List the unlabelled photographs most worth a specialist's time.

    They are those that the model would learn most from, by expected gradient length.
    Exits with 1 if a file cannot be read; the others are still ranked.
    """
    from fundus_runtime.evaluation.suggest import suggest as rank
    from fundus_runtime.reporting import printable

    found = rank(paths, model, count, backend=backend, threads=threads)
    for one in found.passed_over:
        click.echo(printable(f"Passed over {one.source} ({one.cause}): {one.reason}"), err=True)
    tolerant_stdout()
    _write([{"rank": place, **asdict(one)} for place, one in enumerate(found.chosen, 1)], form)
    click.echo(found, err=True)
    sys.exit(int(any(one.cause == "unreadable" for one in found.passed_over)))


def _write(rows: list[dict[str, Any]], form: str) -> None:
    from fundus_runtime.decision import NOTICE
    from fundus_runtime.reporting import aligned, csv_line

    if form == "jsonl":
        sys.stdout.writelines(f"{json.dumps(row)}\n" for row in rows)
    elif form == "csv":
        # `read_cases` knows this table by its gradient_length, and so never takes `finding` for a label.
        sys.stdout.writelines(map(csv_line, [_COLUMNS, *([row[name] for name in _COLUMNS] for row in rows)]))
    elif rows:
        forms = ("{rank}", "{gradient_length:.2f}", "{finding}", "{probability:.2f}", "{source}")
        header = ["Rank", "Gradient length", "Unsure about", "Probability", "Photograph"]
        lines = aligned([header, *([cell.format(**row) for cell in forms] for row in rows)])
        print(*lines, "", NOTICE, sep="\n")
