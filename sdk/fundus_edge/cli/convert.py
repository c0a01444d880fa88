"""`fundus-edge convert`."""

from pathlib import Path
from typing import Any

import click

from fundus_edge.cli.evaluate import (
    data_argument,
    normal_option,
    out_option,
    overwrite_option,
    tolerant_stdout,
    warn,
)


def _choice(*names: str) -> click.Choice:
    return click.Choice(names, case_sensitive=False)


@click.command()
@click.argument("model", type=click.Path(path_type=Path))
@data_argument
@click.option("--labels", required=True, metavar="A,B", help="The names of the model's outputs, in order.")
@click.option(
    "--scale",
    required=True,
    type=_choice("0..1", "-1..1", "0..255", "imagenet", "caffe"),
    help="The values that its input takes. A model that rescales for itself takes 0..255.",
)
@out_option
@click.option(
    "--view",
    type=_choice("picture", "field", "disc"),
    help="What it is given. Default: the whole picture, or the disc if the data is crops of it.",
)
@click.option("--size", type=click.IntRange(1), help="The side of its input, if it takes any size.")
@click.option("--channels", type=_choice("rgb", "bgr", "green", "grey"), help="Default: rgb.")
@click.option(
    "--activation",
    type=_choice("softmax", "sigmoid", "none"),
    help="What turns its outputs into probabilities, if its graph does not show it.",
)
@click.option("--output", metavar="NAME", help="The output to use, if it has several.")
@click.option(
    "--method",
    type=_choice("auto", "qat", "post-training", "float16", "float32"),
    default="auto",
    help="Default: int8, by quantization-aware training where the graph allows it.",
)
@click.option("--steps", type=click.IntRange(1), help="Steps of quantization-aware training. Default: 80.")
@click.option("--quick", is_flag=True, help="Use at most 400 photographs and 20 steps.")
@click.option(
    "--sensitivity",
    type=click.FloatRange(0, 1, min_open=True),
    default=0.95,
    show_default=True,
    help="The share of diseased eyes that its thresholds must refer.",
)
@click.option("--only", is_flag=True, help="Drop the built-in findings, grades and masks.")
@normal_option
@click.option("--name", help="The model's name. Default: the bundle's.")
@click.option("--allow-code", is_flag=True, help="Load a file that holds Python code, which then runs.")
@overwrite_option
def convert(model: Path, data: tuple[str, ...], out: Path, **options: Any) -> None:
    """Make a bundle of your own Keras, SavedModel, TFLite or ONNX model.

    DATA is labelled photographs, best ones that the model did not learn from.
    """
    from fundus_converters.parity import ParityError
    from fundus_edge.converting import convert

    tolerant_stdout()
    try:
        done = convert(model, data, out, **options)
    except ParityError as error:
        click.echo(str(error.report))
        raise
    shown = click.format_filename(out)
    click.echo(f"{done}\n\nWrote {shown}. See its figures with: fundus-edge info {shown}")
    warn(done.warnings)
