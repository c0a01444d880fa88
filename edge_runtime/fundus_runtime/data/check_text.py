"""A data report for a person to read."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from fundus_runtime.data.case import Interpretation, ProblemKind
from fundus_runtime.data.check import Count, DataReport
from fundus_runtime.data.splits import PARTS

_SHOWN = 10
_WIDEST = 48  # letters of a column or word that are lined up
_PROBLEM_TITLES: dict[ProblemKind, str] = {
    "missing": "Missing files",
    "conflict": "Conflicting labels",
    "bad_label": "Labels that cannot be read",
    "unclear": "Columns and masks that are not certain",
    "unlabelled": "Labels that are lacking",
    "unused": "Not used",
}


def report_lines(report: DataReport) -> Iterator[str]:
    """Plain text. Control characters in users' names are shown as escapes."""
    for line in _lines(report):
        yield "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line)


def _lines(report: DataReport) -> Iterator[str]:
    yield f"Photographs: {report.images}"
    if report.groups:
        parts = ", ".join(f"{part} {count}" for part, count in report.parts.items())
        yield f"Readable and labelled: {sum(report.parts.values())} ({parts})"
        yield f"Patients or eyes: {report.groups}"
    if report.unfit:
        yield f"Unfit, say their graders: {report.unfit}"
    yield from _understood(report.understood)
    yield from _table("Label (yes / no)", report.labels)
    yield from _table("Mask (drawn / empty)", report.masks)
    yield from _section("Cameras", (f"{name}: {count}" for name, count in report.cameras.items()))
    yield from _section(
        "Eyes with several photographs",
        map(", ".join, report.same_eye),
        "A split keeps each eye on one side.",
    )
    warnings = list(_warnings(report))
    yield from warnings or ["", "No problems found."]
    if any(problem.blocking for problem in report.problems):
        yield from ["", "Training and evaluation refuse this data until its files and labels are put right."]
    for advice in report.to_confirm:
        yield from advice.split("\n")


def _understood(interpretations: list[Interpretation]) -> Iterator[str]:
    """Every column, with its words below it."""
    places: dict[str, dict[str | None, list[Interpretation]]] = defaultdict(lambda: defaultdict(list))
    for one in interpretations:
        places[one.place][one.text if one.topic == "columns" else one.column].append(one)
    for place, columns in places.items():
        rows = [(_subject(one), one) for entries in columns.values() for one in entries]
        width = min(max(len(subject) for subject, _ in rows), _WIDEST)
        yield from ["", f"How {place} was understood"]
        for subject, one in rows:
            meaning = "unknown" if (one.topic, one.meaning) == ("words", "ignore") else one.meaning
            yield f"  {subject:{width}}  {meaning}{'  <- a guess' if one.basis == 'guess' else ''}"


def _subject(one: Interpretation) -> str:
    if one.topic == "words":
        return f"{'  ' if one.column else 'folder '}{one.text or '(empty)'} ({one.count})"
    return {"columns": "column", "masks": "mask", "folders": "folders"}[
        one.topic
    ] + f" {one.text or '(no name)'}"


def _warnings(report: DataReport) -> Iterator[str]:
    for kind, title in _PROBLEM_TITLES.items():
        yield from _section(title, (problem.message for problem in report.problems if problem.kind == kind))
    yield from _section("Unreadable files", (f"{file.path}: {file.message}" for file in report.unreadable))
    yield from _section("No field of view", report.no_field, "Remove any that shows no retina.")
    yield from _section(
        "Patients or eyes that the stated split divides",
        report.divided,
        "Each is kept whole, in the last of train, validation and test that it is in.",
    )
    yield from _section(
        "Eyes with conflicting labels",
        (f"{', '.join(eye.labels)}: {', '.join(eye.paths)}" for eye in report.same_eye_conflicts),
        "Correct them, unless the eye changed or the photographs show different parts of it.",
    )
    yield from _section(
        "Labels that the camera predicts",
        (
            f"{bias.label}, with balanced accuracy {bias.balanced_accuracy:.2f}. Positive: "
            + "; ".join(f"{share:.0%} of {camera}" for camera, share in bias.positive_share.items())
            for bias in report.camera_predicts
        ),
        "A model may learn the camera instead. Add photographs of both answers from each camera.",
    )


def _section(title: str, entries: Iterable[str], advice: str = "") -> Iterator[str]:
    entries = list(entries)
    if entries:
        yield from ["", f"{title} ({len(entries)}). {advice}" if advice else f"{title} ({len(entries)})"]
        yield from (f"  {entry}" for entry in entries[:_SHOWN])
    if len(entries) > _SHOWN:
        yield f"  and {len(entries) - _SHOWN} more: --format json lists all"


def _table(title: str, counts: dict[str, Count]) -> Iterator[str]:
    if not counts:
        return
    rows = {title: ["all", *PARTS]}
    for name, count in counts.items():
        pairs = [(count.positive, count.negative), *count.parts.values()]
        rows[f"  {name}"] = [f"{yes} / {no}" for yes, no in pairs]
    width = max(map(len, rows))
    yield ""
    yield from (
        name.ljust(width) + "".join(f"  {cell:>13}" for cell in cells) for name, cells in rows.items()
    )
