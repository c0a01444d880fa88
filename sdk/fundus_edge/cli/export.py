"""`fundus-edge export`"""

from pathlib import Path
from typing import Any

import click


@click.command()
@click.argument("run", type=click.Path(path_type=Path))
@click.option(
    "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The bundle to write."
)
@click.option(
    "--method",
    type=click.Choice(["qat", "post-training", "float16", "float32"]),
    default="qat",
    show_default=True,
    help="The first two give full-integer networks.",
)
@click.option("--steps", type=click.IntRange(1), help="Steps of quantization-aware training.")
@click.option("--name", help="The model's name. Default: the file's.")
@click.option("--overwrite", is_flag=True, help="Replace the bundle if it exists.")
def export(run: Path, out: Path, **options: Any) -> None:
    """Quantize a run, check it against the float model, and write a bundle."""
    from fundus_converters.parity import ParityError
    from fundus_edge.training.export import export

    try:
        click.echo(export(run, out, **options))
    except ParityError as error:
        click.echo(error.report)
        raise
    click.echo(f"\nWrote {out}. See its figures with: fundus-edge info {out}")
