"""`fundus-edge evaluate`, and what `calibrate` and `add-finding` share with it."""

import io
import json
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from fundus_runtime.commands import backend_option, model_option, threads_option

FILE = click.Path(dir_okay=False, path_type=Path)

data_argument = click.argument("data", nargs=-1, required=True)
normal_option = click.option(
    "--normal", metavar="LABEL", help="The label that needs no referral, if not evident."
)
out_option = click.option("--out", type=FILE, required=True, metavar="BUNDLE", help="The new bundle.")
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace the output if it exists.")


def warn(warnings: Iterable[str]) -> None:
    from fundus_runtime.reporting import printable

    for warning in warnings:
        click.echo(f"Warning: {printable(warning)}", err=True)


def tolerant_stdout() -> None:
    """For a file's name that the terminal's encoding lacks."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _share(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    """Takes 0.08 and 8%. A bare 8 is refused, since 0.5 could be meant either way."""
    if text is None:
        return None
    number = text.strip().removesuffix("%")
    with suppress(ValueError):
        if 0 < (share := float(number.replace(",", ".")) / (100 if "%" in text else 1)) < 1:
            return share
    raise click.BadParameter("write it as a share such as 0.08, or as 8%.")


@click.command()
@data_argument
@model_option
@normal_option
@backend_option
@threads_option
@click.option(
    "--part",
    type=click.Choice(["all", "test", "validation"]),
    default="all",
    show_default=True,
    help="Only the patients that `train` holds out of this data.",
)
@click.option(
    "--prevalence",
    metavar="SHARE",
    callback=_share,
    help="How many of the clinic's patients need a referral, such as 0.08 or 8%. Default: the data's share.",
)
@click.option("--remove-dust", is_flag=True, help="Measure as if the camera had been clean.")
@click.option("--match-eyes", is_flag=True, help="Find photographs of one eye even in a large set. Slow.")
@click.option(
    "--format", "form", type=click.Choice(["table", "json", "csv"]), default="table", show_default=True
)
@click.option("--report", type=FILE, metavar="FILE.html", help="Also write a page with every mistake.")
@click.option("--predictions", type=FILE, metavar="FILE.csv", help="Also write a row for each photograph.")
@overwrite_option
def evaluate(
    data: tuple[str, ...],
    form: str,
    report: Path | None,
    predictions: Path | None,
    overwrite: bool,
    **options: Any,
) -> None:
    """Say whether a model can be trusted on your labelled photographs."""
    from fundus_runtime.evaluation.evaluate import evaluate
    from fundus_runtime.evaluation.predictions_csv import prediction_lines, write_predictions
    from fundus_runtime.evaluation.report import write_report
    from fundus_runtime.files import refuse_overwrite

    if report and predictions and report.resolve() == predictions.resolve():
        raise click.UsageError("--report and --predictions name the same file.")
    for path in filter(None, (report, predictions)):
        refuse_overwrite(path, overwrite)
    evaluation = evaluate(data, **options)
    tolerant_stdout()
    try:
        if form == "csv":
            sys.stdout.writelines(prediction_lines(evaluation.predictions))
        else:
            print(evaluation if form == "table" else json.dumps(evaluation.to_dict(), indent=2), flush=True)
        warn(evaluation.warnings)
    finally:  # a pipe that closes early, as `head` does, must not cost the files
        if predictions:
            write_predictions(evaluation.predictions, predictions, overwrite=overwrite)
        if report:
            write_report(evaluation, report, overwrite=overwrite)
