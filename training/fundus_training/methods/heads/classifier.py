"""Dense layers on a backbone: a softmax classifier, or a Siamese network."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import cv2
import numpy as np
from scipy.special import softmax

from fundus_runtime.data.case import Case
from fundus_runtime.evaluation.metrics import estimate_share
from fundus_training.example import Random
from fundus_training.framework import keras
from fundus_training.methods.figures import merit
from fundus_training.methods.heads.network import Network
from fundus_training.methods.inputs import Arrays, Encoded, view_of
from fundus_training.methods.member import Member
from fundus_training.methods.parts.samplers import SAMPLERS
from fundus_training.methods.sheets import write_sheet
from fundus_training.methods.study import Answers, Study

layers = keras.layers
_EMBEDDING = 16
_SHARPNESS = 4.0  # logits for a squared distance of 1, the contrastive loss's margin
_EXPLAINED = 24  # photographs that Grad-CAM is tried on


def classifier_top(member: Member, outputs: int, shapes: list[tuple[int, ...]]) -> Any:
    given = keras.Input(shapes[-1] if member.head == "flat" else shapes[-1][-1:])
    x = layers.Flatten()(given)
    for width in member.hidden:
        x = layers.Dense(width, "relu")(layers.Dropout(member.dropout)(x))
    if member.head == "siamese":
        embedding = layers.Dense(_EMBEDDING)(layers.Dropout(member.dropout)(x))
        return keras.Model([given], {"said": embedding, "features": embedding})
    # From zero, so that early stopping never keeps a lucky random head.
    logits = layers.Dense(outputs, kernel_initializer="zeros")(layers.Dropout(member.dropout)(x))
    features = x if member.hidden or member.head == "dense" else logits
    return keras.Model([given], {"said": layers.Softmax()(logits), "logits": logits, "features": features})


def train_classifier(member: Member, study: Study) -> Answers:
    outputs = len(study.task.outputs)
    network = Network(member, partial(classifier_top, member, outputs))
    rows, classes = study.labelled("train")
    cases = [study.train[row] for row in rows]
    encoded = network.encoded(study)
    encoded.fill(cases, member.views)
    encoded.fill(study.cases, 1)
    urn = SAMPLERS[member.sampler](cases, classes, study)

    def seen(case: Case, random: Random) -> Arrays:
        if member.views:
            return encoded.load(case, int(random.integers(member.views)))
        return [view_of(study.cache.load(case), member, random).pixels]

    def example(random: Random) -> Arrays:
        blend = urn(random)
        parts = [[share * array for array in seen(cases[index], random)] for index, share in blend]
        return [np.eye(outputs)[classes[blend[0][0]]], *np.sum(parts, axis=0)]

    def answers(asked: Sequence[Case]) -> dict[str, np.ndarray]:
        found = network.answers(encoded, asked)
        if member.head == "siamese":
            found["said"] = nearest_class(
                found["said"], network.answers(encoded, cases)["said"], classes, outputs
            )
        return found

    def validate() -> float:
        return -merit(study.task, study.validation, answers(study.validation)["said"])

    facts: dict[str, Any] = {
        "steps": network.fit(study, len(cases), example, validate if study.validation else None)
    }
    if study.exhibits:
        facts |= network.cost() | ({} if member.head == "siamese" else _explain(network, encoded, study))
    found = answers(study.cases)
    return Answers(found["said"], found["features"], facts=facts)


def nearest_class(points: np.ndarray, known: np.ndarray, classes: np.ndarray, outputs: int) -> np.ndarray:
    """Probabilities, from the distance to each class's mean training embedding."""
    logits = np.full((len(points), outputs), -np.inf)
    for label in np.unique(classes):
        logits[:, label] = -_SHARPNESS * ((points - known[classes == label].mean(axis=0)) ** 2).sum(axis=1)
    return np.asarray(softmax(logits, axis=1))


def _explain(network: Network, encoded: Encoded, study: Study) -> dict[str, Any]:
    """Draw Grad-CAM on diseased validation photographs, and count its peaks that lie on a drawn mask."""
    diseased = [case for case in study.validation if any(case.labels.values())]
    cases = sorted(diseased, key=lambda case: not any(case.masks.values()))[:_EXPLAINED]
    cases = [case for number, case in enumerate(cases) if number < 8 or any(case.masks.values())]
    if not cases or not study.exhibits:
        return {}
    examples = [encoded.example(case) for case in cases]
    side = (network.member.size,) * 2
    maps = [cv2.resize(one, side) for one in network.grad_cam(np.stack([one.pixels for one in examples]))]
    write_sheet(study.exhibits / f"{network.member.name}.png", examples, maps)
    hits, groups = [], []
    for case, example, heat in zip(cases, examples, maps, strict=True):
        if drawn := [mask for mask in example.masks.values() if mask is not None]:
            hits.append(bool(np.max(drawn, axis=0).flat[heat.argmax()]))
            groups.append(case.group)
    return {"grad_cam_on_mask": share.to_dict()} if (share := estimate_share(hits, groups)) else {}
