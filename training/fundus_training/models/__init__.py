"""The one model builder. Every recipe's networks are made from these parts."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, model_validator

from fundus_runtime.builtin import SAMPLE_PHOTOGRAPH
from fundus_runtime.errors import RunError
from fundus_runtime.manifest import MAX_INPUT_SIZE
from fundus_runtime.view import frame_field, load_view
from fundus_training.augment.camera import other_camera, reframe
from fundus_training.example import Example, to_batch
from fundus_training.models.backbones import BACKBONES
from fundus_training.models.model import build_model
from fundus_training.models.pruning import narrow
from fundus_training.schema import Schema, choose, one_of
from fundus_training.spec import Head, ModelSpec
from fundus_training.weights import Weights, builtin_weights_file, load_weights

STARTS = ("builtin", "imagenet", "random")


class Architecture(Schema):
    """The choices of `create_model`. Only the builtin recipe takes a folder as its start."""

    backbone: Annotated[str, one_of(BACKBONES)] = "mobilenetv2"
    width: float = Field(default=1.0, gt=0, le=1)
    size: int | None = None
    start: str = ""

    @model_validator(mode="after")
    def _fits_its_backbone(self) -> "Architecture":
        mobilenet, pretrained = self.backbone == "mobilenetv2", BACKBONES[self.backbone].imagenet
        starts = STARTS if mobilenet else STARTS[1:] if pretrained else STARTS[2:]
        least = 32 * -(-max(64, BACKBONES[self.backbone].smallest) // 32)
        if self.size is not None and (self.size % 32 or not least <= self.size <= MAX_INPUT_SIZE):
            raise ValueError(f"size: {self.size} is no multiple of 32 from {least} up. Try 224 or 448.")
        if self.width < 1 and not mobilenet:
            raise ValueError("Only mobilenetv2 has a choice of width.")
        if not Path(self.start).is_absolute():
            self.fill_in(start=choose(self.start or starts[0], starts, f"start for {self.backbone}"))
        return self


def create_model(
    backbone: str = "mobilenetv2",
    *,
    labels: Sequence[str],
    masks: Sequence[str] = (),
    size: int = 448,
    width: float = 1.0,
    start: str | Weights | None = None,
    frozen: int = 0,
    folded: bool = False,
) -> Any:
    """Build the Keras 2 model that `train` trains and `export` converts.

    It takes "pixels": RGB values from 0 to 255, of shape (batch, size, size, 3). It returns a dictionary of
    logits: "scores" has one for each label, "maps" shows where each was seen, and "masks" has a channel for
    each mask at a quarter of the size. "features" is what the maps are read from.

    Args:
        backbone: The name of an architecture. docs/recipes.md lists them.
        labels: The names of the scores. With the built-in weights, a label that they know keeps its head.
        masks: The names of the masks. Without any, there is no decoder.
        size: The side of the input in pixels, a multiple of 32.
        width: For MobileNetV2, the share of the channels inside each block to keep. The others are pruned.
        start: The first weights: "builtin", "imagenet", "random", or what another model's `named_weights()`
            gave. Default: "builtin" for MobileNetV2, and otherwise "imagenet" where there are such weights.
            The built-in weights expect pixels that have passed the `local_contrast` filter.
        frozen: How many of the backbone's stages do not learn, batch-norm statistics included. Most have 5.
        folded: Fold every batch norm into its convolution, as for export. No output changes.

    Example:
        >>> model = create_model(labels=["glaucoma"], masks=["disc"], size=224, frozen=3)
        >>> model.output_shape["scores"]
        (None, 1)
    """
    if isinstance(labels, str) or isinstance(masks, str) or not labels:
        raise RunError('labels and masks are lists of names, with at least one label: labels=["glaucoma"].')
    named = None if isinstance(start, dict) else start
    options = Architecture.checked({"backbone": backbone, "size": size, "width": width, "start": named})
    heads = (*map(Head, labels), *(Head(name, "mask") for name in masks))
    spec = ModelSpec("model", heads, size, backbone=options.backbone)
    weights = start if isinstance(start, dict) else pretrained_weights(spec, options.start)
    if width < 1:
        small = replace(spec, size=224)
        weights = narrow(small, weights, width, _sample_batches(small))
    return build_model(spec, weights, frozen=frozen, folded=folded)


def pretrained_weights(spec: ModelSpec, start: str) -> Weights:
    if start not in STARTS:
        raise RunError(f"Only the builtin recipe starts from a folder. Choose from: {', '.join(STARTS)}.")
    if start == "builtin":
        weights = load_weights(builtin_weights_file(spec.view))
        graded = {name: values for name, values in weights.items() if "/dr_grade>=2/" in name}
        return weights | {
            name.replace("dr_grade>=2", "diabetic_retinopathy"): a for name, a in graded.items()
        }
    source = BACKBONES[spec.backbone].imagenet
    return source.load() if source and start == "imagenet" else {}


def _sample_batches(spec: ModelSpec) -> Iterable[np.ndarray]:
    """Views of the sample photograph, to prune by where there is no data."""
    frame, random = frame_field(load_view(SAMPLE_PHOTOGRAPH, 512), 512), np.random.default_rng(0)
    sample = Example(frame.pixels, frame.inside)
    views = ([other_camera(random, reframe(random, sample, spec.size)) for _ in range(4)] for _ in range(16))
    return (to_batch(examples, spec)[0] for examples in views)
