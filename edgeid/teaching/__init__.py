"""Teaching: the pictures, retraining on them, and switching between models."""

from edgeid.errors import EdgeIdError


class TeachingError(EdgeIdError):
    """A step of teaching cannot be done. `code` is stable, for scripts and translations."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
