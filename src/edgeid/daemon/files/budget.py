"""One budget of decoded pixels for all worker processes together."""

import fcntl
import signal
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

from edgeid.errors import PictureError
from edgeid.imaging.decode import count_pages, open_picture

SHARES = 16
SMALL_JPEG_BYTES = 256 << 10  # decoded reduced, and not worth a second look at its header
_FREE = nullcontext()


class PixelBudget:
    """A share is a lock on one byte of a file, so a worker that dies gives its shares back.

    Make it before the workers are forked. A picture over the whole budget is decoded alone.
    """

    def __init__(self, megapixels: float) -> None:
        self._share_pixels = megapixels * 1e6 / SHARES
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - open until `close`

    def share(self, data: bytes) -> AbstractContextManager[None]:
        """Wait until there is room to decode a file, and hold that room."""
        if len(data) < SMALL_JPEG_BYTES and data.startswith(b"\xff\xd8"):
            return _FREE
        pixels = 0
        with suppress(PictureError):  # which the model will report
            for page in range(count_pages(data)):
                picture = open_picture(data, page)
                pixels = max(pixels, picture.width * picture.height)
        shares = min(round(pixels / self._share_pixels), SHARES)
        return self._holding(shares) if shares else _FREE

    @contextmanager
    def _holding(self, shares: int) -> Iterator[None]:
        seconds_left, _ = signal.setitimer(signal.ITIMER_REAL, 0)  # queueing is not its fault
        for start in range(SHARES - shares + 1):
            with suppress(BlockingIOError, PermissionError):
                fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, shares, start)
                break
        else:
            fcntl.lockf(self._file, fcntl.LOCK_EX, shares, 0)
        signal.setitimer(signal.ITIMER_REAL, seconds_left)
        try:
            yield
        finally:
            fcntl.lockf(self._file, fcntl.LOCK_UN)

    def close(self) -> None:
        self._file.close()
