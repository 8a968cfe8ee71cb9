"""Name the wood or leaf species in a picture: `edgeid.load().identify("leaf.jpg")`."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from edgeid.errors import EdgeIdError
from edgeid.record import Record

if TYPE_CHECKING:
    from edgeid.model.model import Model

# ONNX Runtime reads this at its first import, which a plugin may make before we do.
# Setting it again could move the environment, by which setproctitle finds the command line.
if os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__all__ = ["EdgeIdError", "Record", "load"]


def load(path: str | os.PathLike[str] | None = None) -> Model:
    """Open a model file, or the bundled leaf model if no path is given."""
    from edgeid.model.model import open_model

    return open_model(path)
