"""Screen an exam's photograph, keep it, and show it again."""

import hashlib
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

from fundus_edge.station.copies import Thumbnail
from fundus_edge.station.editing import Editor
from fundus_edge.station.errors import StationError
from fundus_edge.station.lenses import Lenses, camera_of
from fundus_edge.station.marks import draw_marks, marks_of
from fundus_edge.station.outcome import Record
from fundus_edge.station.pictures import MAX_SIDE, upright
from fundus_edge.station.records import Records
from fundus_edge.station.rows import Screened
from fundus_runtime.cameras import CameraFrame, screen_best
from fundus_runtime.cameras.sweep import DISAGREEMENT
from fundus_runtime.overlay import encode_jpeg
from fundus_runtime.photograph import Eye, open_photograph
from fundus_runtime.result import Result
from fundus_runtime.screener import Screener, usable_cores
from fundus_runtime.spots import SIDE
from fundus_runtime.view import View, load_view

OVERLAY_SIDE = 900


@dataclass(frozen=True)
class Shot:
    """Whose eye a photograph is meant to show, and how it was taken."""

    exam_id: str
    eye: Eye
    inverted: bool = False
    camera: str = ""
    author: str | None = None


@dataclass(frozen=True)
class Kept:
    photo_id: str
    afterwards: Callable[[], None] = lambda: None  # work for which nobody need wait


class Screening:
    def __init__(self, records: Records, screener: Screener) -> None:
        self.records = records
        self.screener = screener
        self.lenses = Lenses(records.database)
        # More screens at once would finish no sooner, and each takes its own copy of the networks.
        self._cores = threading.Semaphore(min(4, usable_cores()))

    def add(self, shot: Shot, content: bytes) -> Kept:
        """A retry keeps its first result. The same file the other way up is screened again."""
        self.records.heading(shot.exam_id)
        known = self.records.known_photo(shot.exam_id, shot.eye, hashlib.sha256(content).hexdigest())
        if known and known["inverted"] == shot.inverted:
            if known["withdrawn"]:
                Editor(self.records, shot.author).change_photo(known["id"], withdrawn=False)
            return Kept(known["id"])
        if known and DISAGREEMENT in known["quality"]["defects"]:  # alone, this frame might clear the eye
            raise StationError("bad_request", "The frames of this sweep disagreed. Sweep again.")
        views = []

        def retouch(view: View) -> View:
            views.append(view)
            return self._without_dust(shot, view)

        with self._cores:
            result = self.screener.screen(content, eye=shot.eye, inverted=shot.inverted, retouch=retouch)
        return self._keep(shot, content, result, views[0])

    def add_sweep(self, shot: Shot, frames: Iterable[CameraFrame]) -> Kept:
        """Keep the best of several frames, with what they agree on."""
        self.records.heading(shot.exam_id)
        best = screen_best(
            frames,
            self.screener,
            eye=shot.eye,
            inverted=shot.inverted,
            retouch=lambda view: self._without_dust(shot, view),
        )
        return self._keep(
            shot, best.photograph, best.result, load_view(best.photograph, SIDE, inverted=shot.inverted)
        )

    def picture(self, photo: Record, side: int = MAX_SIDE) -> bytes:
        """An upright JPEG that any browser shows, with at most `side` pixels a side."""
        content = self.records.original(photo)
        fits = max(open_photograph(content).size) <= side
        if fits and photo["file"].endswith(".jpg") and not photo["inverted"]:
            return content
        with self._cores:
            return encode_jpeg(upright(content, photo["inverted"], side))

    def overlay(self, photo: Record, side: int = OVERLAY_SIDE) -> bytes:
        """The picture with its marks. A photograph of version 1 has none stored, but may have an overlay."""
        content, marks = self.records.original(photo), photo.get("marks")
        with self._cores:
            if marks is None:
                with suppress(FileNotFoundError):
                    return self.records.overlay_path(photo).read_bytes()
                if photo["model"]["checksum"] != self.screener.bundle.checksum:
                    raise StationError(
                        "not_found", "This overlay needs the model that screened the photograph."
                    )
                marks = marks_of(self.screener.screen(content, eye=photo["eye"], inverted=photo["inverted"]))
            picture = upright(content, photo["inverted"], side)
            return encode_jpeg(draw_marks(picture, marks, open_photograph(content).size))

    def _without_dust(self, shot: Shot, view: View) -> View:
        dust = self.lenses.dust(camera_of(shot.camera, view, shot.inverted))
        return dust.remove(view) if dust else view

    def _keep(self, shot: Shot, content: bytes, result: Result, view: View) -> Kept:
        camera = camera_of(shot.camera, view, shot.inverted)
        dust = self.lenses.dust(camera)
        named = {*result.findings, *result.urgent}
        # With the model's own words and marks, the page can show the result after the model is replaced.
        stored = result.to_dict() | {
            "inverted": result.inverted,
            "size": result.size,
            "marks": marks_of(result, dust and dust.seen_in(view)),
            "titles": {
                signal.name: signal.words for signal in self.screener.manifest.signals if signal.name in named
            },
        }
        del stored["source"]
        screened = Screened(content, stored, Thumbnail.of(view.pixels, shot.inverted), view.eye)
        photo_id = Editor(self.records, shot.author).add_photo(shot.exam_id, shot.eye, screened)

        def look_for_dust() -> None:
            if result.findings:
                with suppress(StationError), self._cores:  # a full disk has its own message
                    self.lenses.learn(camera, photo_id, view)

        return Kept(photo_id, look_for_dust)
