"""Doctors' verdicts as labelled photographs, which `evaluate`, `calibrate` and `train` read as they are."""

import csv
import io
import json
from collections.abc import Iterator
from functools import partial
from pathlib import PurePath

from fundus_edge.station.errors import StationError
from fundus_edge.station.exchange.zips import Member, zipped
from fundus_edge.station.filters import Filter
from fundus_edge.station.outcome import Record
from fundus_edge.station.pictures import upright_png
from fundus_edge.station.records import Records
from fundus_runtime.levels import split_level
from fundus_runtime.manifest import Manifest

_COLUMNS = "image", "patient", "eye", "gradable", "dr_grade"


def findings_to_review(manifest: Manifest) -> dict[str, str]:
    """The labels of which a doctor says yes or no, with their words. The grade stands for retinopathy."""
    asked = [signal for signal in manifest.signals if signal.role == "finding" or signal.urgent]
    titles = {one.name: one.words for one in asked if (split_level(one.answers) or ("",))[0] != "dr_grade"}
    other = titles.pop("other_abnormality", "another abnormality")
    return titles | {"other_abnormality": other}


def with_details_in_place(verdict: Record, manifest: Manifest) -> Record:
    """Active toxoplasmosis is toxoplasmosis, and an eye without that has no activity to say no to."""
    for eye in verdict["eyes"].values():
        seen = eye["findings"]
        details = [signal for signal in manifest.signals if signal.of and signal.name in seen]
        seen |= {signal.of: True for signal in details if seen[signal.name]}
        for signal in details:
            if not seen.get(signal.of):
                del seen[signal.name]
    return verdict


def labels_zip(records: Records, only: Filter) -> Iterator[bytes]:
    return zipped(labelled_files(records, only))


def labelled_files(records: Records, only: Filter) -> Iterator[Member]:
    """`images/`, `labels.csv`, and a `labels.toml` which says that a clinic's own columns are findings."""
    rows: list[Record] = []
    pseudonyms: dict[str, str] = {}
    pictures, unreadable = set(), []
    for exam in records.every_exam(only={**only, "reviewed": True}):
        patient = pseudonyms.setdefault(exam["patient_id"], f"p{exam['id']}")
        for photo in exam["photos"]:
            if photo["doubts"] or photo["picture"] in pictures:
                continue
            try:
                content, suffix = records.original(photo), PurePath(photo["file"]).suffix
            except StationError:
                unreadable.append(photo["file"])
                continue
            if photo["inverted"] or suffix == ".dcm":  # a DICOM file names the patient
                content, suffix = upright_png(content, photo["inverted"]), ".png"
            pictures.add(photo["picture"])
            rows.append({"image": f"images/{photo['id']}{suffix}", "patient": patient} | _labels(exam, photo))
            yield rows[-1]["image"], [content]
    findings = list(dict.fromkeys(name for row in rows for name in row if name not in _COLUMNS))
    table = io.StringIO()
    writer = csv.DictWriter(table, [*_COLUMNS, *findings])
    writer.writeheader()
    writer.writerows(rows)
    yield "labels.csv", [table.getvalue().encode()]
    quoted = partial(json.dumps, ensure_ascii=False)
    stated = (f"{quoted(name)} = {quoted(f'finding {name}')}\n" for name in findings)
    yield "labels.toml", ["".join(["[columns]\n", *stated]).encode()]
    if unreadable:
        yield "unreadable.txt", ["\n".join(unreadable).encode()]


def _labels(exam: Record, photo: Record) -> Record:
    """The verdict is of the eye. A photograph that cannot be graded need not show it, so it gets none."""
    if not exam["review"]["gradable"][photo["id"]]:
        return {"eye": photo["eye"], "gradable": 0}
    verdict = exam["review"]["eyes"][photo["eye"]]
    findings = {name: int(seen) for name, seen in verdict["findings"].items()}
    return findings | {"eye": photo["eye"], "gradable": 1, "dr_grade": verdict["dr_grade"]}
