"""The range of each activation, measured on the float network.

Ranges that start at ±6, as a toolkit's do, wreck a MobileNetV2. So does one outlier that stretches a range.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from fundus_converters.flat import KEEP_FLOAT, KERNEL_OPERATORS, REARRANGING, FlatModel

Range = tuple[float, float]

_SAMPLED = 10_000  # values looked at in each activation of each picture
_CLIPPED = 2e-5  # share of each activation's values that may lie beyond its range
_PIXELS = (0.0, 255.0)  # one level a step, so that a byte needs no arithmetic
_MASKS = (-8.0, 8.0)  # a mask's logits matter only near zero
_SET_BY_LITERT = {"LOGISTIC": (0.0, 255 / 256), "SOFTMAX": (0.0, 255 / 256), "TANH": (-1.0, 127 / 128)}
# In int8, these must give their output the scale of their inputs.
_SAME_SCALE = (
    *REARRANGING,
    *("PAD", "PADV2", "MIRROR_PAD", "MAX_POOL_2D", "AVERAGE_POOL_2D", "REDUCE_MAX", "CONCATENATION", "TILE"),
    *("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "STRIDED_SLICE", "SLICE", "SPLIT", "SPLIT_V", "GATHER"),
)


def measure_ranges(flat: FlatModel, pictures: Sequence[np.ndarray]) -> dict[int, Range]:
    """By tensor, the range to give it in int8. Tensors that stay in floating point have none."""
    tensors = [tensor for tensor in flat.activations() if tensor not in _kept_float(flat)]
    measured, groups = set(tensors), {tensor: {tensor} for tensor in tensors}
    for operator in flat.operators:
        if flat.kind(operator) in _SAME_SCALE and operator.outputs[0] in groups:
            joined = set().union(*(groups.get(t, ()) for t in (*operator.inputs, *operator.outputs)))
            groups |= dict.fromkeys(joined, joined)
            measured -= set(operator.outputs)

    fixed = dict.fromkeys(flat.inputs.values(), _PIXELS)
    for operator in flat.operators:
        if flat.kind(operator) in _SET_BY_LITERT:
            fixed[operator.outputs[0]] = _SET_BY_LITERT[flat.kind(operator)]
    if (masks := flat.outputs.get("masks")) in groups and masks in measured:
        fixed[masks] = _MASKS
    logits, scores = _heads(flat, "scores", "maps", "masks"), _heads(flat, "scores", "maps")
    ranges = _measure(flat, sorted(measured - fixed.keys()), pictures, unclipped=logits)
    if flat.outputs.get("scores") in groups:
        # A finding that these pictures happen to lack must still have room to be positive.
        for tensor in scores & ranges.keys():
            low, high = ranges[tensor]
            ranges[tensor] = max(min(low, -4.0), -12.0), min(max(high, 6.0), 14.0)
    ranges |= fixed

    def shared(group: set[int]) -> Range:
        lows, highs = zip(*(ranges[tensor] for tensor in group & ranges.keys()), strict=True)
        return min(lows), max(highs)

    return {tensor: shared(group) for tensor, group in groups.items() if group & ranges.keys()}


def _kept_float(flat: FlatModel) -> set[int]:
    """The tensors that are named so, and all that are computed from them."""
    kept = {index for index, tensor in enumerate(flat.tensors) if (tensor.name or b"").startswith(KEEP_FLOAT)}
    for operator in flat.operators:
        if kept.intersection(operator.inputs):
            kept.update(operator.outputs)
    return kept


def _heads(flat: FlatModel, *outputs: str) -> set[int]:
    """The tensors from the last kernels to these outputs."""
    found = {flat.outputs[name] for name in outputs if name in flat.outputs}
    for operator in reversed(flat.operators):
        if found.intersection(operator.outputs) and flat.kind(operator) not in KERNEL_OPERATORS:
            found.update(operator.inputs)
    return found


def _measure(
    flat: FlatModel, tensors: list[int], pictures: Sequence[np.ndarray], unclipped: set[int]
) -> dict[int, Range]:
    """Logits are not clipped, because one cell of a map can be the finding."""
    session, random = flat.tap(tensors), np.random.default_rng(0)
    extremes: dict[int, list[np.ndarray]] = defaultdict(list)
    kept = math.ceil(_CLIPPED * _SAMPLED * len(pictures)) + 1
    for picture in pictures:
        for tensor, values in zip(tensors, session.infer([session.inputs[0].encode(picture)]), strict=True):
            values = values.ravel()
            if values.size > _SAMPLED and tensor not in unclipped:
                values = values[random.integers(0, values.size, _SAMPLED)]
            values = np.sort(values)
            extremes[tensor].append(
                values if len(values) <= 2 * kept else np.r_[values[:kept], values[-kept:]]
            )
    ranges = {}
    for tensor in tensors:
        values = np.sort(np.concatenate(extremes[tensor]))
        seen = min(math.prod(flat.shape(tensor)), _SAMPLED) * len(pictures)
        beyond = 0 if tensor in unclipped else int(_CLIPPED * seen)
        ranges[tensor] = min(float(values[beyond]), 0.0), max(float(values[-1 - beyond]), 1e-3)
    return ranges
