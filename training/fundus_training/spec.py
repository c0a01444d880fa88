"""The description of a network: a backbone and a list of heads. `models` builds it."""

from dataclasses import dataclass
from typing import Any, Literal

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
class ModelSpec:
    name: str
    heads: tuple[Head, ...]
    size: int = 448
    view: Literal["field", "disc"] = "field"
    preprocess: tuple[str, ...] = ("local_contrast",)
    backbone: str = "mobilenetv2"
    depth: int = 5  # how many of the backbone's stages are kept. Each halves the side.
    features: int | None = None  # the width of a 1×1 convolution after them. None: as the backbone has it.
    pooling: Literal["mean+peak", "mean", "flat"] = "mean+peak"
    hidden: tuple[int, ...] = ()  # the widths of dense layers before the scores
    decoder: tuple[int, ...] = (64, 32, 24)  # the U-Net's widths at strides 16, 8 and 4

    @property
    def scores(self) -> tuple[str, ...]:
        return tuple(head.name for head in self.heads if head.kind == "score")

    @property
    def masks(self) -> tuple[str, ...]:
        return tuple(head.name for head in self.heads if head.kind == "mask")

    def network(self, precision: str = "int8") -> Network:
        """Its entry in a bundle's manifest."""
        return Network(self.name, self.view, self.size, self.scores, self.masks, self.preprocess, precision)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "ModelSpec":
        fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
        fields["heads"] = tuple(Head(**head | {"marks": tuple(head["marks"])}) for head in stored["heads"])
        return cls(**fields)
