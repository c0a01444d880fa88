"""`fundus-edge screen`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fundus_edge.cli.evaluate import tolerant_stdout
from fundus_runtime.commands import backend_option, model_option, threads_option

if TYPE_CHECKING:
    from fundus_edge.patients import PatientResult

_FOLDER = click.Path(file_okay=False, path_type=Path)


def _eye(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    from fundus_runtime.photograph import parse_eye

    try:
        return parse_eye(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


@click.command()
@click.argument("paths", nargs=-1, metavar="PATH...")
@click.option("--sample", is_flag=True, help="Screen the sample photograph that comes with Fundus Edge.")
@click.option(
    "--by",
    type=click.Choice(["photograph", "patient"]),
    default="photograph",
    show_default=True,
    help="A row for each. Patients come from a table, DICOM's tags, or names such as 17_left.jpg.",
)
@model_option
@backend_option
@threads_option
@click.option(
    "--format", "form", type=click.Choice(["table", "jsonl", "csv"]), default="table", show_default=True
)
@click.option("--overlays", type=_FOLDER, help="Save each photograph here, with its result drawn on it.")
@click.option("--masks", type=_FOLDER, help="Save masks here, as PNG files of the photograph's size.")
@click.option("--eye", callback=_eye, help="left or right (OS or OD), for the nasal and temporal rim widths.")
@click.option("--inverted", is_flag=True, help="The lens shows the retina upside down.")
@click.option("--disc", is_flag=True, help="The photographs are crops of the optic disc.")
@click.option("--delegate", metavar="PATH", help="A LiteRT delegate library, for an accelerator.")
def screen(
    paths: tuple[str, ...],
    sample: bool,
    by: str,
    model: str | None,
    backend: str,
    threads: int | None,
    form: str,
    overlays: Path | None,
    masks: Path | None,
    eye: str | None,
    inverted: bool,
    disc: bool,
    delegate: str | None,
) -> None:
    """Screen photographs, and folders of them.

    Exits with 1 if a file cannot be read; the others are still screened.
    """
    from fundus_runtime.builtin import SAMPLE_PHOTOGRAPH
    from fundus_runtime.parallel import map_in_order
    from fundus_runtime.picture_files import Picture, PictureFolders, photographs_to_screen
    from fundus_runtime.result import Result
    from fundus_runtime.screener import Screener
    from fundus_runtime.tables import PATIENT_WRITERS, WRITERS

    if not paths and not sample:
        raise click.UsageError("Name a photograph or a folder, or pass --sample.")
    if eye and by == "patient":
        raise click.UsageError("--by patient finds each photograph's eye by itself. Leave out --eye.")
    given = [str(SAMPLE_PHOTOGRAPH), *paths] if sample else paths
    options: dict[str, Any] = {"delegate": delegate} if delegate else {}
    screener = Screener(model, backend, threads, **options)
    folders = PictureFolders(overlays, masks) if overlays or masks else None
    decisions = set()

    def screen_and_draw(path: str) -> tuple[Result, list[Picture]]:
        result = screener.try_screen(path, disc=disc, eye=eye, inverted=inverted)
        return result, folders.pictures(result) if folders else []

    def photograph_rows(photographs: list[str]) -> Iterator[dict[str, Any]]:
        for result, pictures in map_in_order(screen_and_draw, photographs, screener.workers):
            decisions.add(result.decision)
            yield result.to_dict() | ({"files": folders.save(result, pictures)} if folders else {})

    def patient_rows(results: Iterator["PatientResult"]) -> Iterator[dict[str, Any]]:
        for result in results:
            decisions.update(photograph["decision"] for photograph in result.photographs)
            yield result.to_dict()

    tolerant_stdout()
    if by == "patient":
        from fundus_edge.patients import screen_patients

        results = screen_patients(given, screener, inverted=inverted, disc=disc, pictures=folders)
        PATIENT_WRITERS[form](patient_rows(results), screener.manifest, sys.stdout)
    else:
        WRITERS[form](photograph_rows(photographs_to_screen(given)), screener.manifest, sys.stdout)
    sys.exit(int("error" in decisions))
