"""The model card: what a bundle screens for, how well it did, and what it learned from."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from typing import Any

from fundus_runtime.bundle import Bundle
from fundus_runtime.decision import NOTICE
from fundus_runtime.errors import BundleError
from fundus_runtime.manifest import Manifest
from fundus_runtime.reporting import Table, interval, show, wrapped
from fundus_runtime.reporting.accuracy import (
    INTERVALS,
    census,
    further_tables,
    headline_tables,
    technical_tables,
)

_NOT_SHOWN = ("parity", "trained_on", "calibrated_on")


def model_card(bundle: Bundle) -> dict[str, Any]:
    """A bundle's card as plain values: `fundus-edge info --format json`.

    Args:
        bundle: What `load_bundle` gave.

    Example:
        >>> model_card(load_bundle())["evaluation"]["referral"]["diseased_referred"]
    """
    manifest = bundle.manifest
    return {
        "name": manifest.name,
        "checksum": bundle.checksum,
        "notice": NOTICE,
        "findings": {
            signal.name: {
                "title": signal.words,
                "threshold": signal.threshold,
                "urgent": signal.urgent,
                "sensitivity": signal.sensitivity,
            }
            for signal in manifest.findings
        },
        "masks": [mask.name for mask in manifest.masks],
        "networks": {
            network.name: {"view": network.view, "size": network.size, "precision": network.precision}
            for network in manifest.networks
        },
        **{key: value for key, value in manifest.card.items() if key not in _NOT_SHOWN},
    }


def card_text(bundle: Bundle, *, full: bool = False) -> str:
    """The card for a person, with sensitivity and specificity first.

    Args:
        bundle: What `load_bundle` gave.
        full: Add agreement, calibration, and each camera's findings and masks.
    """
    try:
        return _text(model_card(bundle), full)
    except (AttributeError, LookupError, TypeError, ValueError) as error:  # a manifest that was edited
        raise BundleError(f"The model's card is malformed ({error!r}). Export the bundle again.") from error


def _text(card: Mapping[str, Any], full: bool) -> str:
    tested = card.get("evaluation")
    findings = [[name, one["title"], f"{one['threshold']:g}"] for name, one in card["findings"].items()]
    networks = [
        [name, one["view"], f"{one['size']} px", one["precision"]] for name, one in card["networks"].items()
    ]
    sources = (
        f"{one['name']}: {one['photographs']} photographs. {one.get('credit') or 'No credit given'}. "
        f"Terms: {one.get('terms') or 'not stated'}."
        for one in card.get("data", ())
    )
    created = f"Created {card['created']}" if "created" in card else None
    parts = [
        _lines(card["name"], card.get("summary"), NOTICE),
        _listed("Figures that no longer apply", card.get("outdated", ())),
        _lines(f"Test part: {census(tested)}", INTERVALS)
        if tested
        else _lines(
            "Its sensitivity and specificity were not recorded. `fundus-edge evaluate` measures them."
        ),
        show(headline_tables(tested)) if tested else "",
        _figures("On a camera that it never saw", card.get("unseen_camera", ())),
        _listed("Limits", card.get("limits", ())),
        show([Table("What it screens for", ["Name", "Finding", "Threshold"], findings)]),
        _listed("Masks", [", ".join(card["masks"])]),
        show([Table("Networks", ["Name", "Reads", "Input", "Precision"], networks)]),
        _listed("Method", [card.get("method")]),
        _listed("Training data", sources),
        show(further_tables(tested)) if tested else "",
        show(technical_tables(tested)) if tested and full else "",
        _figures("Other figures", card.get("figures", ())),
        _listed("History", card.get("history", ())),
        _lines(created, f"SHA-256 {card['checksum']}"),
    ]
    return "\n\n".join(filter(None, parts))


def with_history(manifest: Manifest, event: str, outdated: str, **more: Iterable[str]) -> Manifest:
    """Record a change in the card, say which figures it outdates, and extend the card's other lists."""
    card = dict(manifest.card)
    lists = {"history": [f"{date.today()}: {event}"], **more}
    if card.get("figures") or card.get("evaluation"):
        lists["outdated"] = [outdated]
    for key, entries in lists.items():
        card[key] = list(dict.fromkeys([*card.get(key, ()), *entries]))
    return replace(manifest, card=card)


def _figures(title: str, figures: Iterable[Mapping[str, Any]]) -> str:
    rows = [[interval(figure), str(figure.get("n") or ""), figure["measure"]] for figure in figures]
    return show([Table(title, ["Value (95% interval)", "n", "Measure"], rows)])


def _lines(*paragraphs: str | None) -> str:
    return "\n".join(wrapped(text) for text in paragraphs if text)


def _listed(title: str, entries: Iterable[str | None]) -> str:
    lines = [wrapped(entry, "  - ") for entry in entries if entry]
    return "\n".join([title, *lines]) if lines else ""
