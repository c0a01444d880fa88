"""Libraries that were compiled for numpy 1, as the Raspberry Pi's and the Jetson's own builds are."""

import io
import sys
import threading
import traceback
from contextlib import redirect_stderr
from importlib import import_module
from types import ModuleType

import numpy as np

# What Cython's check and numpy's own say.
_SIGNS = ("numpy.dtype size changed", "compiled using NumPy 1", "multiarray failed to import", "_ARRAY_API")
_importing = threading.RLock()


class NumpyMismatchError(ImportError):
    """A compiled library cannot run with the installed numpy."""

    def __init__(self, library: str) -> None:
        super().__init__(
            f"{library} was built for numpy 1, but numpy {np.__version__} is installed. "
            'Run: pip install "numpy<2" "opencv-python-headless<4.12"'
        )


def numpy_mismatch(error: BaseException, printed: str = "") -> NumpyMismatchError | None:
    """The mismatch behind an import's error, if it was one. `printed` is what the import wrote meanwhile."""
    if isinstance(error, NumpyMismatchError):
        return error
    if not any(sign in f"{error}{printed}" for sign in _SIGNS):
        return None
    libraries = [name.partition(".")[0] for name in modules_in(error)]
    culprits = (name for name in reversed(libraries) if name not in ("", "numpy", "importlib"))
    return NumpyMismatchError(next(culprits, "A library"))


def modules_in(error: BaseException) -> list[str]:
    """The modules that an error passed through, outermost first."""
    return [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]


def import_library(name: str) -> ModuleType:
    """Import a module. A numpy mismatch raises NumpyMismatchError, without the pages that numpy prints."""
    if name in sys.modules:
        return import_module(name)
    printed = io.StringIO()
    try:
        with _importing, redirect_stderr(printed):
            module = import_module(name)
    except Exception as error:
        if mismatch := numpy_mismatch(error, printed.getvalue()):
            raise mismatch from error
        print(printed.getvalue(), end="", file=sys.stderr)
        raise
    print(printed.getvalue(), end="", file=sys.stderr)
    return module
