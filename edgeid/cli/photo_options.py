"""The argument and options of every command that reads labelled pictures."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from edgeid.training.photos import find_photos


def photo_arguments(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add PHOTOS and its patterns to a command, as they were typed."""
    place = click.argument("photos", type=click.Path(exists=True, path_type=Path))
    return place(reading_options(command))


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that `find_photos` takes."""
    command = click.option(
        "--dpi",
        type=click.FloatRange(1, 1e8),
        help="The pictures' scale, where their files do not state it.",
    )(command)
    command = click.option(
        "--specimen-pattern",
        metavar="REGEX",
        help="Take the specimen from each file's name, as '^(.*)-' takes b7 from b7-2.jpg.",
    )(command)
    return click.option(
        "--label-pattern",
        metavar="REGEX",
        help="Take the species from each file's name, as '^(\\d\\d)' takes 01 from 0107.jpg.",
    )(command)


def photo_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the same to a command, which then gets the pictures to learn from as `photos`.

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
