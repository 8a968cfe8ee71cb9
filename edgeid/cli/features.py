"""`edgeid features`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgeid.cli.console import printable, progress_bars, save_text
from edgeid.cli.options import FILE, check_outputs, reading_options
from edgeid.model.recipe import HeadSpec, Recipe, load_recipe
from edgeid.record import path_text
from edgeid.training.photos import Photo, at_scale, file_names

if TYPE_CHECKING:
    from edgeid.training.feature_table import FeatureLayout


@click.command()
@click.argument("photos", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("-o", "--output", type=FILE, help="The CSV file to write, instead of printing.")
@click.option("--model", type=FILE, help="Write the features that this model's graphs read.")
@click.option(
    "--recipe",
    metavar="NAME|FILE",
    help="Write this recipe's features. By default, one is chosen to suit the pictures.",
)
@click.option("--level", type=click.IntRange(1), help="Write only this level's features.")
@click.option("--head", type=click.IntRange(1), help="Write only the input of this head's graph.")
@reading_options
def features(
    photos: tuple[Path, ...],
    output: Path | None,
    model: Path | None,
    recipe: str | None,
    level: int | None,
    head: int | None,
    dpi: float | None,
    **patterns: str | None,
) -> None:
    """Write each picture's features as one row of a CSV. PHOTOS need not be labelled."""
    from edgeid.model.model import open_model
    from edgeid.training.feature_table import feature_table, model_layout, pictures_at

    if model and recipe:
        raise click.UsageError("A model has its own recipe; give --model or --recipe, not both.")
    if head and not level:
        raise click.UsageError("--head needs the --level that it belongs to.")
    found = at_scale([photo for place in photos for photo in pictures_at(place, **patterns)], dpi)
    read = [*photos, model, Path(recipe) if recipe else None, *(photo.path for photo in found)]
    check_outputs([output], read)
    layout = model_layout(open_model(model)) if model else _recipe_layout(recipe, found)
    heads = _heads(layout.recipe, level, head)
    with progress_bars() as progress:
        text, skipped = feature_table(file_names(found), layout, heads, bool(head), progress)
    for photo, cause in skipped:
        click.echo(printable(f"Skipped {path_text(photo.path)}: {cause}"), err=True)
    if output:
        save_text(output, text)
    else:
        click.echo(text, nl=False)
    if skipped:
        raise SystemExit(1)


def _recipe_layout(recipe: str | None, photos: list[Photo]) -> "FeatureLayout":
    from edgeid.training.feature_table import recipe_layout
    from edgeid.training.planning import choose_recipe

    if recipe is None:
        recipe = choose_recipe(photos).recipe
        click.echo(f"Recipe: {recipe}, which suits the pictures.", err=True)
    layout = recipe_layout(load_recipe(recipe), photos)
    click.echo(
        f"The working size is {layout.framing.working_pixels:,} pixels, taken from these pictures. "
        "A trained model has its own size and scale: for the features that fit it, give --model.",
        err=True,
    )
    return layout


def _heads(recipe: Recipe, level: int | None, head: int | None) -> list[HeadSpec]:
    if not level:
        return recipe.heads()
    if level > len(recipe.levels):
        raise click.UsageError(
            f"The recipe has no level {level}; its last is {len(recipe.levels)}."
        )
    heads = list(recipe.levels[level - 1].heads)
    if head and head > len(heads):
        raise click.UsageError(f"Level {level} has no head {head}; its last is {len(heads)}.")
    return [heads[head - 1]] if head else heads
