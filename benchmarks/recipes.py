"""A finished run's tables in Markdown, as the pages of docs/methods have them."""

import argparse
import json
from pathlib import Path

from fundus_edge import open_run
from fundus_edge.training.report import member_tables, side_by_side


def markdown(table):
    rows = [[table.title, *table.header[1:]], ["---"] * len(table.header), *table.rows]
    print("\n".join(f"| {' | '.join(row)} |" for row in rows) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a run of a recipe file, best after its export")
    run = open_run(parser.parse_args().run)
    tables = list(member_tables(run.metrics["members"]))
    if (file := run.folder / "distillation.json").exists():
        tables.append(side_by_side("Exported", json.loads(file.read_bytes())))
    for table in tables:
        if table.rows:
            markdown(table)
