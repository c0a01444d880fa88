"""Whether a photograph was seen before, and whether it may be another patient's."""

import re
from datetime import datetime, timedelta
from typing import NamedTuple

import cv2
import numpy as np

from fundus_edge.station.database import Database
from fundus_edge.station.fields import searchable
from fundus_edge.station.outcome import Record

_CELLS, _FINE = 16, 128
TOLERANCE = 4  # grey levels: saving a photograph again, even smaller, moved no cell further
SAME_DETAIL = 300  # of the 1,024 bits. About half differ between two eyes.
SAME_VISIT = timedelta(hours=24)
_NOBODY = re.compile(r"0*|anon.*|unknown|none|na|null")  # what anonymisers write into every file


class Thumbnail(NamedTuple):
    """What a picture keeps through new metadata, compression and scaling.

    `content` holds its green in 16 × 16 cells, and then a bit for each of 1,024 places that is darker than
    its surroundings. Among many thousands, two healthy eyes from one camera could agree in the cells alone.
    """

    shade: float  # the mean of the cells; it and `middle` are indexed
    middle: int
    content: bytes

    @classmethod
    def of(cls, pixels: np.ndarray, inverted: bool = False) -> "Thumbnail":
        green = cv2.extractChannel(pixels, 1).astype(np.float32)
        fine = cv2.resize(green, (_FINE, _FINE), interpolation=cv2.INTER_AREA)
        fine = cv2.flip(fine, -1) if inverted else fine
        cells = cv2.resize(fine, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA).round().astype(np.uint8)
        central = slice(_FINE // 4, 3 * _FINE // 4, 2)
        darker = (cv2.blur(fine, (7, 7)) - cv2.GaussianBlur(fine, (3, 3), 0))[central, central] > 0.01
        content = cells.tobytes() + np.packbits(darker).tobytes()
        return cls(float(cells.mean()), int(cells[_CELLS // 2, _CELLS // 2]), content)


def picture_of(database: Database, sha256: str, thumbnail: Thumbnail) -> str:
    """A name that all copies of a photograph share: the digest of the first that came."""
    if same_bytes := database.rows("SELECT picture FROM photos WHERE picture = ? LIMIT 1", (sha256,)):
        return same_bytes[0]["picture"]
    near = database.rows(
        "SELECT picture, thumbnail FROM photos"
        " WHERE shade BETWEEN ?1 - 1.5 AND ?1 + 1.5 AND abs(middle - ?2) <= ?3",
        (thumbnail.shade, thumbnail.middle, TOLERANCE),
    )
    own, cells = np.frombuffer(thumbnail.content, np.uint8), _CELLS**2
    others = np.frombuffer(b"".join(row["thumbnail"] for row in near), np.uint8).reshape(-1, len(own))
    alike = np.abs(others[:, :cells].astype(np.int16) - own[:cells]).max(axis=1) <= TOLERANCE
    alike[alike] = np.unpackbits(others[alike, cells:] ^ own[cells:], axis=1).sum(axis=1) < SAME_DETAIL
    return near[alike.argmax()]["picture"] if alike.any() else sha256


def copies_elsewhere(database: Database, exam: Record, picture: str) -> list[Record]:
    """This picture in other exams, oldest first. Each has its `doubt`, unless it is of the same visit."""
    copies = database.rows(
        "SELECT photos.id, exam, patient_id, exams.created FROM photos JOIN exams ON exams.id = exam"
        " WHERE picture = ? AND exam != ? AND NOT withdrawn AND photos.decision != 'retake'"
        " ORDER BY photos.number",
        (picture, exam["id"]),
    )
    for copy in copies:
        apart = abs(datetime.fromisoformat(copy["created"]) - datetime.fromisoformat(exam["created"]))
        is_theirs = copy["patient_id"] == exam["patient_id"]
        copy["doubt"] = "other_patient" if not is_theirs else "earlier_visit" if apart > SAME_VISIT else None
    return copies


def names_another(patient_in_file: str | None, patient_id: str) -> bool:
    """Cameras drop the spaces, dashes and leading zeros of an id, or add some."""
    theirs, ours = (re.sub(r"[\W_]+", "", searchable(text)) for text in (patient_in_file or "", patient_id))
    return not _NOBODY.fullmatch(theirs) and theirs.lstrip("0") != ours.lstrip("0")
