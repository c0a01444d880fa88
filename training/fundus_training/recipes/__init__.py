"""A recipe says which networks to train, on what examples, and how to set their thresholds.

It is a module with the five functions of `default`: `read_cases`, `plan`, `draw`, `fit` and `calibrate`.
A recipe file is run by the module `student`. Nothing here imports TensorFlow.
"""

from importlib import import_module
from pathlib import Path
from types import ModuleType

from fundus_runtime.errors import RunError

_IN_CODE = {
    "default": ("default", "Fine-tune the built-in model on your labels and masks"),
    "builtin": ("builtin.recipe", "Train the built-in model again"),
}
PAPERS = {path.stem: path for path in sorted((Path(__file__).parent / "papers").glob("*.toml"))}


def recipe_named(name: str) -> ModuleType:
    return import_module(f"{__name__}.{_IN_CODE[name][0] if name in _IN_CODE else 'student'}")


def recipe_file(name: str) -> Path | None:
    """The file of a published method or of a user's recipe. None for a recipe that is code."""
    if name not in (choices := [*_IN_CODE, *PAPERS]) and not Path(name).is_file():
        raise RunError(f"There is no recipe named {name!r}. Give a file, or one of: {', '.join(choices)}.")
    return None if name in _IN_CODE else PAPERS.get(name, Path(name))


def recipe_text(name: str) -> str:
    if name not in PAPERS:
        raise RunError(f"No published method is named {name!r}. Choose from: {', '.join(PAPERS)}.")
    return PAPERS[name].read_text("utf-8").rstrip()


def recipe_summaries() -> dict[str, str]:
    """A published method's is the comment on its first line."""
    papers = {name: recipe_text(name).partition("\n")[0].removeprefix("# ") for name in PAPERS}
    return {name: summary for name, (_, summary) in _IN_CODE.items()} | papers
