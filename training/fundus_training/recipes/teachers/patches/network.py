"""The patch CNN: four times convolution, batch norm and pooling, then two dense layers."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from fundus_runtime.evaluation.gradient_length import expected_gradient_length
from fundus_training.example import Random
from fundus_training.framework import keras, tf
from fundus_training.loop import strategy
from fundus_training.recipes.teachers.member import Member

PATCH = 48
CELL = 16  # patches lie this far apart, and each answers for the cell at its centre
_CONVOLUTIONS = ((16, 3), (16, 4), (32, 3), (48, 3))  # filters and side; unpadded, they take 48 pixels to 1
_HIDDEN = (48,)
_LEAK = 0.01

Dense = list[np.ndarray]  # the dense layers' kernels and biases, in turn


class PatchNetwork:
    """`whole` gives a patch's logits of background and lesion; `dense` gives them from its features."""

    def __init__(self, member: Member, seed: int) -> None:
        keras.utils.set_random_seed(seed)
        layers = keras.layers
        with strategy().scope():
            stack = [keras.Input((None, None, 3)), layers.Rescaling(1 / 32, -4)]
            for filters, side in _CONVOLUTIONS:
                stack.append(layers.Conv2D(filters, side, activation=layers.LeakyReLU(_LEAK)))
                stack += [layers.BatchNormalization(momentum=0.95), layers.MaxPooling2D()]
            self.convolutions = keras.Sequential(stack)
            stack = [keras.Input(_CONVOLUTIONS[-1][:1])]
            for width in member.hidden or _HIDDEN:
                stack += [layers.Dense(width, layers.LeakyReLU(_LEAK)), layers.Dropout(member.dropout)]
            self.dense = keras.Sequential([*stack, layers.Dense(2)])
            stack = [keras.Input((PATCH, PATCH, 3)), self.convolutions, layers.Flatten(), self.dense]
            self.whole = keras.Sequential(stack)
        self._convolve = tf.function(lambda pixels: self.convolutions(tf.cast(pixels, tf.float32)))

    def features(self, pixels: np.ndarray) -> np.ndarray:
        """Cells × features, row by row. No layer pads, so one pass gives what each patch would alone."""
        margin = ((PATCH - CELL) // 2,) * 2
        grid = self._convolve(np.pad(pixels, (margin, margin, (0, 0)))[None]).numpy()
        return grid.reshape(-1, grid.shape[-1])


def lesion_logits(dense: Dense, features: np.ndarray) -> np.ndarray:
    """The log odds of a lesion in each patch."""
    logits = _activations(dense, features)[-1]
    return logits[:, 1] - logits[:, 0]


def gradient_lengths(dense: Dense, features: np.ndarray) -> np.ndarray:
    """Each patch's expected gradient length, in the dense layers' kernels and biases, without dropout."""
    *inputs, logits = _activations(dense, features)
    slopes, gram = np.eye(2, dtype=np.float32), np.zeros((len(features), 2, 2))
    for depth, x in reversed(list(enumerate(inputs))):
        # A kernel's gradient is an outer product, so its dot products are those of its two factors.
        gram += (np.square(x).sum(axis=1) + 1)[:, None, None] * (slopes @ slopes.swapaxes(-1, -2))
        if depth:
            slopes = (slopes @ dense[2 * depth].T) * np.where(x > 0, 1, np.float32(_LEAK))[:, None]
    lesion = expit(np.subtract(logits[:, 1], logits[:, 0], dtype=float))
    return expected_gradient_length(np.column_stack([1 - lesion, lesion]), gram)


def _activations(dense: Dense, features: np.ndarray) -> list[np.ndarray]:
    """Each dense layer's input, and then the logits."""
    found = [np.asarray(features, np.float32)]
    for kernel, bias in zip(dense[:-2:2], dense[1:-2:2], strict=True):
        summed = found[-1] @ kernel + bias
        found.append(np.maximum(summed, _LEAK * summed))
    return [*found, found[-1] @ dense[-2] + dense[-1]]


# The worth of each patch. Chance is centred, so that its sum over a larger field is no larger.
PICKERS: dict[str, Callable[[Random, Dense, np.ndarray], np.ndarray]] = {
    "gradient-length": lambda random, dense, features: gradient_lengths(dense, features),
    "random": lambda random, dense, features: random.standard_normal(len(features)),
}
