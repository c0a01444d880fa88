"""How often each real photograph is shown, so that no camera predicts a label."""

from collections import defaultdict
from collections.abc import Sequence

from fundus_runtime.data.case import Case
from fundus_training.recipes.builtin.labels import MILD, PROLIFERATIVE, REFERABLE, SEVERE, is_unfit
from fundus_training.samplers import Sampler

# How often an ODIR eye is shown, against a normal one: most for signs that are both rare and hard to learn.
_ODIR_NEEDS = {
    "amd": 2.5,
    "glaucoma": 2,
    "hypertensive_retinopathy": 2,
    "other_abnormality": 1.4,
    "myopia": 1,
}
_ODIR_NEEDS |= {
    "cataract": 1.4,
    MILD: 0.9,
    REFERABLE: 1.6,
    PROLIFERATIVE: 4,
    "vascular_occlusion": 4,
    "wet_amd": 4,
}
_GRADE_NEEDS = {MILD: 1.5, SEVERE: 1.8, PROLIFERATIVE: 2.5}
_REFERABLE_SHARE = 0.38
_LOPSIDED = 0.12  # the weight left to a camera's photographs beyond what its rarer class can balance


def by_need(cases: Sequence[Case]) -> Sampler[Case]:
    return Sampler(cases, [_need(case, _ODIR_NEEDS) for case in cases])


def within_cameras(cases: Sequence[Case]) -> Sampler[Case]:
    """Every camera shows about the same share of referable retinopathy, as far as it has both kinds."""
    cameras: dict[str | None, dict[bool, float]] = defaultdict(lambda: {True: 0.0, False: 0.0})
    for case in cases:
        cameras[case.camera][_is_referable(case)] += _need(case, _GRADE_NEEDS)
    shares = {True: _REFERABLE_SHARE, False: 1 - _REFERABLE_SHARE}
    weights = []
    for case in cases:
        counts, referable = cameras[case.camera], _is_referable(case)
        balanced = min(counts[kind] / share for kind, share in shares.items())
        weight = max(_LOPSIDED, balanced * shares[referable] / counts[referable])
        weights.append(weight * _need(case, _GRADE_NEEDS) * (0.6 if is_unfit(case) else 1))
    return Sampler(cases, weights)


def _is_referable(case: Case) -> bool:
    return case.normal is False


def _need(case: Case, needs: dict[str, float]) -> float:
    return max((need for name, need in needs.items() if case.labels.get(name)), default=1)
