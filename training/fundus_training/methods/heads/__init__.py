"""A head turns a member's description into its answers, by training whatever it needs."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from fundus_training.methods.heads.classifier import train_classifier
from fundus_training.methods.heads.patches import train_patches
from fundus_training.methods.heads.segmenter import train_segmenter
from fundus_training.methods.heads.svm import train_svm
from fundus_training.methods.member import Member
from fundus_training.methods.parts.losses import CLASS_LOSSES, MASK_LOSSES, PAIR_LOSSES
from fundus_training.methods.study import Answers, Study


@dataclass(frozen=True)
class Head:
    train: Callable[[Member, Study], Answers]
    losses: Collection[str]


HEADS = {
    "dense": Head(train_classifier, CLASS_LOSSES),
    "flat": Head(train_classifier, CLASS_LOSSES),
    "siamese": Head(train_classifier, PAIR_LOSSES),
    "unet": Head(train_segmenter, MASK_LOSSES),
    "svm": Head(train_svm, ["hinge"]),
    "patches": Head(train_patches, ["cross-entropy"]),
}
