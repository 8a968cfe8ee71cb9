"""Option types of the studies, and the checks on the files that they write."""

import math
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from edgeid.errors import EdgeIdError
from edgeid.files.toml import toml_value

FILE = click.Path(dir_okay=False, path_type=Path)
MOST_ITEMS = 32


class Several(click.ParamType):  # type: ignore[type-arg]  # generic only in later clicks
    """Values with commas between them. A repeated one counts once, and `[1,2]` is whole."""

    name = "list"

    def __init__(self, item: "click.ParamType[Any]") -> None:
        self._item = item

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        words = [*filter(None, map(str.strip, re.findall(r"(?:\[[^][]*\]|[^,])+", value)))]
        if not 0 < len(words) <= MOST_ITEMS:
            self.fail(f"give 1 to {MOST_ITEMS} values, with commas between them.", param, ctx)
        return list(dict.fromkeys(self._item.convert(word, param, ctx) for word in words))


class Number(click.FloatRange):
    """A range that also refuses NaN, which passes every comparison with a bound."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail(f"{value!r} is not a number.", param, ctx)
        return number


def plugin_words(text: str) -> tuple[str, dict[str, Any]]:
    """Read `lpq:size=9:weighting=gaussian` as a name and options. Values are TOML, or else text."""
    name, *settings = (part.strip() for part in text.split(":"))
    options = {}
    for setting in settings:
        key, equals, value = (part.strip() for part in setting.partition("="))
        if not equals:
            raise click.UsageError(f"Write the option {setting!r} of {name!r} as {name}:KEY=VALUE.")
        options[key] = toml_value(value)
    return name, options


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
