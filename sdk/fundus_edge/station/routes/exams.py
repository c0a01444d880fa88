"""Exams: starting, finding, correcting, reviewing and deleting them."""

from starlette.responses import JSONResponse, Response

from fundus_edge.station.deleting import delete_exam, delete_patient
from fundus_edge.station.editing import Editor
from fundus_edge.station.exchange.labels import findings_to_review, with_details_in_place
from fundus_edge.station.fields import EXAM_FIELDS, REVIEW_FIELDS, as_count, as_review
from fundus_edge.station.filters import FILTERS
from fundus_edge.station.outcome import Record
from fundus_edge.station.records import PAGE, Records
from fundus_edge.station.routes.calls import Call, route
from fundus_edge.station.turns import Turns
from fundus_runtime.manifest import Manifest


class ExamRoutes:
    def __init__(self, records: Records, manifest: Manifest, turns: Turns) -> None:
        self._records = records
        self._manifest = manifest
        self._turns = turns
        self.routes = [
            route("POST", "/api/exams", self.start, body=EXAM_FIELDS),
            route("GET", "/api/exams", self.find, query=(*FILTERS, "before", "limit")),
            route("GET", "/api/counts", lambda call: records.counts(call.query), query=FILTERS),
            route("GET", "/api/exams/{id}", lambda call: records.exam(call.id)),
            route("PATCH", "/api/exams/{id}", self.change, body=EXAM_FIELDS),
            route("DELETE", "/api/exams/{id}", self.delete),
            route("PUT", "/api/exams/{id}/review", self.review, body=REVIEW_FIELDS),
            route("DELETE", "/api/exams/{id}/review", lambda call: self._editor(call).review(call.id, None)),
            route("GET", "/api/patients", self.visits, query=["patient_id"]),
            route("DELETE", "/api/patients", self.delete_patient, query=["patient_id", "exams"]),
            route("GET", "/api/deletions", lambda call: records.deletions()),
        ]

    def start(self, call: Call) -> Record:
        exam = self._editor(call).start_exam(call.body)
        self._turns.began(exam["id"])
        return exam

    def find(self, call: Call) -> Response:
        only = dict(call.query)
        before = as_count("before", only.pop("before")) if "before" in only else None
        limit = as_count("limit", only.pop("limit", PAGE), PAGE)
        exams = self._records.exams(before=before, limit=limit, only=only)
        response = JSONResponse(exams)
        if exams and len(exams) == limit:
            following = call.request.url.include_query_params(before=exams[-1]["number"])
            response.headers["Link"] = f'<{following}>; rel="next"'
        return response

    def change(self, call: Call) -> Record:
        return self._editor(call).change_exam(call.id, call.body)

    def review(self, call: Call) -> Record:
        verdict = as_review(call.body, findings_to_review(self._manifest))
        return self._editor(call).review(call.id, with_details_in_place(verdict, self._manifest))

    def visits(self, call: Call) -> list[Record]:
        return self._records.visits(call.query.get("patient_id"))

    def delete(self, call: Call) -> Record:
        delete_exam(self._records, call.id, call.author)
        return {"deleted_exams": 1}

    def delete_patient(self, call: Call) -> Record:
        expected = as_count("exams", call.query["exams"]) if "exams" in call.query else None
        return {
            "deleted_exams": delete_patient(
                self._records, call.query.get("patient_id"), call.author, expected
            )
        }

    def _editor(self, call: Call) -> Editor:
        return Editor(self._records, call.author)
