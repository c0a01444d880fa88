"""`fundus_runtime.decision.decide`, as arithmetic on a row with one place for each signal.

tests/portable/test_decision.py holds the two together on random manifests and scores.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fundus_converters.portable.tensors import Tensor, concatenate, constant, first, maximum, minimum, where
from fundus_runtime import decision as runtime
from fundus_runtime.decision import ADVICE, DEFECTS, NAMED_SENSITIVITY
from fundus_runtime.levels import split_level
from fundus_runtime.manifest import Manifest, Signal

DECISIONS = ("retake", "no_referral", "refer")
URGENCIES = (None, "routine", "urgent")
EYES = (None, "left", "right")
# Found without a network's threshold, in the order in which the screener looks for them.
PIXEL_DEFECTS = ("no_field", "grey", "two_eyes", "too_small", "no_disc", "not_retina")
_STEPS = 10_000  # probabilities are rounded to four places before they meet a threshold


@dataclass(frozen=True)
class Verdict:
    outputs: dict[str, Tensor]
    positive_findings: Tensor  # a truth for each signal
    first_sign: Tensor  # likewise
    is_read: Tensor
    weighed: Tensor  # a truth for each of `readouts`: it is the one that its signal uses


def defect_names(manifest: Manifest) -> list[str]:
    return [*PIXEL_DEFECTS, *(signal.name for signal in manifest.signals if signal.role == "defect")]


def scale_names(manifest: Manifest) -> list[str]:
    return list(dict.fromkeys(filter(None, map(runtime._scale, manifest.signals))))


def sentences(manifest: Manifest) -> list[str]:
    """Every reason that a result may give."""
    words = [signal.words for signal in manifest.signals]
    return [
        *(f"Urgent: {name}" for name in words),
        *(f"Signs of {name}" for name in words),
        *(DEFECTS.get(name, name) for name in defect_names(manifest)),
        *ADVICE.values(),
        *(f"No signs found of: {name}" for name in words),
        runtime.NOTHING_FOUND,
        runtime.SYMPTOMS,
    ]


def decide(
    manifest: Manifest,
    scores: tuple[Sequence[str], Tensor, Tensor],
    defects: Mapping[str, Tensor],
    refusals: Mapping[str, Tensor],
) -> Verdict:
    """The decision table of docs/screening.md.

    Args:
        manifest: The signals.
        scores: Their names, their values, and a truth for each that says whether it is known.
        defects: Truths by PIXEL_DEFECTS, for those that stop a picture from being cleared.
        refusals: Likewise, for those that stop it from being read. Only the first that holds is reported.
    """
    signals = manifest.signals

    def each(test: Callable[[Signal], object]) -> np.ndarray:
        return np.array([bool(test(signal)) for signal in signals], float)

    def pairs(test: Callable[[Signal, Signal], object]) -> np.ndarray:
        return np.array([[bool(test(a, b)) for b in signals] for a in signals], float)

    def role(name: str) -> np.ndarray:
        return each(lambda signal: signal.role == name)

    refused = concatenate(refusals.values())
    steps, read, weighed = _probabilities(manifest, *scores)
    read = read * (1 - refused.max())
    # Half a step under the least rounded probability that reaches the threshold.
    bars = np.ceil(np.round([signal.threshold * _STEPS for signal in signals], 6)) - 0.5
    positive = read * (steps > bars)
    is_read = (read * role("retina")).max() * (1 - ((read - positive) * role("retina")).max())
    quality, read = read * (role("retina") + role("defect")), read * is_read

    findings = read * role("finding")
    found = findings * positive
    has_parent = found @ pairs(lambda a, b: b.of == a.name) + each(lambda signal: signal.of is None)
    details = read * role("detail") * has_parent
    grades, on_scale = _grades(manifest, read, positive)
    own_grade = grades @ on_scale
    levels = np.array([(split_level(signal.answers) or ("", 0))[1] for signal in signals])
    is_level = each(runtime._scale)
    holds = is_level * (own_grade >= levels) + (1 - is_level) * positive
    urgent = (found + details) * each(lambda signal: signal.urgent) * holds

    behind = pairs(lambda s, f: f.name in (s.name, s.of) or (runtime._scale(s) or 0) == runtime._scale(f))
    is_urgent, catch_all = minimum(urgent @ behind, 1), each(lambda signal: signal.catch_all)
    signs = found * (1 - catch_all * (found * (1 - catch_all)).max() * (1 - is_urgent))

    def by_pixels(truths: Mapping[str, Tensor]) -> Tensor:
        return concatenate(truths.get(name, np.zeros(1)) for name in PIXEL_DEFECTS)

    reasons = first(concatenate([refused, 1 - is_read])).columns()
    by_networks = np.eye(len(signals))[:, role("defect") > 0]
    flaws = concatenate(
        [
            by_pixels(dict(zip([*refusals, "not_retina"], reasons, strict=True)))
            + is_read * by_pixels(defects),
            (read * positive) @ by_networks,
        ]
    )
    refers, is_flawed = found.max(), flaws.max()
    cleared = (1 - refers) * (1 - is_flawed)
    is_dr = each(lambda signal: runtime._scale(signal) == "dr_grade")
    is_mild = ((abs(own_grade - 1) < 0.5) * is_dr).max() * (1 - is_flawed) * (1 - (found * is_dr).max())
    advice = concatenate({"mild_dr": is_mild}[code] for code in ADVICE)
    is_named = each(lambda signal: not signal.catch_all and (signal.sensitivity or 0) >= NAMED_SENSITIVITY)
    ruled_out = cleared * findings * is_named * (own_grade < 0.5)

    side = first(read * role("side"))
    eye = (side * (2 * positive + (1 - positive) * (_STEPS - steps > bars))).sum()

    # A list is in falling order of these keys, and then in the order of the names.
    sign_keys, urgent_keys = steps + 2 * _STEPS * is_urgent, constant(role("finding"))
    is_effect = np.isin(defect_names(manifest), runtime._EFFECTS)
    flaw_keys = concatenate([np.full(len(PIXEL_DEFECTS), 1.5 * _STEPS), steps @ by_networks])
    flaw_keys = flaw_keys + 2 * _STEPS * ~is_effect
    closing = concatenate([advice, ruled_out, cleared * (1 - ruled_out.max()), cleared])
    said = concatenate([urgent, signs, flaws, closing])
    said_keys = concatenate(
        [urgent_keys + 12 * _STEPS, sign_keys + 8 * _STEPS, flaw_keys + 4 * _STEPS, np.zeros(closing.shape)]
    )
    lists = {
        "findings": _listed(findings),
        "details": _listed(details * (1 - is_level)),
        "quality": _listed(quality),
        "signs": _listed(signs, sign_keys),
        "urgent": _listed(urgent, urgent_keys),
        "ruled_out": _listed(ruled_out),
        "defects": _listed(flaws, flaw_keys),
        "advice": _listed(advice),
        "reasons": _listed(said, said_keys),
    }
    codes = {"decision": 2 * refers + cleared, "urgency": refers * (1 + urgent.max()), "eye_seen": eye}
    shown = maximum(read, quality)
    rows = {**lists, "positive": positive * shown, "grades": grades}
    outputs = {
        **{name: code.astype(np.int32) for name, code in codes.items()},
        **{name: row.astype(np.int32).reshape(1, -1) for name, row in rows.items()},
        "probabilities": where(shown, steps / _STEPS, -1).reshape(1, -1),
    }
    return Verdict(outputs, found, abs(lists["signs"][0] - np.arange(len(signals))) < 0.5, is_read, weighed)


def _probabilities(
    manifest: Manifest, names: Sequence[str], values: Tensor, known: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Each signal's probability in steps, whether any of its readouts has all its scores, and which does."""
    readouts = [readout for signal in manifest.signals for readout in signal.readouts]
    owners = np.repeat(
        np.eye(len(manifest.signals)), [len(signal.readouts) for signal in manifest.signals], 0
    )
    weights = np.array([[readout.weights.get(name, 0) for readout in readouts] for name in names])
    needs = np.array([[name in readout.weights for readout in readouts] for name in names])
    # A float network may overflow. Then nothing is known, and so the picture is not read.
    known, values = known * (values * 0 + 1).apply("finite").min(), values.apply("finite")
    usable = (1 - known) @ needs < 0.5
    weighed = maximum(usable - usable @ np.triu(owners @ owners.T, 1), 0)
    logits = values @ weights + np.array([readout.bias for readout in readouts])
    steps = ((logits.apply("sigmoid") * weighed) @ owners * _STEPS).apply("round")
    return steps, weighed @ owners, weighed


