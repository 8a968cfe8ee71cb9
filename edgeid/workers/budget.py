"""One budget of decoded pixels for all worker processes together."""

import threading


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
