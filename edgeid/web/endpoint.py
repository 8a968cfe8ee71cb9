"""The one way into every handler: role first, then rate, then a capped body."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, TypeVar

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from edgeid.errors import CameraError, EdgeIdError, PictureError, describe
from edgeid.teaching import TeachingError
from edgeid.web import replies
from edgeid.web.access.roles import Role, client_of
from edgeid.web.bodies import Uploads, read_body
from edgeid.web.errors import RefusedError, bad_request, not_found
from edgeid.web.site import Site

JSON_BYTES = 64 << 10
_TEACHING_STATUS = {"bad_request": 400, "not_found": 404}  # any other refusal is a conflict

Name = Annotated[str, msgspec.Meta(min_length=1, max_length=200)]
Seq = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
Shape = TypeVar("Shape")

log = logging.getLogger(__name__)


class Parameters(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A query or a JSON body. A mistyped name is refused, since it would widen a filter."""


@dataclass(frozen=True)
class Call:
    """A request that was admitted, with its whole body."""

    request: Request
    role: Role
    body: bytes

    def query(self, shape: type[Shape]) -> Shape:
        given = {key: value for key, value in self.request.query_params.items() if value}
        try:
            return msgspec.convert(given, shape, strict=False)
        except msgspec.ValidationError as error:
            raise bad_request(f"The query is wrong: {error}.") from error

    def json(self, shape: type[Shape]) -> Shape:
        try:
            return msgspec.json.decode(self.body or b"{}", type=shape)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise bad_request(f"The body is not the JSON that is expected: {error}.") from error


@dataclass(frozen=True)
class Endpoint:
    """One address of the API, with the least role that may use it.

    `handler` runs in a thread. What it returns is sent as JSON, unless it is a response.
    """

    method: str
    path: str
    role: Role
    handler: Callable[[Site, Call], object]
    takes_picture: bool = False

    def route(self, site: Site) -> Route:
        # Each role has its own, so that visitors cannot keep the operator waiting.
        uploads = {role: Uploads(round(site.settings.upload_megabytes * 1e6)) for role in Role}

        async def answer(request: Request) -> Response:
            try:
                role = self._admitted(site, request)
                if not self.takes_picture:
                    body = await read_body(request, JSON_BYTES)
                    return await self._run(site, Call(request, role, body))
                async with uploads[role].received(request) as body:
                    return await self._run(site, Call(request, role, body))
            except (EdgeIdError, OSError) as error:
                return replies.refusal(_as_refusal(error, request))

        return Route(self.path, answer, methods=[self.method])

    def _admitted(self, site: Site, request: Request) -> Role:
        role = site.roles.of(request)
        if role < self.role:
            if role == Role.STRANGER:
                raise RefusedError(401, "token_needed", "Other devices need a token.")
            raise RefusedError(401, "sign_in_needed", "This needs the operator's PIN or token.")
        shown = (None, "", site.source, *site.settings.sources)
        if role < Role.OPERATOR and request.query_params.get("source") not in shown:
            raise not_found("That source is not shown to visitors; add it to sources under [web].")
        if self.takes_picture:
            if role == Role.VISITOR and not site.settings.visitor_uploads:
                message = "Visitors may not upload here; give the operator's token."
                raise RefusedError(403, "uploads_off", message)
            site.rates[role].spend(client_of(request))
            if request.headers.get("content-type", "").startswith("multipart/"):
                message = "Send the file's bytes as the body, as `curl --data-binary @FILE` does."
                raise RefusedError(415, "not_raw", message)
        return role

    async def _run(self, site: Site, call: Call) -> Response:
        result = await run_in_threadpool(self.handler, site, call)
        if result is None:
            return Response(status_code=204)
        return result if isinstance(result, Response) else replies.json(result)


def _as_refusal(error: EdgeIdError | OSError, request: Request) -> RefusedError:
    if isinstance(error, RefusedError):
        return error
    if isinstance(error, TeachingError):
        return RefusedError(_TEACHING_STATUS.get(error.code, 409), error.code, str(error))
    if isinstance(error, PictureError):
        return RefusedError(422, error.reason, error.message)
    if isinstance(error, CameraError):
        return RefusedError(503, "camera", describe(error))
    log.warning("%s %r failed: %s", request.method, request.url.path, describe(error))
    return RefusedError(500, "failed", describe(error))
