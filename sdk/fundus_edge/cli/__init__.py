"""The `fundus-edge` command."""

import click

from fundus_runtime.commands import Commands

_COMMANDS = {
    "screen": "screen:screen",
    "capture": "capture:capture",
    "station": "station:station",
    "app": "app:app",
    "info": "info:info",
    "doctor": "doctor:doctor",
    "data": "data:data",
    "train": "train:train",
    "recipes": "recipes:recipes",
    "export": "export:export",
    "convert": "convert:convert",
    "portable": "portable:portable",
    "evaluate": "evaluate:evaluate",
    "calibrate": "calibrate:calibrate",
    "add-finding": "add_finding:add_finding",
    "suggest": "suggest:suggest",
}


@click.group(cls=Commands, lazy={name: f"{__name__}.{target}" for name, target in _COMMANDS.items()})
@click.version_option(package_name="fundus-edge")
def main() -> None:
    """Screen fundus photographs offline. Research software, not a medical device."""
