"""The kinds of response that the API gives."""

from collections.abc import AsyncIterator

import msgspec
from starlette.responses import Response, StreamingResponse

from edgeid.web import RefusedError

HEARTBEAT_SECONDS = 5.0


def json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def refusal(error: RefusedError) -> Response:
    message = str(error).encode(errors="backslashreplace").decode()
    response = json({"error": error.code, "message": message}, error.status)
    # The pages open reports in a frame, where they must be able to read why one failed.
    response.headers["content-security-policy"] = "default-src 'none'; frame-ancestors 'self'"
    if error.wait > 0:
        response.headers["retry-after"] = str(error.wait)
    if error.status == 401:
        response.headers["www-authenticate"] = "Bearer"
    return response


def picture(data: bytes) -> Response:
    return Response(data, media_type="image/png" if data.startswith(b"\x89PNG") else "image/jpeg")


def event(name: str, value: object, number: int | None = None) -> bytes:
    """Return one server-sent event."""
    numbered = b"" if number is None else b"id: %d\n" % number
    return b"%sevent: %s\ndata: %s\n\n" % (numbered, name.encode(), msgspec.json.encode(value))


def events(stream: AsyncIterator[bytes]) -> Response:
    headers = {"x-accel-buffering": "no"}
    return StreamingResponse(stream, media_type="text/event-stream", headers=headers)
