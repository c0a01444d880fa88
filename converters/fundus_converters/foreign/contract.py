"""What a foreign model's tensors mean, and the same meaning worked in NumPy to check an adapted graph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import cv2
import numpy as np

from fundus_converters.errors import ConversionError
from fundus_converters.methods import Draw, Quantized
from fundus_runtime.backends import choose_backend, open_model
from fundus_runtime.bundle import Format
from fundus_runtime.manifest import MAX_INPUT_SIZE

Activation = Literal["softmax", "sigmoid"]

# The model's input is (byte - centre) / spread, for red, green and blue.
SCALES = {
    "0..1": ((0, 0, 0), (255, 255, 255)),
    "-1..1": ((127.5, 127.5, 127.5), (127.5, 127.5, 127.5)),
    "0..255": ((0, 0, 0), (1, 1, 1)),
    "imagenet": ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),  # torchvision's and timm's
    "caffe": ((123.68, 116.779, 103.939), (1, 1, 1)),  # Keras's ResNet50 and VGG, which also take BGR
}
# From red, green and blue to the model's channels.
CHANNELS = {
    "rgb": np.eye(3, dtype=np.float32),
    "bgr": np.eye(3, dtype=np.float32)[:, ::-1],
    "green": np.array([[0], [1], [0]], np.float32),
    "grey": np.array([[0.299], [0.587], [0.114]], np.float32),  # as Pillow, OpenCV and TensorFlow weigh them
}
LEAST_PROBABILITY = 1e-7  # of one that a model gives as such; float32 resolves no less beside 1
LEAST_SUM = 1e-30  # of softmax's outputs, so that its logarithm is finite
# By how much an adapted network's probabilities may differ on average. Integer kernels round their inputs.
_SAME, _SAME_IF_ROUNDED = 0.01, 0.1


@dataclass(frozen=True)
class InputShape:
    """A picture's height, width and channels, and whether the channels come first."""

    height: int
    width: int
    channels: int
    channels_first: bool

    @classmethod
    def of(cls, shape: Sequence[int | None], size: int | None = None) -> "InputShape":
        """From a model's own shape, in which None is free. `size` is the side to give a free picture."""
        first, last = (shape[1] in (1, 3), shape[3] in (1, 3)) if len(shape) == 4 else (False, False)
        if first == last or shape[0] not in (None, 1):
            raise ConversionError(
                f"The model takes the shape {tuple(shape)}. It must take a batch of one picture, or of any "
                "number, with one or three channels."
            )
        height, width = (side or size for side in (shape[2:] if first else shape[1:3]))
        if not (height and width):
            raise ConversionError(
                "The model takes pictures of any size. Give the one it learned at, as --size 224."
            )
        if size and max(height, width) != size:
            raise ConversionError(f"The model takes only {width} × {height} pixels. Leave out --size.")
        if max(height, width) > MAX_INPUT_SIZE:
            raise ConversionError(
                f"The model takes {width} × {height} pixels, and the limit is {MAX_INPUT_SIZE}."
            )
        return cls(height, width, shape[1 if first else 3] or 3, first)

    @property
    def size(self) -> int:
        """The side of the square that the adapted network takes."""
        return max(self.height, self.width)

    @property
    def tensor(self) -> tuple[int, ...]:
        sides = self.height, self.width
        return (1, self.channels, *sides) if self.channels_first else (1, *sides, self.channels)

    def encode(self, pixels: np.ndarray, scale: str, channels: str) -> np.ndarray:
        """A square of RGB bytes as the model takes it."""
        centre, spread = SCALES[scale]
        values = cv2.resize(pixels.astype(np.float32), (self.width, self.height))
        values = ((values - centre) / spread @ CHANNELS[channels]).astype(np.float32)[None]
        return np.ascontiguousarray(values.transpose(0, 3, 1, 2)) if self.channels_first else values


@dataclass(frozen=True)
class OutputShape:
    """A classifier's output is a map of one cell."""

    height: int
    width: int
    channels: int
    channels_first: bool = False

    @classmethod
    def of(cls, shape: Sequence[int], picture: InputShape) -> "OutputShape":
        sides = [side for side in shape if side > 1]
        if len(sides) < 2:
            return cls(1, 1, int(np.prod(shape)))
        options = [cls(sides[0], sides[1], 1)] if len(sides) == 2 else []
        if len(sides) == 3:
            options = [cls(sides[0], sides[1], sides[2]), cls(sides[1], sides[2], sides[0], True)]
        for option in sorted(options, key=lambda option: option.channels_first != picture.channels_first):
            if abs(option.height * picture.width / (option.width * picture.height) - 1) < 0.1:
                return option
        raise ConversionError(
            f"The model's output has the shape {tuple(shape)}, which is neither a list of classes nor a mask."
        )

    @property
    def is_mask(self) -> bool:
        return self.height > 1

    def cells(self, output: np.ndarray) -> np.ndarray:
        """As height × width × channels."""
        if self.channels_first:
            return output.reshape(self.channels, self.height, self.width).transpose(1, 2, 0)
        return output.reshape(self.height, self.width, self.channels)


