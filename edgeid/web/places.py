"""Where teaching keeps its pictures and, if none is named, its model."""

import os
from pathlib import Path

from msgspec.structs import replace

from edgeid.daemon.config import Config
from edgeid.daemon.state import lock_state
from edgeid.daemon.web_settings import WebConfig
from edgeid.files.atomic import write_atomically
from edgeid.model.archive import read_model_file
from edgeid.model.model import BUNDLED

OWN_MODEL = "kiosk.edgeid"


def photos_folder(config: Config, settings: WebConfig) -> Path:
    return config.path(settings.photos or config.path(config.state) / "photos")


def with_own_model(config: Config, *, create: bool) -> Config:
    """The bundled model cannot be replaced, so teaching starts from a copy in the state folder.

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
