"""Finds taught pictures by their content."""

import os
import time
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path

from edgeid.files.atomic import sha256_of
from edgeid.files.walk import walk
from edgeid.plugin.source import stamp

NO_HASH = "0" * 64
LISTING_LASTS = 50  # times as long as it took to make


class Hashes:
    """Finds pictures by their content, and reads as few of them as it can.

    A listing is reused for a while, or adding n pictures would take n listings.
    """

    def __init__(self) -> None:
        self._hash = lru_cache(200_000)(lambda path, _stamp: sha256_of(path))
        self._unread: dict[int, list[str]] = {}  # by size
        self._read: dict[str, list[Path]] = defaultdict(list)  # by hash
        self._good_until = 0.0

    def of(self, path: Path) -> str:
        try:
            return self._hash(path, stamp(path.stat())) or NO_HASH
        except OSError:
            return NO_HASH

    def note(self, path: Path, sha256: str) -> None:
        self._read[sha256].append(path)

    def find(self, folders: list[Path], size: int, sha256: str) -> list[Path]:
        """Return the files in and below these folders that have this size and hash."""
        started = time.monotonic()
        has_moved = any(self.of(path) != sha256 for path in self._read.get(sha256, ()))
        has_moved |= not all(map(os.path.exists, self._unread.get(size, ())))
        if has_moved or started >= self._good_until:
            self._unread, self._read = _by_size(folders), defaultdict(list)
            self._good_until = started + LISTING_LASTS * (time.monotonic() - started)
        for path in map(Path, self._unread.pop(size, ())):
            self.note(path, self.of(path))
        return self._read.get(sha256, [])


def _by_size(folders: list[Path]) -> dict[int, list[str]]:
    found = defaultdict(list)
    for name, entry in chain.from_iterable(map(walk, folders)):
        if not name.endswith("/"):
            with suppress(OSError):
                found[entry.stat().st_size].append(entry.path)
    return found
