"""What the scripts that measure the built-in model share."""

import argparse
from dataclasses import replace
from pathlib import Path

from fundus_runtime.bundle import load_bundle, save_bundle
from fundus_runtime.evaluation.metrics import estimate_share
from fundus_runtime.reporting import interval


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("run", type=Path, help="a run of the builtin recipe, which says what each part holds")
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--part", choices=("validation", "test"), default="test")
    parser.add_argument(
        "--into-card", action="store_true", help="also write the figures into the bundle's card"
    )
    return parser


def share(hits, cases):
    return estimate_share(list(hits), [case.group for case in cases])


def report(figures, card_of=None, key="figures"):
    """Print pairs of a measure and its Estimate. They also go into the card of the bundle `card_of`."""
    rows = []
    print("| Measure | Value (95% interval) | n |\n|---|---|---|")
    for measure, estimate in figures:
        if estimate:
            rows.append({"measure": measure, **estimate.to_dict()})
            print(f"| {measure} | {interval(rows[-1])} | {estimate.n} |", flush=True)
    if card_of:
        loaded = load_bundle(card_of)
        merged = {row["measure"]: row for row in [*loaded.manifest.card.get(key, ()), *rows]}
        manifest = replace(loaded.manifest, card={**loaded.manifest.card, key: list(merged.values())})
        save_bundle(replace(loaded, manifest=manifest), card_of, overwrite=True)
