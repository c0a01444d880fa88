"""Peak memory and decoding time by format, memory over a long batch, one core against two, and cold start.

python benchmarks/resources.py FOLDER_OF_PHOTOGRAPHS

For Linux. Memory and rates come from the real `fundus-edge screen` command, in a new process.
"""

import io
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from time import perf_counter, process_time

import click
import cv2
import numpy as np
import simplejpeg
from PIL import Image

from fundus_runtime.bench.device import describe_device
from fundus_runtime.bench.system import System, first_match
from fundus_runtime.builtin import SAMPLE_PHOTOGRAPH
from fundus_runtime.photograph import find_photographs, open_photograph
from fundus_runtime.photograph.formats import format_of
from fundus_runtime.view import load_view

COMMAND = [str(Path(sys.executable).with_name("fundus-edge")), "screen", "--format", "jsonl"]
CORES = sorted(os.sched_getaffinity(0))[:2]
FORMATS = (
    "jpeg", "png", "png 16", "tiff", "tiff lzw", "tiff 16", "bmp", "heic in tiles", "heic", "dicom jpeg",
    "dicom rgb", "dicom lossless", "dicom jpeg-ls", "dicom jpeg 2000 rct", "dicom rle", "webp", "avif",
)  # fmt: skip


def screen(photographs: Sequence[Path], count: int, cores: int) -> np.ndarray:
    """Screen a folder of `count` links on so many cores. A row a result: seconds, resident MB and peak MB."""
    with tempfile.TemporaryDirectory() as folder:
        for index, photograph in enumerate(islice(cycle(photographs), count)):
            Path(folder, f"{index:06}{photograph.suffix}").symlink_to(photograph.resolve())
        pinned = ["taskset", "--cpu-list", ",".join(map(str, CORES[:cores]))]
        with subprocess.Popen([*pinned, *COMMAND, folder], stdout=subprocess.PIPE) as process:
            assert process.stdout
            rows = np.array([(perf_counter(), *_memory(process.pid)) for _ in process.stdout])
    if process.returncode or len(rows) != count:
        raise click.ClickException("Not every photograph was screened.")
    return rows


def _memory(pid: int) -> Iterator[float]:
    """Not a number, once the process has ended."""
    status = System().text(f"proc/{pid}/status")
    return (
        float(first_match(rf"^{key}:\s*(\d+)", status) or "nan") * 1024 / 1e6 for key in ("VmRSS", "VmHWM")
    )


def spread(values: Sequence[float], digits: int) -> str:
    median, low, high = (f"{value:.{digits}f}" for value in np.percentile(values, [50, 0, 100]))
    return f"{median} (range {low}–{high}, {len(values)} runs)"


