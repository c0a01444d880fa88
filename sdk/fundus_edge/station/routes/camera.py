"""Live guidance for a phone's camera, and the station's own camera."""

import base64
import threading
from dataclasses import asdict

import cv2
from starlette.requests import Request
from starlette.responses import Response

from fundus_edge.station.bodies import read_bytes
from fundus_edge.station.errors import StationError
from fundus_edge.station.fields import as_count, as_eye, as_flag
from fundus_edge.station.outcome import Record
from fundus_edge.station.routes.calls import Call, route
from fundus_edge.station.routes.photos import acknowledge
from fundus_edge.station.screening import Kept, Screening, Shot
from fundus_edge.station.settings import SWEEP_SECONDS
from fundus_edge.station.turns import Turns
from fundus_runtime.cameras import Camera, CameraFrame, guide
from fundus_runtime.cameras.guidance import GUIDE_SIDE
from fundus_runtime.errors import PhotographError
from fundus_runtime.overlay import encode_jpeg
from fundus_runtime.photograph import Eye

MAX_PREVIEW = 2 << 20
_WAIT = 1.0  # seconds that a preview waits for a new frame


class CameraRoutes:
    def __init__(self, screening: Screening, camera: Camera | None, turns: Turns) -> None:
        self._screening = screening
        self._camera = camera
        self._turns = turns
        self._in_use = threading.Lock()
        self._last_filed: tuple[CameraFrame, str, Eye] | None = None  # a dropped file, its exam and its eye
        self.routes = [
            route("POST", "/api/guidance", self.guidance, body=["frame"], read=_read_frame),
            route("GET", "/api/exams/{id}/camera", self.preview, query=["after"]),
            route("POST", "/api/exams/{id}/camera", self.capture, body=["eye", "inverted", "frame"]),
        ]

    def guidance(self, call: Call) -> Record:
        return asdict(guide(call.body["frame"].pixels(GUIDE_SIDE)))

    def preview(self, call: Call) -> Record:
        frame = self._offered(call.id, as_count("after", call.query.get("after", 0)), _WAIT)
        if frame is None:
            if problem := self._attached().problem:
                raise StationError("camera_lost", problem)
            return {"frame": None, "image": None}
        try:
            pixels = frame.pixels(GUIDE_SIDE)
        except PhotographError:
            return {"frame": _number(frame), "image": None}
        scale = min(1, GUIDE_SIDE / min(pixels.shape[:2]))
        image = base64.b64encode(encode_jpeg(cv2.resize(pixels, None, fx=scale, fy=scale))).decode()
        return {"frame": _number(frame), "image": f"data:image/jpeg;base64,{image}"} | asdict(guide(pixels))

    def capture(self, call: Call) -> Response:
        eye, inverted = as_eye(call.body.get("eye")), as_flag("inverted", call.body.get("inverted", False))
        shot, camera = Shot(call.id, eye, inverted, author=call.author), self._attached()
        if not self._in_use.acquire(blocking=False):
            raise StationError("camera_busy", "Someone else is using the station's camera. Try again.")
        try:
            if camera.source.kind == "folder":
                kept = self._file(shot, as_count("frame", call.body.get("frame")))
            else:
                kept = self._screening.add_sweep(shot, camera.sweep(SWEEP_SECONDS))
        finally:
            self._in_use.release()
        return acknowledge(self._screening.records, kept)

    def _file(self, shot: Shot, number: int) -> Kept:
        """A dropped file says nothing of whose eye it shows, so only the one that was previewed is taken."""
        last = self._last_filed
        is_retry = last and (_number(last[0]), *last[1:]) == (number, shot.exam_id, shot.eye)
        frame = last[0] if last and is_retry else self._offered(shot.exam_id, 0, 0)
        if frame is None or _number(frame) != number:
            raise StationError("photograph_changed", "That is no longer the newest photograph. Look again.")
        kept = self._screening.add(shot, frame.encoded())
        self._last_filed = frame, shot.exam_id, shot.eye
        return kept

    def _offered(self, exam_id: str, after: int, timeout: float) -> CameraFrame | None:
        """The newest frame, unless it came before the exam's turn or has been filed: it may be another's."""
        self._screening.records.heading(exam_id)
        filed = self._last_filed[0].arrived if self._last_filed else 0
        return self._attached().newest(max((after + 1) / 1000, self._turns.began(exam_id), filed), timeout)

    def _attached(self) -> Camera:
        if self._camera is None:
            raise StationError("no_camera", "The station has no camera. Start it with --camera.")
        return self._camera


def _number(frame: CameraFrame) -> int:
    return int(frame.arrived * 1000)


async def _read_frame(request: Request) -> Record:
    return {"frame": CameraFrame(await read_bytes(request, MAX_PREVIEW))}
