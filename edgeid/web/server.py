"""Serves the pages from a thread of the daemon."""

import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import uvicorn

from edgeid.daemon.config import WebConfig
from edgeid.daemon.daemon import Daemon
from edgeid.errors import ConfigError, StateError, describe
from edgeid.web.access.guard import is_loopback
from edgeid.web.app import make_app
from edgeid.web.site import Site

CONNECTIONS = 256

log = logging.getLogger(__name__)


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
