"""`fundus-edge doctor`."""

from collections import Counter

import click

from fundus_runtime.commands import backend_option, model_option

_COLOURS = {"ok": "green", "warning": "yellow", "absent": None, "failed": "red"}


@click.command()
@model_option
@backend_option
@click.option("--delegate", metavar="PATH", help="A LiteRT delegate library, for an accelerator.")
def doctor(model: str | None, backend: str, delegate: str | None) -> None:
    """Check the installation, and replay the model's test vectors on this device.

    With the backend "auto", it tries every backend that is installed. Exits with 1 if a check fails.
    """
    from fundus_runtime.bench.device import describe_device
    from fundus_runtime.doctor import examine
    from fundus_runtime.reporting import aligned, printable

    click.echo("\n".join(aligned(list(describe_device().facts().items()))) + "\n")
    counts: Counter[str] = Counter()
    for check in examine(model, backend, delegate=delegate):
        counts[check.status] += 1
        status = click.style(f"{check.status:8}", _COLOURS[check.status])
        click.echo(status + printable(f"{check.name}: {check.detail}"))
    if counts["failed"]:
        raise click.ClickException(f"{counts['failed']} of the checks failed.")
    caveat = ", but see the warnings above before you rely on it" if counts["warning"] else ""
    click.echo(f"\nThis device gives the results that the model's maker recorded{caveat}.")
