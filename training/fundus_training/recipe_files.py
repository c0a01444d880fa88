"""Finding a recipe by its name. It imports nothing heavy."""

from pathlib import Path

from fundus_runtime.errors import RunError

IN_CODE = {
    "default": "Fine-tune the built-in model on your labels and masks",
    "builtin": "Train the built-in model again",
}
PAPERS = {path.stem: path for path in sorted((Path(__file__).parent / "methods" / "papers").glob("*.toml"))}


def recipe_file(name: str) -> Path | None:
    """The file of a published method or of a user's recipe. None for a recipe that is code."""
    if name in IN_CODE:
        return None
    if name not in PAPERS and not Path(name).is_file():
        choices = ", ".join([*IN_CODE, *PAPERS])
        raise RunError(f"There is no recipe named {name!r}. Give a recipe file, or choose from: {choices}.")
    return PAPERS.get(name, Path(name))


def recipe_text(name: str) -> str:
    if name not in PAPERS:
        raise RunError(f"No published method is named {name!r}. Choose from: {', '.join(PAPERS)}.")
    return PAPERS[name].read_text("utf-8").rstrip()


def recipe_summaries() -> dict[str, str]:
    """A published method's is the comment on its first line."""
    return IN_CODE | {name: recipe_text(name).partition("\n")[0].removeprefix("# ") for name in PAPERS}
