"""`fundus-edge capture`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fundus_runtime.commands import backend_option, model_option, threads_option

if TYPE_CHECKING:
    from fundus_runtime.cameras import Guidance
    from fundus_runtime.disc import Eye


@click.command()
@click.argument("source")
@click.option(
    "--seconds", type=click.FloatRange(0.1, 600), default=5, show_default=True, help="A live sweep's length."
)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="Save what was screened here.")
@click.option("--eye", type=click.Choice(["left", "right"]), help="Which eye it is.")
@click.option("--inverted", is_flag=True, help="The lens shows the retina upside down.")
@click.option("--format", "form", type=click.Choice(["table", "jsonl", "csv"]), default="table")
@model_option
@backend_option
@threads_option
def capture(
    source: str,
    seconds: float,
    out: Path | None,
    eye: "Eye | None",
    inverted: bool,
    form: str,
    model: str | None,
    backend: str,
    threads: int | None,
) -> None:
    """Screen the best frames from a camera or a video, or each new file in a folder.

    SOURCE is a USB camera (0 or /dev/video0), picamera, an MJPEG stream's http:// address, a video file,
    or a folder, which is watched until Ctrl-C.
    """
    from fundus_runtime import cameras
    from fundus_runtime.reporting import printable
    from fundus_runtime.screener import Screener
    from fundus_runtime.tables import WRITERS

    camera = cameras.find_source(source)
    screener = Screener(model, backend, threads)
    if out and camera.kind == "folder" and out.resolve().is_relative_to(Path(source).resolve()):
        raise click.UsageError("--out lies inside the watched folder. Choose another.")
    if out:
        out.mkdir(parents=True, exist_ok=True)
    said = [""]
    decisions = set()

    def say(words: str) -> None:
        if said[0] != words:
            said[0] = words
            click.echo(printable(words), err=True)

    def advise(guidance: "Guidance") -> None:
        if camera.kind == "live":
            say(guidance.words)

    def rows() -> Iterator[dict[str, Any]]:
        try:
            for taken in cameras.capture(
                camera,
                screener,
                seconds=seconds,
                eye=eye,
                inverted=inverted,
                on_guidance=advise,
                on_change=lambda problem: say(f"{problem} Reconnecting." if problem else "Connected."),
            ):
                decisions.add(taken.result.decision)
                row = taken.result.to_dict() | {"source": taken.result.source or camera.name}
                row |= {"frames": taken.frames, "disputed": list(taken.disputed)}
                yield row | ({"files": [str(taken.save(out))]} if out else {})
        except KeyboardInterrupt:
            if camera.kind != "folder":
                raise

    if camera.kind == "folder":
        say(f"Watching {source} for new photographs. Ctrl-C stops.")
    # A sweep's advice comes before the table begins.
    results = rows() if camera.kind == "folder" else list(rows())
    WRITERS[form](results, screener.manifest, sys.stdout)
    sys.exit(int("error" in decisions))
