"""`edgeid features`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgeid.cli.console import printable, progress_bars
from edgeid.cli.photo_options import photo_options, photos_place
from edgeid.cli.study_options import FILE, check_outputs, save_text
from edgeid.model.recipe import load_recipe
from edgeid.record import path_text

if TYPE_CHECKING:
    from edgeid.training.photos import Photo


@click.command()
@click.option("-o", "--output", type=FILE, help="The CSV file to write, instead of printing.")
@click.option("--recipe", metavar="NAME|FILE", help="By default it suits the pictures.")
@click.option("--level", type=click.IntRange(1), help="Write only this level's features.")
@photo_options
def features(
    photos: "list[Photo]", output: Path | None, recipe: str | None, level: int | None
) -> None:
    """Write the features of each picture in PHOTOS as one row of a CSV."""
    from edgeid.plugin.registry import Registry
    from edgeid.studies.pictures import feature_table
    from edgeid.training.planning import choose_recipe

    read = [photos_place(), Path(recipe) if recipe else None, *(photo.path for photo in photos)]
    check_outputs([output], read)
    if recipe is None:
        recipe = choose_recipe(photos)
        click.echo(f"Recipe: {recipe}, which suits the pictures.", err=True)
    chosen = load_recipe(recipe)
    if level and level > len(chosen.levels):
        raise click.UsageError(
            f"The recipe has no level {level}; its last is {len(chosen.levels)}."
        )
    with progress_bars() as progress:
        text, skipped = feature_table(photos, chosen, level, Registry(), progress)
    for photo, cause in skipped:
        click.echo(printable(f"Skipped {path_text(photo.path)}: {cause}"), err=True)
    if output:
        save_text(output, text)
    else:
        click.echo(text, nl=False)
    if skipped:
        raise SystemExit(1)
