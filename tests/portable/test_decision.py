"""The graph's decision is the SDK's, whatever a manifest says."""

import numpy as np
import pytest
from portable.pictures import FORMATS, runner

from fundus_converters.portable import decision
from fundus_converters.portable.graphs import describe
from fundus_converters.portable.host import read_answer
from fundus_converters.portable.tensors import constant, picture_input
from fundus_runtime.bundle import Bundle, load_bundle
from fundus_runtime.decision import decide, no_retina
from fundus_runtime.manifest import Manifest, Network, Readout, Signal

SIDE = 12  # of a picture whose bytes stand for scores, and for whether each is known
FINDINGS = ("scar", "other", "glaucoma", "myopia")


def random_manifest(rng):
    scores = tuple(f"s{number}" for number in range(20))

    def signal(name, role, **options):
        readouts = tuple(
            Readout({f"net/{score}": rng.normal(1) for score in rng.choice(scores, 2)}, rng.normal())
            for _ in range(rng.integers(1, 4))
        )
        threshold = {"retina": 0.002, "defect": 0.99}.get(role, rng.choice([0.6, 0.9, 0.97, 0.9731]))
        sensitivity = rng.choice([None, 0.5, 0.9])
        urgent = bool(rng.random() < 0.4)
        return Signal(name, role, readouts, threshold, urgent=urgent, sensitivity=sensitivity, **options)

    signals = [
        *(signal(name, "retina") for name in ("retina", "whole")[: rng.integers(1, 3)]),
        *(signal(name, "defect") for name in ("unclear", "glare", "poor_quality", "own_defect")),
        *(signal(name, "finding", catch_all=bool(rng.random() < 0.3)) for name in FINDINGS),
        *(signal(f"detail{number}", "detail", of=rng.choice([None, *FINDINGS])) for number in range(3)),
        *(signal(f"side{number}", "side") for number in range(rng.integers(3))),
    ]
    for scale in ("dr_grade", "haze")[: rng.integers(3)]:
        for number, level in enumerate(rng.choice([1, 1, 2, 3, 4], 5)):
            role = "finding" if rng.random() < 0.3 else "detail"
            signals.append(signal(f"{scale}{number}", role, label=f"{scale}>={level}"))
    order = rng.permutation(len(signals))
    return Manifest("random", (Network("net", "field", 64, scores),), tuple(signals[i] for i in order))


@pytest.mark.parametrize("seed", range(12))
def test_any_manifest_and_scores_get_the_sdks_verdict(seed):
    rng = np.random.default_rng(seed)
    manifest = random_manifest(rng) if seed > 1 else load_bundle().manifest
    names = [name for network in manifest.networks for name in network.score_names]
    count, values = len(names), picture_input(SIDE).reshape(-1).astype(np.float32)
    scores = names, (values[:count] - 128) / 16, values[count : 2 * count]
    defects, refusals = {"too_small": values[-1], "no_disc": values[-2]}, {"grey": values[-3]}
    verdict = decision.decide(manifest, scores, defects, {"no_field": constant([0]), **refusals})
    run = runner(verdict.outputs, FORMATS[seed % 2])
    words, decisions = describe(Bundle(manifest, {})), set()
    is_gate = np.array(["retina" in name or "vessels" in name for name in names])
    for _ in range(150):
        picture = np.zeros(SIDE * SIDE * 3, np.uint8)
        centre = rng.choice([110, 128]) if seed > 1 else np.where(is_gate, 200, rng.choice([30, 80]))
        picture[:count] = rng.normal(centre, rng.choice([10, 30]), count).clip(0, 255)
        picture[count : 2 * count] = rng.random(count) < rng.choice([0.8, 1])
        picture[-3:] = rng.random(3) < 0.07
        known = {name: (int(picture[i]) - 128) / 16 for i, name in enumerate(names) if picture[count + i]}
        pixel_defects = [name for name, holds in zip(defects, picture[::-1], strict=False) if holds]
        expected = no_retina("grey") if picture[-3] else decide(manifest, known, pixel_defects)
        outputs = run(picture.reshape(SIDE, SIDE, 3))
        answer = read_answer({name: rows[0] for name, rows in outputs.items()}, words)

        same = (
            "decision",
            "urgency",
            "eye_seen",
            "signs",
            "urgent",
            "ruled_out",
            "defects",
            "advice",
            "grades",
        )
        assert {name: answer[name] for name in same} == {name: getattr(expected, name) for name in same}
        for group in ("findings", "details", "quality"):
            wanted = {name: one.probability for name, one in getattr(expected, group).items()}
            given = {name: answer["probabilities"][name] for name in answer[group]}
            assert given == pytest.approx(wanted, abs=1.1e-4)
        assert joined(answer["reasons"]) == expected.reasons
        decisions.add(expected.decision)
    assert len(decisions) > 1


def joined(reasons):
    """The SDK names all that it ruled out in one sentence, and a graph gives each its own."""
    opening = "No signs found of: "
    named = [reason.removeprefix(opening) for reason in reasons if reason.startswith(opening)]
    whole = [opening + ", ".join(named) if reason.startswith(opening) else reason for reason in reasons]
    return tuple(
        reason for i, reason in enumerate(whole) if not (reason.startswith(opening) and reason in whole[:i])
    )


def test_scores_that_are_no_numbers_clear_nobody():
    manifest = load_bundle().manifest
    names = [name for network in manifest.networks for name in network.score_names]
    zero = picture_input(2).reshape(-1).astype(np.float32)[0]
    healthy = np.array(
        [9 if "retina" in name.split("/")[1].split("_") or "vessels" in name else -9 for name in names]
    )
    for kind in FORMATS:
        scores = names, healthy + zero / zero * np.eye(len(names))[-1], zero * 0 + np.ones(len(names))
        verdict = decision.decide(manifest, scores, {}, {"no_field": constant([0])})
        run = runner({"decision": verdict.outputs["decision"]}, kind)
        assert run(np.ones((2, 2, 3), np.uint8))["decision"] != 0
        assert run(np.zeros((2, 2, 3), np.uint8))["decision"] == 0
