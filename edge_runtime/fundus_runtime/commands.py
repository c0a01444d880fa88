"""What `fundus-edge` and `edge-bench` share."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from fundus_runtime.backends import BACKENDS
from fundus_runtime.errors import FundusError
from fundus_runtime.libraries import modules_in, numpy_mismatch

# The parts of Fundus Edge that need an extra. Whatever library one of them misses comes with that extra.
_EXTRAS = {
    "train": ("fundus_training", "fundus_converters", "fundus_edge.converting", "fundus_edge.training"),
    "station": ("fundus_edge.station", "fundus_edge.cli.station"),
}


class Commands(click.Group):
    """Imports a command only when it is called, and prints users' errors without a traceback."""

    def __init__(self, *args: Any, lazy: dict[str, str] | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._lazy = lazy or {}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self._lazy, *super().list_commands(ctx)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._lazy:
            return super().get_command(ctx, cmd_name)
        module, name = self._lazy[cmd_name].split(":")
        with _without_traceback():
            return getattr(import_module(module), name)

    def invoke(self, ctx: click.Context) -> Any:
        with _without_traceback():
            return super().invoke(ctx)


@contextmanager
def _without_traceback() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except (FundusError, OSError) as error:
        raise click.ClickException(str(error)) from error
    except (ImportError, ValueError) as error:
        if advice := numpy_mismatch(error) or _missing_library(error):
            raise click.ClickException(str(advice)) from error
        raise


def _missing_library(error: Exception) -> str | None:
    if not isinstance(error, ModuleNotFoundError) or not error.name or error.name.startswith("fundus_"):
        return None
    missing = f"{error.name.partition('.')[0]} is not installed."
    for module in reversed(modules_in(error)):
        for extra, parts in _EXTRAS.items():
            if module.startswith(parts):
                return f'{missing} Install the {extra} extra: pip install ".[{extra}]"'
    return f"{missing} Install Fundus Edge again, with any extra that this command needs: pip install ."


model_option = click.option(
    "--model", metavar="BUNDLE", help="A .fundus bundle. Default: the built-in model."
)
backend_option = click.option(
    "--backend",
    type=click.Choice(["auto", *BACKENDS]),
    default="auto",
    show_default=True,
    help="The library that runs the networks.",
)
threads_option = click.option("--threads", type=click.IntRange(min=1), help="Processor threads to use.")
