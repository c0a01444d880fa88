"""What a host draws on the photograph: each mask that a result shows, and its first sign's evidence."""

from collections.abc import Iterator
from functools import reduce
from operator import add

import numpy as np

from fundus_converters.portable.decision import Verdict
from fundus_converters.portable.reading import Reading
from fundus_converters.portable.regions import EMPTY, Region
from fundus_converters.portable.tensors import Tensor, concatenate, constant, first, minimum
from fundus_runtime.manifest import Mask
from fundus_runtime.overlay import _EVIDENCE_LEVEL

_FEWEST_CELLS = 56
Choice = tuple[Tensor, Region]  # a region, and whether it is the one to show


def draw_layers(reading: Reading, verdict: Verdict) -> dict[str, Tensor]:
    """The outputs `masks` and `mask_boxes`, which share one grid so that a host needs one loop."""
    cells = max([_FEWEST_CELLS, *(max(region.logits.shape) for region in reading.masks.values())])
    layers = [list(_regions(reading, verdict, mask)) for mask in reading.manifest.masks]
    layers.append(list(_evidence(reading, verdict)))
    masks, boxes, nothing = [], [], Region(constant(np.zeros((cells, cells))), reading.view.box)
    for choices in layers:
        choices = choices or [(verdict.is_read * 0, nothing)]
        logits = reduce(add, (truth * region.resized(cells, cells) for truth, region in choices))
        masks.append(logits + (1 - reduce(add, (truth for truth, _ in choices))) * EMPTY)
        boxes.append(reduce(add, (truth * region.box.edges for truth, region in choices)))
    to_sizes = (np.eye(4) - np.eye(4, k=2)) / reading.picture.size
    return {
        "masks": concatenate(masks, 0).reshape(1, -1, cells, cells),
        "mask_boxes": concatenate(boxes).reshape(1, -1, 4) @ to_sizes,
    }


def _regions(reading: Reading, verdict: Verdict, mask: Mask) -> Iterator[Choice]:
    shown, names = verdict.is_read, [signal.name for signal in reading.manifest.signals]
    if mask.of:
        shown = verdict.positive_findings[names.index(mask.of)]
    if mask.name in ("disc", "cup"):
        shown = shown * (1 - reading.defects["no_disc"])
    for network in mask.networks:
        region = reading.masks[f"{network}/{mask.name}"]
        if mask.name == "cup" and network in reading.cups:
            region = reading.cups[network]
        elif mask.name in ("disc", "cup"):
            region = region.strongest
        yield shown * reading.ran[network], region
        shown = shown * (1 - reading.ran[network])


def _evidence(reading: Reading, verdict: Verdict) -> Iterator[Choice]:
    """Of the first sign that has a map: that of the first score in its readout that has one."""
    signals = reading.manifest.signals
    groups = [(group.names, group.maps) for group in reading.scores if group.maps is not None]
    mapped = {name for names, _ in groups for name in names}
    readouts = [(signal, readout) for signal in signals for readout in signal.readouts]
    sources = [next((name for name in readout.weights if name in mapped), None) for _, readout in readouts]
    owners = np.array([[owner is signal for owner, _ in readouts] for signal in signals])
    used = first((verdict.first_sign @ owners) * verdict.weighed)
    wanted = {name for name, (owner, _) in zip(sources, readouts, strict=True) if owner.role == "finding"}
    for names, maps in groups:
        if wanted.intersection(names):
            channel = used @ np.array([[source == name for name in names] for source in sources])
            values = (maps * channel).sum().reshape(-1)
            count = values.shape[0]
            upper = values.largest(count // 2 + 1)
            median = (upper[(count - 1) // 2] + upper[count // 2]) / 2
            logits = values - median - _EVIDENCE_LEVEL * (upper[0] - median)
            box = reading.boxes[names[0].partition("/")[0]]
            yield minimum(channel.sum(), 1), Region(logits.reshape(*maps.shape[:2]), box)
