"""Errors whose text is meant for the user: the thing, the fault and the fix."""

import difflib
from collections.abc import Iterable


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


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that names the choice nearest to a mistyped word, if any is near."""
    known = {choice.casefold(): choice for choice in sorted(choices)}
    close = difflib.get_close_matches(word.casefold(), known, n=1)
    return f"Did you mean {known[close[0]]!r}?" if close else ""


def suggest(word: str, choices: Iterable[str]) -> str:
    """Do the same, or else list the choices."""
    known = sorted(choices)
    listed = f"Choose from: {', '.join(known)}." if known else "There are none to choose from."
    return did_you_mean(word, known) or listed
