"""What the station refuses, and why."""

from fundus_runtime.errors import FundusError

# The page translates these codes.
_STATUS = {
    "bad_request": 400,
    "bad_patient_id": 400,
    "bad_age": 400,
    "cannot_clear": 400,
    "not_paired": 401,
    "bad_code": 401,
    "other_site": 403,
    "not_found": 404,
    "no_camera": 404,
    "camera_busy": 409,
    "photograph_changed": 409,
    "exam_changed": 409,
    "too_many_photos": 409,
    "too_large": 413,
    "unreadable": 422,
    "storage": 500,
    "camera_lost": 503,
    "disk_full": 507,
}


class StationError(FundusError):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.status = _STATUS[code]
