"""A run folder: what was asked for, which photograph went where, and the trained weights."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from fundus_runtime.data.case import Case, MaskPart
from fundus_runtime.data.splits import Part
from fundus_runtime.errors import RunError
from fundus_runtime.files import replacing
from fundus_runtime.manifest import Mask, Signal, signals_from_dicts
from fundus_training.cache import Cache
from fundus_training.design import Design
from fundus_training.weights import Weights, load_weights

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Settings:
    """The arguments of `train`. A run resumes only with the same ones."""

    data: tuple[str, ...]
    recipe: str = "default"
    normal: str | None = None
    seed: int = 0
    budget: float = 1.0  # times the recipe's number of steps
    size: int | None = None
    start: str = "builtin"
    folds: int | None = None
    by_camera: bool = False
    match_eyes: bool = True
    leave_out: tuple[str, ...] = ()
    not_retinas: tuple[str, ...] = ()
    as_published: bool = False
    paper_split: bool = False


@dataclass(frozen=True)
class Plan:
    """The networks that a recipe trains, and how a bundle reads them."""

    designs: tuple[Design, ...]
    signals: tuple[Signal, ...]
    masks: tuple[Mask, ...]
    cache_size: int
    card: Mapping[str, Any]
    method: Mapping[str, Any] | None = None  # a recipe file as it was read. The designs are then its student.
    disc_crops: bool = False


@dataclass(frozen=True)
class Run:
    folder: Path
    settings: Settings
    parts: Mapping[Part, Sequence[Case]]
    plan: Plan

    @property
    def cache(self) -> Cache:
        return Cache(self.folder / "cache", self.plan.cache_size, self.plan.disc_crops)

    @property
    def metrics_file(self) -> Path:
        """Written last, so it also marks the run as finished."""
        return self.folder / "metrics.json"

    def weights_file(self, design: Design) -> Path:
        return self.folder / "weights" / f"{design.name}.npz"

    def weights(self, design: Design) -> Weights:
        return load_weights(self.weights_file(design))

    def save(self) -> None:
        parts = {part: [asdict(case) for case in cases] for part, cases in self.parts.items()}
        stored = {"format": FORMAT_VERSION, "settings": asdict(self.settings), "plan": asdict(self.plan)}
        write_json(self.folder / "run.json", stored | {"parts": parts})


def write_json(path: Path, value: object) -> None:
    with replacing(path) as file:
        file.write(json.dumps(value, indent=1, default=str).encode())


def open_run(folder: Path) -> Run:
    try:
        stored = json.loads((folder / "run.json").read_bytes())
        if stored["format"] > FORMAT_VERSION:
            raise RunError(f"{folder} was written by a newer Fundus Edge. Upgrade to open it.")
        settings: dict[str, Any] = {
            key: tuple(v) if isinstance(v, list) else v for key, v in stored["settings"].items()
        }
        parts = {part: [_case(case) for case in cases] for part, cases in stored["parts"].items()}
        plan = stored["plan"]
        plan["designs"] = tuple(map(Design.from_dict, plan["designs"]))
        plan["signals"], plan["masks"] = signals_from_dicts(plan["signals"], plan["masks"])
        return Run(folder, Settings(**settings), parts, Plan(**plan))
    except (FileNotFoundError, NotADirectoryError):
        raise RunError(
            f"{folder} is not a run: it has no run.json. Make one with `fundus-edge train`."
        ) from None
    except (KeyError, TypeError, ValueError) as error:
        raise RunError(f"{folder / 'run.json'} is damaged ({error!r}).") from error


def _case(stored: dict[str, Any]) -> Case:
    masks = {
        name: tuple(
            MaskPart(p["file"] and Path(p["file"]), tuple(p["values"]), tuple(map(tuple, p["polygon"])))
            for p in parts
        )
        for name, parts in stored["masks"].items()
    }
    stored.update(path=Path(stored["path"]), masks=masks)
    return Case(**stored)
