"""The one training loop: seeded, resumable, and the same on a processor, several GPUs or several machines."""

import json
import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from fundus_runtime.errors import RunError
from fundus_runtime.progress import progress_bar
from fundus_training.example import Random
from fundus_training.framework import keras, tf
from fundus_training.weights import load_weights, save_weights

OPTIMISERS: dict[str, Callable[[float], Any]] = {
    "adam": lambda rate: keras.optimizers.legacy.Adam(rate, beta_2=0.99),
    "sgd": lambda rate: keras.optimizers.legacy.SGD(rate, momentum=0.9),
}
DECAYS = ("cosine", "plateau", "none")
_PLATEAU = 5
_AVERAGE_EVERY = 10  # steps
_CHECKPOINT_SECONDS = 30
_CURVE_POINTS = 60


@dataclass(frozen=True)
class Progress:
    """What a callback is told after each step. One that returns True ends that network's training.

    Attributes:
        title: Says which network is learning.
        step: How many steps it has taken.
        steps: How many are planned.
        loss: This step's.
        validation_loss: None, but for the steps after which validation ran.
        learning_rate: This step's.
    """

    title: str
    step: int
    steps: int
    loss: float
    validation_loss: float | None
    learning_rate: float


Callback = Callable[[Progress], object]
History = list[dict[str, Any]]  # points of the curves: a "step", and its "loss" or "validation_loss"


