"""`fundus-edge station` and its upkeep."""

import logging
import shlex
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fundus_runtime.commands import backend_option, model_option, threads_option

if TYPE_CHECKING:
    from fundus_edge.station.database import Database
    from fundus_edge.station.network import Listening
    from fundus_edge.station.records import Records

_GROUPS = "all", "urgent", "referred", "unfinished", "unreviewed", "not-attended"
_FILE = click.Path(dir_okay=False, path_type=Path)
_FOLDER = click.Path(file_okay=False, path_type=Path)
_data_option = click.option("--data", type=_FOLDER, help="The station's data folder.  [required]")


@click.group(invoke_without_command=True)
@_data_option
@click.option("--port", type=click.IntRange(0, 65535), default=8080, show_default=True)
@click.option("--lan", is_flag=True, help="Serve phones on the local network, over TLS.")
@click.option("--camera", metavar="SOURCE", help="The station's own camera, as for `fundus-edge capture`.")
@model_option
@backend_option
@threads_option
@click.pass_context
def station(
    context: click.Context,
    data: Path | None,
    port: int,
    lan: bool,
    camera: str | None,
    model: str | None,
    backend: str,
    threads: int | None,
) -> None:
    """Serve the screening page and its API, with no internet."""
    if context.invoked_subcommand:
        return
    from fundus_edge.station.server import serve
    from fundus_runtime.screener import Screener

    logging.basicConfig(level=logging.WARNING, format="%(message)s")
    logging.getLogger("fundus_edge").setLevel(logging.INFO)
    serve(
        _folder(data), Screener(model, backend, threads), port=port, lan=lan, camera=camera, on_ready=_greet
    )


@station.command()
@_data_option
@click.option(
    "--name", default="", help="Whose phone it is, for the list of devices and the trail of changes."
)
def pair(data: Path | None, name: str) -> None:
    """Print a link and a QR code that pair one browser."""
    from fundus_edge.station.network import Listening

    database = _open(data)
    _invite(database, Listening.load(database.folder), name)


@station.command()
@_data_option
def sessions(data: Path | None) -> None:
    """List the paired browsers."""
    from fundus_edge.station.access import Sessions

    live = Sessions(_open(data)).live()
    lines = [f"{one['id']}  paired {one['created']}  last used {one['used']}  {one['name']}" for one in live]
    click.echo("\n".join(lines) or "No browser is paired.")


@station.command()
@click.argument("session")
@_data_option
def revoke(session: str, data: Path | None) -> None:
    """Shut a paired browser out. SESSION is an id from `sessions`, or "all"."""
    from fundus_edge.station.access import Sessions

    click.echo(f"Revoked: {Sessions(_open(data)).revoke(None if session == 'all' else session)}.")


@station.command()
@_data_option
@click.option("--out", type=_FOLDER, required=True, help="A new folder.")
def backup(data: Path | None, out: Path) -> None:
    """Make a consistent copy, even while the station runs. To restore, serve the copy."""
    from fundus_edge.station.backup import back_up

    made = back_up(_open(data), out)
    click.echo(f"Copied to {out}. Exams: {made.exams}. Photographs: {made.photos}.")
    problems = ["Missing or damaged, and so not copied:", *made.damaged] if made.damaged else []
    if made.unknown:
        problems += [
            "The database has lost the exams of these folders, so they were not copied:",
            *made.unknown,
        ]
    if problems:
        raise click.ClickException("\n".join(problems))


def _filter_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--only", type=click.Choice(_GROUPS), default="all", show_default=True),
        click.option("--to", "last", metavar="YYYY-MM-DD", help="The last day."),
        click.option("--from", "first", metavar="YYYY-MM-DD", help="The first day."),
    ):
        command = option(command)
    return command


@station.command()
@_data_option
@click.option(
    "--out", type=_FILE, required=True, help="A .csv, or a .zip with whole exams and their photographs."
)
@_filter_options
@click.option("--overwrite", is_flag=True)
def export(data: Path | None, out: Path, first: str, last: str, only: str, overwrite: bool) -> None:
    """Export exams, in this device's time zone."""
    from fundus_edge.station.exchange.saving import save_export

    save_export(_records(data), out, _filter(first, last, only), overwrite=overwrite)
    click.echo(f"Wrote {out}.")


