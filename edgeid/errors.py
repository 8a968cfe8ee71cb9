"""Errors whose text is meant for the user: the thing, the fault and the fix."""

import difflib
from collections.abc import Iterable, Sequence

from edgeid.addresses import without_secrets


class EdgeIdError(Exception):
    """The root of every error that edgeid raises on purpose."""


class PictureError(EdgeIdError):
    """A picture cannot be read. `reason` is the stable code that its record gets."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason
        self.message = message

    def __str__(self) -> str:
        return self.message


class PhotosError(EdgeIdError):
    """A set of labelled pictures cannot be used as it is."""


class RecipeError(EdgeIdError):
    """A recipe is missing or wrong."""


class ModelError(EdgeIdError):
    """A model cannot be made, saved or loaded."""


class PluginError(EdgeIdError):
    """A plugin is missing, broken or given wrong options."""


class ConfigError(EdgeIdError):
    """The config is wrong."""


class CameraError(EdgeIdError):
    """A camera cannot give what was asked of it."""


class StateError(EdgeIdError):
    """The state folder or its journal cannot be used."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that names the choice nearest to a mistyped word, if any is near."""
    known = {choice.casefold(): choice for choice in sorted(choices)}
    close = difflib.get_close_matches(word.casefold(), known, n=1)
    return f"Did you mean {known[close[0]]!r}?" if close else ""


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that names the choice nearest to a mistyped word, or else all of them."""
    known = sorted(choices)
    listed = f"Choose from: {', '.join(known)}." if known else "There are none to choose from."
    return did_you_mean(word, known) or listed


def first_few(items: Sequence[object], most: int = 6) -> str:
    """Return the start of a list for a message, with any names in quotes."""
    return ", ".join(map(repr, items[:most])) + (" and more" if items[most:] else "")


def describe(error: BaseException, *addresses: str) -> str:
    """Return a fault as one sentence that is safe to log, even if it quotes these addresses."""
    if isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    elif isinstance(error, EdgeIdError):
        text = str(error)
    else:
        text = f"{type(error).__name__}: {error}"
    text = without_secrets(text, addresses).encode(errors="backslashreplace").decode()
    return text if text.endswith((".", "?")) else f"{text}."
