"""`fundus-edge screen`."""

import io
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fundus_runtime.commands import backend_option, model_option, threads_option

if TYPE_CHECKING:
    from fundus_runtime.disc import Eye

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("paths", nargs=-1, metavar="PATH...")
@click.option("--sample", is_flag=True, help="Screen the sample photograph that comes with Fundus Edge.")
@model_option
@backend_option
@threads_option
@click.option(
    "--format", "form", type=click.Choice(["table", "jsonl", "csv"]), default="table", show_default=True
)
@click.option("--overlays", type=_FOLDER, help="Save each photograph here, with its result drawn on it.")
@click.option("--masks", type=_FOLDER, help="Save masks here, as PNG files of the photograph's size.")
@click.option(
    "--eye", type=click.Choice(["left", "right"]), help="Which eye, for nasal and temporal rim widths."
)
@click.option("--inverted", is_flag=True, help="The lens shows the retina upside down.")
@click.option("--disc", is_flag=True, help="The photographs are crops of the optic disc.")
@click.option("--delegate", metavar="PATH", help="A LiteRT delegate library, for an accelerator.")
def screen(
    paths: tuple[str, ...],
    sample: bool,
    model: str | None,
    backend: str,
    threads: int | None,
    form: str,
    overlays: Path | None,
    masks: Path | None,
    eye: "Eye | None",
    inverted: bool,
    disc: bool,
    delegate: str | None,
) -> None:
    """Screen photographs, and folders of them.

    Exits with 1 if a file cannot be read; the others are still screened.
    """
    from fundus_runtime.builtin import SAMPLE_PHOTOGRAPH
    from fundus_runtime.overlay import PictureFolders, photographs_to_screen
    from fundus_runtime.screener import Screener
    from fundus_runtime.tables import WRITERS

    if not paths and not sample:
        raise click.UsageError("Name a photograph or a folder, or pass --sample.")
    photographs = photographs_to_screen([SAMPLE_PHOTOGRAPH, *paths] if sample else paths)
    options: dict[str, Any] = {"delegate": delegate} if delegate else {}
    screener = Screener(model, backend, threads, **options)
    folders = PictureFolders(overlays, masks)
    decisions = set()

    def rows() -> Iterator[dict[str, Any]]:
        for result in screener.screen_many(photographs, disc=disc, eye=eye, inverted=inverted):
            decisions.add(result.decision)
            yield result.to_dict() | ({"files": folders.save(result)} if overlays or masks else {})

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a name that the terminal's encoding lacks
    WRITERS[form](rows(), screener.manifest, sys.stdout)
    sys.exit(int("error" in decisions))
