"""Lets whoever runs several decoders at once hold one back until there is memory for it."""

from collections.abc import Callable
from contextvars import ContextVar

SMALL_PIXELS = 2_000_000  # not worth asking for

WAIT_FOR_ROOM: ContextVar[Callable[[int], None] | None] = ContextVar("room", default=None)


def make_room(pixels: int) -> None:
    """Call it before holding so many pixels."""
    if pixels > SMALL_PIXELS and (wait := WAIT_FOR_ROOM.get()):
        wait(pixels)
