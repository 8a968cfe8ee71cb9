"""What one source has already handled: which files have records, and how far each video got."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from edgeid.journal.schema import Database

# Names are looked up in lists of these few lengths, since SQLite keeps a large compiled
# statement for each length.
LOOKUP_LENGTHS = (8, 64, 500)


class HandledFile(NamedTuple):
    """A file as it was when its content was last read."""

    stamp: str
    sha256: str
    device: str
    pages: bytes  # a TIFF's `page_checksums`


class VideoProgress(NamedTuple):
    """The frame of a video that led to its last record, and how many records it has led to."""

    seconds: float = -1.0
    records: int = 0
    finished: bool = False


class FileTables:
    """One source's rows in the tables `files` and `recordings`."""

    def __init__(self, database: Database, source: str) -> None:
        self._database, self._source = database, source

    def find(self, names: Sequence[bytes]) -> dict[bytes, HandledFile]:
        """Return those of these files that have records."""
        found: dict[bytes, HandledFile] = {}
        most = LOOKUP_LENGTHS[-1]
        for start in range(0, len(names), most):
            chunk = names[start : start + most]
            length = min(length for length in LOOKUP_LENGTHS if length >= len(chunk))
            rows = self._database.read(
                "SELECT name, stamp, sha256, device, pages FROM files "
                f"WHERE source = ? AND name IN ({','.join('?' * length)})",
                (self._source, *chunk, *[b""] * (length - len(chunk))),
            )
            found |= {row[0]: HandledFile._make(row[1:]) for row in rows}
        return found

    def names(self) -> Iterator[list[bytes]]:
        """Yield the names of all files that have records, some thousands at a time."""
        query = "SELECT name FROM files WHERE source = ? AND name > ? ORDER BY name LIMIT 5000"
        last = b""
        while names := [name for (name,) in self._database.read(query, (self._source, last))]:
            last = names[-1]
            yield names

    def remember(self, files: Iterable[tuple[bytes, HandledFile]]) -> None:
        rows = [(self._source, name, *file) for name, file in files]
        self._database.write("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)", *rows)

    def forget(self, files: Iterable[tuple[bytes, str]]) -> None:
        """Forget files by name and hash. A name that has other content by now is left alone."""
        if rows := [(self._source, name, sha256) for name, sha256 in files]:
            statement = "DELETE FROM files WHERE source = ? AND name = ? AND sha256 = ?"
            self._database.write(statement, *rows)

    def take_over(self, source: str) -> None:
        """Take the files that were noted while this source was known as another.

        A source that has files of its own is not the other one, but shares its folder.
        """
        read, any_file = self._database.read, "SELECT 1 FROM files WHERE source = ? LIMIT 1"
        if read(any_file, (source,)) and not read(any_file, (self._source,)):
            statement = "UPDATE files SET source = ? WHERE source = ?"
            self._database.write(statement, (self._source, source))

    def video_hash(self, stamp: str) -> str | None:
        """Return the hash of the video that had this stamp, which saves reading it again."""
        query = "SELECT sha256 FROM recordings WHERE source = ? AND stamp = ?"
        rows = self._database.read(query, (self._source, stamp))
        return rows[0][0] if rows else None

    def progress(self, sha256: str) -> VideoProgress:
        query = "SELECT seconds, records, finished FROM recordings WHERE source = ? AND sha256 = ?"
        rows = self._database.read(query, (self._source, sha256))
        return VideoProgress(*rows[0]) if rows else VideoProgress()

    def save_progress(self, sha256: str, stamp: str, progress: VideoProgress) -> None:
        row = (self._source, sha256, stamp, *progress)
        self._database.write("REPLACE INTO recordings VALUES (?, ?, ?, ?, ?, ?)", row)
