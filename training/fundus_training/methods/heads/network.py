"""A backbone with a head on it. Its frozen stages are kept apart, so that their outputs can be cached."""

import math
import time
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from fundus_runtime.data.case import Case
from fundus_training.backbones import BACKBONES, build_backbone, parameters
from fundus_training.example import Random
from fundus_training.framework import keras, tf
from fundus_training.loop import Schedule, optimise, strategy
from fundus_training.methods.inputs import Arrays, Encoded
from fundus_training.methods.member import Member
from fundus_training.methods.parts.losses import LOSSES
from fundus_training.methods.study import Study

_FEWEST_STEPS = 60  # at the whole budget, however few the photographs
_LOWEST_RATE = 1e-4  # to which plateaus can bring it
_CHUNK = 16


@lru_cache(maxsize=8)
def _frozen_backbone(name: str, size: int) -> list[Any]:
    return build_backbone(name, size)


class Network:
    """`top(shapes)` builds the head from the stages' output shapes. It gives "said" and "features"."""

    def __init__(self, member: Member, top: Callable[[list[tuple[int, ...]]], Any]) -> None:
        kind = BACKBONES[member.backbone]
        tuned = min(member.tuned, kind.stages) if kind.pretrained else kind.stages
        with strategy().scope():
            stages = (
                build_backbone(member.backbone, member.size, tuned=tuned)
                if tuned
                else _frozen_backbone(member.backbone, member.size)
            )
            self.top = top([stage.output_shape[1:] for stage in stages])
        self.member = member
        self._frozen, self._tuned = stages[: kind.stages - tuned], stages[kind.stages - tuned :]
        self._reads = {"unet": "levels", "flat": "map"}.get(member.head, "mean")
        self._encode = tf.function(self._front, reduce_retracing=True, autograph=False)
        self._answer = tf.function(self._back, reduce_retracing=True, autograph=False)

    def encoded(self, study: Study) -> Encoded:
        kept = "map" if self._tuned and self._reads == "mean" else self._reads
        title = f"{self.member.backbone} ({len(self._frozen)} stages, {kept})"

        def encode(pixels: np.ndarray) -> Arrays:
            return [array.numpy() for array in self._encode(pixels)]

        return Encoded(study.cache, self.member, title, encode, study.seed)

    def fit(
        self,
        study: Study,
        photographs: int,
        example: Callable[[Random], Arrays],
        validate: Callable[[], float] | None,
    ) -> int:
        """Returns the steps. An example is its target, then its encoding or, without `views`, its pixels."""
        member = self.member
        steps = max(
            10, math.ceil(study.budget * max(_FEWEST_STEPS, member.epochs * photographs / member.batch))
        )
        plateaus = member.decay == "plateau"
        schedule = Schedule(
            steps,
            member.rate,
            min(member.rate, _LOWEST_RATE) if plateaus else 0.0,
            member.batch,
            checks=math.ceil(member.epochs) if plateaus else 4,
            optimiser=member.optimiser,
            decay=member.decay,
        )
        with strategy().scope():
            done = tf.Variable(0.0, trainable=False)

        def batch(random: Random, count: int) -> tuple[np.ndarray, ...]:
            columns = zip(*(example(random) for _ in range(count)), strict=True)
            return tuple(np.array(column, np.float32) for column in columns)

        def loss(targets: Any, *inputs: Any) -> Any:
            outputs = self._back(list(inputs) if member.views else self._front(inputs[0]), training=True)
            return LOSSES[member.loss](targets, outputs["said"], member, done)

        learning = keras.layers.Layer()
        learning.parts = [*self._tuned, self.top]
        checkpoint = study.work / f"{member.name}.checkpoint"
        optimise(
            learning,
            loss,
            batch,
            schedule,
            title=f"Training {member.name}",
            seed=study.seed,
            checkpoint=checkpoint,
            validate=validate if member.stop_early else None,
            before_step=lambda step: done.assign(step / steps),
        )
        checkpoint.unlink()
        return steps

    def answers(self, encoded: Encoded, cases: Sequence[Case]) -> dict[str, np.ndarray]:
        chunks = []
        for start in range(0, len(cases), _CHUNK):
            columns = zip(*(encoded.load(case) for case in cases[start : start + _CHUNK]), strict=True)
            chunks.append(self._answer([np.stack(column) for column in columns]))
        return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}

    def grad_cam(self, pixels: np.ndarray) -> np.ndarray:
        """Selvaraju et al. 2017, for the odds of any output but normal: one map an example, from 0 to 1."""
        last = _through([*self._frozen, *self._tuned], tf.cast(pixels, tf.float32))[-1]
        with tf.GradientTape() as tape:
            tape.watch(last)
            logits = self.top(self._read([last]))["logits"]
            odds = tf.reduce_logsumexp(logits[:, 1:], 1) - logits[:, 0]
        weights = tf.reduce_mean(tape.gradient(odds, last), (1, 2), keepdims=True)
        maps = np.maximum(tf.reduce_sum(weights * last, -1).numpy(), 0)
        return maps / np.maximum(maps.max(axis=(1, 2), keepdims=True), 1e-12)

    def cost(self, timings: int = 5) -> dict[str, float]:
        """Parameters, and the median milliseconds of one photograph in TensorFlow, as float32."""
        pixels, times = np.zeros((1, self.member.size, self.member.size, 3), np.uint8), []
        for _ in range(1 + timings):
            start = time.perf_counter()
            self._answer(self._encode(pixels))["said"].numpy()
            times.append(1000 * (time.perf_counter() - start))
        count = parameters(self.member.backbone) + self.top.count_params()
        return {"parameters": count, "latency_ms": round(float(np.median(times[1:])), 1)}

    def _front(self, pixels: Any) -> list[Any]:
        levels = _through(self._frozen, tf.cast(pixels, tf.float32))
        if self._reads == "levels":
            return levels[1:] or levels
        return levels[-1:] if self._tuned else self._read(levels)

    def _back(self, encoded: list[Any], training: bool = False) -> dict[str, Any]:
        if self._tuned:
            levels = (encoded if self._frozen else []) + _through(self._tuned, encoded[-1], training)[1:]
            encoded = self._read(levels)
        return dict(self.top(encoded, training=training))

    def _read(self, levels: list[Any]) -> list[Any]:
        if self._reads == "mean":
            return [tf.reduce_mean(levels[-1], (1, 2))]
        return levels if self._reads == "levels" else levels[-1:]


def _through(stages: Sequence[Any], x: Any, training: bool = False) -> list[Any]:
    """The input, and each stage's output."""
    levels = [x]
    for stage in stages:
        levels.append(stage(levels[-1], training=training))
    return levels
