"""Finds, reads and checks what the `[web]` table names, for the server and for `doctor`."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from edgeid.daemon.config import Config, WebConfig, named_sources
from edgeid.errors import ConfigError, describe, suggest
from edgeid.files.atomic import write_atomically
from edgeid.files.rows import TableError, read_table
from edgeid.files.toml import read_toml
from edgeid.journal.state import lock_state
from edgeid.model.archive import read_model_file
from edgeid.model.model import BUNDLED
from edgeid.model.recipe import built_in_names, load_recipe
from edgeid.model.trade_names import TradeNames
from edgeid.names import name_alone, plain
from edgeid.plugin.registry import Registry
from edgeid.record import UPLOADS

DEFAULT_TEXT = Path(__file__).parent / "static" / "text.toml"
_NAME_COLUMNS = ("common name", "common", "vernacular name", "name")
_NOTE_COLUMNS = ("note", "notes", "description", "about")

OWN_MODEL = "kiosk.edgeid"


class About(msgspec.Struct, frozen=True):
    """What the operator wrote about a species."""

    common_name: str = ""
    note: str = ""


def read_text(translation: Path | None) -> dict[str, str]:
    """Return the kiosk's text. What a translation leaves out stays in English."""
    text = read_toml(DEFAULT_TEXT, dict[str, str], ConfigError)
    if translation is None:
        return text
    for key, line in read_toml(translation, dict[str, object], ConfigError).items():
        if key not in text:
            raise ConfigError(f"{translation}: unknown key {key!r}. {suggest(key, text)}")
        if not isinstance(line, str):
            raise ConfigError(f"{translation}: the value of {key} must be text in quotes.")
        if unknown := _blanks(line) - _blanks(text[key]):
            known = ", ".join(sorted(_blanks(text[key]))) or "nothing"
            raise ConfigError(f"{translation}: {key} can fill in {known}, but not {min(unknown)}.")
        text[key] = line
    if not re.fullmatch(r"(?i)[a-z]{2,3}(-[a-z]{4})?(-[a-z]{2}|-[0-9]{3})?", text["language"]):
        raise ConfigError(f'{translation}: language must be a code such as "de" or "pt-BR".')
    if text["direction"].lower() not in ("ltr", "rtl"):
        raise ConfigError(f'{translation}: direction must be "ltr" or "rtl".')
    return text


def _blanks(line: str) -> set[str]:
    return set(re.findall(r"\{\w*\}", line))


class Names:
    """The CSV of common names and notes, whose rows match a species however it is typed."""

    def __init__(self, path: Path | None) -> None:
        self._rows: dict[str, About] = {}
        self._spellings: dict[str, list[str]] = defaultdict(list)  # by `name_alone`
        if path is None:
            return
        columns = [*_NAME_COLUMNS, *_NOTE_COLUMNS]
        for row in read_table(path, ["species"], columns, prose=_NOTE_COLUMNS):
            name, note = (
                next((row[column] for column in alike if row[column]), "")
                for alike in (_NAME_COLUMNS, _NOTE_COLUMNS)
            )
            if not row["species"]:
                raise TableError(f"{path}, line {row.line} names no species; fill it in.")
            about = About(name, note)
            if self._rows.setdefault(plain(row["species"]), about) != about:
                raise TableError(
                    f"{path}, line {row.line} describes {row['species']!r} again; keep one row."
                )
            self._spellings[name_alone(row["species"])].append(row["species"])
        if self._rows and set(self._rows.values()) == {About()} and not TradeNames(path).has_names:
            raise TableError(f"{path} has nothing under 'common name' or 'note'; check its header.")

    def about(self, species: str) -> About:
        row = self._row_of(species)
        return self._rows[row] if row else About()

    def unused(self, species: Iterable[str]) -> list[str]:
        """Return the rows that describe none of these species, as they were typed."""
        used = set(map(self._row_of, species))
        used |= {row for row, about in self._rows.items() if about == About()}  # for trade names
        typed = chain.from_iterable(self._spellings.values())
        return [name for name in typed if plain(name) not in used]

    def _row_of(self, species: str) -> str | None:
        """Prefer the same spelling. Another serves only if it leaves no doubt which is meant."""
        if plain(species) in self._rows:
            return plain(species)
        alike = set(map(plain, self._spellings.get(name_alone(species), ())))
        return alike.pop() if len(alike) == 1 else None


class WebSetup(NamedTuple):
    """The kiosk's text, the species' common names, and the recipe that teaching uses."""

    text: dict[str, str]
    names: Names
    recipe: str | None


def read_setup(config: Config, settings: WebConfig, registry: Registry | None = None) -> WebSetup:
    def path(text: str | None) -> Path | None:
        return config.path(text) if text else None

    _check_sources(config, settings, registry)
    if certificate := path(settings.certificate):
        import ssl  # a daemon without pages imports this module too

        try:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, path(settings.private_key), password="")
        except OSError as error:
            raise ConfigError(
                f"The certificate {certificate} or its private_key cannot be used: "
                f"{describe(error)} Both must be PEM files with no password."
            ) from error
    if (weights := path(settings.network)) and not (weights / "model.safetensors").is_file():
        raise ConfigError(f"The network under [web] is {weights}, which has no model.safetensors.")
    if recipe := settings.recipe:
        recipe = recipe if recipe.casefold() in built_in_names() else str(config.path(recipe))
        load_recipe(recipe)  # a mistake shows at the start, not after an hour of taking pictures
    return WebSetup(read_text(path(settings.text)), Names(path(settings.names)), recipe)


def _check_sources(config: Config, settings: WebConfig, registry: Registry | None) -> None:
    names = [source.name for source in named_sources(config, registry)]
    if UPLOADS in names:
        raise ConfigError(f"{UPLOADS!r} names uploaded pictures; give that source another `name`.")
    for name in settings.sources:
        if name not in names:
            raise ConfigError(f"There is no source {name!r} for [web]. {suggest(name, names)}")


def photos_folder(config: Config, settings: WebConfig) -> Path:
    """Return the folder of the taught pictures."""
    return config.path(settings.photos or config.path(config.state) / "photos")


def with_own_model(config: Config, *, create: bool) -> Config:
    """Return the config with the state folder's own model, if it names no other.

    The bundled model cannot be replaced, so teaching starts from a copy in the state folder.
    Once that file exists, it is the state's model with or without the pages.
    """
    if config.model:
        return config
    own = config.path(config.state) / OWN_MODEL
    if create and not os.path.lexists(own):
        lock = lock_state(own.parent)
        try:
            write_atomically(own, read_model_file(BUNDLED))
        finally:
            os.close(lock)
    return replace(config, model=str(own)) if os.path.lexists(own) else config
