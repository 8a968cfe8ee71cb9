"""The one way into every handler: role first, then rate, then a body within its limits."""

import asyncio
import io
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Annotated, TypeVar

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from edgeid.errors import CameraError, EdgeIdError, PictureError, describe
from edgeid.teaching import TeachingError
from edgeid.web import RefusedError, bad_request, not_found, replies
from edgeid.web.access.roles import Role, client_of
from edgeid.web.site import Site

# These were chosen for phones on a poor wireless link, without measuring one.
BODY_SECONDS = 120
SILENT_SECONDS = 20
UPLOADS_AT_ONCE = 4

JSON_BYTES = 64 << 10
_TEACHING_STATUS = {"bad_request": 400, "not_found": 404}  # any other refusal is a conflict

Name = Annotated[str, msgspec.Meta(min_length=1, max_length=200)]
Seq = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
Shape = TypeVar("Shape")

log = logging.getLogger(__name__)


async def read_body(
    request: Request, most: int, make_room: Callable[[int], Awaitable[None]] | None = None
) -> bytes:
    """Return a body of `most` bytes or fewer. `make_room` hears of each piece before it is kept."""
    too_large = RefusedError(
        413, "too_large", f"The limit for this request is {most / 1e6:.3g} MB."
    )
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    body, chunks = io.BytesIO(), request.stream()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            while chunk := await _next_chunk(chunks):
                if body.tell() + len(chunk) > most:
                    raise too_large
                if make_room:
                    await make_room(len(chunk))
                body.write(chunk)
    except (TimeoutError, ClientDisconnect) as error:
        raise RefusedError(408, "too_slow", "The body did not arrive in time.") from error
    return body.getvalue()  # which makes no copy


async def _next_chunk(chunks: AsyncIterator[bytes]) -> bytes:
    async with asyncio.timeout(SILENT_SECONDS):  # `wait_for` would make a task for each
        return await anext(chunks, b"")


class Uploads:
    """Bounds the memory and threads of one role's uploads, so that a stalled one delays no other.

    Any number may arrive at once while together they hold less than one largest upload. Beyond
    that, each needs one of a few places, in which it may grow to the limit.
    """

    def __init__(self, most: int) -> None:
        self._most = self._free = most
        self._places = asyncio.Semaphore(UPLOADS_AT_ONCE)
        self._threads = asyncio.Semaphore(UPLOADS_AT_ONCE)

    @asynccontextmanager
    async def received(self, request: Request) -> AsyncIterator[bytes]:
        """Give a request's body, once it has arrived and it is this upload's turn."""
        shared, has_place = 0, False

        async def make_room(size: int) -> None:
            nonlocal shared, has_place
            if has_place:
                return
            if size > self._free:
                await held.enter_async_context(self._places)
                self._free, shared, has_place = self._free + shared, 0, True
            else:
                self._free, shared = self._free - size, shared + size

        async with AsyncExitStack() as held:
            try:
                body = await read_body(request, self._most, make_room)
                async with self._threads:
                    yield body
            finally:
                self._free += shared


class Parameters(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A query or a JSON body. A mistyped name is refused, since it would widen a filter."""


def as_number(text: str) -> int | None:
    """Return the number in a path or a header, if it is one that the journal could hold."""
    return int(text) if text.isdecimal() and len(text) < 19 else None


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
