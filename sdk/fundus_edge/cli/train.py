"""`fundus-edge train`"""

import logging
from pathlib import Path
from typing import Any

import click

_FOLDER = click.Path(exists=True, file_okay=False)
_POSITIVE = click.FloatRange(0, min_open=True)


@click.command()
@click.argument("data", nargs=-1, required=True, type=click.Path(exists=True))
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The run's folder.")
@click.option("--only", is_flag=True, help="Drop the built-in findings, for a smaller and faster bundle.")
@click.option("--normal", metavar="LABEL", help="The label that needs no referral, where it is not evident.")
@click.option("--recipe", default="default", metavar="NAME|FILE", help="`fundus-edge recipes` lists them.")
@click.option("--quick", is_flag=True, help="A quarter of the steps.")
@click.option("--budget", type=_POSITIVE, default=1.0, help="Times the usual steps.")
@click.option("--size", type=int, help="The network's input in pixels, a multiple of 32. Default: 448.")
@click.option("--backbone", metavar="NAME", help="The architecture. Default: mobilenetv2.")
@click.option("--width", type=_POSITIVE, help="The share of MobileNetV2's channels to keep. Default: 1.")
@click.option("--start", metavar="WEIGHTS", help="builtin (the default), imagenet or random.")
@click.option(
    "--learning-rate", type=_POSITIVE, help="Default: 0.0004 from the built-in weights, else 0.001."
)
@click.option("--loss", metavar="NAME", help="cross-entropy (the default), focal or focal-correntropy.")
@click.option("--preprocess", multiple=True, metavar="FILTER", help="A filter in place of local_contrast.")
@click.option("--seed", type=click.IntRange(0, 1_000_000), default=0, show_default=True)
@click.option("--folds", type=click.IntRange(2), help="Also cross-validate over this many folds of patients.")
@click.option("--by-camera", is_flag=True, help="Also cross-validate, leaving out each camera in turn.")
@click.option("--match-eyes/--no-match-eyes", default=True, help="Keep repeats of one eye together.")
@click.option(
    "--leave-out", multiple=True, metavar="NAME", help="A camera or a label to keep out of the run."
)
@click.option("--not-retinas", multiple=True, type=_FOLDER, help="Everyday pictures, for a gate to refuse.")
@click.option("--as-published", is_flag=True, help="A published method at its paper's settings. Slow.")
@click.option("--paper-split", is_flag=True, help="Also measure a recipe file on a split by photograph.")
def train(data: tuple[str, ...], out: Path, preprocess: tuple[str, ...], **options: Any) -> None:
    """Train a model on labelled photographs. Repeat the command to resume."""
    from fundus_edge.training.report import REPORT, run_text
    from fundus_edge.training.train import train

    log = logging.getLogger("fundus_training")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    click.echo(run_text(train(data, out, preprocess=preprocess or None, **options).metrics))
    click.echo(f"\nThe loss curves are in {out / REPORT}.")
    click.echo(f"Next: fundus-edge export {out} --out {out.absolute().name}.fundus")
