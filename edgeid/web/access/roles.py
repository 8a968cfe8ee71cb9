"""Tells what a request may do, from its address, its token and its session."""

import secrets
import time
from enum import IntEnum
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response

from edgeid.daemon.config import WebConfig
from edgeid.web import RefusedError
from edgeid.web.access.guard import RateLimit, host_name, is_loopback
from edgeid.web.access.pin import Pin, same, secret_in

SESSIONS = 100
SHORTEST_TOKEN = 16
SCREEN_COOKIE_SECONDS = 400 * 86_400  # the longest that browsers allow
_PROXIED = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip", "via")
_EASY_TO_TYPE = "abcdefghjkmnpqrstuvwxyz23456789"


class Role(IntEnum):
    """What a request may do. Each role may do all that the one before it may."""

    STRANGER = 0
    VISITOR = 1
    OPERATOR = 2


class Roles:
    """Holds the tokens, the PIN and the sessions, and tells each request's role by them.

    A screen keeps its token where visitors can reach it, so that token only admits visitors.
    """

    def __init__(self, state: Path, settings: WebConfig) -> None:
        self.folder = state / "web"
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self.pin = Pin(self.folder)
        self._operator_token = self._token("operator-token", 32)
        self._screen_token = self._token("screen-token", SHORTEST_TOKEN)
        self._idle_seconds = settings.sign_out_seconds
        self._wrong_tokens = RateLimit(10, "wrong tokens")
        self._sessions: dict[str, float] = {}  # when each was last renewed
        # Browsers share cookies between the ports of a host.
        self._session_cookie = f"edgeid-session-{settings.port}"
        self._screen_cookie = f"edgeid-screen-{settings.port}"

    def _token(self, name: str, length: int) -> str:
        fresh = "".join(secrets.choice(_EASY_TO_TYPE) for _ in range(length))
        return secret_in(self.folder / name, fresh, SHORTEST_TOKEN)

    def of(self, request: Request) -> Role:
        """Return a request's role. A GET does not renew its session, since pages poll."""
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self._role_of(token.strip(), request)
        screen = request.cookies.get(self._screen_cookie, "")
        if not (is_local(request) or same(screen, self._screen_token)):
            return Role.STRANGER
        session, now = request.cookies.get(self._session_cookie, ""), time.monotonic()
        renewed = self._sessions.get(session)
        if renewed is None or now - renewed > self._idle_seconds:
            return Role.VISITOR
        if request.method not in ("GET", "HEAD"):
            self._sessions[session] = now
        return Role.OPERATOR

    def _role_of(self, token: str, request: Request) -> Role:
        self._wrong_tokens.check(client_of(request))
        if same(token, self._operator_token):
            return Role.OPERATOR
        if same(token, self._screen_token):
            return Role.VISITOR
        self._wrong_tokens.spend(client_of(request))
        raise RefusedError(401, "wrong_token", "That is not one of this edgeid's tokens.")

    def admit_screen(self, token: str, request: Request, response: Response) -> None:
        self._role_of(token.strip(), request)
        response.set_cookie(
            self._screen_cookie,
            self._screen_token,
            max_age=SCREEN_COOKIE_SECONDS,
            httponly=True,
            secure=request.url.scheme == "https",
        )

    def sign_in(self, request: Request, response: Response) -> None:
        session = secrets.token_urlsafe(32)
        self._sessions[session] = time.monotonic()
        for oldest in list(self._sessions)[:-SESSIONS]:
            self._sessions.pop(oldest, None)
        secure = request.url.scheme == "https"
        response.set_cookie(
            self._session_cookie, session, httponly=True, samesite="strict", secure=secure
        )

    def sign_out(self, request: Request) -> None:
        self._sessions.pop(request.cookies.get(self._session_cookie, ""), None)

    def sign_out_everyone(self) -> None:
        self._sessions.clear()


def client_of(request: Request) -> str:
    """Return the address that a request came from."""
    return request.client.host if request.client else ""


def is_local(request: Request) -> bool:
    """Say whether a request is this machine's own. A proxy's is not, though from loopback."""
    return (
        is_loopback(client_of(request))
        and is_loopback(host_name(request.headers.get("host", "")))
        and not any(name in request.headers for name in _PROXIED)
        # A bare nginx adds no header, but it speaks HTTP/1.0, which no browser does.
        and request.scope.get("http_version") != "1.0"
    )
