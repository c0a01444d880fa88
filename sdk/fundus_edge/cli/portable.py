"""`fundus-edge portable`."""

from pathlib import Path

import click

from fundus_runtime.commands import model_option


@click.command()
@model_option
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="The folder.",
)
@click.option("--overwrite", is_flag=True, help="Replace the files if they exist.")
def portable(model: str | None, out: Path, overwrite: bool) -> None:
    """Compile the whole screen into two TFLite and ONNX graphs, for your own app."""
    from fundus_edge.porting import portable

    paths = portable(model, out=out, overwrite=overwrite)
    for path in paths:
        click.echo(f"{path.stat().st_size / 1e6:5.1f} MB  {click.format_filename(path)}")
    if len(formats := {path.suffix for path in paths} - {".json"}) == 1:
        click.echo(f"The bundle holds its networks only as {formats.pop()}, and so these are too.")
    click.echo("They answer as the SDK does on its test pictures. docs/mobile.md says how to call them.")
