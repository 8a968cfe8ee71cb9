"""Name the wood or leaf species in a picture: `edgeid.load().identify("leaf.jpg")`."""

from __future__ import annotations

import importlib
import os
from typing import TYPE_CHECKING, Any

from edgeid.errors import EdgeIdError

if TYPE_CHECKING:
    from edgeid.model.describing import describe
    from edgeid.model.model import Model
    from edgeid.record import Record
    from edgeid.training.calls import compare, evaluate, train
    from edgeid.training.photos import find_photos

# ONNX Runtime reads this at its first import, which a plugin may make before we do.
# Setting it again could move the environment, by which setproctitle finds the command line.
if os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__all__ = [
    "EdgeIdError",
    "Record",
    "compare",
    "describe",
    "evaluate",
    "find_photos",
    "load",
    "train",
]

# These are imported at their first use, so that `import edgeid` and `--help` stay quick.
_MODULES = {
    "Record": "edgeid.record",
    "compare": "edgeid.training.calls",
    "describe": "edgeid.model.describing",
    "evaluate": "edgeid.training.calls",
    "find_photos": "edgeid.training.photos",
    "train": "edgeid.training.calls",
}


def load(path: str | os.PathLike[str] | None = None) -> Model:
    """Open a model file, or the bundled leaf model if no path is given."""
    from edgeid.model.model import open_model

    return open_model(path)


def __getattr__(name: str) -> Any:
    if name == "sklearn":
        return importlib.import_module("edgeid.sklearn")
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("edgeid")
    if name not in _MODULES:
        raise AttributeError(f"module 'edgeid' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(_MODULES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
