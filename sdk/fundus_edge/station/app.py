"""The station as an ASGI application."""

import logging
from collections.abc import Callable

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from fundus_edge.station.access import Sessions, station_token
from fundus_edge.station.database import Database
from fundus_edge.station.deleting import finish_deleting
from fundus_edge.station.errors import StationError
from fundus_edge.station.exchange.labels import findings_to_review
from fundus_edge.station.guard import Guard, refusal
from fundus_edge.station.outcome import Record
from fundus_edge.station.records import Records
from fundus_edge.station.routes.calls import Call, route
from fundus_edge.station.routes.camera import CameraRoutes
from fundus_edge.station.routes.exams import ExamRoutes
from fundus_edge.station.routes.exports import ExportRoutes
from fundus_edge.station.routes.pairing import PairingRoutes
from fundus_edge.station.routes.photos import PhotoRoutes
from fundus_edge.station.screening import Screening
from fundus_edge.station.settings import PAGE_FOLDER, SWEEP_SECONDS
from fundus_edge.station.turns import Turns
from fundus_runtime.cameras import Camera
from fundus_runtime.errors import CameraError, PhotographError
from fundus_runtime.patient import TRIES
from fundus_runtime.screener import Screener

log = logging.getLogger("fundus_edge.station")


def create_app(
    database: Database, screener: Screener, addresses: Callable[[], list[str]], camera: Camera | None = None
) -> ASGIApp:
    """`addresses` gives the URLs at which the station is reached, loopback last."""
    token, sessions, records = station_token(database), Sessions(database), Records(database)
    finish_deleting(database)
    database.keep_reserve()
    if unknown := database.unknown_folders():
        log.warning("The database has lost the exams of these folders of photos/: %s", " ".join(unknown[:20]))
    screening, turns = Screening(records, screener), Turns()

    def about(call: Call) -> Record:
        return {
            "model": {"name": screener.manifest.name, "checksum": screener.bundle.checksum},
            "findings": findings_to_review(screener.manifest),
            "camera": camera and camera.source.kind,
            "dust": screening.lenses.to_clean(),
            "lan": len(addresses()) > 1,
            "tries": TRIES,
            "sweep_seconds": SWEEP_SECONDS,
        }

    routes = [
        *CameraRoutes(screening, camera, turns).routes,
        *ExamRoutes(records, screener.manifest, turns).routes,
        *PhotoRoutes(screening).routes,
        *ExportRoutes(records).routes,
        *PairingRoutes(sessions, addresses).routes,
        route("GET", "/api/station", about),
        Route("/", lambda request: FileResponse(PAGE_FOLDER / "index.html")),
        Mount("/page", StaticFiles(directory=PAGE_FOLDER)),
    ]
    expected = StationError, PhotographError, CameraError, HTTPException, ClientDisconnect
    return Guard(
        Starlette(routes=routes, exception_handlers=dict.fromkeys(expected, _refuse)), token, sessions
    )


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail, "code": "bad_request"}, error.status_code, error.headers)
    if not isinstance(error, StationError):
        codes = {PhotographError: "unreadable", CameraError: "camera_lost"}
        code = next((code for kind, code in codes.items() if isinstance(error, kind)), "bad_request")
        error = StationError(code, str(error))
    if error.code in ("disk_full", "storage"):
        log.error("%s", error)
    return refusal(error)
