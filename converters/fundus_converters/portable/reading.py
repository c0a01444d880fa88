"""One picture's pass through a bundle's networks, as `Screener` and `Reading` make it.

The SDK skips a network or drops a score where it makes no sense. A graph runs every network, and keeps a
truth beside each score and map that says whether the SDK would have it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from fundus_converters.portable.filters import prepare
from fundus_converters.portable.finder import Field
from fundus_converters.portable.frames import Frame, is_grey
from fundus_converters.portable.picture import Box, Picture, to_pixels
from fundus_converters.portable.regions import Region, cup_within, measure_disc
from fundus_converters.portable.resolution import Resolution
from fundus_converters.portable.tensors import (
    Tensor,
    concatenate,
    constant,
    hypot,
    maximum,
    minimum,
    run_network,
    where,
)
from fundus_runtime import screener as runtime
from fundus_runtime.disc import cup_size
from fundus_runtime.manifest import CUP_SIZE, Manifest, Network

Shapes = Mapping[str, Mapping[str, tuple[int, ...]]]  # of each network's outputs
YES, NO = constant([1]), constant([0])


@dataclass(frozen=True)
class Scores:
    names: list[str]  # as "network/score"
    values: Tensor
    known: Tensor
    maps: Tensor | None = None  # height × width × names


@dataclass
class Reading:
    manifest: Manifest
    shapes: Shapes
    picture: Picture
    view: Field
    resolution: Resolution
    scores: list[Scores] = field(default_factory=list)
    masks: dict[str, Region] = field(default_factory=dict)  # by "network/mask"
    boxes: dict[str, Box] = field(default_factory=dict)
    ran: dict[str, Tensor] = field(default_factory=dict)
    defects: dict[str, Tensor] = field(default_factory=dict)  # those found without a threshold
    refusals: dict[str, Tensor] = field(default_factory=dict)  # the first that holds is all that is said
    measures: dict[str, tuple[Tensor, Tensor]] = field(default_factory=dict)  # `measure_disc`, and if known
    cups: dict[str, Region] = field(default_factory=dict)
    _outputs: dict[str, dict[str, Tensor]] = field(default_factory=dict)

    def read(self) -> None:
        manifest, view, size = self.manifest, self.view, self.picture.size
        is_crop = view.filled if self._reads_only_disc else NO
        diameter = minimum(2 * view.radius, maximum(view.content.width, view.content.height))
        square = Box.square(view.x, view.y, view.side)
        for network in manifest.networks:
            if network.view == "field":
                self._run(network, Frame.in_field(square, network.size, view), size, 1 - is_crop)
            elif network.view == "picture":
                self._run(network, Frame.whole(_photograph(view, size), network.size), size, 1 - is_crop)

        x, y, across = self._disc_circle()
        is_seen = maximum(across >= runtime._MIN_DISC * diameter, is_crop)
        side = maximum(across * manifest.disc_crop, 1)
        crop = Box.square(*(where(is_crop, a, b) for a, b in ((view.x, x), (view.y, y), (view.side, side))))
        for network in manifest.networks:
            if network.view == "disc":
                widest = size if self._reads_only_disc else 0.4 * size
                self._run(network, Frame.in_field(crop, network.size, view), widest, is_seen)
        shorter = minimum(view.box.width, view.box.height)
        has_disc = is_seen * (
            self._disc_circle()[2] >= runtime._MIN_DISC_IN_CROP * where(is_crop, shorter, side)
        )

        least = min(runtime._MIN_RETINA, manifest.min_field / 2)
        self.refusals = {
            "no_field": 1 - view.found,
            "grey": is_grey(self.picture, view) if manifest.needs_colour else NO,
            "two_eyes": view.is_pair,
            "too_small": (1 - is_crop) * (diameter < least),
        }
        is_small = maximum(diameter < manifest.min_field, self.resolution.is_too_small)
        self.defects = {
            "too_small": where(is_crop, shorter < runtime._MIN_CROP, is_small),
            "no_disc": 1 - has_disc if manifest.needs_disc or self._reads_only_disc else NO,
        }
        for network in manifest.networks:
            known = maximum(has_disc, is_crop) if network.view == "disc" else self.ran[network.name]
            self._score(network, known)
            if network.measures_cup:
                self._measure(network.name)

    @property
    def _reads_only_disc(self) -> bool:
        names = {name for finding in self.manifest.findings for name in finding.networks}
        return all(self.manifest.network(name).view == "disc" for name in names)

    def _run(self, network: Network, frame: Frame, widest: float, ran: Tensor) -> None:
        blur = None if network.view == "picture" else self.resolution.blur
        planes = self.picture.resample(frame.box, network.size, widest, blur)
        pixels = to_pixels(prepare(planes, frame, network.steps))
        self._outputs[network.name] = outputs = run_network(network.name, pixels, self.shapes[network.name])
        self.ran[network.name], self.boxes[network.name] = ran, frame.box
        if network.masks:
            _, height, width, count = outputs["masks"].shape
            layers = outputs["masks"].reshape(-1, count).transpose(1, 0)
            for channel, name in enumerate(network.masks):
                self.masks[f"{network.name}/{name}"] = Region(
                    layers[channel].reshape(height, width), frame.box
                )

    def _disc_circle(self) -> tuple[Tensor, Tensor, Tensor]:
        for view in ("disc", "field"):
            for network in self.manifest.networks:
                if network.view == view and (disc := self.masks.get(f"{network.name}/disc")) is not None:
                    return disc.strongest.circle
        return NO, NO, NO

    def _score(self, network: Network, known: Tensor) -> None:
        outputs, names = self._outputs[network.name], network.score_names
        count = len(network.scores)
        if count:
            maps = outputs["maps"].reshape(*outputs["maps"].shape[1:]) if "maps" in outputs else None
            self.scores.append(Scores(names[:count], outputs["scores"].reshape(-1), known, maps))
        if probes := list(network.probes.values()):
            features = outputs["features"].reshape(*outputs["features"].shape[1:])
            maps = features @ np.transpose([probe.weights for probe in probes])
            maps = maps + np.array([probe.bias for probe in probes])
            values = maps.reshape(-1, len(probes)).mean(0).reshape(-1)
            self.scores.append(Scores(names[count : count + len(probes)], values, known, maps))

    def _measure(self, name: str) -> None:
        disc, view = self.masks[f"{name}/disc"].strongest, self.view
        self.cups[name] = cup = cup_within(self.masks[f"{name}/disc"], self.masks[f"{name}/cup"])
        x, y, across = disc.circle
        is_cut = (1 - view.filled) * (hypot(x - view.x, y - view.y) + across / 2 > 0.95 * view.radius)
        known = self.ran[name] * (1 - self.defects["no_disc"]) * cup.exists * (1 - is_cut)
        self.measures[name] = measures, _ = measure_disc(disc, cup), known
        slope, offset = cup_size(1) - cup_size(0), cup_size(0)
        self.scores.append(Scores([f"{name}/{CUP_SIZE}"], measures[0] * slope + offset, known))

    def reported_measures(self) -> Tensor:
        """Those of the cup's first network that ran; -1 if it measured none."""
        networks = next((mask.networks for mask in self.manifest.masks if mask.name == "cup"), ())
        return reduce(
            lambda rest, name: where(
                self.ran[name], where(self.measures[name][1], self.measures[name][0], -1), rest
            ),
            reversed([name for name in networks if name in self.measures]),
            constant([-1] * 5),
        )

    def all_scores(self) -> tuple[list[str], Tensor, Tensor]:
        """Every score's name, its value, and whether it is known."""
        return (
            [name for group in self.scores for name in group.names],
            concatenate(group.values for group in self.scores),
            concatenate(group.known * np.ones(len(group.names)) for group in self.scores),
        )


def _photograph(view: Field, size: int) -> Box:
    """The whole photograph. It is centred, so black that it has on one side only is still its own."""
    edges = view.content
    x, y = minimum(edges.left, size - edges.right), minimum(edges.top, size - edges.bottom)
    # Its longer side spans the picture. It is wider than it is tall, unless what is not black says otherwise.
    is_tall = x > y + size / 50
    x, y = minimum(x, size / 2 - 1) * is_tall, minimum(y, size / 2 - 1) * (1 - is_tall)
    return Box(x, y, size - x, size - y)
