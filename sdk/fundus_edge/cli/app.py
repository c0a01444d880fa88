"""`fundus-edge app`."""

import shlex
from pathlib import Path

import click

from fundus_runtime.commands import model_option


@click.command()
@model_option
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), required=True, help="The site's folder."
)
@click.option(
    "--packages",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with the runtime's npm tarballs. Default: npm downloads them (12 MB).",
)
@click.option("--overwrite", is_flag=True, help="Replace an earlier site. Phones keep their exams.")
def app(model: str | None, out: Path, packages: Path | None, overwrite: bool) -> None:
    """Write a web app that screens on the phone itself, offline."""
    from fundus_edge.app.build import build_app

    size = sum(
        path.stat().st_size for path in build_app(model, out=out, packages=packages, overwrite=overwrite)
    )
    shown = click.format_filename(out)
    click.echo(
        f"Wrote {shown} ({size / 1e6:.1f} MB). Put it on any static host with HTTPS, and open it on a phone."
    )
    click.echo(
        f"To try it at http://localhost:8000: python -m http.server -b 127.0.0.1 -d {shlex.quote(shown)}"
    )
