"""The routes: four pages, their files, and the API."""

import html
import re
from functools import partial
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from edgeid.web import replies
from edgeid.web.access.guard import Guard
from edgeid.web.access.roles import Role
from edgeid.web.api import identify, kiosk, records, session, teach
from edgeid.web.errors import RefusedError
from edgeid.web.site import Site

STATIC = Path(__file__).with_name("static")
PAGES = {"/": "kiosk", "/bench": "bench", "/review": "review", "/teach": "teach"}
ENDPOINTS = tuple(
    endpoint for topic in (session, kiosk, identify, records, teach) for endpoint in topic.ENDPOINTS
)
_TYPES = {
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
    ".toml": "text/plain",
}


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
