"""The `edge-bench` command."""

import math
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fundus_runtime.backends import BACKENDS
from fundus_runtime.builtin import BUILTIN_BUNDLE
from fundus_runtime.commands import Commands
from fundus_runtime.files import refuse_overwrite

if TYPE_CHECKING:
    from fundus_runtime.bench.measurement import Measurement

OVER_LIMIT = 3  # the exit status; an error gives 1 and a wrong option 2

_EXISTING = click.Path(exists=True, dir_okay=False, path_type=Path)
_NEW = click.Path(dir_okay=False, path_type=Path)
_Callback = Callable[[click.Context, click.Parameter, Any], Any]


def _listed(kind: click.ParamType) -> _Callback:
    """Takes `--option a,b` and `--option a --option b` alike."""
    return lambda context, option, values: [
        kind.convert(part.strip(), option, context) for value in values for part in value.split(",")
    ]


def _models(context: click.Context, option: click.Parameter, values: Sequence[str]) -> list[Path]:
    paths = (BUILTIN_BUNDLE if value == "builtin" else value for value in values or ["builtin"])
    return [Path(str(_EXISTING.convert(path, option, context))) for path in paths]


def _finite(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 <= value < math.inf:
        raise click.BadParameter("it must be a number from 0 up.")
    return value


def _shapes(context: click.Context, option: click.Parameter, values: Sequence[str]) -> list[tuple[int, ...]]:
    side: click.ParamType = click.IntRange(min=1)
    return [tuple(side.convert(part, option, context) for part in re.split("[,x×]", one)) for one in values]


def _settings(context: click.Context, option: click.Parameter, values: Sequence[str]) -> dict[str, str]:
    if not all("=" in value for value in values):
        raise click.BadParameter("write it as KEY=VALUE.")
    return dict(value.split("=", 1) for value in values)


_html = click.option("--html", type=_NEW, help="Write tables and charts to this file.")
_overwrite = click.option("--overwrite", is_flag=True, help="Replace output files that exist.")
_budget = click.option(
    "--budget-ms", type=float, callback=_finite, help=f"Exit with {OVER_LIMIT} if a p90 is above this."
)


@click.group(cls=Commands)
@click.version_option(package_name="fundus-edge")
def main() -> None:
    """Measure a model on this device, from the file to the decision, and compare devices."""


@main.command()
@click.option(
    "--model",
    "models",
    metavar="FILE",
    multiple=True,
    callback=_models,
    help="A bundle, a .tflite or .onnx file, or builtin (the default). Repeat it to sweep models.",
)
@click.option(
    "--backend",
    "backends",
    metavar="B,...",
    multiple=True,
    default=["auto"],
    callback=_listed(click.STRING),
    help=f"auto (default), {', '.join(BACKENDS)}.",
)
@click.option(
    "--threads",
    metavar="N,...",
    multiple=True,
    default=["1"],
    callback=_listed(click.IntRange(1, 1024)),
    help="Processor threads. Default: 1.",
)
@click.option(
    "--images",
    type=click.Path(exists=True, path_type=Path),
    help="A folder of photographs. Labels add accuracy. Default: the sample photograph.",
)
@click.option("--normal", metavar="LABEL", help="The label that needs no referral, where it is not evident.")
@click.option("--quick", is_flag=True, help="64 queries and 2 s, instead of 1,024 and 60 s.")
@click.option("--sustained", is_flag=True, help="Ten minutes, to show heating and throttling.")
@click.option("--queries", type=click.IntRange(min=1), help="Make at least this many queries.")
@click.option("--seconds", type=float, callback=_finite, help="Run for at least this long.")
@click.option(
    "--shape",
    "shapes",
    metavar="1,224,224,3",
    multiple=True,
    callback=_shapes,
    help="The shape of a bare network's input, once for each input.",
)
@click.option(
    "--labels",
    metavar="A,B,...",
    multiple=True,
    callback=_listed(click.STRING),
    help="What a bare network's outputs mean, in order. With labelled --images, it adds accuracy.",
)
@click.option(
    "--scale",
    type=click.Choice(["0..1", "-1..1", "0..255", "imagenet"]),
    help="The range of a bare network's pixels, if it takes floats.",
)
@click.option(
    "--batch", type=click.IntRange(2, 1024), help="Also time ONNX networks in batches. Default: 16 on a GPU."
)
@click.option("--delegate", metavar="PATH", help="A LiteRT delegate library, for an accelerator.")
@click.option(
    "--delegate-option",
    "delegate_options",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_settings,
    help="Passed to the delegate.",
)
@click.option("--label", help="What to call this device. Default: its board or processor.")
@click.option("--out", type=_NEW, help="Write the result to this file, as JSON.")
@_html
@_overwrite
@_budget
def run(
    models: Sequence[Path],
    backends: Sequence[str],
    threads: Sequence[int],
    images: Path | None,
    normal: str | None,
    quick: bool,
    sustained: bool,
    queries: int | None,
    seconds: float | None,
    out: Path | None,
    html: Path | None,
    overwrite: bool,
    budget_ms: float | None,
    **settings: Any,
) -> None:
    """Measure every combination of the models, backends and threads given."""
    from fundus_runtime.bench import plan
    from fundus_runtime.bench.measure import measure
    from fundus_runtime.bench.measurement import save_measurements
    from fundus_runtime.reporting import printable

    if quick and sustained:
        raise click.UsageError("Choose --quick or --sustained, not both.")
    if settings["labels"] and not images:
        raise click.UsageError("--labels needs --images, with a folder of labelled photographs.")
    _check_outputs([out, html], overwrite)
    rule = plan.QUICK if quick else plan.SUSTAINED if sustained else plan.SINGLE_STREAM
    rule = replace(
        rule, queries=queries or rule.queries, seconds=rule.seconds if seconds is None else seconds
    )
    base = plan.Trial(
        rule=rule,
        normal=normal,
        cases=plan.choose_cases(images, rule.queries, normal) if images else (),
        **settings,
    )
    measurements = []
    for trial in plan.sweep(base, models, backends, threads):
        what = f"{printable(trial.model.name)} on {trial.backend} × {trial.threads}"
        click.echo(f"Measuring {what}: at least {rule.queries} queries and {rule.seconds:g} s", err=True)
        measurements.append(measure(trial))
        if out:  # after each run, so that a sweep that stops keeps what it has
            save_measurements(measurements, out)
    _report(measurements, html, budget_ms)


@main.command()
@click.argument("results", metavar="R.json...", type=_EXISTING, nargs=-1, required=True)
@_html
@_overwrite
@_budget
@click.option(
    "--max-regression",
    metavar="PERCENT",
    type=float,
    callback=_finite,
    help=f"Exit with {OVER_LIMIT} if a p50 is this much above that of the first file.",
)
def compare(
    results: Sequence[Path],
    html: Path | None,
    overwrite: bool,
    budget_ms: float | None,
    max_regression: float | None,
) -> None:
    """Say which result is faster and why, and warn if they cannot be compared."""
    from fundus_runtime.bench.comparison import regressions, told_apart
    from fundus_runtime.bench.measurement import load_measurements

    if max_regression is not None and len(results) < 2:
        raise click.UsageError("--max-regression needs the baseline's file first, and then another.")
    _check_outputs([html], overwrite)
    baseline, *others = map(load_measurements, results)
    later = [one for file in others for one in file]
    slower = [] if max_regression is None else regressions(baseline, later, max_regression)
    files = dict(zip((path.stem for path in results), [baseline, *others], strict=True))
    _report(told_apart(files) if len(files) == len(results) else [*baseline, *later], html, budget_ms, slower)


def _check_outputs(paths: Sequence[Path | None], overwrite: bool) -> None:
    """Before the run, not ten minutes later."""
    given = [path for path in paths if path]
    if len({path.resolve() for path in given}) < len(given):
        raise click.UsageError("--out and --html name the same file.")
    for path in given:
        refuse_overwrite(path, overwrite)
        path.parent.mkdir(parents=True, exist_ok=True)


def _report(
    measurements: Sequence["Measurement"],
    html: Path | None,
    budget_ms: float | None,
    slower: Sequence[str] = (),
) -> None:
    from fundus_runtime.bench.comparison import over_budget
    from fundus_runtime.bench.page import write_comparison
    from fundus_runtime.bench.tables import text_report
    from fundus_runtime.reporting import printable

    click.echo(text_report(measurements).encode(sys.stdout.encoding, "replace"))
    if html:
        write_comparison(measurements, html)
    if failures := [*slower, *([] if budget_ms is None else over_budget(measurements, budget_ms))]:
        click.echo("\n".join(map(printable, failures)), err=True)
        sys.exit(OVER_LIMIT)
