"""Photographs: uploading, correcting and viewing them."""

import mimetypes

from starlette.background import BackgroundTask
from starlette.responses import JSONResponse, Response

from fundus_edge.station.bodies import read_form
from fundus_edge.station.editing import Editor
from fundus_edge.station.errors import StationError
from fundus_edge.station.fields import as_choices, as_count, as_eye, as_flag, as_text
from fundus_edge.station.outcome import Record
from fundus_edge.station.pictures import MAX_SIDE
from fundus_edge.station.records import Records
from fundus_edge.station.routes.calls import Call, route
from fundus_edge.station.screening import OVERLAY_SIDE, Kept, Screening, Shot
from fundus_runtime.cameras import CameraFrame
from fundus_runtime.patient import DOUBTS
from fundus_runtime.photograph import open_photograph

_CONFIRMABLE = [doubt for doubt in DOUBTS if doubt != "same_photograph"]


class PhotoRoutes:
    def __init__(self, screening: Screening) -> None:
        self._screening = screening
        self._records = screening.records
        parts = "photo", "eye", "inverted", "frame", "camera"
        self.routes = [
            route("POST", "/api/exams/{id}/photos", self.upload, body=parts, read=read_form),
            route("PATCH", "/api/photos/{id}", self.change, body=["eye", "withdrawn", "confirm"]),
            route("DELETE", "/api/photos/{id}", self.withdraw),
            route("POST", "/api/photos/{id}/turn", self.turn, body=["inverted"]),
            route("GET", "/api/photos/{id}/original", self.original),
            route("GET", "/api/photos/{id}/picture", self.picture, query=["side"]),
            route("GET", "/api/photos/{id}/overlay", self.overlay, query=["side"]),
            route("POST", "/api/dust/cleaned", self.cleaned, body=["camera"]),
        ]

    def upload(self, call: Call) -> Response:
        if "photo" not in call.body:
            raise StationError("bad_request", "The request has no part named `photo`.")

        def text(name: str, default: bytes = b"") -> str:
            return call.body.get(name, default).decode(errors="replace")

        inverted, camera = (
            as_flag("inverted", text("inverted", b"false")),
            as_text("camera", text("camera"), 60),
        )
        shot = Shot(call.id, as_eye(text("eye")), inverted, camera, call.author)
        if "frame" not in call.body:
            return acknowledge(self._records, self._screening.add(shot, call.body["photo"]))
        burst = [call.body["photo"], *call.body["frame"]]
        for (
            content
        ) in burst:  # a sweep passes over a frame that it cannot read, but a sender should hear of it
            open_photograph(content)
        return acknowledge(self._records, self._screening.add_sweep(shot, map(CameraFrame, burst)))

    def change(self, call: Call) -> Response:
        given = call.body
        photo_id = Editor(self._records, call.author).change_photo(
            call.id,
            eye=as_eye(given["eye"]) if "eye" in given else None,
            withdrawn=as_flag("withdrawn", given["withdrawn"]) if "withdrawn" in given else None,
            confirm=as_choices("confirm", given.get("confirm", []), _CONFIRMABLE),
        )
        return acknowledge(self._records, Kept(photo_id))

    def withdraw(self, call: Call) -> Response:
        photo_id = Editor(self._records, call.author).change_photo(call.id, withdrawn=True)
        return acknowledge(self._records, Kept(photo_id))

    def turn(self, call: Call) -> Response:
        photo, inverted = self._records.photo(call.id), as_flag("inverted", call.body.get("inverted"))
        shot = Shot(photo["exam_id"], photo["eye"], inverted, author=call.author)
        return acknowledge(self._records, self._screening.add(shot, self._records.original(photo)))

    def original(self, call: Call) -> Response:
        photo = self._records.photo(call.id)
        kind = mimetypes.guess_type(photo["file"])[0] or "application/octet-stream"
        return Response(self._records.original(photo), media_type=kind)

    def picture(self, call: Call) -> Response:
        side = as_count("side", call.query.get("side", MAX_SIDE), MAX_SIDE) or 1
        return Response(self._screening.picture(self._records.photo(call.id), side), media_type="image/jpeg")

    def overlay(self, call: Call) -> Response:
        side = as_count("side", call.query.get("side", OVERLAY_SIDE), MAX_SIDE) or 1
        return Response(self._screening.overlay(self._records.photo(call.id), side), media_type="image/jpeg")

    def cleaned(self, call: Call) -> list[Record]:
        self._screening.lenses.cleaned(as_text("camera", call.body.get("camera"), 100))
        return self._screening.lenses.to_clean()


def acknowledge(records: Records, kept: Kept) -> Response:
    """The photograph, and under `exam` what has become of its exam."""
    exam = records.exam(records.photo(kept.photo_id)["exam_id"])
    [photo] = (one for one in exam.pop("photos") + exam.pop("withdrawn") if one["id"] == kept.photo_id)
    del exam["changes"]
    return JSONResponse(photo | {"exam": exam}, background=BackgroundTask(kept.afterwards))
