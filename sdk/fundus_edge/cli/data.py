"""`fundus-edge data`."""

import io
import json
import sys

import click


@click.group()
def data() -> None:
    """Look over labelled photographs before training."""


@data.command()
@click.argument("paths", metavar="DATA...", nargs=-1, required=True)
@click.option("--normal", metavar="LABEL", help="The label that needs no referral, where it is not evident.")
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text", show_default=True)
def check(paths: tuple[str, ...], normal: str | None, form: str) -> None:
    """Show how the labels are read, and find bad files, conflicting labels, camera bias and repeated eyes.

    Where a column or word is not certain, writes labels.toml beside the data with guesses for you to confirm.
    Exits 0 whatever it finds, unless the data cannot be read.
    """
    from fundus_runtime.data.check import check_data
    from fundus_runtime.data.check_text import report_lines
    from fundus_runtime.progress import progress_bar

    report = check_data(paths, normal, progress_bar)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    print(json.dumps(report.to_dict(), indent=2) if form == "json" else "\n".join(report_lines(report)))
