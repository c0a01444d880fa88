"""Fitting a design to examples, in one or more phases."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from fundus_training.augment.resave import copy_of
from fundus_training.design import Design
from fundus_training.example import Draw, Example, Random, to_batch
from fundus_training.framework import keras, tf
from fundus_training.loop import Schedule, is_chief, optimise, strategy
from fundus_training.losses import supervised_loss, twin_loss
from fundus_training.network import EVERYTHING, Graph
from fundus_training.weights import Weights, load_weights, save_weights


@dataclass(frozen=True)
class Phase:
    """Small pictures first and frozen early stages are what make two cores enough."""

    schedule: Schedule
    size: int | None = None  # None: the design's
    frozen: int = 0  # stages of the trunk
    mask_gain: float = 1.0  # a new mask head has few inputs and far to go, so it needs longer strides
    twins: int = 0  # examples of a batch that come again as altered copies, and must score the same


def fit(
    design: Design,
    weights: Weights,
    phases: Sequence[Phase],
    draw: Draw,
    folder: Path,
    seed: int,
    validation: Callable[[int], Iterable[Example]] | None = None,
) -> Weights:
    """Train through the phases, going on from whatever `folder` holds. `validation(size)` stops it early."""
    for number, phase in enumerate(phases, 1):
        done = folder / f"{design.name}-{number}.npz"
        if done.exists():
            weights = load_weights(done)
            continue
        checkpoint = done.with_suffix(".checkpoint")
        title = f"Training {design.name}" + (f", phase {number} of {len(phases)}" if len(phases) > 1 else "")
        weights = _fit_phase(design, weights, phase, draw, checkpoint, title, 100 * seed + number, validation)
        if is_chief():
            save_weights(weights, done)
            checkpoint.unlink(missing_ok=True)
    return weights


def _fit_phase(
    design: Design,
    weights: Weights,
    phase: Phase,
    draw: Draw,
    checkpoint: Path,
    title: str,
    seed: int,
    validation: Callable[[int], Iterable[Example]] | None,
) -> Weights:
    size = phase.size or design.size
    keras.utils.set_random_seed(seed)
    with strategy().scope():
        graph = Graph(
            design,
            weights,
            size=size,
            frozen=phase.frozen,
            dropout=0 if phase.twins else 0.15,
            mask_gain=phase.mask_gain,
        )

    def batch(random: Random, count: int) -> tuple[np.ndarray, ...]:
        twins = min(phase.twins, count // 2)
        examples = [draw(random, size) for _ in range(count - twins)]
        return to_batch([*examples, *(copy_of(random, one) for one in examples[:twins])], design)

    def loss(pixels: Any, scores: Any, masks: Any, training: bool = True) -> Any:
        outputs = graph.model(tf.cast(pixels, tf.float32), training=training)
        value = supervised_loss(design, outputs, scores, masks)
        if training and phase.twins:
            value += twin_loss(design, outputs, min(phase.twins, pixels.shape[0] // 2))
        return value

    held_loss = tf.function(partial(loss, training=False), reduce_retracing=True)

    def validate() -> float:
        assert validation is not None
        return float(
            np.concatenate([held_loss(*to_batch(some, design)) for some in _chunks(validation(size))]).mean()
        )

    optimise(
        graph.model,
        loss,
        batch,
        phase.schedule,
        title=title,
        seed=seed,
        checkpoint=checkpoint,
        validate=validate if validation else None,
    )
    return graph.weights()


def predict(design: Design, weights: Weights, examples: Iterable[Example]) -> Iterator[dict[str, np.ndarray]]:
    """The float model's outputs for each example, which must have the design's size."""
    model = Graph(design, weights, frozen=EVERYTHING).model
    run = tf.function(lambda pixels: model(tf.cast(pixels, tf.float32)), reduce_retracing=True)
    for some in _chunks(examples):
        outputs = {name: values.numpy() for name, values in run(to_batch(some, design)[0]).items()}
        yield from ({name: values[row] for name, values in outputs.items()} for row in range(len(some)))


def _chunks(examples: Iterable[Example]) -> Iterator[list[Example]]:
    remaining = iter(examples)
    while some := list(islice(remaining, 4)):
        yield some
