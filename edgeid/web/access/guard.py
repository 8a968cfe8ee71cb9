"""What every client is held to: Host and Origin checks, the browser's policy, and rate limits."""

import ipaddress
import re
import socket
import threading
import time

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from edgeid.daemon.config import WebConfig
from edgeid.web import RefusedError
from edgeid.web.replies import refusal

CLIENTS = 10_000  # the most whose rates are remembered
HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob: data:; "
        "connect-src 'self'; frame-src 'self'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cache-control": "no-store",  # the next person at this browser may be a visitor
}
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+?)\.?)(?::[0-9]{1,5})?")


def host_name(host: str) -> str:
    """Return a Host header without its port, or "" if it is not one."""
    found = _HOST.fullmatch(host.lower())
    return (found[1] or found[2]) if found else ""


def is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name == "localhost"


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


class Guard:
    """Refuses requests for another host or from another site, and adds `HEADERS` to replies."""

    def __init__(self, app: ASGIApp, settings: WebConfig) -> None:
        self._app = app
        self._on_network = not is_loopback(settings.host)
        self._names = {host_name(name) for name in settings.host_names}
        if self._on_network:
            own = socket.gethostname()
            self._names |= {host_name(name) for name in (settings.host, own, f"{own}.local")}
        self._names.discard("")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        fault = self._fault(Headers(scope=scope), scope["path"])
        await (refusal(fault) if fault else self._app)(scope, receive, send_with_headers)

    def _fault(self, headers: Headers, path: str) -> RefusedError | None:
        host = headers.get("host", "")
        name = host_name(host)
        # Another site can point a name of its own at this machine, but not a bare address.
        if not (is_loopback(name) or name in self._names or (self._on_network and _address(name))):
            message = "edgeid does not answer to this name; add it to host_names under [web]."
            return RefusedError(421, "wrong_host", message)
        origin = headers.get("origin")
        foreign = origin is not None and origin.partition("://")[2].lower() != host.lower()
        embedded = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if foreign or (embedded and path.startswith("/api/")):
            return RefusedError(403, "wrong_origin", "Other sites' pages may not use edgeid.")
        return None


class RateLimit:
    """Limits how often each client may do one thing.

    A client may use a minute's allowance at once, and earns it back evenly.
    """

    def __init__(self, per_minute: int, what: str) -> None:
        self._cost = 60 / per_minute
        self._message = f"The limit is {per_minute} {what} a minute; wait, then try again."
        self._paid_until: dict[str, float] = {}
        self._lock = threading.Lock()

    def check(self, client: str) -> None:
        """Refuse a client whose allowance is spent."""
        owed = self._paid_until.get(client, 0) - time.monotonic()
        if (wait := owed + self._cost - 60) > 0:
            raise RefusedError(429, "too_often", self._message, wait)

    def spend(self, client: str) -> None:
        with self._lock:
            self.check(client)
            since = max(self._paid_until.pop(client, 0), time.monotonic())
            self._paid_until[client] = since + self._cost
            if len(self._paid_until) > CLIENTS:
                del self._paid_until[next(iter(self._paid_until))]
