"""`fundus-edge train`"""

import json
import logging
from pathlib import Path
from typing import Any

import click

_FOLDER = click.Path(exists=True, file_okay=False)


@click.command()
@click.argument("data", nargs=-1, required=True, type=click.Path(exists=True))
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The run's folder.")
@click.option(
    "--recipe",
    default="default",
    show_default=True,
    metavar="NAME|FILE",
    help="`fundus-edge recipes` lists them.",
)
@click.option("--normal", metavar="LABEL", help="The label that needs no referral, where it is not evident.")
@click.option("--quick", is_flag=True, help="The same code on a small budget.")
@click.option("--budget", type=click.FloatRange(0, min_open=True), default=1.0, help="Times the usual steps.")
@click.option("--size", type=int, help="The network's input in pixels, a multiple of 32. Default: 448.")
@click.option("--start", type=click.Choice(["builtin", "imagenet"]), default="builtin", show_default=True)
@click.option("--seed", type=click.IntRange(0, 1_000_000), default=0, show_default=True)
@click.option("--folds", type=click.IntRange(2), help="Also cross-validate over this many folds of patients.")
@click.option("--by-camera", is_flag=True, help="Also cross-validate, leaving out each camera in turn.")
@click.option("--match-eyes/--no-match-eyes", default=True, help="Keep repeats of one eye together.")
@click.option(
    "--leave-out", multiple=True, metavar="NAME", help="A camera or a label to keep out of the run."
)
@click.option("--not-retinas", multiple=True, type=_FOLDER, help="Everyday pictures, for the builtin recipe.")
@click.option("--as-published", is_flag=True, help="A published method at its paper's settings. Slow.")
@click.option("--paper-split", is_flag=True, help="Also measure a recipe file on a split by photograph.")
def train(data: tuple[str, ...], out: Path, **options: Any) -> None:
    """Train a model on labelled photographs. Repeat the command to resume."""
    from fundus_runtime.evaluation.sections import interval
    from fundus_runtime.tables import aligned
    from fundus_training.methods.report import member_tables
    from fundus_training.training import train

    log = logging.getLogger("fundus_training")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    run = train(data, out, **options)
    metrics = json.loads(run.metrics_file.read_text())
    for table in member_tables(metrics.get("members", {})):
        click.echo("\n".join(aligned(table)) + "\n")
    held = metrics["validation"]
    for heads, measure, title in ((held["labels"], "auc", "AUC"), (held["masks"], "dice", "Dice")):
        for name, figures in heads.items():
            if one := figures[measure]:
                click.echo(f"{name}: validation {title} {interval(one)}, n={one['n']}")
    click.echo(f"Wrote {run.metrics_file}. Next: fundus-edge export {out} --out {out.absolute().name}.fundus")
