"""A method's figures as tables, to print."""

from collections.abc import Mapping
from typing import Any

from fundus_runtime.evaluation.sections import interval

Table = list[list[str]]
_MEASURES = {"accuracy": "Accuracy", "auc": "AUC", "kappa": "Kappa", "dice": "Dice", "iou": "IoU"}
_SETS = {"test": "Test part", "folds": "Folds", "cameras": "Cameras left out"}


def member_tables(members: Mapping[str, Mapping[str, Any]]) -> list[Table]:
    """One for the test part, with each member's cost; one for each other split; and any learning curves."""
    tables = []
    for paper in (False, True):
        for key, title in _SETS.items():
            rows = {
                name: (one.get("paper_split", {}) if paper else one).get(key) for name, one in members.items()
            }
            if measured := {name: figures for name, figures in rows.items() if figures}:
                tables.append(
                    side_by_side(f"{title}, {'by photograph' if paper else 'by patient'}", measured)
                )
    for row in tables[0] if tables else ():
        facts = members.get(row[0], {})
        cost = [f"{facts[key]:,}" if key in facts else "" for key in ("parameters", "latency_ms", "steps")]
        row += cost if facts else ["Parameters", "ms", "Steps"]
    for name, facts in members.items():
        if curve := facts.get("learning_curve"):
            points = {f"{point['photographs']} by {point['picker']}": point for point in curve}
            tables.append(side_by_side(f"Photographs labelled for {name}", points))
    return tables


def side_by_side(title: str, models: Mapping[str, Mapping[str, Any]]) -> Table:
    keys = [key for key in _MEASURES if any(figures.get(key) for figures in models.values())]
    table = [[title, "n", *(_MEASURES[key] for key in keys)]]
    for name, figures in models.items():
        count = max((figures[key]["n"] for key in keys if figures.get(key)), default=0)
        table.append(
            [name, str(count), *(interval(figures[key]) if figures.get(key) else "" for key in keys)]
        )
    return table
