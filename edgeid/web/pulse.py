"""Lets the daemon's threads wake the streams that wait in the server's event loop."""

import asyncio
import threading
from contextlib import suppress


class Pulse:
    """Read `count`, look at whatever may change, then `wait(count)`: no beat is missed."""

    def __init__(self) -> None:
        self.count = 0
        self._lock = threading.Lock()
        self._waiting: dict[asyncio.Event, asyncio.AbstractEventLoop] = {}

    def beat(self) -> None:
        with self._lock:
            self.count += 1
            for woken, loop in self._waiting.items():
                loop.call_soon_threadsafe(woken.set)

    async def wait(self, seen: int, seconds: float) -> None:
        woken = asyncio.Event()
        with self._lock:
            if self.count != seen:
                return
            self._waiting[woken] = asyncio.get_running_loop()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(woken.wait(), seconds)
        finally:
            with self._lock:
                del self._waiting[woken]
