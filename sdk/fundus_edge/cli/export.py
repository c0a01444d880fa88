"""`fundus-edge export`"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from fundus_converters.parity import ParityReport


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
    from fundus_converters.export import ParityError, export

    try:
        _print(export(run, out, **options))
    except ParityError as error:
        _print(error.report)
        raise
    click.echo(f"Wrote {out}. See its figures with: fundus-edge info {out}")


def _print(report: "ParityReport") -> None:
    from fundus_runtime.tables import aligned
    from fundus_training.methods.report import side_by_side

    variants = list(report.rows[0].values)
    table = [["Parity on the validation part", "Measure", "n", *variants]]
    for row in report.rows:
        cells = [f"{row.values[one]:.3f}" + ("" if row.passes(one) else " (misses)") for one in variants]
        table.append([row.output, row.measure, str(row.n), *cells])
    click.echo("\n".join(aligned(table)))
    for network, operators in report.outside_xnnpack.items():
        click.echo(f"Operators of {network} that XNNPACK does not take: {', '.join(operators) or 'none'}")
    if report.distillation:
        click.echo("\n" + "\n".join(aligned(side_by_side("Test part", report.distillation))))
