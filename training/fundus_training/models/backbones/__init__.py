"""The table of backbones. A new one is a function in a file of its own, and an entry here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fundus_training.models.backbones.densenet import densenet121
from fundus_training.models.backbones.efficientnet import efficientnet
from fundus_training.models.backbones.inception import inception_v3
from fundus_training.models.backbones.mobilenet import mobilenetv2
from fundus_training.models.backbones.plain import small_cnn, vgg16
from fundus_training.models.backbones.resnet import resnet
from fundus_training.models.builder import NORM_EPSILON, Builder, Scaling
from fundus_training.models.imagenet import TimmWeights


def _scaling(mean: tuple[float, ...], deviation: tuple[float, ...]) -> Scaling:
    return np.array(mean, np.float32) * 255, np.array(deviation, np.float32) * 255


_IMAGENET = _scaling((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


@dataclass(frozen=True)
class Backbone:
    define: Callable[[Builder, Any], Iterator[Any]]  # yields each stage's output, at half the side before
    imagenet: TimmWeights | None = None
    features: int = 0  # the width of a last 1×1 convolution, "conv_head", if it has one
    activation: str = "relu"  # of that convolution
    stages: int = 5
    smallest: int = 32  # the least input side, in pixels
    epsilon: float = NORM_EPSILON
    scaling: Scaling = _IMAGENET


BACKBONES = {
    "mobilenetv2": Backbone(
        mobilenetv2,
        TimmWeights("mobilenetv2_100.ra_in1k", "5afa12513b048c79b9147a5d210e9bdc50035481"),
        features=1280,
        activation="relu6",
    ),
    "resnet18": Backbone(
        partial(resnet, blocks=(2, 2, 2, 2)),
        TimmWeights("resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"),
    ),
    "resnet34": Backbone(
        partial(resnet, blocks=(3, 4, 6, 3)),
        TimmWeights("resnet34.a1_in1k", "0e8757122c4c09b15fb9300c0fd09b3fe89e28bf"),
    ),
    "resnet50": Backbone(
        partial(resnet, blocks=(3, 4, 6, 3), bottleneck=True),
        TimmWeights("resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef"),
    ),
    "densenet121": Backbone(
        densenet121, TimmWeights("densenet121.ra_in1k", "92007b6200e0b4a4fe68cb4e3947022a928aaaae")
    ),
    "efficientnet_b0": Backbone(
        partial(efficientnet, width=1.0, depth=1.0),
        TimmWeights("efficientnet_b0.ra_in1k", "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a"),
        features=1280,
        activation="swish",
    ),
    "efficientnet_b3": Backbone(
        partial(efficientnet, width=1.2, depth=1.4),
        TimmWeights("efficientnet_b3.ra2_in1k", "0366a75518620e0f2077789202073759f2d61393"),
        features=1536,
        activation="swish",
    ),
    "inception_v3": Backbone(
        inception_v3,
        TimmWeights("inception_v3.tv_in1k", "393d84cc85c467d8fbc0dc81a65c04e87a32572c"),
        smallest=75,
        epsilon=1e-3,
        scaling=_scaling((0.5,) * 3, (0.5,) * 3),
    ),
    "vgg16": Backbone(vgg16, TimmWeights("vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f")),
    "small_cnn": Backbone(small_cnn, stages=3, smallest=22, scaling=_scaling((0,) * 3, (1,) * 3)),
}
