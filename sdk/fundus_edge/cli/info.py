"""`fundus-edge info`."""

import json

import click


@click.command()
@click.argument("bundle", required=False)
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text", show_default=True)
@click.option("--full", is_flag=True, help="Also print agreement, calibration, and findings by camera.")
def info(bundle: str | None, form: str, full: bool) -> None:
    """Print a bundle's model card. Default: the built-in model."""
    from fundus_runtime.bundle import load_bundle
    from fundus_runtime.card import card_text, model_card

    loaded = load_bundle(bundle)
    click.echo(card_text(loaded, full=full) if form == "text" else json.dumps(model_card(loaded), indent=2))
