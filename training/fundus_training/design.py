"""A network, described: a trunk and a list of heads."""

from dataclasses import dataclass
from typing import Any, Literal

from fundus_runtime.errors import RunError
from fundus_runtime.manifest import Network

MASK_STRIDE = 4  # input pixels to a cell of a mask


@dataclass(frozen=True)
class Head:
    """A score learns the label of its name, and a mask learns the mask of its name."""

    name: str
    kind: Literal["score", "mask"] = "score"
    weight: float = 1.0  # its share of the loss
    marks: tuple[str, ...] = ()  # masks on whose lesions a score's map must be high


@dataclass(frozen=True)
class Design:
    name: str
    heads: tuple[Head, ...]
    size: int = 448
    view: Literal["field", "disc"] = "field"
    steps: tuple[str, ...] = ("local_contrast",)
    stages: int = 7  # how many of MobileNetV2's seven stages the trunk keeps
    features: int = 1280

    def __post_init__(self) -> None:
        if self.size % 32 or self.size < 64:
            raise RunError(f"The size must be a multiple of 32 from 64 up, such as 224, not {self.size}.")

    @property
    def scores(self) -> tuple[str, ...]:
        return tuple(head.name for head in self.heads if head.kind == "score")

    @property
    def masks(self) -> tuple[str, ...]:
        return tuple(head.name for head in self.heads if head.kind == "mask")

    def network(self, precision: str = "int8") -> Network:
        return Network(self.name, self.view, self.size, self.scores, self.masks, self.steps, precision)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Design":
        heads = tuple(Head(**head | {"marks": tuple(head.get("marks", ()))}) for head in stored["heads"])
        stored.update(heads=heads, steps=tuple(stored["steps"]))
        return cls(**stored)
