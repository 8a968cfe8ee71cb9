"""The kiosk and operator pages, their HTTP API, and how it turns a request down."""

import math

from edgeid.errors import EdgeIdError


class RefusedError(EdgeIdError):
    """A request is refused.

    `code` is stable, for scripts and translations. `wait` is the seconds until a new try.
    """

    def __init__(self, status: int, code: str, message: str, wait: float = 0) -> None:
        super().__init__(status, code, message, wait)  # all of them, so that it can be pickled
        self.status, self.code, self.message, self.wait = status, code, message, math.ceil(wait)

    def __str__(self) -> str:
        return self.message


def bad_request(message: str) -> RefusedError:
    return RefusedError(400, "bad_request", message)


def not_found(message: str) -> RefusedError:
    return RefusedError(404, "not_found", message)
