"""Our screen against the stock int8 pipeline, the papers' way and the floor: interleaved, one thread each.

python benchmarks/speed.py FOLDER_OF_JPEGS
"""

import random
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from time import perf_counter, process_time

import click
import cv2
import numpy as np
import simplejpeg
from stock import Pipeline, papers_way, stock_int8

from fundus_runtime.bench.device import describe_device
from fundus_runtime.commands import model_option
from fundus_runtime.photograph import find_photographs
from fundus_runtime.photograph.formats import format_of
from fundus_runtime.reporting import aligned
from fundus_runtime.screener import Screener
from fundus_runtime.view import load_view

RATIOS = (("stock int8", "ours"), ("papers' way", "ours"), ("ours", "floor"))  # the slower, and the faster
PAPERS_ROUNDS = 3  # it is slow


def floor(screener: Screener, paths: Sequence[Path]) -> Pipeline:
    """Only the JPEG decode, at the scale that our screen ends with, and the network calls that it makes."""
    networks = screener.manifest.networks
    detail = max(network.size for network in networks)
    sizes = {path: load_view(path, detail).pixels.shape[:2] for path in paths}
    stages = {path: screener.screen(path).timings for path in paths}
    with screener.sessions() as sessions:
        noise = np.random.default_rng(0)
        tensors = {
            net.name: sessions[net.name]
            .inputs[0]
            .encode(noise.integers(256, size=(net.size, net.size, 3), dtype=np.uint8))
            for net in networks
        }

    def screen(path: Path) -> object:
        height, width = sizes[path]
        simplejpeg.decode_jpeg(path.read_bytes(), min_height=height, min_width=width)
        return [
            sessions[name].infer([tensors[name]]) for name in tensors if f"network:{name}" in stages[path]
        ]

    return screen


def interleave(
    pipelines: Mapping[str, Pipeline], paths: Sequence[Path], rounds: int, clock: Callable[[], float]
) -> dict[str, np.ndarray]:
    """Milliseconds, a row a round and a column a photograph. The pipelines take turns, shuffled."""
    for pipeline in pipelines.values():
        pipeline(paths[0])
    times = {
        name: np.zeros((min(rounds, PAPERS_ROUNDS) if name == "papers' way" else rounds, len(paths)))
        for name in pipelines
    }
    order = random.Random(0)
    for row, column in np.ndindex(rounds, len(paths)):
        for name in order.sample(list(pipelines), len(pipelines)):
            if row < len(times[name]):
                started = clock()
                pipelines[name](paths[column])
                times[name][row, column] = (clock() - started) * 1000
    return times


def with_interval(slower: np.ndarray, faster: np.ndarray | None = None) -> str:
    """The mean of the photographs' medians, or a ratio of two. The bootstrap draws photographs."""
    count = len(slower)
    draws = np.vstack([np.arange(count), np.random.default_rng(0).integers(count, size=(2000, count))])
    values = slower[draws].mean(axis=1) / (1 if faster is None else faster[draws].mean(axis=1))
    low, high = np.percentile(values[1:], [2.5, 97.5])
    return f"{values[0]:.2f} ({low:.2f}–{high:.2f})"


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True))
@model_option
@click.option("--rounds", type=click.IntRange(min=1), default=9, show_default=True)
@click.option("--papers/--no-papers", default=True, help="The papers' way needs TensorFlow at every run.")
@click.option("--cpu-time", is_flag=True, help="Count processor time, for a machine that is not idle.")
def main(folder: str, model: str | None, rounds: int, papers: bool, cpu_time: bool) -> None:
    cv2.setNumThreads(1)
    paths = [path for path in map(Path, find_photographs([folder])) if format_of(path.read_bytes()) == "JPEG"]
    if not paths:
        raise click.ClickException(f"There are no JPEG files in {folder}.")
    screener = Screener(model, "litert", threads=1)
    pipelines = {"ours": screener.screen, "floor": floor(screener, paths), "stock int8": stock_int8()}
    pipelines |= {"papers' way": papers_way()} if papers else {}
    times = interleave(pipelines, paths, rounds, process_time if cpu_time else perf_counter)
    medians = {name: np.median(rows, axis=0) for name, rows in times.items()}
    table = [["Pipeline", "ms a photograph (95% interval)", "Rounds"]]
    table += [[name, with_interval(medians[name]), str(len(times[name]))] for name in times]
    table += [["", "", ""], ["Ratio", "", ""]]
    table += [[f"{a} / {b}", with_interval(medians[a], medians[b]), ""] for a, b in RATIOS if a in times]
    networks = {f"network:{network.name}" for network in screener.manifest.networks}
    whole = sum(networks <= screener.screen(path).timings.keys() for path in paths)
    click.echo(f"{describe_device().name}; {len(paths)} photographs, of which {whole} needed every network")
    click.echo("\n".join(aligned(table)))


if __name__ == "__main__":
    main()
