"""Reading a recipe file. docs/recipes.md describes the format."""

import difflib
import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import tomli

from fundus_runtime.errors import RunError
from fundus_training.backbones import BACKBONES
from fundus_training.loop import DECAYS, OPTIMISERS
from fundus_training.methods.heads import HEADS
from fundus_training.methods.heads.patches import PICKERS
from fundus_training.methods.member import Member
from fundus_training.methods.parts.augmentations import AUGMENTATIONS
from fundus_training.methods.parts.descriptors import DESCRIPTORS
from fundus_training.methods.parts.filters import FILTERS
from fundus_training.methods.parts.fusions import FUSIONS
from fundus_training.methods.parts.samplers import SAMPLERS
from fundus_training.methods.task import Kind

TEACHER = "teacher"
MAX_BYTES, MAX_MEMBERS = 100_000, 200
_CHOICES: dict[str, Collection[str]] = {
    "fusion": FUSIONS,
    "preprocess": FILTERS,
    "augment": AUGMENTATIONS,
    "head": HEADS,
    "sampler": SAMPLERS,
    "optimiser": OPTIMISERS,
    "decay": DECAYS,
    "picker": PICKERS,
}
_RANGES: dict[str, tuple[float, float]] = {
    "size": (32, 1024),
    "crop": (0.25, 1),
    "views": (0, 100),
    "tuned": (0, 5),
    "hidden": (1, 8192),
}
_RANGES |= {"dropout": (0, 0.9), "gamma": (0, 10), "sigma": (0.01, 10), "switch": (0, 1), "flipped": (0, 0.5)}
_RANGES |= {
    "rate": (1e-8, 1),
    "batch": (2, 1024),
    "epochs": (0.01, 10_000),
    "curve": (0, 20),
    "folds": (0, 20),
}
_RANGES |= {"photographs": (0, 10**7), "student_steps": (1, 10**6)}
_WORDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text in quotes"}
Described = TypeVar("Described")


@dataclass(frozen=True)
class Method:
    members: tuple[Member, ...] = ()
    summary: str = ""
    task: Kind = "classes"
    labels: tuple[str, ...] = ()
    view: Literal["field", "disc"] = "field"
    photographs: int = 0  # of each class in each part, at most. 0: all.
    folds: int = 0
    fusion: str = "best"
    student_steps: int = 200

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Method":
        members = tuple(_described(Member, one, "a member") for one in stored["members"])
        return _described(
            cls, {k: v for k, v in stored.items() if k != "members"}, "the run", members=members
        )


def read_method(path: Path, *, published: bool = False) -> Method:
    """`published` lays each table's `published` settings over its own."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise RunError(f"it is larger than {MAX_BYTES:,} bytes.")
        top = _settings(tomli.loads(path.read_text("utf-8-sig")), published, "the top")
        shared, tables = _settings(top.pop("defaults", {}), published, "[defaults]"), top.pop("member", [])
        if not tables or not isinstance(tables, list):
            raise RunError("it has no [[member]] table.")
        members: list[Member] = []
        for number, table in enumerate(tables, 1):
            where = f"member {number}"
            members += _expanded(
                shared | _settings(table, published, where), where, MAX_MEMBERS - len(members)
            )
        return _checked(_described(Method, top, "the top", members=tuple(members)))
    except (OSError, UnicodeError, tomli.TOMLDecodeError, RecursionError, RunError) as error:
        raise RunError(f"Cannot use the recipe {path}: {error}") from None


def _settings(table: Any, published: bool, where: str) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise RunError(f"{where} must be a table.")
    own = {key.lower(): value for key, value in table.items()}
    paper = _settings(own.pop("published"), False, f"published of {where}") if "published" in own else {}
    return own | paper if published else own


def _expanded(table: dict[str, Any], where: str, room: int) -> list[Member]:
    """A member for every combination of `each` and `tune`. Those that differ only in `tune` compete."""
    each, tune = (_settings(table.pop(key, {}), False, f"{key} of {where}") for key in ("each", "tune"))
    varied = each | tune
    if not all(isinstance(values, list) and values for values in varied.values()):
        raise RunError(f"each and tune of {where} must give a list of values for every key.")
    if math.prod(map(len, varied.values())) > room:
        raise RunError(f"it has more than {MAX_MEMBERS} members.")
    members = []
    for values in product(*varied.values()):
        chosen = dict(zip(varied, values, strict=True))
        given = table | chosen
        stem = str(table.get("name") or ("" if each else given.get("backbone", Member.backbone)))
        name, contest = (_named(stem, {key: chosen[key] for key in keys}) for keys in (varied, each))
        head = HEADS.get(str(given.get("head", Member.head)).lower())
        settled = {"loss": next(iter(head.losses))} if head else {}
        settled |= given | {"name": name, "contest": contest if tune else ""}
        members.append(_described(Member, settled, where))
    return members


def _named(stem: str, varied: Mapping[str, Any]) -> str:
    """Safe as a file's name."""
    words = [stem]
    for key, value in varied.items():
        listed = "+".join(map(str, value)) or "none" if isinstance(value, list) else value
        words.append(listed if isinstance(listed, str) else f"{key}{listed}")
    return re.sub(r"[^\w.+-]+", "_", "-".join(filter(None, words)).lower())[:120]


