"""Quantization-aware training: the int8 network learns to answer as the float one does. It needs no labels.

It trains the converted float graph, not the Keras model. There nested models are flat, batch norm is
folded, and each tensor is one that LiteRT will round, whichever Keras or file the model came from.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fundus_converters.flat import FlatModel
from fundus_converters.folding import channel_axis, has_weights, set_weights, weights
from fundus_converters.framework import tf
from fundus_converters.methods import Draw
from fundus_converters.operators import apply
from fundus_converters.ranges import Range
from fundus_runtime.backends.litert import LiteRTSession
from fundus_runtime.progress import progress_bar

LOSS_WEIGHTS = {"scores": 1.0, "maps": 0.3, "masks": 3.0}
BATCH = 8
_CHECKS = 4
_MOST_VALUES = 1 << 27  # activations held at once for a gradient; a larger batch is taken in parts
# Adam's step, in int8 steps of a kernel's channel and of a bias's output. So it suits a model of any scale.
_KERNEL_RATE, _BIAS_RATE = 0.004, 0.06


def train(
    flat: FlatModel, ranges: Mapping[int, Range], draw: Draw, steps: int, title: str, seed: int = 0
) -> Iterator[None]:
    """Tune the kernels and biases of `flat`. It yields a few times on the way, with the graph up to date."""
    import tf_keras

    teacher, student = LiteRTSession(flat.to_bytes(), 1), _Student(flat, ranges)
    outputs = [name for name in LOSS_WEIGHTS if name in flat.outputs]
    optimizer = tf_keras.optimizers.legacy.Adam(beta_2=0.99, epsilon=1e-12)
    size = sum(math.prod(flat.shape(tensor)) for tensor in flat.activations())
    parts = next((parts for parts in (1, 2, 4) if BATCH * size <= parts * _MOST_VALUES), BATCH)

    def taught(pictures: np.ndarray) -> dict[str, np.ndarray]:
        answers = [teacher.run(pixels, outputs) for pixels in pictures]
        return {name: np.stack([answer[name] for answer in answers]) for name in outputs}

    @tf.function(autograph=False)
    def gradient(pixels: Any, wanted: Mapping[str, Any]) -> Any:
        with tf.GradientTape() as tape:
            loss = distance(wanted, student(tf.cast(pixels, tf.float32)))
        return tape.gradient(loss, student.changes)

    with progress_bar(title, steps) as advance:
        for step in range(1, steps + 1):
            random = np.random.default_rng((seed, 2, step))
            batch = np.stack([draw(random) for _ in range(BATCH)])
            total = tf.add_n([gradient(part, taught(part)) for part in np.split(batch, parts)])
            warm = min(1.0, step / (1 + steps // 10))
            optimizer.learning_rate = warm * (1 + math.cos(math.pi * (step - 1) / steps)) / 2
            optimizer.apply_gradients([(total, student.changes)])
            advance()
            if step % math.ceil(steps / _CHECKS) == 0 or step == steps:
                student.store()
                yield


def distance(wanted: Mapping[str, Any], found: Mapping[str, Any]) -> Any:
    """Squared distance of logits, which counts most where they are near enough to zero to decide anything."""

    def apart(wanted: Any, found: Any) -> Any:
        gap = tf.clip_by_value(wanted, -8, 8) - tf.clip_by_value(found, -8, 8)
        return tf.reduce_mean(gap**2 / (1 + (wanted / 4) ** 4))

    return sum(LOSS_WEIGHTS[name] * apart(logits, found[name]) for name, logits in wanted.items())


class _Student:
    """The graph with every int8 rounding in it. Its one variable holds the change of every weight."""

    def __init__(self, flat: FlatModel, ranges: Mapping[int, Range]) -> None:
        self._flat, self._ranges = flat, ranges
        self._layers = [operator for operator in flat.operators if has_weights(flat, operator)]
        self._start = [weights(flat, operator) for operator in self._layers]
        self._sizes = [part.size for pair in self._start for part in pair]
        self.changes = tf.Variable(tf.zeros(sum(self._sizes)))

    def __call__(self, pixels: Any) -> dict[str, Any]:
        from tensorflow_model_optimization.python.core.quantization.keras.quantizers import FixedQuantizer

        flat, tuned = self._flat, dict(zip(self._layers, self._weights(), strict=True))
        values = dict.fromkeys(flat.inputs.values(), pixels)
        for operator in flat.operators:
            [output] = operator.outputs
            inputs = [values[t] if t in values else flat.constant(t) for t in operator.inputs if t >= 0]
            if operator in tuned:
                kernel, bias = tuned[operator]
                if output in self._ranges:
                    step = self._step(operator, kernel)
                    kernel += tf.stop_gradient(tf.round(kernel / step) * step - kernel)
                inputs[1:] = kernel, bias
            values[output] = apply(flat, operator, inputs)
            if output in self._ranges:
                values[output] = FixedQuantizer(8, *self._ranges[output], False)(values[output], True, {})
        return {name: values[tensor] for name, tensor in flat.outputs.items()}

    def store(self) -> None:
        """The kernels go in unrounded, as the quantizer rounds them just as `__call__` does."""
        for operator, (kernel, bias) in zip(self._layers, self._weights(), strict=True):
            set_weights(self._flat, operator, kernel.numpy(), bias.numpy())

    def _weights(self) -> Iterator[tuple[Any, Any]]:
        changes = iter(tf.split(self.changes, self._sizes))
        for operator, (kernel, bias) in zip(self._layers, self._start, strict=True):
            low, high = self._ranges.get(operator.outputs[0], (0, 0))
            kernel_unit = _KERNEL_RATE * self._step(operator, kernel) if high else 0  # a float layer stays
            yield (
                kernel + kernel_unit * tf.reshape(next(changes), kernel.shape),
                bias + _BIAS_RATE * (high - low) / 255 * next(changes),
            )

    def _step(self, operator: Any, kernel: Any) -> Any:
        """Symmetric int8 with a scale for each output channel, as LiteRT stores kernels."""
        axes = [axis for axis in range(len(kernel.shape)) if axis != channel_axis(self._flat, operator)]
        return tf.reduce_max(tf.abs(kernel), axes, keepdims=True) / 127 + 1e-12
