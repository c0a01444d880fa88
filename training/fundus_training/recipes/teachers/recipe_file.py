"""Reading a recipe file. docs/recipes.md describes the format, and each key."""

import math
import re
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import tomli
from pydantic import AfterValidator, Field, model_validator

from fundus_runtime.errors import RunError
from fundus_training.options import Options
from fundus_training.recipes.teachers.fusions import FUSIONS
from fundus_training.recipes.teachers.member import Member
from fundus_training.schema import Schema, one_of

TEACHER = "teacher"
MAX_BYTES, MAX_MEMBERS = 100_000, 200


class RecipeFile(Schema):
    members: tuple[Member, ...]
    summary: str = ""
    task: Annotated[str, one_of(("binary", "classes", "grades", "labels"))] = "classes"
    labels: tuple[Annotated[str, AfterValidator(str.lower)], ...] = ()
    view: Annotated[str, one_of(("field", "disc"))] = "field"
    photographs: int = Field(default=0, ge=0)  # of each class in each part, at most. 0: all.
    folds: int = Field(default=0, ge=0, le=20)
    fusion: Annotated[str, one_of(FUSIONS)] = "best"
    teacher_share: float = Field(default=0.5, ge=0, le=1)
    student_steps: int = Field(default=200, ge=1, le=10**6)
    student: dict[str, Any] = Field(default_factory=dict)  # defaults for the options of `train`

    @model_validator(mode="after")
    def _can_be_taught(self) -> "RecipeFile":
        names = [TEACHER, *{member.contest for member in self.members if member.contest}]
        for member in self.members:
            if member.name in names:
                raise ValueError(f"the name {member.name!r} is taken. Give each member a name of its own.")
            if member.head == "unet" and (member.crop < 1 or member.contest or self.task == "labels"):
                raise ValueError(f'{member.name}: a U-Net cannot have crop, tune or task = "labels".')
            names.append(member.name)
        if self.folds == 1:
            raise ValueError("folds must be 0, for none, or 2 or more.")
        if not any(one.deploy and one.cross_validate and one.head != "unet" for one in self.members):
            raise ValueError("it needs a classifier with deploy and cross_validate left true.")
        return self


def read_recipe_file(path: Path, *, published: bool = False) -> RecipeFile:
    """`published` lays each table's `published` settings over its own."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise RunError(f"it is larger than {MAX_BYTES:,} bytes.")
        top = _table(tomli.loads(path.read_text("utf-8-sig")), published, "the top")
        shared, student = (_table(top.pop(key, {}), published, f"[{key}]") for key in ("defaults", "student"))
        if not (tables := top.pop("member", [])) or not isinstance(tables, list):
            raise RunError("it has no [[member]] table.")
        members: list[Member] = []
        for number, table in enumerate(tables, 1):
            where = f"member {number}"
            members += _expanded(shared | _table(table, published, where), where, MAX_MEMBERS - len(members))
        student = Options.checked(student, "[student]").model_dump(mode="json", exclude_unset=True)
        return RecipeFile.checked(top | {"members": members, "student": student})
    except (OSError, UnicodeError, tomli.TOMLDecodeError, RecursionError, RunError) as error:
        raise RunError(f"Cannot use the recipe {path}: {error}") from None


def _table(table: Any, published: bool, where: str) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise RunError(f"{where} must be a table.")
    long_names = {"rate": "learning_rate", "batch": "batch_size"}
    own = {long_names.get(key.lower(), key.lower()): value for key, value in table.items()}
    paper = _table(own.pop("published"), False, f"published of {where}") if "published" in own else {}
    return own | paper if published else own


def _expanded(table: dict[str, Any], where: str, room: int) -> list[Member]:
    """A member for every combination of `each` and `tune`. Those that differ only in `tune` compete."""
    each, tune = (_table(table.pop(key, {}), False, f"{key} of {where}") for key in ("each", "tune"))
    varied, members = each | tune, []
    if not all(isinstance(values, list) and values for values in varied.values()):
        raise RunError(f"each and tune of {where} must give a list of values for every key.")
    if math.prod(map(len, varied.values())) > room:
        raise RunError(f"it has more than {MAX_MEMBERS} members.")
    for values in product(*varied.values()):
        chosen = dict(zip(varied, values, strict=True))
        stem = str(table.get("name") or ("" if each else (table | chosen).get("backbone", "mobilenetv2")))
        name, contest = (_named(stem, {key: chosen[key] for key in keys}) for keys in (varied, each))
        chosen |= {"name": name, "contest": contest if tune else ""}
        members.append(Member.checked(table | chosen, where))
    return members


def _named(stem: str, varied: Mapping[str, Any]) -> str:
    """Safe as a file's name."""
    words = [stem]
    for key, value in varied.items():
        listed = "+".join(map(str, value)) or "none" if isinstance(value, list) else value
        words.append(listed if isinstance(listed, str) else f"{key}{listed}")
    return re.sub(r"[^\w.+-]+", "_", "-".join(filter(None, words)).lower())[:120]
