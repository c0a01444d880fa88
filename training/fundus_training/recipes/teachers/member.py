"""One model of a recipe file, described."""

from collections.abc import Collection
from typing import Annotated, Any

from pydantic import Field, model_validator

from fundus_training.loop import Schedule
from fundus_training.losses import CLASS_LOSSES, MASK_LOSSES
from fundus_training.models.backbones import BACKBONES
from fundus_training.options import Augmentations, Filters, Learning
from fundus_training.schema import choose, one_of

# Each head's losses. The first is its default.
_LOSSES: dict[str, Collection[str]] = {"dense": CLASS_LOSSES, "flat": CLASS_LOSSES, "unet": MASK_LOSSES}
_LOSSES |= {"siamese": ["contrastive"], "svm": ["hinge"], "patches": ["cross-entropy"]}
_LOWEST_RATE = 1e-4  # to which plateaus can bring it


class Member(Learning):
    name: str
    preprocess: Filters = ()
    size: int = Field(default=224, ge=32, le=1024)
    crop: float = Field(default=1.0, ge=0.25, le=1)  # the share of the frame's side that is kept
    augment: Augmentations = ()
    views: int = Field(default=0, ge=0, le=100)  # of each photograph, made once and cached. 0: always anew.
    backbone: str = "mobilenetv2"
    tuned: int = Field(default=0, ge=0, le=5)  # how many of the backbone's last stages learn
    head: Annotated[str, one_of(_LOSSES)] = "dense"
    hidden: tuple[Annotated[int, Field(ge=1, le=8192)], ...] = ()
    dropout: float = Field(default=0.0, ge=0, le=0.9)
    loss: str = ""
    flipped: float = Field(default=0.0, ge=0, le=0.5)  # the share of training labels made wrong on purpose
    learning_rate: float = Field(default=1e-3, ge=1e-8, le=1, validation_alias="rate")
    epochs: float = Field(default=10, ge=0.01, le=10_000)
    stop_early: bool = True  # keep the weights that did best on the validation part
    picker: Annotated[str, one_of(("gradient-length", "random"))] = "gradient-length"  # of patches
    curve: int = Field(default=0, ge=0, le=20)  # points of the picker's learning curve against chance
    cross_validate: bool = True
    deploy: bool = True  # False: measured for comparison, and left out of the fusion
    contest: str = ""  # of the members that share one, only the best on the validation part goes on

    @model_validator(mode="after")
    def _suits_its_head(self) -> "Member":
        losses, head = _LOSSES[self.head], f"for the {self.head} head"
        backbones = ("hog", "gabor", "hog_gabor") if self.head == "svm" else BACKBONES
        self.fill_in(loss=choose(self.loss or next(iter(losses)), losses, f"loss {head}"))
        self.fill_in(backbone=choose(self.backbone, backbones, f"backbone {head}"))
        if self.head not in ("svm", "patches") and self.size < (least := BACKBONES[self.backbone].smallest):
            raise ValueError(f"{self.backbone} needs a size of {least} or more, not {self.size}.")
        return self

    def shortened(self, share: float) -> "Member":
        return self.model_copy(update={"epochs": self.epochs * share})

    def schedule(self, steps: int, checks: int) -> Schedule:
        rate, last = self.learning_rate, _LOWEST_RATE if self.decay == "plateau" else 0.0
        options: dict[str, Any] = {"optimiser": self.optimiser, "decay": self.decay}
        return Schedule(steps, rate, min(rate, last), self.batch_size, checks, **options)
