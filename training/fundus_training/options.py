"""The choices that every network has, whether `train` or a recipe file makes them."""

from typing import Annotated

from pydantic import Field

from fundus_runtime.preprocess import STEPS
from fundus_training.augment.basic import AUGMENTATIONS
from fundus_training.loop import DECAYS, OPTIMISERS
from fundus_training.losses import CLASS_LOSSES, MASK_LOSSES
from fundus_training.models import Architecture
from fundus_training.samplers import SAMPLERS
from fundus_training.schema import Schema, one_of

Filters = tuple[Annotated[str, one_of(STEPS)], ...]
Augmentations = tuple[Annotated[str, one_of(AUGMENTATIONS)], ...]


class Learning(Schema):
    """docs/recipes.md explains each key."""

    gamma: float = Field(default=2.0, ge=0, le=10)
    sigma: float = Field(default=0.7, ge=0.01, le=10)
    switch: float = Field(default=0.5, ge=0, le=1)
    sampler: Annotated[str, one_of(SAMPLERS)] = "balanced"
    optimiser: Annotated[str, one_of(OPTIMISERS)] = "adam"
    decay: Annotated[str, one_of(DECAYS)] = "cosine"
    batch_size: int = Field(default=16, ge=2, le=1024, validation_alias="batch")


class Options(Architecture, Learning):
    """Of the networks that are exported. Where one is None, the recipe decides by the data."""

    preprocess: Filters | None = None
    augment: Augmentations | None = None
    tuned: int | None = Field(default=None, ge=0, le=5)
    loss: Annotated[str, one_of(CLASS_LOSSES)] = "cross-entropy"
    mask_loss: Annotated[str, one_of(MASK_LOSSES)] = "dice-entropy"
    learning_rate: float | None = Field(default=None, gt=0, le=1)
    steps: int | None = Field(default=None, ge=1, le=10**7)
