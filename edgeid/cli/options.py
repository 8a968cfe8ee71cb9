"""The arguments and options that several commands have, and the checks on their files."""

import os
from collections.abc import Callable, Iterable
from functools import reduce, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from edgeid.errors import EdgeIdError
from edgeid.files.rows import Separator

if TYPE_CHECKING:
    from edgeid.model.model import Model

DEMONSTRATION = (
    "The bundled demonstration model is answering. It knows 100 leaves by their outline, and "
    "rarely names a photo; train your own, and give it with --model."
)
FILE = click.Path(dir_okay=False, path_type=Path)

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


def all_of(*options: Decorator) -> Decorator:
    """Return one decorator that adds these options, in this order."""
    return lambda command: reduce(lambda inner, option: option(inner), options[::-1], command)


def _writable_page(_context: click.Context, _option: object, path: Path | None) -> Path | None:
    if path is None:
        return None
    # `--report *.jpg` would otherwise write the page over the first picture.
    if path.exists() and path.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter(f"{path} exists and is not an HTML page; choose another name.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise click.BadParameter(f"{folder} is not a folder that can be written to.")
    return path


model_option = click.option(
    "--model",
    "model_path",
    type=click.Path(path_type=Path),
    help="The model file. By default, the bundled leaf model.",
)
separator_option = click.option(
    "--separator",
    type=click.Choice(get_args(Separator)),
    default=",",
    help="The CSV's separator. With ; numbers have a decimal comma.",
)
report_option = click.option(
    "--report", type=FILE, callback=_writable_page, help="Also write a self-contained HTML page."
)
dpi_option = click.option(
    "--dpi",
    type=click.FloatRange(1, 10**8),
    metavar="N",
    help="The pictures' scale in dots per inch, in place of any that their files state.",
)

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
    @wraps(command)
    def with_photos(photos: Path, **others: Any) -> Any:
        from edgeid.training.photos import find_photos

        reading = {name: others.pop(name) for name in ("label_pattern", "specimen_pattern", "dpi")}
        return command(photos=find_photos(photos, **reading), **others)

    return with_photos


def photos_place() -> Path:
    """Return the folder or CSV that the running command was given."""
    place: Path = click.get_current_context().params["photos"]
    return place


def refuse_misplaced(arguments: Iterable[str], suffix: str, option: str) -> None:
    """Refuse a model or a config that was typed where pictures or sources belong."""
    for argument in arguments:
        if argument.lower().endswith(suffix) and Path(argument).is_file():
            raise click.UsageError(f"{argument} holds no pictures; put {option} before it.")


def chosen_model(path: Path | None) -> "Model":
    """Open the model of `--model`. Whoever names none is told which one answers."""
    from edgeid.model.model import open_model

    if path is None:
        click.echo(DEMONSTRATION, err=True)
    return open_model(path)


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse now what could not be written after the work, or would overwrite one of its files."""
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
            raise EdgeIdError(f"{path} cannot be written: its folder is missing or read-only.")
        if path.exists() and not path.is_file():
            raise click.UsageError(f"{path} is not a regular file; name one to write.")
        if path.resolve() in taken:
            raise click.UsageError(f"{path} is named twice; give each file its own name.")
        taken.add(path.resolve())
