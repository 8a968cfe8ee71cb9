"""The operator's PIN, and the secrets that edgeid keeps in files that only its own user can read.

The first PIN needs a setup code, which only whoever started edgeid can see.
"""

import hashlib
import hmac
import os
import re
import secrets
import threading
import time
from contextlib import suppress
from pathlib import Path

from edgeid.errors import EdgeIdError, StateError
from edgeid.files.atomic import Stored, read_stored, write_atomically, write_stored
from edgeid.web import RefusedError, bad_request

CODE_DIGITS = 8
FREE_TRIES = 5
FIRST_WAIT_SECONDS = 30
LONGEST_WAIT_SECONDS = 15 * 60


class Hashed(Stored, frozen=True):
    """The PIN as it is stored."""

    salt: bytes
    scrypt: bytes


class Failures(Stored, frozen=True):
    """The counts of wrong tries since the last right one."""

    in_a_row: int  # on this machine
    elsewhere: int = 0  # on all other devices together, since addresses are easily changed


class Pin:
    """Checks and changes the PIN. Wrong tries are counted on disk, so a restart earns no more.

    This machine's are counted apart, so that no visitor's phone can lock the kiosk's own screen.
    """

    def __init__(self, folder: Path) -> None:
        self._file, self._code_file = folder / "pin.json", folder / "setup-code"
        self._failures_file = folder / "failures.json"
        self._lock = threading.RLock()
        self._hashed = read_stored(self._file, Hashed)
        self.setup_code: str | None = None
        if not self._hashed:
            if not self._code_file.exists():  # the operator deleted a forgotten PIN
                self._failures_file.unlink(missing_ok=True)
            fresh = f"{secrets.randbelow(10**CODE_DIGITS):0{CODE_DIGITS}}"
            self.setup_code = secret_in(self._code_file, fresh, CODE_DIGITS)
        stored = read_stored(self._failures_file, Failures) or Failures(0)
        self._failures = {True: stored.in_a_row, False: stored.elsewhere}  # by `local`
        # A Pi has no clock that outlives a restart.
        self._failed_at = dict.fromkeys(self._failures, time.monotonic())

    def check(self, given: str, *, local: bool) -> None:
        """Refuse anything but the PIN or, while there is none, the setup code."""
        with self._lock:
            if (wait := self._wait(local)) > 0:
                message = "There were too many wrong tries; wait, then try again."
                raise RefusedError(429, "locked", message, wait)
            self._count(local, self._failures[local] + 1)
            if not self._matches(given):
                what = "setup code" if self.setup_code else "PIN"
                raise RefusedError(401, "wrong_pin", f"That is not the {what}.", self._wait(local))
            self._count(local, 0)

    def change(self, old: str, new: str, *, local: bool) -> None:
        if not re.fullmatch(r"[0-9]{6,12}", new):
            raise bad_request("A PIN has 6 to 12 digits.")
        if len(set(new)) == 1 or new in "01234567890123" or new in "32109876543210":
            raise bad_request("A visitor would guess that PIN; choose another.")
        with self._lock:
            self.check(old, local=local)
            salt = os.urandom(16)
            hashed = Hashed(salt, _hash(new, salt))
            write_stored(self._file, hashed)
            self._hashed, self.setup_code = hashed, None
            self._code_file.unlink(missing_ok=True)

    def _matches(self, given: str) -> bool:
        if self._hashed:
            return hmac.compare_digest(_hash(given, self._hashed.salt), self._hashed.scrypt)
        return self.setup_code is not None and same(given.replace(" ", ""), self.setup_code)

    def _wait(self, local: bool) -> float:
        if (failures := self._failures[local]) < FREE_TRIES:
            return 0
        doubled = FIRST_WAIT_SECONDS << min(failures - FREE_TRIES, 10)
        return self._failed_at[local] + min(doubled, LONGEST_WAIT_SECONDS) - time.monotonic()

    def _count(self, local: bool, failures: int) -> None:
        self._failures[local], self._failed_at[local] = failures, time.monotonic()
        with suppress(EdgeIdError):  # a full disk must not lock the operator out
            write_stored(self._failures_file, Failures(self._failures[True], self._failures[False]))


def _hash(pin: str, salt: bytes) -> bytes:
    return hashlib.scrypt(pin.encode(), salt=salt, n=2**14, r=8, p=1, dklen=32)


def secret_in(path: Path, fresh: str, shortest: int) -> str:
    """Return the secret in a file, which gets `fresh` if it is not there."""
    if not os.path.lexists(path):
        write_atomically(path, f"{fresh}\n".encode())
        path.chmod(0o600)
    secret = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    if len(secret) < shortest or not (secret.isascii() and secret.isalnum()):
        raise StateError(
            f"{path} must hold {shortest} or more letters and digits; delete it to get a new one."
        )
    return secret


def same(given: str, secret: str) -> bool:
    """Compare in a time that does not show how much of the secret was guessed."""
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
