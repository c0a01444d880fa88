"""A run's metrics for a person: in the terminal, and as a page with the loss curves."""

from collections.abc import Iterator, Mapping
from typing import Any

from fundus_edge.comparison import Comparison
from fundus_runtime.decision import NOTICE
from fundus_runtime.reporting import (
    Series,
    Table,
    gallery,
    html_table,
    interval,
    line_chart,
    paragraph,
    show,
    sparkline,
    write_page,
)
from fundus_runtime.reporting.accuracy import INTERVALS
from fundus_training.run import Run

Figures = Mapping[str, Any]

REPORT = "report.html"
_CURVES = {"loss": "training", "validation_loss": "validation"}
_MEASURES = {"accuracy": "Accuracy", "auc": "AUC", "kappa": "Kappa", "dice": "Dice", "iou": "IoU"}
_HELD_OUT = {"test": "Test part", "folds": "Folds", "cameras": "Cameras left out"}


def run_text(metrics: Figures) -> str:
    """The loss curves and the tables, and last the new model against the built-in one."""
    curves = [
        [network, curve.name, sparkline(list(curve.y))]
        for network, history in metrics["history"].items()
        for curve in _curves(history)
    ]
    tables = show([Table("Loss, step by step, and its range", [], curves), *_tables(metrics)])
    return "\n\n".join(filter(None, [tables, str(Comparison.from_dict(metrics["comparison"]))]))


def write_run_report(run: Run, metrics: Figures) -> None:
    comparison = Comparison.from_dict(metrics["comparison"])
    charts = (
        line_chart(f"Loss of {name}", _curves(some), "Step")
        for name, some in metrics["history"].items()
        if some
    )
    blocks = [
        paragraph(comparison.conclusion, "lead"),
        *(paragraph(warning, "warning") for warning in comparison.warnings),
        html_table(comparison.table()),
        gallery(charts),
        paragraph(
            "Training examples are augmented, so their loss can lie above the validation loss.", "note"
        ),
        *map(html_table, _tables(metrics)),
        paragraph(f"These are the float model's figures. {INTERVALS} {NOTICE}", "note"),
    ]
    write_page(run.folder / REPORT, f"Training run {run.folder.absolute().name}", blocks)


def side_by_side(title: str, models: Mapping[str, Figures], parameters: Figures | None = None) -> Table:
    """The papers' measures, with a row for each model."""
    keys = [key for key in _MEASURES if any(figures.get(key) for figures in models.values())]
    rows = []
    for name, figures in models.items():
        count = max((figures[key]["n"] for key in keys if figures.get(key)), default=0)
        size = [f"{parameters[name]:,}" if parameters.get(name) else "-"] if parameters else []
        rows.append([name, str(count), *(interval(figures.get(key)) for key in keys), *size])
    return Table(
        title, ["", "n", *map(_MEASURES.__getitem__, keys), *(["Parameters"] if parameters else [])], rows
    )


def _curves(history: list[dict[str, float]]) -> list[Series]:
    points = {name: [(p["step"], p[key]) for p in history if key in p] for key, name in _CURVES.items()}
    return [Series(name, *zip(*some, strict=True)) for name, some in points.items() if some]  # type: ignore[arg-type]


def _tables(metrics: Figures) -> Iterator[Table]:
    yield from member_tables(metrics.get("members", {}))
    yield _ranking("Validation part", {"": metrics["validation"]})
    for kind in ("folds", "cameras"):
        if kind in metrics:
            yield _ranking(_HELD_OUT[kind], {"all": metrics[kind]["pooled"], **metrics[kind]["each"]})


def _ranking(title: str, parts: Mapping[str, Figures]) -> Table:
    """The figures that no threshold decides."""
    rows = []
    for part, figures in parts.items():
        found = [(f"{one['title']}: AUC", one["auc"]) for one in figures["findings"].values()]
        found += [(f"{name} mask: Dice", one["dice"]) for name, one in figures["masks"].items()]
        rows += [[f"{part}  {what}".strip(), str(one["n"]), interval(one)] for what, one in found if one]
    return Table(title, ["", "n", "Value"], rows)


def member_tables(members: Mapping[str, Figures]) -> Iterator[Table]:
    parameters = {name: member.get("parameters") for name, member in members.items()}
    for split in ("by patient", "by photograph"):
        for key, title in _HELD_OUT.items():
            each = {n: m if split == "by patient" else m.get("paper_split", {}) for n, m in members.items()}
            measured = {name: figures[key] for name, figures in each.items() if figures.get(key)}
            first = (split, key) == ("by patient", "test")
            yield side_by_side(f"{title}, {split}", measured, parameters if first else None)
    for name, member in members.items():
        points = {
            f"{point['photographs']} by {point['picker']}": point
            for point in member.get("learning_curve", ())
        }
        yield side_by_side(f"Photographs labelled for {name}", points)
