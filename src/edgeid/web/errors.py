"""How a request is turned down."""

import math

from edgeid.errors import EdgeIdError


class RefusedError(EdgeIdError):
    """`code` is stable, for scripts and translations. `wait` is the seconds until a new try."""

    def __init__(self, status: int, code: str, message: str, wait: float = 0) -> None:
        super().__init__(message)
        self.status, self.code, self.wait = status, code, math.ceil(wait)


def bad_request(message: str) -> RefusedError:
    return RefusedError(400, "bad_request", message)


def not_found(message: str) -> RefusedError:
    return RefusedError(404, "not_found", message)
