"""The constants that the app's JavaScript shares with Python, so that each is written once."""

from collections.abc import Mapping
from importlib import metadata
from typing import Any

from fundus_edge.app.runtime import PACKAGES
from fundus_edge.station import copies, fields
from fundus_edge.station.exchange.archive import FORMAT
from fundus_edge.station.exchange.labels import findings_to_review
from fundus_edge.station.filters import GROUPS
from fundus_edge.station.rows import MAX_PHOTOS
from fundus_edge.station.settings import MAX_UPLOAD, SWEEP_SECONDS
from fundus_runtime.bench.measurement import FORMAT_VERSION
from fundus_runtime.bundle import Bundle
from fundus_runtime.cameras.agreement import COMPARED, LARGE_FINDINGS
from fundus_runtime.cameras.sweep import DISAGREEMENT, DISAGREEMENT_WORDS
from fundus_runtime.patient import DOUBTS, EYES, SYMPTOM_URGENCY, TRIES


def app_settings(bundle: Bundle) -> Mapping[str, Any]:
    """`station` is what a station answers at /api/station."""
    reviewed = findings_to_review(bundle.manifest)
    libraries = {package.name: package.version for package in PACKAGES[:1]}
    return {
        "station": {
            "model": {"name": bundle.manifest.name, "checksum": bundle.checksum},
            "findings": reviewed,
            "camera": None,
            "tries": TRIES,
            "sweep_seconds": SWEEP_SECONDS,
        },
        "eyes": EYES,
        "doubts": list(DOUBTS),
        "symptom_urgency": SYMPTOM_URGENCY,
        "sweep": {
            "compared": COMPARED,
            "large_findings": sorted(LARGE_FINDINGS),
            "defect": DISAGREEMENT,
            "words": DISAGREEMENT_WORDS,
        },
        "copies": {
            "tolerance": copies.TOLERANCE,
            "same_detail": copies.SAME_DETAIL,
            "same_visit_seconds": copies.SAME_VISIT.total_seconds(),
        },
        "limits": {
            "patient_id": fields.MAX_PATIENT_ID,
            "age": fields.MAX_AGE,
            "photos": MAX_PHOTOS,
            "bytes": MAX_UPLOAD,
        },
        "no_details": fields.NO_DETAILS,
        "finding_of": {
            one.name: one.of for one in bundle.manifest.signals if one.of and one.name in reviewed
        },
        "groups": GROUPS,
        "zip_format": FORMAT,
        "bench": {
            "format": FORMAT_VERSION,
            "libraries": {"fundus-edge": metadata.version("fundus-edge")} | libraries,
        },
    }
