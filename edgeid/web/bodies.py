"""Reads requests' bodies within limits of size, time and memory."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from starlette.requests import ClientDisconnect, Request

from edgeid.web.errors import RefusedError

# These were chosen for phones on a poor wireless link, without measuring one.
BODY_SECONDS = 120
SILENT_SECONDS = 20
UPLOADS_AT_ONCE = 4


async def read_body(
    request: Request, most: int, make_room: Callable[[int], Awaitable[None]] | None = None
) -> bytes:
    """Return a body of `most` bytes or fewer. `make_room` hears of each piece before it is kept."""
    too_large = RefusedError(
        413, "too_large", f"The limit for this request is {most / 1e6:.3g} MB."
    )
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    body, chunks = bytearray(), request.stream()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            while chunk := await asyncio.wait_for(anext(chunks, b""), SILENT_SECONDS):
                if len(body) + len(chunk) > most:
                    raise too_large
                if make_room:
                    await make_room(len(chunk))
                body += chunk
    except (TimeoutError, ClientDisconnect) as error:
        raise RefusedError(408, "too_slow", "The body did not arrive in time.") from error
    return bytes(body)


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
