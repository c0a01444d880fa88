"""A run folder: what was asked for, which photograph went where, and the trained weights."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pydantic import Field

from fundus_runtime.data.case import Case, MaskPart, Part
from fundus_runtime.errors import RunError
from fundus_runtime.files import replacing
from fundus_runtime.manifest import Mask, Signal, signals_from_dicts
from fundus_training.cache import Cache
from fundus_training.cross_validation import Fold
from fundus_training.loop import Callback
from fundus_training.losses import ScoreLoss
from fundus_training.models.model import build_model
from fundus_training.options import Options
from fundus_training.schema import Schema
from fundus_training.spec import ModelSpec
from fundus_training.weights import Weights, load_weights

FORMAT_VERSION = 2


class Settings(Schema):
    """The arguments of `train`. A run resumes only with the same ones."""

    data: tuple[str, ...] = ()  # paths, and a checksum of any cases
    recipe: str = "default"
    normal: str | None = None
    only: bool = False
    seed: int = Field(default=0, ge=0, le=1_000_000)
    budget: float = Field(default=1.0, gt=0, le=10_000)  # times the recipe's number of steps
    folds: int | None = Field(default=None, ge=2)
    by_camera: bool = False
    match_eyes: bool = True
    leave_out: tuple[str, ...] = ()
    not_retinas: tuple[str, ...] = ()
    as_published: bool = False
    paper_split: bool = False
    own_loss: str | None = None  # the name of the caller's function
    options: Options = Options()


@dataclass(frozen=True)
class Data:
    """What `train` was given: paths to read, by the part that they are stated to be, and cases."""

    paths: Mapping[Part | None, Sequence[str]]
    cases: Sequence[Case] = ()
    states_validation: bool = False  # so no set gives up any of its training part


@dataclass(frozen=True)
class Plan:
    """The networks that a recipe trains, and how a bundle reads them."""

    specs: tuple[ModelSpec, ...]
    signals: tuple[Signal, ...]
    masks: tuple[Mask, ...]
    cache_size: int
    method: Mapping[str, Any] | None = None  # a recipe file as it was read. The specs are then its student.
    disc_crops: bool = False

    @property
    def has_gate(self) -> bool:
        return any(signal.role == "retina" for signal in self.signals)

    def reads(self, spec: ModelSpec, case: Case) -> bool:
        return self.disc_crops or case.view == spec.view


@dataclass(frozen=True)
class Run:
    """What `train` made. `open_run` gives it again later.

    Attributes:
        folder: Where it is kept.
        settings: What `train` was given.
        parts: The cases of "train", "validation" and "test".
        plan: The networks, and what their outputs mean.
    """

    folder: Path
    settings: Settings = field(repr=False)
    parts: Mapping[Part, Sequence[Case]] = field(repr=False)
    plan: Plan = field(repr=False)
    loss: ScoreLoss | None = field(default=None, repr=False, compare=False)
    callback: Callback | None = field(default=None, repr=False, compare=False)

    @property
    def metrics(self) -> dict[str, Any]:
        """The float model's figures and losses. docs/training.md lists the keys."""
        self.require_finished()
        return dict(json.loads(self.metrics_file.read_bytes()))

    def model(self, view: str | None = None) -> Any:
        """The trained Keras model, as `create_model` describes it, with its batch norms folded in.

        Args:
            view: "field" or "disc", where the data had both kinds of picture and so trained two networks.
        """
        if (spec := next((spec for spec in self.plan.specs if view in (None, spec.view)), None)) is None:
            raise RunError(f"The run in {self.folder} has no network for the view {view!r}.")
        return build_model(spec, self.weights(spec), folded=True)

    @property
    def fold(self) -> Fold:
        return Fold(self.parts["train"], self.parts["validation"], self.parts["test"], self.folder / "work")

    @property
    def cache(self) -> Cache:
        return Cache(self.folder / "cache", self.plan.cache_size, self.plan.disc_crops)

    @property
    def metrics_file(self) -> Path:
        """Written last, so it also marks the run as finished."""
        return self.folder / "metrics.json"

    def require_finished(self) -> None:
        if not self.metrics_file.exists():
            raise RunError(f"The run in {self.folder} is not finished. Repeat its `train` to resume it.")

    def weights_file(self, spec: ModelSpec) -> Path:
        return self.folder / "weights" / f"{spec.name}.npz"

    def weights(self, spec: ModelSpec) -> Weights:
        return load_weights(self.weights_file(spec))

    def save(self) -> None:
        parts = {part: [asdict(case) for case in cases] for part, cases in self.parts.items()}
        stored = {"format": FORMAT_VERSION, "settings": self.settings.model_dump(), "plan": asdict(self.plan)}
        write_json(self.folder / "run.json", stored | {"parts": parts})


def write_json(path: Path, value: object) -> None:
    with replacing(path) as file:
        file.write(json.dumps(value, indent=1, default=str).encode())


def open_run(folder: str | os.PathLike[str]) -> Run:
    """Open the run that `train` left in a folder, with this version of Fundus Edge or an earlier one.

    Args:
        folder: What `train` was given as `out`.

    Example:
        >>> open_run("runs/clinic").metrics["test"]["findings"]["glaucoma"]["auc"]
    """
    folder = Path(folder)
    try:
        stored = json.loads((folder / "run.json").read_bytes())
        settings, plan = stored["settings"], stored["plan"]
        if stored["format"] > FORMAT_VERSION:
            raise RunError(f"{folder} was written by a newer Fundus Edge. Upgrade to open it.")
        if stored["format"] == 1:
            _upgrade(settings, plan)
        parts = {part: [_case(case) for case in cases] for part, cases in stored["parts"].items()}
        plan["specs"] = tuple(map(ModelSpec.from_dict, plan["specs"]))
        plan["signals"], plan["masks"] = signals_from_dicts(plan["signals"], plan["masks"])
        return Run(folder, Settings.model_validate(settings), parts, Plan(**plan))
    except (FileNotFoundError, NotADirectoryError):
        raise RunError(
            f"{folder} is not a run: it has no run.json. Make one with `fundus-edge train`."
        ) from None
    except (KeyError, TypeError, ValueError) as error:
        raise RunError(f"{folder / 'run.json'} is damaged ({error!r}).") from error


def _upgrade(settings: dict[str, Any], plan: dict[str, Any]) -> None:
    """From format 1, where any other start meant ImageNet, and MobileNetV2 was counted in seven stages."""
    start = settings.pop("start")
    start = start if start == "builtin" or Path(start).is_absolute() else "imagenet"
    settings["options"] = {"size": settings.pop("size"), "start": start}
    plan["specs"] = plan.pop("designs")
    for spec in plan["specs"]:
        spec |= {"preprocess": spec.pop("steps"), "depth": (1, 2, 3, 4, 4, 5, 5)[spec.pop("stages") - 1]}
    del plan["card"]  # it is now written at export, from what training did


def _case(stored: dict[str, Any]) -> Case:
    def part(file: str | None, values: list[Any], polygon: list[Any]) -> MaskPart:
        return MaskPart(Path(file) if file else None, tuple(values), tuple(map(tuple, polygon)))

    masks = {name: tuple(part(**one) for one in parts) for name, parts in stored["masks"].items()}
    stored.update(path=Path(stored["path"]), masks=masks)
    return Case(**stored)