@station.command()
@_data_option
@click.option("--out", type=_FOLDER, required=True, help="A new folder.")
@_filter_options
def labels(data: Path | None, out: Path, first: str, last: str, only: str) -> None:
    """Export doctors' verdicts as labelled photographs."""
    from fundus_edge.station.exchange.saving import save_labels

    count = save_labels(_records(data), out, _filter(first, last, only))
    click.echo(f"Wrote {out}. Photographs: {count}. Next: fundus-edge evaluate {shlex.quote(str(out))}")
    if (out / "unreadable.txt").exists():
        raise click.ClickException(f"Some photographs are missing or damaged: see {out / 'unreadable.txt'}.")


@station.command("import")
@click.argument(
    "archives", metavar="ZIP...", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False)
)
@_data_option
@click.option("--restore-deleted", is_flag=True, help="Also take exams that were deleted at this station.")
def import_(archives: tuple[str, ...], data: Path | None, restore_deleted: bool) -> None:
    """Take in the exams of a station's or a phone's zip. Doing it again adds only what is new."""
    from fundus_edge.station.exchange.importing import import_exams
    from fundus_runtime.reporting import printable

    records, refused = _records(data, create=True), []
    for archive in archives:
        done = import_exams(records, archive, restore_deleted=restore_deleted)
        counts = f"{len(done.added)} added, {len(done.updated)} updated, {len(done.unchanged)} already here"
        click.echo(f"{archive}: {counts}.")
        if done.deleted:
            click.echo(
                f"Left out {len(done.deleted)} that were deleted here. --restore-deleted takes them too."
            )
        for exam, fields in done.conflicts.items():
            click.echo(
                f"Exam {exam} was changed in both places, and keeps this station's {', '.join(fields)}."
            )
        refused += [printable(f"{exam}: {cause}") for exam, cause in done.refused.items()]
    if refused:
        raise click.ClickException("\n".join(["These exams were not imported:", *refused]))


def _filter(first: str, last: str, group: str) -> dict[str, object]:
    from fundus_edge.station.filters import GROUPS

    return {"from": first, "to": last, **GROUPS[group.replace("-", "_")]}


def _records(data: Path | None, create: bool = False) -> "Records":
    from fundus_edge.station.records import Records

    return Records(_open(data, create))


def _folder(data: Path | None) -> Path:
    """--data may stand before or after a sub-command."""
    parent = click.get_current_context().parent
    if folder := data or (parent and parent.params.get("data")):
        return folder
    raise click.UsageError("Missing option '--data'.")


def _open(data: Path | None, create: bool = False) -> "Database":
    from fundus_edge.station.database import Database

    return click.get_current_context().with_resource(closing(Database(_folder(data), create=create)))


def _greet(database: "Database", listening: "Listening") -> None:
    from fundus_edge.station.errors import StationError
    from fundus_runtime.decision import NOTICE

    click.echo(f"Serving {' '.join(listening.urls())}\n{NOTICE}")
    try:
        if sys.stdout.isatty():  # a log is no place for a pairing code
            return _invite(database, listening)
    except StationError as error:
        click.echo(error, err=True)
    click.echo(f"To pair a browser, run: fundus-edge station pair --data {shlex.quote(str(database.folder))}")
    return None


def _invite(database: "Database", listening: "Listening", name: str = "") -> None:
    import segno

    from fundus_edge.station.access import CODE_LIFE, Sessions
    from fundus_edge.station.network import pairing_link

    code = Sessions(database).new_code(name)
    links = [pairing_link(url, code) for url in listening.urls()]
    if listening.lan:
        segno.make(links[0]).terminal(compact=True)
    click.echo(f"Open within {CODE_LIFE.seconds // 60} minutes, to pair one browser:")
    click.echo("\n".join(links))
