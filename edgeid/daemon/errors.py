"""The daemon's errors, and how any fault is put into words."""

import re

from edgeid.errors import EdgeIdError


class ConfigError(EdgeIdError):
    """The config is wrong."""


class StateError(EdgeIdError):
    """The state folder or its journal cannot be used."""


def without_secrets(text: str) -> str:
    """Cut each URL down to its scheme and host: passwords, paths and queries may all be secret."""
    return re.sub(r"(\w{1,16}://)(?:.*@)?([^\s/?#]*)\S*", r"\1\2", text)


def describe(error: BaseException) -> str:
    """Return a fault as one sentence that is safe to log."""
    if isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    elif isinstance(error, EdgeIdError):
        text = str(error)
    else:
        text = f"{type(error).__name__}: {error}"
    text = without_secrets(text).encode(errors="backslashreplace").decode()
    return text if text.endswith((".", "?")) else f"{text}."