def _grades(manifest: Manifest, read: Tensor, positive: Tensor) -> tuple[Tensor, np.ndarray]:
    """Each scale's grade, or -1, and which signals are each scale's levels."""
    scales, levels = scale_names(manifest), [split_level(signal.answers) for signal in manifest.signals]
    if not scales:
        return read[0] * 0 - 1, np.zeros((1, len(levels)))
    on_scale = np.array([[bool(level and level[0] == scale) for level in levels] for scale in scales], float)
    heights = on_scale * [level[1] if level else 0 for level in levels]
    # Of two signals for one level, the later one speaks.
    later = np.array([[bool(a and a == b) for b in levels] for a in levels]) * np.tri(len(levels), k=-1)
    holding = read * positive * (read @ later < 0.5) * on_scale
    grades = (holding * heights * np.array([signal.role == "finding" for signal in manifest.signals])).max()
    for _ in range(int(on_scale.sum(1).max())):
        grades = grades + (holding * (abs(grades + 1 - heights) < 0.5)).max()
    return where((read * on_scale).max(), grades, -1).reshape(-1), on_scale


def _listed(shown: Tensor, keys: Tensor | None = None) -> Tensor:
    """The indices of those that are shown, and then -1 to the end."""
    count = shown.shape[0]
    earlier = np.triu(np.ones((count, count)), 1)
    places = shown @ (earlier if keys is None else keys.reshape(-1, 1) - keys + earlier / 2 > 0)
    return (shown * np.arange(1, count + 1)) @ (abs(places.reshape(-1, 1) - np.arange(count)) < 0.5) - 1
