"""Serves four pages, their files and the API from a thread of the daemon."""

import html
import logging
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from edgeid.daemon.config import WebConfig
from edgeid.daemon.daemon import Daemon
from edgeid.errors import ConfigError, StateError, describe
from edgeid.web import RefusedError, replies
from edgeid.web.access.guard import Guard, is_loopback
from edgeid.web.access.roles import Role
from edgeid.web.api import identify, kiosk, records, review, session, teach
from edgeid.web.site import Site

STATIC = Path(__file__).with_name("static")
PAGES = {"/": "kiosk", "/bench": "bench", "/review": "review", "/teach": "teach"}
ENDPOINTS = tuple(
    endpoint
    for topic in (session, kiosk, identify, records, review, teach)
    for endpoint in topic.ENDPOINTS
)
_TYPES = {
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
    ".toml": "text/plain",
}

CONNECTIONS = 256

log = logging.getLogger(__name__)


def make_app(site: Site) -> ASGIApp:
    routes = [endpoint.route(site) for endpoint in ENDPOINTS]
    for path, name in PAGES.items():
        routes.append(Route(path, partial(_page, site, _html(name))))
    # One route a file, so that no request is ever turned into a path.
    for file in STATIC.rglob("*"):
        if file.suffix in _TYPES:
            response = Response(file.read_bytes(), media_type=_TYPES[file.suffix])
            address = f"/static/{file.relative_to(STATIC).as_posix()}"
            routes.append(Route(address, response, methods=["GET"]))
    app = Starlette(routes=routes, exception_handlers={HTTPException: _no_route})
    return Guard(app, site.settings)


def _html(page: str) -> str:
    """Name every file that a page needs, so that the browser fetches them all at once."""
    sheets = ["base", *([] if page == "kiosk" else ["dialogs", "operator"]), page]
    scripts = [f"{page}.js"]
    for script in scripts:
        imported = re.findall(r'from "\./([\w.]+)"', (STATIC / "js" / script).read_text("utf-8"))
        scripts += [name for name in imported if name not in scripts]
    links = [f'<link rel="stylesheet" href="/static/css/{name}.css">' for name in sheets]
    links += [f'<link rel="modulepreload" href="/static/js/{name}">' for name in scripts[1:]]
    shell = (STATIC / "page.html").read_text("utf-8")
    return shell.replace("{page}", page).replace("{links}", "\n  ".join(links))


async def _page(site: Site, page: str, request: Request) -> Response:
    """A page holds no data, and asks for the PIN itself. A link with a token admits a screen."""
    try:
        if (token := request.query_params.get("token")) is not None:
            query = request.url.remove_query_params("token").query
            response = RedirectResponse(request.url.path + (query and f"?{query}"), 303)
            site.roles.admit_screen(token, request, response)
            return response
        if site.roles.of(request) > Role.STRANGER:
            return HTMLResponse(page)
        fault = ""
    except RefusedError as error:
        fault = site.text["wrong_token" if error.code == "wrong_token" else "too_many_tokens"]
    words = {key: html.escape(line) for key, line in (site.text | {"fault": fault}).items()}
    form = (STATIC / "token.html").read_text(encoding="utf-8").format_map(words)
    return HTMLResponse(form, 401, {"www-authenticate": "Bearer"})


def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    if error.status_code == 405:
        return replies.refusal(
            RefusedError(405, "wrong_method", f"{request.method} is not taken here.")
        )
    return replies.refusal(RefusedError(404, "not_found", "There is nothing at this address."))


@contextmanager
def serving(daemon: Daemon, settings: WebConfig) -> Iterator[None]:
    try:
        site = Site(daemon, settings)
    except OSError as error:
        raise StateError(f"The pages cannot start: {describe(error)}") from error
    server = uvicorn.Server(_server_config(site))
    with _listen(settings) as listener:
        site.start()
        thread = daemon.spawn("web", partial(server.run, [listener]))
        _announce(site)
        try:
            yield
        finally:
            site.close()
            server.should_exit = True
            thread.join(5)


def _server_config(site: Site) -> uvicorn.Config:
    settings, path = site.settings, site.daemon.config.path
    return uvicorn.Config(
        make_app(site),
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="error",
        access_log=False,  # a link may hold a token
        proxy_headers=False,
        server_header=False,
        limit_concurrency=CONNECTIONS,
        timeout_graceful_shutdown=3,
        ssl_certfile=settings.certificate and path(settings.certificate),
        ssl_keyfile=settings.private_key and path(settings.private_key),
    )


def _listen(settings: WebConfig) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        cause = (error.strerror or "").partition(" (while")[0]
        raise ConfigError(
            f"The pages cannot be served at {settings.host}, port {settings.port}: {cause}. "
            "Choose another --port, or another host under [web]."
        ) from error
    # Accepted connections inherit it. Without it, each response's body waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _announce(site: Site) -> None:
    settings, roles = site.settings, site.roles
    host = "localhost" if settings.host in ("0.0.0.0", "::") else settings.host
    host = f"[{host}]" if ":" in host else host
    log.info(
        "The kiosk is at %s://%s:%d/",
        "https" if settings.certificate else "http",
        host,
        settings.port,
    )
    if not is_loopback(settings.host) or settings.host_names:
        log.info("Other devices need the token in %s.", roles.folder / "screen-token")
    if not (is_loopback(settings.host) or settings.certificate):
        log.warning(
            "Without a certificate under [web], tokens and the PIN cross the network unencrypted."
        )
    if code := roles.pin.setup_code:
        log.info("Setup code: %s %s. Tap Set up on that page, and type it in.", code[:4], code[4:])
    if not site.slot.model:
        log.info("There is no model at %s yet; the Teach page makes one.", site.slot.path)
