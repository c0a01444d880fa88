"""Whether the frames of one sweep agree. A lens's reflections come and go between frames, and lesions stay.

The rule is a pure function of plain values. docs/cameras.md gives it in words, and
tests/cameras/sweep_cases.json as a table of cases for any other implementation to pass.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

COMPARED = 3  # good frames
# Signs of the disc or of the whole picture, which a speck of light does not imitate. Any other is small.
LARGE_FINDINGS = frozenset({"cataract", "glaucoma", "myopia", "retinal_detachment"})


@dataclass(frozen=True)
class Agreement:
    """What a sweep comes to.

    Attributes:
        frame: The place of the frame to keep. Its result is the sweep's, unless something is disputed.
        disputed: Findings that only some frames show. If there are any, the sweep is a retake.
    """

    frame: int
    disputed: tuple[str, ...] = ()


def judge_sweep(results: Sequence[Mapping[str, Any]]) -> Agreement:
    """Compare the first three good frames of a sweep. It clears an eye only if all of them do.

    Args:
        results: `Result.to_dict()` for one frame or more of one eye, the best picture first.

    Example:
        >>> judge_sweep([screener.screen(path).to_dict() for path in ("1.jpg", "2.jpg", "3.jpg")])
        Agreement(frame=1, disputed=('toxoplasmosis',))
    """
    good = [place for place, result in enumerate(results) if result["quality"]["gradable"]][:COMPARED]
    if not good:
        return Agreement(min(range(len(results)), key=lambda place: _poorness(results[place])))
    referring = [place for place in good if results[place]["decision"] == "refer"]
    if not referring:
        return Agreement(good[0])

    def holds(sign: str) -> bool:
        return sign in LARGE_FINDINGS or all(_shows(results[place], sign) for place in good)

    urgent = [place for place in referring if results[place]["urgency"] == "urgent"]
    if good[0] in urgent or any(map(holds, results[good[0]]["signs"])):
        return Agreement([*urgent, good[0]][0])
    # A frame with a finding is the one kept, so that screening it again later cannot clear the eye.
    disputed = dict.fromkeys(sign for place in referring for sign in results[place]["signs"])
    return Agreement([*urgent, *referring][0], tuple(disputed))


def _shows(result: Mapping[str, Any], finding: str) -> bool:
    return finding in result["findings"] and result["findings"][finding]["positive"]


def _poorness(result: Mapping[str, Any]) -> tuple[bool, bool, int]:
    """A retina with few defects comes first. Findings would lean the choice towards alarms or misses."""
    return result["decision"] == "error", not result["findings"], len(result["quality"]["defects"])
