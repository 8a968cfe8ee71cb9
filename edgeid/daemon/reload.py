"""Applies a changed config by starting the program again, in the same process.

The old daemon checks the new config before it stops. Some faults, such as a port that is taken,
show only at the start. So it also hands its own config over, for the new one to go back to.
"""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import msgspec

from edgeid.daemon.config import Config
from edgeid.daemon.status import Health
from edgeid.errors import EdgeIdError, describe
from edgeid.files.atomic import sha256_of
from edgeid.journal.state import is_locked

if TYPE_CHECKING:
    from edgeid.daemon.daemon import Daemon

HANDOVER = "EDGEID_HANDOVER"  # an environment variable
REFUSED = "It was refused, so the earlier one runs on."
LONGEST_HANDOVER = 100_000  # Linux allows a variable 128 kB

log = logging.getLogger(__name__)


class Handover(msgspec.Struct, frozen=True):
    """A config that has run, and why the file's present content was refused, if it was."""

    config: Config
    sha256: str | None  # of the file that it was read from
    refused_sha256: str | None = None
    refusal: str | None = None


class Reloader:
    """Answers SIGHUP. Make it first of all, so that the signal never ends a starting daemon."""

    def __init__(self, file: Path | None, read: Callable[[], Config]) -> None:
        """`read` gives the config that a new start would use."""
        self.file, self._read = file, read
        self._asked = threading.Semaphore(0)
        self._daemon: Daemon | None = None
        self._running: Handover | None = None
        self._had_terminal = os.isatty(2)
        handed = os.environ.pop(HANDOVER, None)
        self._earlier = msgspec.json.decode(handed, type=Handover) if handed else None
        self._sha256: str | None = None
        self._heard_while_starting = False
        if sys.platform != "win32":
            signal.signal(signal.SIGHUP, self._hear)

    def config(self) -> Config:
        """Return the config to start with."""
        self._sha256 = self._hash()
        if self._earlier and self._earlier.refusal:
            self._running = self._earlier
            log.warning("Config: %s", self.warning())
        else:
            self._running = Handover(self._read(), self._sha256)
        config = self._running.config
        if self._earlier and self._earlier.config.state == config.state:
            _wait_until_free(config.path(config.state))
        return config

    def follow(self, daemon: "Daemon", check: Callable[[Config], None]) -> None:
        """From now on, a signal stops this daemon for a reload, unless `check` raises."""
        self._daemon, self._earlier = daemon, None
        daemon.config_warning = self.warning
        daemon.spawn("reload", lambda: self._serve(daemon, check))
        if self._heard_while_starting:
            self._asked.release()

    def warning(self) -> str | None:
        """Say how the file differs from what is running."""
        running, now = self._running, self._hash()
        if not running:
            return None
        if running.refusal and now == running.refused_sha256:
            return f"{REFUSED} {running.refusal}"
        if now == running.sha256:
            return None
        how = "restart edgeid" if sys.platform == "win32" else "send SIGHUP or `systemctl reload`"
        return f"{self.file} has changed since it was read; to apply it, {how}."

    def start_again(self) -> NoReturn:
        """Call it once the daemon is closed."""
        assert self._running
        _start_again(Handover(self._running.config, self._running.sha256))

    def go_back(self, error: EdgeIdError) -> None:
        """If a reload has led to this error at the start, start again with the earlier config."""
        if (earlier := self._earlier) and not earlier.refusal:
            _start_again(Handover(earlier.config, earlier.sha256, self._sha256, describe(error)))

    def _hear(self, *_: object) -> None:
        if self._daemon:  # from a thread, as this may interrupt a holder of the semaphore's lock
            threading.Thread(target=self._asked.release).start()
        else:  # no thread may start before the fork
            self._heard_while_starting = True

    def _serve(self, daemon: "Daemon", check: Callable[[Config], None]) -> None:
        while self._asked.acquire() and not daemon.stop.is_set():
            if self._had_terminal and not os.isatty(2):  # this is the signal's other meaning
                daemon.stop.set()
            elif daemon.once or not self.file:
                log.warning("SIGHUP is ignored, as a reload needs --config without --once.")
            elif self._is_sound(check):
                log.info("Reloading %s.", self.file)
                daemon.is_reloading = True
                daemon.stop.set()

    def _is_sound(self, check: Callable[[Config], None]) -> bool:
        assert self._running
        sha256 = self._hash()
        try:
            check(self._read())
        except Exception as error:  # noqa: BLE001 - plugins are entered here
            running = self._running
            self._running = Handover(running.config, running.sha256, sha256, describe(error))
            log.warning("Config: %s", self.warning())
            return False
        return True

    def _hash(self) -> str | None:
        with suppress(OSError):
            return sha256_of(self.file) if self.file else None
        return None


def _wait_until_free(state: Path) -> None:
    """A command may have found no daemon during the reload, and be standing in for it."""
    health = Health("Reload")
    while is_locked(state):
        health.fail(f"Another edgeid is using {state}, so the reload waits until that one ends.")
        time.sleep(0.25)


def _start_again(handover: Handover) -> NoReturn:
    text = msgspec.json.encode(handover)
    if len(text) < LONGEST_HANDOVER:
        os.environ[HANDOVER] = text.decode()
    if sys.platform != "win32":
        # It stays ignored until the new program is ready for it, which then reads the file anyway.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
