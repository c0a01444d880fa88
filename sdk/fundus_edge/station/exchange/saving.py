"""Exports as files on the station's own disk."""

from collections.abc import Iterable
from datetime import tzinfo
from pathlib import Path

from fundus_edge.station.disk import keep_private, staging, storage_errors
from fundus_edge.station.exchange.archive import exams_zip
from fundus_edge.station.exchange.labels import labelled_files
from fundus_edge.station.exchange.table import exams_csv
from fundus_edge.station.filters import Filter
from fundus_edge.station.records import Records
from fundus_runtime.errors import FundusError
from fundus_runtime.files import refuse_overwrite, replacing


def save_export(
    records: Records, path: Path, only: Filter, zone: tzinfo | None = None, *, overwrite: bool = False
) -> None:
    if not (export := {".csv": exams_csv, ".zip": exams_zip}.get(path.suffix.lower())):
        raise FundusError(f"Name a .csv file, or a .zip to include the photographs, not {path.name}.")
    refuse_overwrite(path, overwrite)
    with storage_errors(), staging(path) as stage:
        _write(stage / "export", export(records, only, zone))
        (stage / "export").replace(path)


def save_labels(records: Records, folder: Path, only: Filter) -> int:
    """Gives the number of photographs."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise FundusError(f"{folder} exists. Choose a new folder.")
    if not records.exams(limit=1, only={**only, "reviewed": True}):
        raise FundusError("No such exam has a doctor's verdict. Open an exam on the page, and tap Review.")
    with storage_errors(), staging(folder) as stage:
        (stage / "labels" / "images").mkdir(parents=True)
        keep_private(stage / "labels")
        for name, pieces in labelled_files(records, only):
            _write(stage / "labels" / name, pieces)
        (stage / "labels").replace(folder)
    return len(list((folder / "images").iterdir()))


def _write(path: Path, pieces: Iterable[bytes]) -> None:
    with replacing(path) as file:
        keep_private(Path(file.name))
        file.writelines(pieces)
