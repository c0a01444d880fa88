"""Whether a fine-tuned bundle still refers every eye that the built-in model refers for a kept finding."""

import argparse
import random
from pathlib import Path

from fundus_edge import Screener, find_photographs
from fundus_runtime.reporting import Table, show

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("folders", type=Path, nargs="+", help="photographs. They need no labels.")
    parser.add_argument("--each", type=int, default=150, help="the most photographs of a folder")
    given = parser.parse_args()
    builtin, new, rows = Screener(), Screener(given.bundle), []
    lent = {network.name for network in builtin.manifest.networks}
    labels = {finding.answers for finding in new.manifest.findings if finding.networks <= lent}
    kept = [finding.name for finding in builtin.manifest.findings if finding.answers in labels]
    for folder in given.folders:
        paths = list(find_photographs([folder]))
        paths = random.Random(0).sample(paths, min(given.each, len(paths)))
        referred = [
            (old, ours)
            for old, ours in zip(builtin.screen_many(paths), new.screen_many(paths), strict=True)
            if old.decision == "refer" and any(old.findings[name].positive for name in kept)
        ]
        lost = sum(ours.decision != "refer" for _, ours in referred)
        slowed = sum(old.urgency == "urgent" and ours.urgency != "urgent" for old, ours in referred)
        rows.append([str(folder), *map(str, (len(paths), len(referred), lost, slowed))])
    header = ["Folder", "n", "Built-in refers", "New does not", "No longer urgent"]
    print(show([Table(f"Referrals for: {', '.join(kept)}", header, rows)]))
