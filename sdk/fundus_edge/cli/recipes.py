"""`fundus-edge recipes`"""

import click


@click.command()
@click.argument("name", required=False)
def recipes(name: str | None) -> None:
    """List the recipes, or print a published method's file to start your own from."""
    from fundus_runtime.reporting import aligned
    from fundus_training.recipes import recipe_summaries, recipe_text

    click.echo(recipe_text(name) if name else "\n".join(aligned(list(recipe_summaries().items()))))