def _described(kind: type[Described], table: Mapping[str, Any], where: str, **fixed: Any) -> Described:
    types = {name: hint for name, hint in get_type_hints(kind).items() if name not in fixed}
    for key in table:
        _choose(key, types, f"key of {where}")
    return kind(**{key: _value(key, value, types[key], where) for key, value in table.items()}, **fixed)


def _value(key: str, value: Any, hint: Any, where: str) -> Any:
    if get_origin(hint) is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(_value(key, item, get_args(hint)[0], where) for item in items)
    choices, hint = (get_args(hint), str) if get_origin(hint) is Literal else (_CHOICES.get(key), hint)
    if type(value) is not hint and (hint, type(value)) != (float, int):
        raise RunError(f"{key} of {where} must be {_WORDS[hint]}, not {value!r}.")
    if key in _RANGES and not _RANGES[key][0] <= value <= _RANGES[key][1]:
        raise RunError(f"{key} of {where} must be from {_RANGES[key][0]} to {_RANGES[key][1]}, not {value}.")
    value = value.lower() if hint is str and key != "summary" else value
    return _choose(value, choices, f"{key} for {where}") if choices else value


def _choose(name: str, choices: Collection[str], what: str) -> str:
    if name not in choices:
        near = difflib.get_close_matches(name, list(choices), 1)
        advice = f"Did you mean {near[0]!r}?" if near else f"Choose from: {', '.join(choices)}."
        raise RunError(f"{name!r} is no {what}. {advice}")
    return name


def _checked(method: Method) -> Method:
    names = [TEACHER, *{member.contest for member in method.members if member.contest}]
    for member in method.members:
        if member.name in names:
            raise RunError(f"the name {member.name!r} is taken. Give each member a name of its own.")
        names.append(member.name)
        _choose(member.loss, HEADS[member.head].losses, f"loss for the {member.head} head of {member.name}")
        backbones: Collection[str] = DESCRIPTORS if member.head == "svm" else BACKBONES
        _choose(member.backbone, backbones, f"backbone for the {member.head} head of {member.name}")
        if member.head not in ("svm", "patches") and member.size < (
            least := BACKBONES[member.backbone].smallest
        ):
            raise RunError(f"{member.backbone} needs a size of {least} or more, not {member.size}.")
        if member.head == "unet" and (member.crop < 1 or member.contest or method.task == "labels"):
            raise RunError(f'the U-Net {member.name} cannot have crop or tune, or go with task = "labels".')
    if method.folds == 1:
        raise RunError("folds must be 0, for none, or 2 or more.")
    if not any(one.deploy and one.cross_validate and one.head != "unet" for one in method.members):
        raise RunError("it needs a classifier with deploy and cross_validate left true.")
    return method
