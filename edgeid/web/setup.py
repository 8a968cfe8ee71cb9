"""Reads and checks everything that the `[web]` table names, for the server and for `doctor`."""

import ssl
from pathlib import Path
from typing import NamedTuple

from edgeid.daemon.config import Config, named_sources
from edgeid.daemon.web_settings import WebConfig
from edgeid.errors import ConfigError, describe, suggest
from edgeid.model.recipe import built_in_names, load_recipe
from edgeid.web.wording import Names, read_text

UPLOADS = "upload"  # the source in the records of uploaded pictures


class Setup(NamedTuple):
    text: dict[str, str]
    names: Names
    recipe: str | None


def read_setup(config: Config, settings: WebConfig) -> Setup:
    def path(text: str | None) -> Path | None:
        return config.path(text) if text else None

    _check_sources(config, settings)
    if certificate := path(settings.certificate):
        try:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, path(settings.private_key), password="")
        except OSError as error:
            raise ConfigError(
                f"The certificate {certificate} or its private_key cannot be used: "
                f"{describe(error)} Both must be PEM files with no password."
            ) from error
    if recipe := settings.recipe:
        recipe = recipe if recipe.casefold() in built_in_names() else str(config.path(recipe))
        load_recipe(recipe)  # a mistake shows at the start, not after an hour of taking pictures
    return Setup(read_text(path(settings.text)), Names(path(settings.names)), recipe)


def _check_sources(config: Config, settings: WebConfig) -> None:
    names = [it.name for it in named_sources(config)]
    if UPLOADS in names:
        raise ConfigError(f"{UPLOADS!r} names uploaded pictures; give that source another `name`.")
    for name in settings.sources:
        if name not in names:
            raise ConfigError(f"There is no source {name!r} for [web]. {suggest(name, names)}")
