"""Exams as they leave the station."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial

from starlette.responses import JSONResponse, Response, StreamingResponse

from fundus_edge.station.exchange.archive import exams_zip
from fundus_edge.station.exchange.fhir import fhir_bundle
from fundus_edge.station.exchange.labels import labels_zip
from fundus_edge.station.exchange.table import as_zone, exams_csv
from fundus_edge.station.fields import as_flag
from fundus_edge.station.filters import FILTERS, condition
from fundus_edge.station.records import Records
from fundus_edge.station.routes.calls import Call, route


class ExportRoutes:
    def __init__(self, records: Records) -> None:
        self._records = records
        self.routes = [
            *(
                route("GET", f"/api/{name}", partial(self.export, name), query=(*FILTERS, "zone"))
                for name in ("export.csv", "export.zip", "labels.zip")
            ),
            route("GET", "/api/exams/{id}/fhir", self.fhir, query=["photos"]),
        ]

    def export(self, name: str, call: Call) -> Response:
        only = dict(call.query)
        zone = as_zone(only.pop("zone", ""))
        condition(only)  # once the stream has begun, it is too late to refuse
        streams: dict[str, Iterator[bytes]] = {
            "export.csv": exams_csv(self._records, only, zone),
            "export.zip": exams_zip(self._records, only, zone),
            "labels.zip": labels_zip(self._records, only),
        }
        stem, suffix = name.replace("export", "exams").split(".")
        headers = {
            "Content-Disposition": f'attachment; filename="{stem}-{datetime.now(zone).date()}.{suffix}"'
        }
        kind = "text/csv" if suffix == "csv" else "application/zip"
        return StreamingResponse(streams[name], headers=headers, media_type=kind)

    def fhir(self, call: Call) -> Response:
        embed = as_flag("photos", call.query.get("photos", False))
        bundle = fhir_bundle(self._records, call.id, None if embed else str(call.request.base_url))
        return JSONResponse(bundle, media_type="application/fhir+json")
