"""One budget of decoded pixels for all worker processes together."""

import threading
from contextlib import suppress

from edgeid.errors import PictureError
from edgeid.imaging.decode import count_pages, open_picture

SMALL_JPEG_BYTES = 256 << 10  # decoded reduced, and not worth a second look at its header
SMALL_PIXELS = 2_000_000  # not worth asking for


class PixelBudget:
    """First come, first served. A picture over the whole budget is decoded alone."""

    def __init__(self, megapixels: float) -> None:
        self._most, self._used = megapixels * 1e6, 0
        self._queue = threading.Lock()
        self._changed = threading.Condition()

    def take(self, pixels: int) -> None:
        with self._queue, self._changed:
            self._changed.wait_for(lambda: not self._used or self._used + pixels <= self._most)
            self._used += pixels

    def give_back(self, pixels: int) -> None:
        with self._changed:
            self._used -= pixels
            self._changed.notify()


def room_for(data: bytes) -> int:
    """Return how much of the budget a file needs."""
    if len(data) < SMALL_JPEG_BYTES and data.startswith(b"\xff\xd8"):
        return 0
    pixels = 0
    with suppress(PictureError):  # which the model will report
        for page in range(count_pages(data)):
            picture = open_picture(data, page)
            pixels = max(pixels, picture.width * picture.height)
    return pixels if pixels > SMALL_PIXELS else 0
