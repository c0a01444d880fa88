"""One photograph's pass through a bundle's networks."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from fundus_runtime.backends import Session
from fundus_runtime.disc import cup_size
from fundus_runtime.errors import BackendError
from fundus_runtime.manifest import CUP_SIZE, Manifest, Network, Signal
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
        wanted = ["scores", "maps"]
        wanted += ["masks"] * bool(network.masks)
        wanted += ["features"] * bool(network.probes or self.keep_features or self.keep_slopes)
        outputs = self.sessions[network.name].run(pixels, wanted)
        self.stopwatch.lap(f"network:{network.name}")
        if not np.isfinite(outputs["scores"]).all():
            raise BackendError(f"The network {network.name} gave no numbers. Run `fundus-edge doctor`.")
        maps = Region.over(outputs["maps"], network.size, frame.to_photograph)
        for channel, (name, score) in enumerate(zip(network.scores, outputs["scores"].tolist(), strict=True)):
            self.scores[f"{network.name}/{name}"] = score
            self._maps[f"{network.name}/{name}"] = Region(maps.logits[..., channel], maps.to_photograph)
        for name, probe in network.probes.items():
            evidence = probe.evidence(outputs["features"])
            self.scores[f"{network.name}/{name}"] = float(evidence.mean())
            self._maps[f"{network.name}/{name}"] = Region(evidence, maps.to_photograph)
        if network.masks:
            masks = Region.over(outputs["masks"], network.size, frame.to_photograph)
            for name, logits in zip(network.masks, cv2.split(masks.logits), strict=True):
                self._masks[f"{network.name}/{name}"] = Region(logits, masks.to_photograph)
        if self.keep_features:
            self.features[network.name] = outputs["features"].mean(axis=(0, 1))
        if self.keep_slopes:
            self.slopes |= score_slopes(network, outputs)
        self.stopwatch.lap("postprocess")

    def discard_scores(self, network: Network) -> None:
        """For a network that turned out to be looking at the wrong thing."""
        for name in (*network.scores, *network.probes, CUP_SIZE):
            self.scores.pop(f"{network.name}/{name}", None)

    def measured(self, mask: str) -> Region | None:
        """A mask's logits, from the first of its networks that ran; None if none did."""
        networks = next((one.networks for one in self.manifest.masks if one.name == mask), ())
        return next(filter(None, (self._masks.get(f"{network}/{mask}") for network in networks)), None)

    def region(self, mask: str) -> Region | None:
        """As `measured`, but None too if the mask is empty."""
        region = self.measured(mask)
        return region if region and region.logits.max() > 0 else None

    def disc_and_cup(self) -> tuple[Region | None, Region | None]:
        """An eye has one disc, and its cup lies within it."""
        disc, cup = self.region("disc"), self.region("cup")
        disc = disc and disc.strongest
        if not (disc and cup):
            return disc, None
        return disc, replace(cup, logits=np.minimum(cup.logits, disc.logits)).strongest

    def outlines(self, disc: Region | None, cup: Region | None) -> dict[str, Region | None]:
        """Every mask of the bundle, with the disc and cup that were settled on."""
        settled = {"disc": disc, "cup": cup}
        names = (mask.name for mask in self.manifest.masks)
        return {name: settled[name] if name in settled else self.region(name) for name in names}

    def add_cup_size(self, ratio: float) -> None:
        for network in self.manifest.networks:
            if network.measures_cup and f"{network.name}/cup" in self._masks:
                self.scores[f"{network.name}/{CUP_SIZE}"] = cup_size(ratio)

    def activation(self, signal: Signal) -> Region:
        """The map of the first score that the signal's readout uses."""
        readout = signal.readout(self.scores)
        assert readout is not None
        return self._maps[next(iter(readout.weights))]


def score_slopes(network: Network, outputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """By "network/score", the score's gradient in its own kernel and, last, its bias.

    A score is its map's mean plus its peak, and a probe is a mean alone.
    """
    cells = outputs["features"].reshape(-1, outputs["features"].shape[-1])
    peaks = outputs["maps"].reshape(len(cells), -1).argmax(axis=0)
    mean = np.append(cells.mean(axis=0), 1)
    slopes = dict.fromkeys(network.probes, mean) | {
        name: mean + np.append(cells[peak], 1) for name, peak in zip(network.scores, peaks, strict=True)
    }
    return {f"{network.name}/{name}": slope for name, slope in slopes.items()}
