"""Fitting a spec's model to examples, in one or more phases."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from fundus_runtime.files import replacing
from fundus_training.augment.resave import copy_of
from fundus_training.example import Draw, Example, Random, to_batch
from fundus_training.framework import keras, tf
from fundus_training.loop import Callback, History, Schedule, is_chief, optimise, strategy
from fundus_training.losses import Loss, consistency_loss
from fundus_training.models.model import build_model
from fundus_training.spec import ModelSpec
from fundus_training.weights import Weights, load_weights, save_weights

Validation = Callable[[], Iterable[Example]]


@dataclass(frozen=True)
class Phase:
    """Frozen early stages are what make two cores enough."""

    schedule: Schedule
    frozen: int = 0  # stages of the backbone
    mask_gain: float = 1.0  # a new mask head has few inputs and far to go, so it needs longer strides
    copies: int = 0  # examples of a batch that come again altered, and must score the same
    copy: Callable[[Random, Example], Example] = copy_of
    loss: Loss = Loss()  # noqa: RUF009  (it is frozen)


def fit(
    spec: ModelSpec,
    weights: Weights,
    phases: Sequence[Phase],
    draw: Draw,
    folder: Path,
    seed: int,
    validation: Validation | None = None,
    callback: Callback | None = None,
) -> Weights:
    """Train through the phases, going on from whatever `folder` holds. `validation` stops it early."""
    for number, phase in enumerate(phases, 1):
        done = folder / f"{spec.name}-{number}.npz"
        if done.exists():
            weights = load_weights(done)
            continue
        checkpoint = done.with_suffix(".checkpoint")
        title = f"Training {spec.name}" + (f", phase {number} of {len(phases)}" if len(phases) > 1 else "")
        keras.utils.set_random_seed(own_seed := 100 * seed + number)
        loop = partial(optimise, title=title, seed=own_seed, checkpoint=checkpoint, callback=callback)
        weights, history = _fit_phase(spec, weights, phase, draw, validation, loop)
        if is_chief():
            with replacing(done.with_suffix(".json")) as file:
                file.write(json.dumps(history).encode())
            save_weights(weights, done)
            checkpoint.unlink(missing_ok=True)
    return weights


def read_history(spec: ModelSpec, folder: Path) -> History:
    """The losses of all the phases that `fit` has finished, with the steps counted through."""
    history: History = []
    for file in sorted(folder.glob(f"{spec.name}-*.json"), key=lambda file: (len(file.name), file.name)):
        before = history[-1]["step"] if history else 0
        history += [point | {"step": before + point["step"]} for point in json.loads(file.read_bytes())]
    return history


def _fit_phase(
    spec: ModelSpec,
    weights: Weights,
    phase: Phase,
    draw: Draw,
    validation: Validation | None,
    loop: Callable[..., History],
) -> tuple[Weights, History]:
    dropout = 0 if phase.copies else 0.15
    with strategy().scope():
        model = build_model(spec, weights, frozen=phase.frozen, dropout=dropout, mask_gain=phase.mask_gain)

    def batch(random: Random, count: int) -> tuple[np.ndarray, ...]:
        copies = min(phase.copies, count // 2)
        examples = [draw(random, spec.size) for _ in range(count - copies)]
        return to_batch([*examples, *(phase.copy(random, example) for example in examples[:copies])], spec)

    def loss(done: Any, pixels: Any, scores: Any, masks: Any, training: bool = True) -> Any:
        outputs = model(tf.cast(pixels, tf.float32), training=training)
        value = phase.loss.of_model(spec, outputs, scores, masks, done)
        if training and phase.copies:
            value += consistency_loss(spec, outputs, min(phase.copies, pixels.shape[0] // 2))
        return value

    held_loss = traced(lambda pixels, scores, masks: loss(0.0, pixels, scores, masks, training=False))

    def validate() -> float:
        batches = chunks(validation() if validation else ())
        return float(np.concatenate([held_loss(*to_batch(examples, spec)) for examples in batches]).mean())

    history = loop(model, loss, batch, phase.schedule, validate=validate if validation else None)
    return model.named_weights(), history


def infer(spec: ModelSpec, weights: Weights, examples: Iterable[Example]) -> Iterator[dict[str, np.ndarray]]:
    """The float model's outputs for each example, which must have the spec's size."""
    model = build_model(spec, weights, folded=True)
    run = traced(lambda pixels: model(tf.cast(pixels, tf.float32)))
    for some in chunks(examples):
        outputs = {name: values.numpy() for name, values in run(to_batch(some, spec)[0]).items()}
        yield from ({name: values[row] for name, values in outputs.items()} for row in range(len(some)))


def traced(function: Callable[..., Any]) -> Callable[..., Any]:
    """As a graph that is traced once, for batches of any length."""
    graph = cache(lambda *specs: tf.function(function, input_signature=specs, autograph=False))
    return lambda *arrays: graph(*(tf.TensorSpec((None, *a.shape[1:]), a.dtype) for a in arrays))(*arrays)


def chunks(items: Iterable[Any], size: int = 4) -> Iterator[list[Any]]:
    remaining = iter(items)
    while some := list(islice(remaining, size)):
        yield some