def large_files(photograph: Path) -> Iterator[tuple[str, bytes]]:
    """A camera's photograph at 4000 × 3000 pixels, in each format. Noise gives it a sensor's grain again."""
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from photographs import forms

    picture = open_photograph(photograph).decode()
    picture = cv2.resize(picture, (4000, round(4000 * picture.shape[0] / picture.shape[1])))[:3000]
    picture = np.pad(picture, (((3000 - len(picture)) // 2,) * 2, (0, 0), (0, 0)))
    grain = np.random.default_rng(0).integers(3, size=picture.shape, dtype=np.uint8)
    picture = np.where(picture.max(2, keepdims=True) > 12, cv2.add(picture, grain), picture)
    return ((name, forms.FORMS[name](picture)) for name in FORMATS)


def peak_memory(photograph: Path, runs: int) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.jpg")  # The name only has it taken as a photograph.
        for name, content in large_files(photograph):
            path.write_bytes(content)
            peaks = [np.nanmax(screen([path], 6, len(CORES))[:, 2]) for _ in range(runs)]
            milliseconds = [_cost(lambda: load_view(path, 448)) for _ in range(runs)]
            yield (
                f"12 megapixels as {name}: peak MB on {len(CORES)} core(s) {spread(peaks, 0)}; "
                f"processor ms to decode and find the field {spread(milliseconds, 0)}"
            )


def _cost(work: Callable[[], object]) -> float:
    started = process_time()
    work()
    return 1000 * (process_time() - started)


def decoders(photographs: Sequence[Path], runs: int) -> Iterator[str]:
    """Other ways to decode each JPEG at the scale that a screen uses, and a floor for all of them."""
    times = defaultdict(list)
    for path in photographs:
        if format_of(data := path.read_bytes()) == "JPEG":
            ways = _ways_to_decode(data)
            costs = [[_cost(way) for way in ways.values()] for _ in range(3 * runs)]
            for name, median in zip(ways, np.median(costs, axis=0), strict=True):
                times[name].append(median)
    for name, medians in times.items():
        yield f"Processor ms for {name}: mean {np.mean(medians):.1f}, over {len(medians)} files"


def _ways_to_decode(data: bytes) -> dict[str, Callable[[], object]]:
    view = load_view(data, 448)
    factor = round(1 / view.scale)
    width, height = (side // factor for side in Image.open(io.BytesIO(data)).size)
    flag = getattr(cv2, f"IMREAD_REDUCED_COLOR_{factor}", cv2.IMREAD_COLOR)
    bare = partial(simplejpeg.decode_jpeg, data, min_width=width, min_height=height)

    def pillow() -> object:
        image = Image.open(io.BytesIO(data))
        image.draft("RGB", (width, height))
        return image.load()

    return {
        "our reader, with its checks": lambda: open_photograph(data).decode(0.999 / factor),
        "simplejpeg alone": bare,
        "simplejpeg with its fast, rougher flags": partial(bare, fastdct=True, fastupsample=True),
        "OpenCV": lambda: cv2.imdecode(np.frombuffer(data, np.uint8), flag),
        "Pillow": pillow,
        "one pixel a block, which is little but Huffman decoding": partial(bare, min_width=1, min_height=1),
    }


def scaling(photographs: Sequence[Path], runs: int) -> Iterator[str]:
    """Rates are taken from the first whole pass on, so start-up is left out."""
    skipped, timed = len(photographs), len(photographs) * -(-100 // len(photographs))

    def rate(cores: int) -> float:
        seconds = screen(photographs, skipped + timed, cores)[:, 0]
        return timed / (seconds[-1] - seconds[skipped - 1])

    one, two = np.array([[rate(1), rate(2)] for _ in range(runs)]).T
    yield f"Photographs a second over {timed}, one core: {spread(one, 1)}; two: {spread(two, 1)}"
    yield f"Two cores against one: {spread(two / one, 2)}"


def cold_start(runs: int) -> Iterator[str]:
    seconds = []
    for _ in range(runs):
        started = perf_counter()
        subprocess.run([*COMMAND, SAMPLE_PHOTOGRAPH], check=True, stdout=subprocess.DEVNULL)
        seconds.append(perf_counter() - started)
    yield f"Seconds for one photograph, from a new process: {spread(seconds, 2)}"


def flatness(photographs: Sequence[Path], count: int) -> Iterator[str]:
    rows = screen(photographs, count, len(CORES))
    tenths = " ".join(f"{np.nanmedian(part):.0f}" for part in np.array_split(rows[:, 1], 10))
    yield f"Resident MB in each tenth of {count} photographs: {tenths}; peak {np.nanmax(rows[:, 2]):.0f}"


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True))
@click.option("--runs", type=click.IntRange(min=1), default=3, show_default=True)
@click.option("--batch", type=click.IntRange(min=100), default=10_000, show_default=True)
@click.option(
    "--only", type=click.Choice(["start", "formats", "decoders", "scaling", "batch"]), multiple=True
)
def main(folder: str, runs: int, batch: int, only: tuple[str, ...]) -> None:
    if not (photographs := [Path(path) for path in islice(find_photographs([folder]), 50)]):
        raise click.ClickException(f"There are no photographs in {folder}.")
    cv2.setNumThreads(1)
    click.echo(describe_device().name)
    parts = {
        "start": cold_start(3 * runs),
        "decoders": decoders(photographs, runs),
        "formats": peak_memory(photographs[0], runs),
        "scaling": scaling(photographs, runs) if len(CORES) > 1 else iter(()),
        "batch": flatness(photographs, batch),
    }
    for name in only or parts:
        for line in parts[name]:
            click.echo(line)


if __name__ == "__main__":
    main()
