"""Stores records with the pictures behind them, and holds those pictures within a disk cap."""

import hashlib
import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from msgspec.structs import replace

from edgeid.daemon.status import Health
from edgeid.errors import describe
from edgeid.journal.write import Journal
from edgeid.record import Record

LONGEST_FOLDER_NAME = 100  # well within any file system's limit; stored folders depend on it


class Keeper:
    """Stores a source's records, and keeps their pictures within a cap on the disk.

    A picture is named by its record's `seq`, so the folder's listing is all the bookkeeping.

    Pictures that a person labelled stay for good, and do not count against the cap.
    """

    def __init__(self, journal: Journal, name: str, megabytes: float) -> None:
        self._journal, self._cap = journal, megabytes * 1e6
        folder = f"{journal.id}-{quote(name, safe='')}"
        if len(folder) > LONGEST_FOLDER_NAME:
            folder = f"{folder[:80]}-{hashlib.sha256(folder.encode()).hexdigest()[:8]}"
        self.folder = journal.database.path.with_name("frames") / folder
        self.health = Health(f"Keeping the pictures of {name}")
        found = [path for path in self.folder.glob("*.*") if path.stem.isdecimal()]
        spared = journal.reviewed_seqs()
        capped = [path for path in found if int(path.stem) not in spared]
        self._kept = deque(
            sorted((int(path.stem), path.name, path.stat().st_size) for path in capped)
        )
        self._bytes = sum(size for _, _, size in self._kept)
        self._newest: tuple[str | None, Path] = None, self.folder  # a picture's hash and file

    def append(
        self,
        record: Record,
        data: bytes | None,
        suffix: str = ".jpg",
        *,
        also: Callable[[], None] | None = None,
    ) -> Record:
        """Return the record with its `seq`. `also` writes more in the same transaction."""
        if data is not None:
            record = replace(record, sha256=hashlib.sha256(data).hexdigest())
        with self._journal.transaction():
            stored = self._journal.append(record)
            if data is not None and len(data) <= self._cap:
                self._keep(stored, data, suffix)
            if also:
                also()
        return stored

    def _keep(self, record: Record, data: bytes, suffix: str) -> None:
        """A picture that cannot be written costs no record."""
        assert record.seq
        try:
            self._make_room(record.seq, len(data))
            self._write(record, self.folder / f"{record.seq:08}{suffix}", data)
        except OSError as error:
            self.health.fail(f"{describe(error)} Records go on without their pictures.")
        else:
            self.health.recover()

    def _write(self, record: Record, path: Path, data: bytes) -> None:
        assert record.seq
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            if not self._linked(record, path):
                with path.open("wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
        except OSError:
            with suppress(OSError):
                path.unlink()
            raise
        self._newest = record.sha256, path
        self._kept.append((record.seq, path.name, len(data)))
        self._bytes += len(data)
        self._journal.set_places({record.seq: path})

    def _linked(self, record: Record, path: Path) -> bool:
        """Let the leaves of one frame share its file, where the file system allows that."""
        sha256, newest = self._newest
        with suppress(OSError):
            if record.box and record.sha256 == sha256:
                path.hardlink_to(newest)
                return True
        return False

    def _make_room(self, new_seq: int, wanted: int) -> None:
        """This runs inside a transaction, so no label can arrive between the check and the end."""
        while self._kept and self._kept[-1][0] >= new_seq:  # left by a commit that never happened
            _, old, size = self._kept.pop()
            self._bytes -= size
            (self.folder / old).unlink(missing_ok=True)
        while self._kept:
            seq, name, size = self._kept[0]
            entry = self._journal.present(seq)
            if entry and self._bytes + wanted <= self._cap:
                return
            if not (entry and entry.correction):
                path: Path = self.folder / name
                path.unlink(missing_ok=True)
                if entry and entry.place == path:
                    self._journal.set_places({seq: None})
            self._kept.popleft()
            self._bytes -= size
