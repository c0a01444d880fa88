"""An evaluation as one HTML file, with no script and nothing to fetch."""

import os
from base64 import b64encode
from collections.abc import Iterable, Iterator
from html import escape
from itertools import chain, zip_longest
from pathlib import Path

from fundus_runtime.decision import NOTICE
from fundus_runtime.evaluation.charts import confusion_chart, reliability_chart, roc_chart
from fundus_runtime.evaluation.evaluate import Evaluation
from fundus_runtime.evaluation.predictions import Column, Prediction
from fundus_runtime.evaluation.sections import INTERVALS, Section, census, sections
from fundus_runtime.files import refuse_overwrite, replacing
from fundus_runtime.overlay import draw_overlay, encode_jpeg
from fundus_runtime.tables import printable

_MISTAKES = 12
_PICTURE_SIDE = 480
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2127 }
body { max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
h1, p, figcaption { overflow-wrap: anywhere }
h2 { margin: 2rem 0 .5rem; font-size: 1.2rem }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem 1.2rem .3rem 0; text-align: left; white-space: nowrap }
tr { border-bottom: 1px solid #dde1e6 } .confusion tr { border: 0 }
.confusion th, .confusion td { padding: .5rem .8rem; text-align: center }
.warning { background: #fff4d6; border-left: 4px solid #d99a00; padding: .5rem .8rem }
.note, figcaption { color: #525a65 }
.charts { display: flex; flex-wrap: wrap; gap: 1rem 2.5rem; break-inside: avoid }
.mistakes { display: grid; grid-template-columns: repeat(auto-fill, minmax(19rem, 1fr)); gap: 1.5rem }
figure { margin: 0 } img { max-width: 100% }
svg text { font-size: 12px; text-anchor: middle; fill: #525a65 }
.frame { fill: none; stroke: #c5cbd3 } .curve { fill: none; stroke: #1769aa; stroke-width: 2 }
circle { fill: #d1491f; fill-opacity: .85 }
"""


def write_report(evaluation: Evaluation, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """The report shows the photographs of the worst mistakes, so keep it as you keep them."""
    refuse_overwrite(Path(path), overwrite)
    page = "\n".join(_page(evaluation))
    with replacing(Path(path)) as file:
        file.write(page.encode())


def _page(evaluation: Evaluation) -> Iterator[str]:
    summary, screener = evaluation.summary, evaluation.screener
    title = _text(f"Evaluation of {screener.manifest.name}")
    yield '<!doctype html><html lang="en"><meta charset="utf-8">'
    yield '<meta name="viewport" content="width=device-width">'
    yield f"<title>{title}</title><style>{_STYLE}</style><h1>{title}</h1><p>{census(summary)}</p>"
    yield f'<p class="note">{NOTICE} Bundle {screener.bundle.checksum[:12]} on {screener.backend}.'
    yield f"{INTERVALS}</p>"
    yield from (f'<p class="warning">{_text(warning)}</p>' for warning in evaluation.warnings)
    yield from map(_table, sections(summary))
    findings = evaluation.predictions.columns("finding")
    for read in findings:
        charts = [
            confusion_chart(summary["findings"][read.signal.name]["confusion"], ("negative", "positive"))
        ]
        if read.has_both_classes:
            charts = [roc_chart(read), reliability_chart(read), *charts]
        yield _block(read.signal.words, "charts", charts)
    for scale, one in summary["grades"].items():
        grades = [str(grade) for grade in range(len(one["confusion"]))]
        yield _block(scale, "charts", [confusion_chart(one["confusion"], grades)])
    if mistakes := _worst_mistakes(evaluation, findings):
        yield _block("worst mistakes", "mistakes", (_picture(evaluation, *mistake) for mistake in mistakes))
    if evaluation.unreadable:
        yield _table(
            Section("Unreadable files", ["File", "Cause"], list(map(list, evaluation.unreadable.items())))
        )
    yield "</html>"


def _worst_mistakes(evaluation: Evaluation, findings: list[Column]) -> list[tuple[Prediction, str]]:
    """In turn: cleared though diseased, a finding missed, a false alarm. The surest of each come first."""
    missed, alarms = [], []
    for read in findings:
        for one, label, said, value in zip(
            read.rows, read.labels, read.predicted, read.probabilities, strict=True
        ):
            words = f"{read.signal.words} (probability {value:.2f}, threshold {read.signal.threshold:.2f})"
            if label and not said:
                missed.append((value / read.signal.threshold, one, f"Missed {words}"))
            elif said and not label:
                alarms.append((-value, one, f"False alarm of {words}"))
    cleared = []
    for one in evaluation.predictions:
        highest = max((answer.probability for answer in one.result.findings.values()), default=0)
        if one.case.normal is False and one.result.decision == "no_referral":
            labels = ", ".join(name for name, value in one.case.labels.items() if value) or "diseased"
            cleared.append((highest, one, f"Cleared, but labelled {labels}"))
        elif one.case.normal and one.result.decision == "refer":
            alarms.append((-highest, one, "Referred, but labelled normal"))
    ranked = (sorted(kind, key=lambda mistake: mistake[0]) for kind in (cleared, missed, alarms))
    chosen: dict[Path, tuple[Prediction, str]] = {}
    for _, one, words in filter(None, chain.from_iterable(zip_longest(*ranked))):
        chosen.setdefault(one.case.path, (one, words))
    return list(chosen.values())[:_MISTAKES]


def _picture(evaluation: Evaluation, one: Prediction, words: str) -> str:
    screener, path = evaluation.screener, one.case.path
    result = screener.screen_disc(path) if one.case.view == "disc" else screener.screen(path)
    jpeg = b64encode(encode_jpeg(draw_overlay(result, path, _PICTURE_SIDE))).decode()
    return (
        f'<figure><img alt="{_text(words)}" src="data:image/jpeg;base64,{jpeg}">'
        f"<figcaption><b>{_text(words)}</b><br>"
        f"{_text(one.case.source)}: {_text(one.case.name)}</figcaption></figure>"
    )


def _block(title: str, kind: str, figures: Iterable[str]) -> str:
    return f'<h2>{_text(title[:1].upper() + title[1:])}</h2><div class="{kind}">{"".join(figures)}</div>'


def _table(section: Section) -> str:
    def row(tag: str, cells: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(row("td", cells) for cells in section.rows)
    return _block(section.title, "scroll", [f"<table>{row('th', section.header)}{body}</table>"])


def _text(text: str) -> str:
    return escape(printable(text))
