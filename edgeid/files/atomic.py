"""Writing that survives a power cut, and telling a file by its content."""

import hashlib
import os
import sys
from contextlib import suppress
from pathlib import Path

from edgeid.errors import EdgeIdError


def write_atomically(path: Path, data: bytes) -> None:
    """Replace a file so that a reader, or a power cut, finds the old one or the new one whole."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if draft.exists():
            draft.unlink()
        raise EdgeIdError(f"{path} cannot be written: {error.strerror}.") from error
    with suppress(OSError):  # some shares cannot, and the file is whole either way
        sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Make a new name in a folder survive a power cut."""
    if sys.platform == "win32":  # where a folder cannot be opened, and NTFS logs each new name
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":  # where that leaves everything in the drive's own cache
            import fcntl

            with suppress(OSError):  # which a share does not have
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)


def sha256_of(path: Path) -> str | None:
    """Return the hash of a regular file, or None if there is none that may be read."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except (FileNotFoundError, PermissionError):
        return None
