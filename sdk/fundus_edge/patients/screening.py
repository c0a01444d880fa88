"""One result for each patient of a folder."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from fundus_edge.patients.identity import PatientPhotograph, identify
from fundus_runtime.decision import ADVICE, DEFECTS, NOTICE
from fundus_runtime.manifest import Manifest
from fundus_runtime.parallel import map_in_order
from fundus_runtime.patient import DOUBTS, TRIES, EyeOutcome, PatientOutcome, judge_patient
from fundus_runtime.picture_files import Picture, PictureFolders
from fundus_runtime.result import Result
from fundus_runtime.screener import Screener

Location = str | os.PathLike[str]


@dataclass(frozen=True)
class PatientResult:
    """What one patient's photographs show.

    Attributes:
        patient: The id, or None for a photograph whose patient is unknown.
        outcome: The decision (`refer`, `no_referral` or `incomplete`), its urgency, and each eye's result.
        reasons: Sentences on whatever needs action.
        photographs: Each one's `Result.to_dict()`, with the `eye` that it was taken for.
    """

    patient: str | None
    outcome: PatientOutcome
    reasons: tuple[str, ...]
    photographs: tuple[dict[str, Any], ...]

    def to_dict(self) -> dict[str, Any]:
        """Plain values: one line of `--by patient --format jsonl`."""
        return {
            "patient": self.patient,
            **asdict(self.outcome),
            "reasons": list(self.reasons),
            "photographs": list(self.photographs),
            "model": self.photographs[0]["model"],
            "notice": NOTICE,
        }


def screen_patients(
    paths: Location | Iterable[Location],
    screener: Screener | None = None,
    *,
    inverted: bool = False,
    disc: bool = False,
    pictures: PictureFolders | None = None,
) -> Iterator[PatientResult]:
    """Screen one visit's photographs of each patient, on all cores. Only two clear eyes clear a patient.

    Patients and eyes come from a table if there is one, then from DICOM's tags, and then from file names
    such as 17_left.jpg.

    Args:
        paths: Photographs, folders of them, and tables with the columns image, patient and eye.
        screener: The model and its backend. Default: the built-in model.
        inverted: The lens shows the retina upside down.
        disc: The photographs are crops of the optic disc.
        pictures: Where to save overlays and masks.

    Raises:
        DataError: If no photograph's patient is known, or a table that was named cannot be read.

    Example:
        >>> for result in screen_patients("clinic/"):
        ...     print(result.patient, result.outcome.decision)
    """
    patients = identify([paths] if isinstance(paths, str | os.PathLike) else paths)
    return _results(patients, screener or Screener(), inverted, disc, pictures)


def _results(
    patients: Sequence[Sequence[PatientPhotograph]],
    screener: Screener,
    inverted: bool,
    disc: bool,
    folders: PictureFolders | None,
) -> Iterator[PatientResult]:
    def screen(photograph: PatientPhotograph) -> tuple[Result, list[Picture]]:
        result = screener.try_screen(photograph.path, disc=disc, eye=photograph.eye, inverted=inverted)
        return result, folders.pictures(result) if folders else []

    owners: dict[str | None, set[tuple[str, str]]] = {}
    for photograph in chain.from_iterable(patients):
        if photograph.patient:
            owners.setdefault(photograph.digest, set()).add(photograph.key)
    screened = map_in_order(screen, chain.from_iterable(patients), screener.workers)
    for photographs in patients:
        rows, photos = [], []
        for photograph, (result, pictures) in zip(
            photographs, islice(screened, len(photographs)), strict=True
        ):
            row = result.to_dict() | {"eye": photograph.eye or result.eye_seen}
            rows.append(row | {"files": folders.save(result, pictures)} if folders else row)
            suspected = ["other_patient"] if len(owners.get(photograph.digest, ())) > 1 else []
            if len({other.stated_patient for other in photographs} - {None}) > 1:
                suspected.append("file_patient")
            known = {
                "picture": photograph.digest,
                "laterality": photograph.stated_eye,
                "suspected": suspected,
            }
            photos.append(row | known | {"id": photograph.path})
        outcome = judge_patient(photos)
        patient = photographs[0].patient
        yield PatientResult(
            patient, outcome, _reasons(patient, outcome, rows, screener.manifest), tuple(rows)
        )


def _reasons(
    patient: str | None, outcome: PatientOutcome, rows: Sequence[dict[str, Any]], manifest: Manifest
) -> tuple[str, ...]:
    reasons = [] if patient else ["Nothing says whose photograph this is"]
    for side, eye in outcome.eyes.items():
        if patient or eye.status != "missing":
            reasons += [f"{side.title()} eye: {note}" for note in _eye_notes(eye, manifest)]
    for row in rows:
        notes = [DOUBTS[doubt] for doubt in outcome.doubts.get(row["source"], ())]
        if row["decision"] == "error":
            notes = row["reasons"]
        elif row["eye"] is None:
            notes = ["Nothing says which eye this is", *(row["reasons"] if row["urgency"] else ())]
        reasons += [f"{Path(row['source']).name}: {note}" for note in notes]
    return tuple(reasons)


def _eye_notes(eye: EyeOutcome, manifest: Manifest) -> list[str]:
    if eye.status == "missing":
        return ["No photograph"]
    words = {signal.name: signal.words for signal in manifest.signals}
    return [
        *([f"None of {TRIES} or more photographs can be graded"] if eye.status == "ungradable" else []),
        *(f"Urgent: {words[name]}" for name in eye.urgent),
        *(f"Signs of {words[name]}" for name in eye.signs),
        *(DEFECTS.get(code, code) for code in eye.defects),
        *(ADVICE[code] for code in eye.advice),
    ]
