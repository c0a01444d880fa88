"""Screen the best frames of a sweep."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from time import sleep, strftime
from typing import NamedTuple

from fundus_runtime.cameras.agreement import COMPARED, judge_sweep
from fundus_runtime.cameras.camera import RETRY, Camera
from fundus_runtime.cameras.devices import video_frames
from fundus_runtime.cameras.frame import CameraFrame, extension_of
from fundus_runtime.cameras.guidance import GUIDE_SIDE, Guidance, guide
from fundus_runtime.cameras.sources import CameraSource, find_source
from fundus_runtime.disc import Eye
from fundus_runtime.errors import CameraError, PhotographError
from fundus_runtime.files import replacing
from fundus_runtime.result import Result
from fundus_runtime.screener import Screener
from fundus_runtime.view import Retouch

SHORTLIST = 12  # the most frames that are held in memory, and shown to the model
DISAGREEMENT = "frames_disagree"  # the defect of a sweep whose frames do not agree
DISAGREEMENT_WORDS = "Only some frames show a finding, as with a reflection: tilt the lens, and sweep again"


@dataclass(frozen=True)
class Capture:
    """What a sweep, or one file of a watched folder, came to.

    Attributes:
        result: The kept frame's result, turned into a retake if the frames disagree.
        photograph: The kept frame, exactly as it was screened.
        frames: How many frames it was chosen from.
        disputed: The findings that only some good frames showed.
    """

    result: Result
    photograph: bytes = field(repr=False)
    frames: int = 1
    disputed: tuple[str, ...] = ()

    def save(self, folder: Path) -> Path:
        """Write the photograph into `folder`, under a new name."""
        path = folder / f"{strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}{extension_of(self.photograph)}"
        with replacing(path) as file:
            file.write(self.photograph)
        return path


def screen_best(
    frames: Iterable[CameraFrame | None],
    screener: Screener,
    *,
    eye: Eye | None = None,
    inverted: bool = False,
    retouch: Retouch | None = None,
    on_guidance: Callable[[Guidance], None] = lambda guidance: None,
) -> Capture:
    """Screen a sweep's best frames until three are gradable, and compare those with `judge_sweep`.

    Args:
        frames: One eye's frames, in the order in which they were taken. Damaged ones are passed over.
        screener: The model.
        eye: Which eye it is.
        inverted: The lens shows the retina upside down.
        retouch: As in `Screener.screen`.
        on_guidance: Hears the advice for each frame as it comes.

    Raises:
        CameraError: No frame could be read.

    Example:
        >>> with Camera("/dev/video0") as camera:
        ...     print(screen_best(camera.sweep(5), Screener(), eye="right").result.decision)
    """
    shortlist, count = _shortlist(frames, on_guidance)
    waiting = iter(_spread(shortlist, count))
    tried: dict[_Scored, Capture] = {}
    while batch := list(islice(waiting, COMPARED - sum(not done.result.defects for done in tried.values()))):
        photographs = [scored.frame.encoded() for scored in batch]
        results = screener.screen_many(photographs, eye=eye, inverted=inverted, retouch=retouch)
        for scored, photograph, result in zip(batch, photographs, results, strict=True):
            if result.decision != "error":
                tried[scored] = Capture(result, photograph, count)
    if not tried:
        raise CameraError("The camera gave no frame that could be read. Check it, and try again.")
    ranked = [tried[scored] for scored in sorted(tried, reverse=True)]
    agreement = judge_sweep([taken.result.to_dict() for taken in ranked])
    kept = ranked[agreement.frame]
    if agreement.disputed:
        return replace(kept, result=_as_retake(kept.result), disputed=agreement.disputed)
    return kept


def _as_retake(result: Result) -> Result:
    return replace(
        result,
        decision="retake",
        reasons=(DISAGREEMENT_WORDS,),
        defects=(DISAGREEMENT,),
        urgency=None,
        urgent=(),
        signs=(),
        grades={},
        advice=(),
    )


class _Scored(NamedTuple):
    score: float
    place: int
    frame: CameraFrame


def _spread(shortlist: list[_Scored], count: int) -> list[_Scored]:
    """The best frame of each third of the sweep, then the next best: neighbours share their reflections."""
    parts: dict[int, list[_Scored]] = {}
    for scored in sorted(shortlist, reverse=True):
        parts.setdefault(scored.place * COMPARED // count, []).append(scored)
    return [scored for rank in zip_longest(*parts.values()) for scored in rank if scored]


def _shortlist(
    frames: Iterable[CameraFrame | None], on_guidance: Callable[[Guidance], None]
) -> tuple[list[_Scored], int]:
    """The best frame of each stretch of the sweep, and how many frames were scored.

    The top frames overall would be neighbours, which share a fault that only the model sees, such as aim.
    """
    stretches: list[_Scored] = []
    length, count = 1, 0
    for frame in filter(None, frames):
        with suppress(PhotographError):  # Wi-Fi damages a frame now and then
            guidance = guide(frame.pixels(GUIDE_SIDE))
            on_guidance(guidance)
            if count == SHORTLIST * length:
                stretches, length = list(map(max, stretches[::2], stretches[1::2])), 2 * length
            scored = _Scored(guidance.score, count, frame)
            stretches.append(max(stretches.pop(), scored) if count % length else scored)
            count += 1
    return stretches, count


def capture(
    source: str | int | os.PathLike[str] | CameraSource,
    screener: Screener,
    *,
    seconds: float = 5.0,
    patience: float = 10.0,
    eye: Eye | None = None,
    inverted: bool = False,
    on_guidance: Callable[[Guidance], None] = lambda guidance: None,
    on_change: Callable[[str | None], None] = lambda problem: None,
) -> Iterator[Capture]:
    """One capture from a sweep of `seconds` or from a whole video; from a folder, one a file, without end.

    Args:
        source: A camera's number, "picamera", a stream's address, a video file or a folder.
        screener: The model.
        seconds: A live sweep's length, from its first frame.
        patience: The seconds that a live camera has to give its first frame.
        eye: Which eye it is.
        inverted: The lens shows the retina upside down.
        on_guidance: Hears the advice for each frame as it comes.
        on_change: Hears the message when the camera is lost, and None when it is back.

    Example:
        >>> [taken] = capture("sweep.mp4", Screener())
    """
    source = find_source(source)
    best = partial(screen_best, screener=screener, eye=eye, inverted=inverted, on_guidance=on_guidance)
    if source.kind == "video":
        yield best(video_frames(Path(source.name)))
    elif source.kind == "live":
        with Camera(source, on_change) as camera:
            taken = best(camera.sweep(seconds, patience))
        yield taken
    else:
        for frame in _every_file(source, on_change):
            result = screener.try_screen(frame.encoded(), eye=eye, inverted=inverted)
            yield Capture(replace(result, source=frame.name), frame.encoded())


def _every_file(source: CameraSource, on_change: Callable[[str | None], None]) -> Iterator[CameraFrame]:
    lost = False
    while True:
        try:
            for frame in source.connect():
                if lost:
                    on_change(None)
                    lost = False
                if frame:
                    yield frame
        except CameraError as error:
            if not lost:
                on_change(str(error))
            lost = True
            sleep(RETRY)