@dataclass(frozen=True)
class Head:
    """From a model's outputs to yes-or-no logits, each of which weighs some outputs against others.

    Attributes:
        names: The labels or masks that it gives.
        positive: Outputs × names: 1 where the output speaks for the name.
        negative: Likewise, where it speaks against it.
        exclusive: The outputs are the classes of a softmax, whose probabilities add up.
    """

    names: tuple[str, ...]
    positive: np.ndarray
    negative: np.ndarray
    exclusive: bool

    @property
    def linear(self) -> np.ndarray:
        """Outputs × names: the mean logit for, less the mean logit against."""
        means = [side / np.maximum(side.sum(axis=0), 1) for side in (self.positive, self.negative)]
        return (means[0] - means[1]).astype(np.float32)

    @property
    def is_linear(self) -> bool:
        """Whether `linear` is exact."""
        return (
            not self.exclusive or max(self.positive.sum(axis=0).max(), self.negative.sum(axis=0).max()) == 1
        )

    @property
    def is_identity(self) -> bool:
        return self.is_linear and np.array_equal(self.linear, np.eye(len(self.names)))

    def logits(self, outputs: np.ndarray) -> np.ndarray:
        if self.is_linear:
            return outputs @ self.linear
        odds = np.exp(outputs - outputs.max(axis=-1, keepdims=True))
        return np.log(odds @ self.positive + LEAST_SUM) - np.log(odds @ self.negative + LEAST_SUM)


@dataclass(frozen=True)
class Contract:
    """How a model is fed and read. `understand` makes one.

    Attributes:
        scale: A key of SCALES.
        channels: A key of CHANNELS.
        output: The shape of its output.
        head: What its outputs mean.
        gives_probabilities: Its output is probabilities, not logits.
        description: All this in words, for the user to check.
    """

    scale: str
    channels: str
    output: OutputShape
    head: Head
    gives_probabilities: bool
    description: tuple[str, ...] = ()

    @property
    def output_name(self) -> str:
        return "masks" if self.output.is_mask else "scores"

    def logits(self, output: np.ndarray) -> np.ndarray:
        """What the adapted network must give where the model gives `output`."""
        values = self.output.cells(output).astype(np.float64)
        if self.gives_probabilities:
            yes, no = (np.log(np.maximum(side, LEAST_PROBABILITY)) for side in (values, 1 - values))
            values = yes if self.head.exclusive else yes - no
        logits = self.head.logits(values)
        return logits if self.output.is_mask else logits[0, 0]


class ForeignModel(Protocol):
    """A model that has been opened, with one input and one output."""

    format: Format  # of the adapted network
    input: InputShape
    last_activation: Activation | None  # the one in which its graph ends
    is_quantized: bool  # it computes in integers, and is kept so
    rounds: bool  # it has integer weights, at least

    @property
    def run(self) -> Callable[[np.ndarray], np.ndarray]:
        """The model as it came, from and to real values."""

    def adapted(self, contract: Contract) -> bytes:
        """Its graph between operators that take `pixels` and give `scores` or `masks`."""

    def has_maps(self) -> bool:
        """Whether a classifier's adapted graph also gives `maps`."""

    def quantize(self, adapted: bytes, draw: Draw, method: str, steps: int) -> Quantized:
        """As `fundus_converters.quantize.quantize`, as far as its format allows."""


def adapt(model: ForeignModel, contract: Contract, pictures: Sequence[np.ndarray]) -> bytes:
    """The model as a network of a bundle, in `model.format` and at the model's own precision.

    Args:
        model: What `open_model` gave.
        contract: What `understand` gave.
        pictures: A few inputs, as RGB bytes, on which the network must answer as the model does.

    Raises:
        ConversionError: It does not.

    Example:
        >>> float32 = adapt(model, contract, pictures[:4])
    """
    content = model.adapted(contract)
    session = open_model(content, choose_backend("auto", model.format), 1)
    for pixels in pictures:
        wanted = contract.logits(model.run(model.input.encode(pixels, contract.scale, contract.channels)))
        found = session.run(pixels, [contract.output_name])[contract.output_name]
        limit = _SAME_IF_ROUNDED if model.rounds else _SAME
        if not (distance := np.abs(np.tanh(wanted / 2) - np.tanh(found / 2)).mean() / 2) <= limit:
            raise ConversionError(
                f"Converted, the model gives other probabilities: they differ by {distance:.3f}."
            )
    return content


def only_input(names: Sequence[str]) -> str:
    if len(names) != 1:
        raise ConversionError(
            f"The model has {len(names)} inputs ({', '.join(names)}). It must take only a picture."
        )
    return names[0]


def chosen_output(names: Sequence[str], wanted: str | None) -> str:
    if wanted in names or (wanted is None and len(names) == 1):
        return wanted or names[0]
    raise ConversionError(f"The model's outputs are {', '.join(names)}. Name the one to use with --output.")
