"""Write the files that screen on a phone, in a browser or from any other language."""

import os
from contextlib import ExitStack
from pathlib import Path

from fundus_converters.portable import FILE_NAMES, compile_portable
from fundus_runtime.bundle import Bundle, load_bundle
from fundus_runtime.files import refuse_overwrite, replacing


def portable(
    model: str | os.PathLike[str] | Bundle | None = None,
    *,
    out: str | os.PathLike[str],
    overwrite: bool = False,
) -> list[Path]:
    """Compile a bundle into the graphs `locate` and `screen`, check them against the SDK, and write them.

    Args:
        model: A bundle or its path. None is the built-in model.
        out: The folder. It gets both graphs in each format that the bundle holds, and portable.json.
        overwrite: Replace the portable files that the folder already holds.

    Returns:
        The files that were written.

    Raises:
        FundusError: The bundle cannot be compiled, or its graphs differ from the SDK. Nothing is written.

    Example:
        >>> portable(out="graphs")  # doctest: +SKIP
    """
    folder = Path(out)
    for name in FILE_NAMES:
        refuse_overwrite(folder / name, overwrite)
    files = compile_portable(model if isinstance(model, Bundle) else load_bundle(model))
    with ExitStack() as stack:  # no file takes its place until all are written
        for name, content in files.items():
            stack.enter_context(replacing(folder / name)).write(content)
    for name in set(FILE_NAMES) - files.keys():  # another model's graphs would not match the new words
        (folder / name).unlink(missing_ok=True)
    return [folder / name for name in files]
