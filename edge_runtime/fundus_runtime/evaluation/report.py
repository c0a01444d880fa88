"""An evaluation as one HTML file."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice, zip_longest
from pathlib import Path

import numpy as np

from fundus_runtime.decision import NOTICE
from fundus_runtime.evaluation.camera_dust import without_dust
from fundus_runtime.evaluation.evaluate import Evaluation, describe_dust
from fundus_runtime.evaluation.metrics import reliability, roc_curve
from fundus_runtime.evaluation.mistakes import KINDS, Mistake
from fundus_runtime.evaluation.predictions import Column
from fundus_runtime.files import refuse_overwrite
from fundus_runtime.overlay import draw_overlay, encode_jpeg
from fundus_runtime.parallel import map_in_order
from fundus_runtime.reporting import (
    Html,
    Series,
    Table,
    confusion_chart,
    gallery,
    heading,
    html_table,
    line_chart,
    paragraph,
    picture,
    write_page,
)
from fundus_runtime.reporting.accuracy import (
    INTERVALS,
    census,
    further_tables,
    headline_tables,
    technical_tables,
)

MOST_PICTURES = 60  # about 4 MB. Every mistake is listed, whether or not it is shown.
_PICTURE_SIDE = 480


def write_report(evaluation: Evaluation, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write the verdict, every figure, curves, and every wrong photograph as one page.

    The page holds patients' photographs and file names, so keep it as you keep them.

    Args:
        evaluation: What `evaluate` gave.
        path: The HTML file.
        overwrite: Whether to replace it if it exists.

    Example:
        >>> write_report(evaluate("clinic/"), "report.html")
    """
    refuse_overwrite(Path(path), overwrite)
    write_page(path, f"Evaluation of {evaluation.screener.manifest.name}", _blocks(evaluation))


def _blocks(evaluation: Evaluation) -> Iterator[Html]:
    summary, screener = evaluation.summary, evaluation.screener
    yield paragraph(evaluation.trust.verdict, "lead")
    yield paragraph(f"Next step: {evaluation.trust.next_step}", "lead")
    yield from (paragraph(warning, "warning") for warning in evaluation.warnings)
    yield paragraph(census(summary))
    yield paragraph(
        f"{NOTICE} Bundle {screener.bundle.checksum[:12]} on {screener.backend}. {INTERVALS}", "note"
    )
    yield from map(html_table, [*headline_tables(summary), *further_tables(summary)])
    if evaluation.dust:
        yield heading("Dust")
        yield gallery(
            picture(
                encode_jpeg(dust.picture()), "Where it lies", describe_dust(dust, evaluation.dust_removed)
            )
            for dust in evaluation.dust
        )
    yield from _mistakes(evaluation)
    yield html_table(Table("Unreadable files", ["File", "Cause"], list(evaluation.unreadable.items())))
    for column in evaluation.predictions.columns("finding"):
        if column.rows:
            matrix = confusion_chart(summary["findings"][column.signal.name]["confusion"], ("no", "yes"))
            yield heading(column.signal.words)
            yield gallery([*_curves(column), matrix])
    for scale, figures in summary["grades"].items():
        yield heading(scale.replace("dr_", "DR ").replace("_", " "))
        yield confusion_chart(figures["confusion"], list(map(str, range(len(figures["confusion"])))))
    yield from map(html_table, technical_tables(summary))


def _curves(column: Column) -> list[Html]:
    if not column.has_both_classes:
        return []
    labels, predicted = column.labels, column.predicted
    roc = [
        Series("every threshold", *roc_curve(labels, column.probabilities)),
        Series("the model's threshold", [predicted[~labels].mean()], [predicted[labels].mean()], [5], 5),
    ]
    given, observed, counts = np.array(reliability(labels, column.probabilities)).T
    bins = Series("", given, observed, 2 + 7 * np.sqrt(counts / len(labels)))
    return [
        line_chart("ROC curve", roc, "1 - specificity", y_label="Sensitivity", shares=True),
        line_chart("Calibration", [bins], "Probability given", y_label="Share positive", shares=True),
    ]


def _mistakes(evaluation: Evaluation) -> Iterator[Html]:
    kinds = defaultdict(list)
    for mistake in evaluation.mistakes:
        kinds[mistake.kind].append(mistake)
    # Dealt out in turn, so that a flood of false referrals leaves room for the rarer kinds.
    shown = list(islice(filter(None, chain.from_iterable(zip_longest(*kinds.values()))), MOST_PICTURES))
    drawn = map_in_order(partial(_picture, evaluation), shown, evaluation.screener.workers)
    pictures: dict[str, list[Html]] = defaultdict(list)
    for mistake, html in zip(shown, drawn, strict=True):
        if html:
            pictures[mistake.kind].append(html)
    yield html_table(evaluation.mistake_counts())
    for kind, mistakes in kinds.items():
        yield heading(f"{KINDS[kind]}: {len(mistakes)}")
        if len(pictures[kind]) < len(mistakes):
            yield paragraph(f"The pictures show {len(pictures[kind])}, and the table lists all.", "note")
        yield gallery(pictures[kind])
        yield html_table(_listed(mistakes))


def _listed(mistakes: Sequence[Mistake]) -> Table:
    rows = [[_name(mistake), mistake.labelled, mistake.given] for mistake in mistakes]
    return Table("", ["Photograph", "Labelled", "The model"], rows)


def _picture(evaluation: Evaluation, mistake: Mistake) -> Html | None:
    """None if the file has gone since it was screened."""
    case = mistake.row.case
    retouch = partial(without_dust, dust=evaluation.dust) if evaluation.dust_removed else None
    result = evaluation.screener.try_screen(case.path, disc=case.view == "disc", retouch=retouch)
    if result.decision == "error":
        return None
    overlay = draw_overlay(result, case.path, _PICTURE_SIDE)
    return picture(encode_jpeg(overlay), f"Labelled {mistake.labelled}", _name(mistake))


def _name(mistake: Mistake) -> str:
    return f"{mistake.row.case.source}/{mistake.row.case.name}"
