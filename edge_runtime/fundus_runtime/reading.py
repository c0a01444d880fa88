"""One photograph's pass through a bundle's networks."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from fundus_runtime.backends import Session
from fundus_runtime.errors import BackendError, BundleError
from fundus_runtime.manifest import Manifest, Network, Signal
from fundus_runtime.preprocess import prepare
from fundus_runtime.regions import Region
from fundus_runtime.stopwatch import Stopwatch
from fundus_runtime.view import Frame


@dataclass
class Reading:
    """Collects the outputs of the networks that have run, under names like "fundus/glaucoma"."""

    manifest: Manifest
    sessions: Mapping[str, Session]
    stopwatch: Stopwatch
    keep_features: bool = False
    keep_slopes: bool = False
    scores: dict[str, float] = field(default_factory=dict)
    features: dict[str, np.ndarray] = field(default_factory=dict)
    slopes: dict[str, np.ndarray] = field(default_factory=dict)
    _maps: dict[str, Region] = field(default_factory=dict)
    _masks: dict[str, Region] = field(default_factory=dict)

    def run(self, network: Network, frame: Frame) -> None:
        pixels = prepare(frame.pixels, frame.inside, network.steps)
        self.stopwatch.lap("preprocess")
        needs_features = network.probes or self.keep_features or self.keep_slopes
        wanted = [name for name in network.outputs if name != "features" or needs_features]
        outputs = self.sessions[network.name].run(pixels, wanted)
        self.stopwatch.lap(f"network:{network.name}")
        _check(network, outputs)

        def place(logits: np.ndarray) -> Region:
            return Region.over(logits, network.size, frame.to_photograph)

        names = network.score_names[: len(network.scores)]
        if "scores" in outputs:
            self.scores.update(zip(names, outputs["scores"].tolist(), strict=True))
        if "maps" in outputs:
            maps = place(_within(outputs["maps"], frame.inside))
            for channel, name in enumerate(names):
                self._maps[name] = Region(maps.logits[..., channel], maps.to_photograph)
        for name, probe in network.probes.items():
            evidence = probe.evidence(outputs["features"])
            self.scores[f"{network.name}/{name}"] = float(evidence.mean())
            self._maps[f"{network.name}/{name}"] = place(evidence)
        if "masks" in outputs:
            for name, region in zip(network.masks, map(place, cv2.split(outputs["masks"])), strict=True):
                squashed = network.view == "picture"
                self._masks[f"{network.name}/{name}"] = region.with_square_cells() if squashed else region
        if self.keep_features and network.features:
            self.features[network.name] = outputs["features"].mean(axis=(0, 1))
        if self.keep_slopes:
            self.slopes |= score_slopes(network, outputs)
        self.stopwatch.lap("postprocess")

    def discard_scores(self, network: Network) -> None:
        """For a network that turned out to be looking at the wrong thing."""
        for name in network.score_names:
            self.scores.pop(name, None)

    def region(self, mask: str) -> Region | None:
        """A mask's logits, from the first of its networks that ran; None if none did, or it is empty."""
        region = self._masks.get(f"{self.source(mask)}/{mask}")
        return region if region and region.logits.max() > 0 else None

    def source(self, mask: str, *, measuring: bool = False) -> str | None:
        """The first of a mask's networks that ran. With `measuring`, only those with disc and cup count."""
        networks = next((one.networks for one in self.manifest.masks if one.name == mask), ())
        ran = (name for name in networks if f"{name}/{mask}" in self._masks)
        return next((name for name in ran if not measuring or self.manifest.network(name).measures_cup), None)

    def disc_circle(self) -> tuple[float, float, float]:
        """The centre and diameter of the disc that aims the crop and passes the gate; zeros if there is none.

        The manifest's first disc network with such a mask says, or else its first field network. So a
        network that is added to a bundle never moves the crop of those before it.
        """
        for view in ("disc", "field"):
            for network in self.manifest.networks:
                if network.view == view and (disc := self._masks.get(f"{network.name}/disc")):
                    return disc.strongest.circle() if disc.strongest else (0, 0, 0)
        return 0, 0, 0

    def disc_and_cup(self, network: str | None) -> tuple[Region | None, Region | None]:
        """As one network sees them. An eye has one disc, and its cup lies within it."""
        disc, cup = self._masks.get(f"{network}/disc"), self._masks.get(f"{network}/cup")
        if not disc:
            return None, cup and cup.strongest
        if not (disc.strongest and cup):
            return disc.strongest, None
        return disc.strongest, replace(cup, logits=np.minimum(cup.logits, disc.strongest.logits)).strongest

    def outlines(self, has_disc: bool) -> dict[str, Region | None]:
        """Every mask of the bundle."""
        outlines = {}
        for name in (mask.name for mask in self.manifest.masks):
            if name in ("disc", "cup"):
                outlines[name] = self.disc_and_cup(self.source(name))[name == "cup"] if has_disc else None
            else:
                outlines[name] = self.region(name)
        return outlines

    def activation(self, signal: Signal) -> Region | None:
        """The map of the first score in the signal's readout that has one."""
        readout = signal.readout(self.scores)
        return next(filter(None, map(self._maps.get, readout.weights)), None) if readout else None


def _within(maps: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """A network may keep a score's baseline in the black corners, where no evidence can lie."""
    seen = cv2.resize(inside, maps.shape[1::-1])[..., None] > 0
    return np.where(seen, maps, np.minimum(maps, maps.mean(axis=(0, 1))))


def _check(network: Network, outputs: Mapping[str, np.ndarray]) -> None:
    channels = {"scores": len(network.scores), "maps": len(network.scores), "masks": len(network.masks)}
    stated = [*channels.items(), *(("features", len(probe.weights)) for probe in network.probes.values())]
    for name, count in stated:
        if name in outputs and outputs[name].shape[-1] != count:
            raise BundleError(
                f"The network {network.name} gives {outputs[name].shape[-1]} {name}, but the bundle's "
                f"manifest lists {count}. Export the bundle again."
            )
    if "scores" in outputs and not np.isfinite(outputs["scores"]).all():
        raise BackendError(f"The network {network.name} gave no numbers. Run `fundus-edge doctor`.")


def score_slopes(network: Network, outputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """By "network/score", the score's gradient in its own kernel and, last, its bias.

    A score is its map's mean plus its peak, and a probe is a mean alone. Where a network does not show its
    features and maps, only the bias is known.
    """
    if not {"features", "maps"} <= outputs.keys():
        return {f"{network.name}/{name}": np.ones(1) for name in (*network.scores, *network.probes)}
    cells = outputs["features"].reshape(-1, outputs["features"].shape[-1])
    peaks = outputs["maps"].reshape(len(cells), -1).argmax(axis=0)
    mean = np.append(cells.mean(axis=0), 1)
    slopes = dict.fromkeys(network.probes, mean) | {
        name: mean + np.append(cells[peak], 1) for name, peak in zip(network.scores, peaks, strict=True)
    }
    return {f"{network.name}/{name}": slope for name, slope in slopes.items()}


def reference_logits(network: Network, session: Session, pixels: np.ndarray) -> np.ndarray:
    """What a test vector holds: the scores or, of a network that has none, each mask's mean and peak."""
    if network.scores:
        return session.run(pixels, ["scores"])["scores"]
    masks = np.clip(session.run(pixels, ["masks"])["masks"], -8, 8)
    return np.concatenate([masks.mean(axis=(0, 1)), np.quantile(masks, 0.999, axis=(0, 1))])
