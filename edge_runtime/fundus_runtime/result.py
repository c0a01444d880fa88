"""What a screen returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from fundus_runtime.decision import NOTICE, Answer, Verdict
from fundus_runtime.disc import DiscMeasures
from fundus_runtime.regions import Region


@dataclass(frozen=True)
class Result(Verdict):
    """A verdict, and where on the photograph it comes from. It keeps no pixels.

    Attributes:
        decision: "refer", "no_referral", "retake", or "error" for a photograph that cannot be read.
        urgency: "urgent" or "routine" for a referral, and otherwise None.
        reasons: Why, in sentences.
        findings: By name, each finding's `probability`, `threshold` and whether it is `positive`.
        details: Likewise, for what describes a finding or is a level of a grade.
        quality: Likewise, for the gate's answers.
        defects: The codes of whatever makes the photograph unfit.
        signs: The positive findings to name, urgent ones first.
        ruled_out: The findings that a cleared patient may be told were not found.
        dr_grade: From 0 to 4, or None if the model gives no grade. `grades` has every scale.
        cup_disc_ratio: The vertical ratio, or None. `disc` also has the rim's widths.
        eye_seen: "left", "right", or None where the photograph does not show it.
        source: The path as given, or None for bytes and arrays.
        size: The upright photograph's width and height.
        field_circle: The x, y and radius of the retina in it.
        model: The bundle's name and checksum, and the backend.
        scores: The raw logits, by "network/score".
        timings: The milliseconds of each stage.
    """

    source: str | None = None  # the path as given; None for bytes and arrays
    size: tuple[int, int] = (0, 0)  # of the upright photograph: width, height
    inverted: bool = False
    field_circle: tuple[float, float, float] | None = None  # x, y, radius
    disc: DiscMeasures | None = None
    model: Mapping[str, str] = field(default_factory=dict)
    scores: Mapping[str, float] = field(default_factory=dict, repr=False)  # raw logits, "network/score"
    features: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False)
    slopes: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False)  # see `score_slopes`
    regions: Mapping[str, Region | None] = field(default_factory=dict, repr=False)
    # As `regions`, but also where a mask's finding is negative.
    outlines: Mapping[str, Region | None] = field(default_factory=dict, repr=False)
    pixel_defects: tuple[str, ...] = field(default=(), repr=False)  # those found without a threshold
    activations: Mapping[str, Region] = field(default_factory=dict, repr=False)
    timings: Mapping[str, float] = field(default_factory=dict, repr=False)  # milliseconds a stage

    @property
    def dr_grade(self) -> int | None:
        return self.grades.get("dr_grade")

    @property
    def cup_disc_ratio(self) -> float | None:
        return self.disc.cup_disc_ratio if self.disc else None

    def mask(self, name: str, scale: float = 1.0) -> np.ndarray:
        """A bool array in the upright photograph's pixels (times `scale`); all False if none was found."""
        if name not in self.regions:
            raise ValueError(f"This model has no mask {name!r}. It has: {', '.join(self.regions) or 'none'}.")
        size = self._scaled(scale)
        if (region := self.regions[name]) is None:
            return np.zeros(size[::-1], bool)
        return (region.enlarge(size, scale) > 0) & self._inside(scale)

    def activation_map(self, finding: str, scale: float = 1.0) -> np.ndarray:
        """Where the evidence for a finding lies, from 0 (the map's median or less) to 1 (its peak)."""
        if finding not in self.activations:
            known = ", ".join(self.activations) or "none"
            raise ValueError(f"This result has no activation map for {finding!r}. It has: {known}.")
        region = self.activations[finding]
        above = np.maximum(region.logits - np.median(region.logits), 0)
        heat = Region(above / max(float(above.max()), 1e-6), region.to_photograph)
        return heat.enlarge(self._scaled(scale), scale, outside=0) * self._inside(scale)

    def _scaled(self, scale: float) -> tuple[int, int]:
        return round(self.size[0] * scale), round(self.size[1] * scale)

    def _inside(self, scale: float) -> np.ndarray:
        inside = np.zeros(self._scaled(scale)[::-1], np.uint8)
        x, y, radius = (round(value * scale) for value in self.field_circle or (0, 0, 0))
        return cv2.circle(inside, (x, y), radius, (1,), cv2.FILLED).view(bool)

    def to_dict(self) -> dict[str, Any]:
        """Plain values: one line of `--format jsonl`."""
        sides = ("inferior", "superior", "nasal", "temporal")
        disc = self.disc
        return {
            "source": self.source,
            "decision": self.decision,
            "urgency": self.urgency,
            "reasons": list(self.reasons),
            "signs": list(self.signs),
            "urgent": list(self.urgent),
            "ruled_out": list(self.ruled_out),
            "advice": list(self.advice),
            "eye_seen": self.eye_seen,
            "findings": _answers(self.findings),
            "details": _answers(self.details),
            "dr_grade": self.dr_grade,
            "grades": dict(self.grades),
            "cup_disc_ratio": _rounded(self.cup_disc_ratio),
            "rim_widths": {side: _rounded(getattr(disc, side)) for side in sides} if disc else None,
            "follows_isnt": disc.follows_isnt if disc else None,
            "quality": {
                "gradable": None if self.decision == "error" else not self.defects,
                "defects": list(self.defects),
                "probabilities": {name: answer.probability for name, answer in self.quality.items()},
            },
            "model": dict(self.model),
            "notice": NOTICE,
        }


def _answers(answers: Mapping[str, Answer]) -> dict[str, dict[str, float | bool]]:
    return {
        name: {"probability": one.probability, "threshold": one.threshold, "positive": one.positive}
        for name, one in answers.items()
    }


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 3)
