"""Finds, reads and checks what the `[web]` table names, for the server and for `doctor`."""

import os
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from edgeid.daemon.config import Config, WebConfig, named_sources
from edgeid.errors import ConfigError, describe, suggest
from edgeid.files.atomic import write_atomically
from edgeid.journal.state import lock_state
from edgeid.model.archive import read_model_file
from edgeid.model.model import BUNDLED
from edgeid.model.recipe import built_in_names, load_recipe
from edgeid.plugin.registry import Registry
from edgeid.record import UPLOADS
from edgeid.web.wording import Names, read_text

OWN_MODEL = "kiosk.edgeid"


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
