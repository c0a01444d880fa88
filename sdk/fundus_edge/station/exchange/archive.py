"""The zip that holds exams whole. `importing` reads it, and docs/station-api.md describes it."""

from collections.abc import Iterator
from datetime import tzinfo

from fundus_edge.station.database import packed
from fundus_edge.station.errors import StationError
from fundus_edge.station.exchange.table import exams_csv
from fundus_edge.station.exchange.zips import Member, zipped
from fundus_edge.station.filters import Filter
from fundus_edge.station.records import Records

FORMAT = 1


def exams_zip(records: Records, only: Filter, zone: tzinfo | None = None) -> Iterator[bytes]:
    """Each exam with every original, and the table. Files that cannot be read are named in a list."""
    return zipped(_members(records, only, zone))


def _members(records: Records, only: Filter, zone: tzinfo | None) -> Iterator[Member]:
    yield "exams.csv", exams_csv(records, only, zone)
    unreadable = []
    for exam in records.every_exam(only=only):
        yield f"exams/{exam['id']}.json", [packed({"format": FORMAT} | exam).encode()]
        for file, photo in {photo["file"]: photo for photo in exam["photos"] + exam["withdrawn"]}.items():
            try:
                yield file, [records.original(photo)]
            except StationError:
                unreadable.append(file)
    if unreadable:
        yield "unreadable.txt", ["\n".join(unreadable).encode()]
