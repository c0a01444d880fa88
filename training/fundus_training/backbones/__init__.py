"""The papers' backbones, each a chain of stages from RGB values, 0 to 255, to a feature map."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from fundus_runtime.errors import RunError
from fundus_training.backbones.builder import Builder, layers
from fundus_training.backbones.densenet import densenet
from fundus_training.backbones.efficientnet import efficientnet
from fundus_training.backbones.inception import inception_v3
from fundus_training.backbones.mobilenet import mobilenetv2
from fundus_training.backbones.plain import small_cnn, vgg
from fundus_training.backbones.resnet import resnet
from fundus_training.framework import keras
from fundus_training.weights import IMAGENET_DEVIATION, IMAGENET_MEAN, MOBILENETV2, NORM_EPSILON, TimmWeights

__all__ = ["BACKBONES", "Backbone", "build_backbone", "parameters"]

_IMAGENET_SCALING = (1 / IMAGENET_DEVIATION).tolist(), (-IMAGENET_MEAN / IMAGENET_DEVIATION).tolist()


@dataclass(frozen=True)
class Backbone:
    define: Callable[[Builder, Any], Any]
    source: TimmWeights | None
    smallest: int = 32  # the least input side, in pixels
    stages: int = 5
    epsilon: float = NORM_EPSILON
    scaling: tuple[Any, Any] = _IMAGENET_SCALING  # the factor and offset that normalise pixels

    @property
    def pretrained(self) -> bool:
        return self.source is not None


# Only weights that have been checked against their ImageNet answer have a pinned revision.
BACKBONES: Mapping[str, Backbone] = {
    "mobilenetv2": Backbone(mobilenetv2, MOBILENETV2),
    "resnet18": Backbone(
        partial(resnet, blocks=(2, 2, 2, 2), bottleneck=False),
        TimmWeights("resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"),
    ),
    "resnet34": Backbone(
        partial(resnet, blocks=(3, 4, 6, 3), bottleneck=False),
        TimmWeights("resnet34.a1_in1k", "0e8757122c4c09b15fb9300c0fd09b3fe89e28bf"),
    ),
    "resnet50": Backbone(
        partial(resnet, blocks=(3, 4, 6, 3), bottleneck=True),
        TimmWeights("resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef"),
    ),
    "resnet101": Backbone(
        partial(resnet, blocks=(3, 4, 23, 3), bottleneck=True),
        TimmWeights("resnet101.a1_in1k", sibling="resnet50"),
    ),
    "densenet121": Backbone(
        partial(densenet, blocks=(6, 12, 24, 16)),
        TimmWeights("densenet121.ra_in1k", "92007b6200e0b4a4fe68cb4e3947022a928aaaae"),
    ),
    "densenet169": Backbone(
        partial(densenet, blocks=(6, 12, 32, 32)),
        TimmWeights("densenet169.tv_in1k", sibling="densenet121"),
    ),
    "efficientnet_b0": Backbone(
        partial(efficientnet, width=1.0, depth=1.0),
        TimmWeights("efficientnet_b0.ra_in1k", "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a"),
    ),
    "efficientnet_b3": Backbone(
        partial(efficientnet, width=1.2, depth=1.4),
        TimmWeights("efficientnet_b3.ra2_in1k", "0366a75518620e0f2077789202073759f2d61393"),
    ),
    "efficientnet_b7": Backbone(  # trained in TensorFlow, with its padding and epsilon
        partial(efficientnet, width=2.0, depth=3.1, padding="same"),
        TimmWeights("tf_efficientnet_b7.ra_in1k", sibling="efficientnet_b3"),
        epsilon=1e-3,
    ),
    "inception_v3": Backbone(
        inception_v3,
        TimmWeights("inception_v3.tv_in1k", "393d84cc85c467d8fbc0dc81a65c04e87a32572c"),
        smallest=75,
        epsilon=1e-3,
        scaling=(2 / 255, -1.0),
    ),
    "vgg16": Backbone(
        partial(vgg, blocks=(2, 2, 3, 3, 3)),
        TimmWeights("vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"),
    ),
    "vgg19": Backbone(partial(vgg, blocks=(2, 2, 4, 4, 4)), TimmWeights("vgg19.tv_in1k", sibling="vgg16")),
    "small_cnn": Backbone(small_cnn, None, smallest=22, stages=3, scaling=(1 / 255, 0.0)),
}


def build_backbone(name: str, size: int, *, tuned: int = 0, weights: bool = True) -> list[keras.Model]:
    """The stages in order, each of which about halves the side.

    The last `tuned` stages learn. The others are fixed even while training, with batch norm folded in.
    `weights=False` leaves the weights random and downloads nothing.
    """
    backbone = _find(name)
    if size < backbone.smallest:
        raise RunError(f"The backbone {name} needs a size of {backbone.smallest} or more, not {size}.")
    if tuned < 0:
        raise RunError(f"The number of tuned stages must be from 0 to {backbone.stages}, not {tuned}.")
    stored = backbone.source.open() if weights and backbone.source else None
    net = Builder(size, stored, backbone.stages - tuned, backbone.epsilon)
    net.cut(backbone.define(net, layers.Rescaling(*backbone.scaling)(net.input)))
    return net.stages


@cache
def parameters(name: str) -> int:
    """The trunk's parameters as papers count them: unfolded, without batch-norm statistics."""
    backbone = _find(name)
    stages = build_backbone(name, backbone.smallest, tuned=backbone.stages, weights=False)
    return sum(variable.shape.num_elements() for stage in stages for variable in stage.trainable_weights)


def _find(name: str) -> Backbone:
    if name not in BACKBONES:
        raise RunError(f"There is no backbone {name!r}. Choose one of {', '.join(BACKBONES)}.")
    return BACKBONES[name]