@dataclass(frozen=True)
class Schedule:
    """The learning rate warms up, then falls to `final_rate`.

    It follows a cosine, or drops tenfold at each plateau: five checks without a gain.
    """

    steps: int
    learning_rate: float
    final_rate: float = 0.0
    batch: int = 16
    checks: int = 10  # how often validation runs, where there is any
    patience: int | None = None  # stop after this many checks without a gain
    optimiser: str = "adam"
    decay: str = "cosine"
    weight_decay: float = 0.0  # of kernels, times the rate
    averaged: float = 0.0  # the result is a moving average of the weights, over about this share of the steps

    def scaled(self, budget: float) -> "Schedule":
        return replace(self, steps=max(2, round(self.steps * budget)))

    def rate_at(self, step: int, plateaus: int = 0) -> float:
        warm = min(1.0, (step + 1) / min(40, 1 + self.steps // 10))
        first, last = self.learning_rate, self.final_rate
        if self.decay != "cosine":
            return warm * max(last, first / 10 ** (plateaus if self.decay == "plateau" else 0))
        return warm * (last + (first - last) * (1 + math.cos(math.pi * step / self.steps)) / 2)


@cache
def strategy() -> Any:
    """Several machines if TF_CONFIG names them, else every GPU, else the processor."""
    if os.environ.get("TF_CONFIG"):
        return tf.distribute.MultiWorkerMirroredStrategy()
    if len(tf.config.list_physical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


def is_chief() -> bool:
    """Only one machine of several writes results."""
    return bool(strategy().extended.should_checkpoint)


def wait_for_all() -> None:
    """Returns once every machine has got this far."""
    if strategy().num_replicas_in_sync > 1:
        strategy().reduce("sum", strategy().run(lambda: tf.constant(1.0)), None)


def optimise(
    model: Any,
    loss: Callable[..., Any],
    batch: Callable[[Random, int], tuple[np.ndarray, ...]],
    schedule: Schedule,
    *,
    title: str,
    seed: int,
    checkpoint: Path | None = None,
    validate: Callable[[], float] | None = None,
    callback: Callback | None = None,
) -> History:
    """Train `model`, which was built in `strategy().scope()`, in place.

    `batch(random, count)` gives arrays, and `loss(done, *arrays)` one value an example, where `done` is the
    share of the steps that are behind. A step's batch depends on the seed and the step alone. With
    `validate`, the weights that made it lowest are kept.
    """
    plan = strategy()
    with plan.scope():
        optimiser = OPTIMISERS[schedule.optimiser](schedule.learning_rate)
        optimiser._create_all_weights(model.trainable_variables)
    state = _State(model, optimiser)
    if checkpoint and checkpoint.exists():
        state.load(checkpoint)
    elif validate:
        state.check(validate())
    count = max(2, schedule.batch // plan.num_replicas_in_sync)

    def learn(arrays: tuple[Any, ...]) -> Any:
        done = tf.cast(optimiser.iterations, tf.float32) / schedule.steps
        with tf.GradientTape() as tape:
            value = tf.reduce_sum(loss(done, *arrays)) / (count * plan.num_replicas_in_sync)
        gradients, _ = tf.clip_by_global_norm(tape.gradient(value, model.trainable_variables), 10.0)
        pairs = zip(gradients, model.trainable_variables, strict=True)
        optimiser.apply_gradients([pair for pair in pairs if pair[0] is not None])
        for kernel in model.trainable_variables if schedule.weight_decay else ():
            if kernel.shape.rank > 1:
                kernel.assign(kernel * (1 - schedule.weight_decay * optimiser.learning_rate))
        return value

    take_step = tf.function(
        lambda batches: plan.reduce("sum", plan.run(learn, (next(batches),)), None), autograph=False
    )
    batches = iter(_batches(batch, count, seed, state.step))
    saved, recent = time.monotonic(), []
    with progress_bar(title, schedule.steps, state.step) as advance:
        while state.step < schedule.steps and state.stale != schedule.patience:
            optimiser.learning_rate = rate = schedule.rate_at(state.step, state.plateaus)
            recent.append(float(take_step(batches)))
            if not math.isfinite(recent[-1]):
                raise RunError(f"{title}: the loss is not finite at step {state.step}. Lower the rate.")
            state.step += 1
            if schedule.averaged and state.is_due(_AVERAGE_EVERY, schedule):
                span = schedule.averaged * min(schedule.steps, 2 * state.step)
                state.average(min(1.0, _AVERAGE_EVERY / span))
            if state.is_due(every := math.ceil(schedule.steps / _CURVE_POINTS), schedule):
                state.history.append({"step": state.step, "loss": round(float(np.mean(recent[-every:])), 5)})
            due = state.is_due(math.ceil(schedule.steps / schedule.checks), schedule)
            checked = state.check(validate()) if validate and due else None
            # Reading weights is a joint act of all machines, so several cannot each go by their own clock.
            late = plan.num_replicas_in_sync == 1 and time.monotonic() - saved > _CHECKPOINT_SECONDS
            if checkpoint and (due or late):
                state.save(checkpoint)
                saved = time.monotonic()
            best = f", best validation {state.lowest:.3f}" if validate else ""
            advance(f"loss {np.mean(recent[-50:]):.3f}{best}")
            progress = Progress(title, state.step, schedule.steps, recent[-1], checked, rate)
            if callback and callback(progress) is True:
                if validate and not due:
                    state.check(validate())
                break
    if state.best:
        model.set_weights(state.best)
    return state.history


def _batches(
    batch: Callable[[Random, int], tuple[np.ndarray, ...]], count: int, seed: int, start: int
) -> Any:
    like = batch(np.random.default_rng(seed), count)

    def pipeline(context: Any) -> Any:
        replicas = context.num_replicas_in_sync // context.num_input_pipelines

        def make(index: Any) -> tuple[Any, ...]:
            arrays = tf.numpy_function(
                lambda i: batch(np.random.default_rng((seed, context.input_pipeline_id, int(i))), count),
                [index],
                [array.dtype for array in like],
            )
            return tuple(tf.ensure_shape(a, b.shape) for a, b in zip(arrays, like, strict=True))

        indices = tf.data.Dataset.counter(start * replicas)
        return indices.map(make, num_parallel_calls=max(1, (os.cpu_count() or 1) // 2)).prefetch(2 * replicas)

    return strategy().distribute_datasets_from_function(pipeline)


class _State:
    """All that a killed run needs to go on."""

    def __init__(self, model: Any, optimiser: Any) -> None:
        self.model, self.optimiser = model, optimiser
        self.step, self.stale, self.lowest, self.plateaus = 0, 0, math.inf, 0
        self.best: list[np.ndarray] = []
        self.history: History = []

    def is_due(self, every: int, schedule: Schedule) -> bool:
        return self.step % every == 0 or self.step == schedule.steps

    def check(self, validation_loss: float) -> float:
        self.history.append({"step": self.step, "validation_loss": validation_loss})
        self.stale += 1
        if validation_loss < self.lowest:
            self.stale, self.lowest, self.best = 0, validation_loss, self.model.get_weights()
        elif self.stale % _PLATEAU == 0:
            self.plateaus += 1
        return validation_loss

    def average(self, share: float) -> None:
        weights = self.model.get_weights()
        self.best = [
            old + share * (new - old) for old, new in zip(self.best or weights, weights, strict=True)
        ]

    def save(self, path: Path) -> None:
        groups = {"model": self.model.get_weights(), "adam": self.optimiser.get_weights(), "best": self.best}
        arrays = {f"{name}/{i}": array for name, group in groups.items() for i, array in enumerate(group)}
        arrays["progress"] = np.array([self.step, self.stale, self.lowest])
        arrays |= {"plateaus": np.array(self.plateaus), "history": np.array(json.dumps(self.history))}
        if is_chief():
            save_weights(arrays, path)

    def load(self, path: Path) -> None:
        stored = load_weights(path)
        model, adam, self.best = (
            [array for key, array in stored.items() if key.startswith(name)]
            for name in ("model/", "adam/", "best/")
        )
        self.model.set_weights(model)
        self.optimiser.set_weights(adam)
        step, stale, self.lowest = stored["progress"]
        self.step, self.stale, self.plateaus = int(step), int(stale), int(stored["plateaus"])
        self.history = json.loads(str(stored.get("history", "[]")))
