"""The argument and options of every command that reads labelled pictures."""

import functools
from pathlib import Path
from typing import Any

import click

from edgeid.cli.options import Command, all_of, dpi_option
from edgeid.training.photos import find_photos

# Those that `find_photos` takes.
reading_options = all_of(
    click.option(
        "--label-pattern",
        metavar="REGEX",
        help="Take the species from each file's name, as '^(\\d\\d)' takes 01 from 0107.jpg.",
    ),
    click.option(
        "--specimen-pattern",
        metavar="REGEX",
        help="Take the specimen from each file's name, as '^(.*)-' takes b7 from b7-2.jpg.",
    ),
    dpi_option,
)
photo_arguments = all_of(
    click.argument("photos", type=click.Path(exists=True, path_type=Path)), reading_options
)


def photo_options(command: Command) -> Command:
    """Add `photo_arguments` to a command, which then gets the pictures to learn from as `photos`.

    Put it nearest to the function. `photos_place()` gives PHOTOS as the user typed it.
    """

    @photo_arguments
    @functools.wraps(command)
    def with_photos(photos: Path, **others: Any) -> Any:
        reading = {name: others.pop(name) for name in ("label_pattern", "specimen_pattern", "dpi")}
        return command(photos=find_photos(photos, **reading), **others)

    return with_photos


def photos_place() -> Path:
    """Return the folder or CSV that the running command was given."""
    place: Path = click.get_current_context().params["photos"]
    return place
