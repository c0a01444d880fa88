"""How a model is fed and read, from its graph and the user's words. What is not certain is asked."""

from collections.abc import Collection, Sequence

import numpy as np

from fundus_converters.errors import ConversionError
from fundus_converters.foreign import labels as naming
from fundus_converters.foreign.contract import CHANNELS, SCALES, Contract, ForeignModel, Head, OutputShape
from fundus_runtime.reporting import counted

ACTIVATIONS = ("softmax", "sigmoid", "none")
_ROUNDING = 0.02  # by which int8 probabilities may miss a sum of one


def understand(
    model: ForeignModel,
    labels: Sequence[str],
    scale: str,
    pictures: Sequence[np.ndarray],
    *,
    channels: str | None = None,
    activation: str | None = None,
    labelled: Collection[str] = (),
    normal: str | None = None,
) -> Contract:
    """Settle what a model's input and outputs mean.

    Args:
        model: What `open_model` gave.
        labels: The names of its outputs, in order. A single output may have two: what 0 and 1 mean.
        scale: Its input's values: "0..1", "-1..1", "0..255", "imagenet" or "caffe".
        pictures: A few inputs, as RGB bytes, to see its outputs on.
        channels: "rgb", "bgr", "green" or "grey". Default: "rgb", or "bgr" for the scale "caffe".
        activation: What turns its outputs into probabilities: "softmax", "sigmoid", or "none" where they
            already are. It is needed only where the graph does not show it.
        labelled: The labels of the data, by which names that no vocabulary has are known.
        normal: The output that needs no referral, where that is not evident.

    Raises:
        ConversionError: Something is uncertain or does not fit. The message names the option to give.

    Example:
        >>> contract = understand(open_model("mine.keras"), ["normal", "glaucoma"], "-1..1", pictures)
        >>> contract.head.names
        ('glaucoma',)
    """
    channels = _channels(model, scale, channels)
    outputs = [model.run(model.input.encode(pixels, scale, channels)) for pixels in pictures]
    shape = OutputShape.of(outputs[0].shape, model.input)
    if outputs[0].dtype.kind != "f":
        raise ConversionError(
            "The model gives class numbers. Save it without its last step, so that it gives scores."
        )
    if not np.isfinite(outputs).all():
        raise ConversionError(
            "The model's outputs are not all numbers. Check --scale, and that its training did not diverge."
        )
    if len(labels) != shape.channels and (len(labels), shape.channels) != (2, 1):
        raise ConversionError(
            f"The model has {shape.channels} outputs, but --labels names {len(labels)}. Name each one in "
            "order, the normal class or the background too."
        )
    meanings = [] if shape.is_mask else naming.read_names(labels, labelled, normal)
    is_pair = shape.channels == 2 and any(map(naming.is_normal, meanings))
    values = np.array([shape.cells(output) for output in outputs])
    exclusive, gives_probabilities, how = _activation(model, values, activation, is_pair)
    if shape.is_mask:
        head = naming.masks_head(labels, shape.channels, exclusive)
    elif shape.channels == 1:
        head = naming.binary_head(meanings, labelled)
    else:
        head = naming.classes_head(meanings) if exclusive else naming.independent_head(labels, meanings)
    picture = model.input
    description = (
        f"Input: {picture.width} × {picture.height} pixels, {'NCHW' if picture.channels_first else 'NHWC'}, "
        f"{channels}, scaled {scale}.",
        f"Output: {'a mask, ' if shape.is_mask else ''}{how}.",
        *_in_words(head, labels[-shape.channels :]),
    )
    return Contract(scale, channels, shape, head, gives_probabilities, description)


def _channels(model: ForeignModel, scale: str, given: str | None) -> str:
    for name, choices in ((scale, SCALES), (given or "rgb", CHANNELS)):
        if name not in choices:
            raise ConversionError(f"{name!r} is not one of: {', '.join(choices)}.")
    channels = given or ("bgr" if scale == "caffe" else "rgb")
    if CHANNELS[channels].shape[1] != model.input.channels:
        fitting = [name for name, matrix in CHANNELS.items() if matrix.shape[1] == model.input.channels]
        raise ConversionError(
            f"The model's input has {counted(model.input.channels, 'channel')}. "
            f"Give --channels {' or '.join(fitting)}."
        )
    return channels


def _activation(
    model: ForeignModel, values: np.ndarray, stated: str | None, is_pair: bool
) -> tuple[bool, bool, str]:
    """Whether the outputs exclude each other, whether they are probabilities, and how that is known."""
    if stated not in (None, *ACTIVATIONS):
        raise ConversionError(f"{stated!r} is not one of: {', '.join(ACTIVATIONS)}.")
    several, last = values.shape[-1] > 1, model.last_activation
    bounded = values.min() >= -_ROUNDING and values.max() <= 1 + _ROUNDING
    sum_to_one = bounded and several and np.abs(values.sum(axis=-1) - 1).max() <= _ROUNDING
    if "softmax" in (last, stated) and not several:
        raise ConversionError("A softmax of one output is always 1. Such a model needs a sigmoid.")
    if last and stated not in (None, "none", last):
        raise ConversionError(f"The model ends in a {last}, not a {stated}. Leave out --activation.")
    if last:
        return last == "softmax", bool(bounded), f"a {last}, as its graph shows"
    if sum_to_one:
        if stated == "sigmoid":
            raise ConversionError(
                "The model's outputs add up to 1, so they are no logits. Leave out --activation."
            )
        return True, True, "probabilities that add up to 1"
    if stated == "none":
        if not bounded:
            raise ConversionError(
                f"The model's outputs run from {values.min():.3g} to {values.max():.3g}, so they are no "
                "probabilities. Give --activation softmax or sigmoid."
            )
        return False, True, "independent probabilities, as stated"
    if stated:
        return stated == "softmax", False, f"logits of a {stated}, as stated"
    if not bounded and not several:
        return False, False, "one logit, since its values leave 0 to 1"
    if not bounded and is_pair:
        return True, False, "two logits, of which one is for normal, so their difference counts"
    raise ConversionError(
        "The model's graph does not show what its outputs are. Give --activation softmax for logits of "
        "classes that exclude each other, sigmoid for logits of independent labels, or none for "
        "probabilities."
    )


def _in_words(head: Head, outputs: Sequence[str]) -> list[str]:
    def named(column: np.ndarray) -> str:
        return " + ".join(name for name, weight in zip(outputs, column, strict=True) if weight)

    return [
        f"{name} is read from {named(yes) or f'the opposite of {named(no)}'}."
        for name, yes, no in zip(head.names, head.positive.T, head.negative.T, strict=True)
    ]
