"""How much longer `evaluate` and `screen --overlays` take than `screen`, on the same files.

    python benchmarks/evaluation.py DATA --count 1000

It copies that many of DATA's photographs, going round again if it has fewer, and labels them in a table.
"""

import resource
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import click

from fundus_runtime.data import read_cases
from fundus_runtime.reporting import Table, csv_line, show

COMMANDS = {
    "screen": ["screen", "data", "--format", "jsonl"],
    "evaluate": ["evaluate", "data"],
    "report": ["evaluate", "data", "--report", "report.html", "--predictions", "predictions.csv"],
    "overlays": ["screen", "data", "--format", "jsonl", "--overlays", "overlays"],
    "patients": ["screen", "data", "--format", "jsonl", "--by", "patient"],
}
LABELS = ("glaucoma", "cataract", "amd", "myopia", "hypertensive_retinopathy")


@click.command()
@click.argument("data")
@click.option("--count", default=1000, show_default=True)
@click.option("--only", type=click.Choice(list(COMMANDS)), multiple=True, help="Default: all.")
def main(data: str, count: int, only: tuple[str, ...]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        lay_out(data, count, Path(folder, "data"))
        times = {name: timed(COMMANDS[name], folder) for name in only or COMMANDS}
    wall, processor = next(iter(times.values()))
    rows = [
        [name, f"{took:.1f}", f"{took / wall:.2f}", f"{used:.1f}", f"{used / processor:.2f}"]
        for name, (took, used) in times.items()
    ]
    print(show([Table(f"{count} photographs", ["", "Seconds", "Ratio", "Processor seconds", "Ratio"], rows)]))


def lay_out(data: str, count: int, folder: Path) -> None:
    cases = [case for case in read_cases([data]) if case.grade("dr_grade") is not None]
    labels = [name for name in LABELS if any(case.labels.get(name) for case in cases)]
    lines = [csv_line(["image", "patient", "eye", "dr_grade", *labels])]
    folder.mkdir()
    for number, case in enumerate(islice(cycle(cases), count)):
        shutil.copy(case.path, folder / (name := f"p{number}{case.path.suffix}"))
        patient = f"{case.patient or case.name}-{number // len(cases)}"
        answers = (int(case.labels.get(label, False)) for label in labels)
        lines.append(csv_line([name, patient, case.eye, case.grade("dr_grade"), *answers]))
    (folder / "labels.csv").write_text("".join(lines), "utf-8")


def timed(arguments: list[str], folder: str) -> tuple[float, float]:
    def processor_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    started, before = time.perf_counter(), processor_seconds()
    command = [sys.executable, "-c", "from fundus_edge.cli import main; main()", *arguments]
    if (done := subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)).returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - started, processor_seconds() - before


if __name__ == "__main__":
    main()
