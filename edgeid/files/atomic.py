"""Writes, copies and removes files so that no crash, race or name clash can lose one.

That includes the small JSON files that edgeid keeps in the state folder.
"""

import hashlib
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TypeVar

import msgspec

from edgeid.errors import EdgeIdError, StateError

STORED_FORMAT = 1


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


def names_for(wanted: Path, sha256: str) -> Iterator[Path]:
    """Yield a name, then other names for when different content has that one."""
    yield wanted
    stem = os.fsencode(wanted.stem)[:200].decode(errors="ignore")
    for number in count(1):
        mark = sha256[:8] if number == 1 else f"{sha256[:8]}-{number}"
        yield wanted.with_name(f"{stem}-{mark}{wanted.suffix}")


def free_name(wanted: Path, sha256: str) -> Path:
    """Return the first name for this content that no file has."""
    return next(name for name in names_for(wanted, sha256) if not os.path.lexists(name))


class SameFiles:
    """Copies and removes the files that have one hash, reading each as seldom as is safe."""

    def __init__(self, sha256: str) -> None:
        self.sha256 = sha256
        self._is_same: dict[tuple[int, ...], bool] = {}  # of the files read so far

    def is_in(self, path: Path) -> bool:
        """Say whether a file has this content. One that has not changed is not read again."""
        try:
            identity = _identity(path.stat())
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return False
        if identity not in self._is_same:
            self._is_same[identity] = sha256_of(path) == self.sha256
        return self._is_same[identity]

    def place_for(self, wanted: Path) -> Path:
        """Return the first name that is free, or already has this content."""
        names = names_for(wanted, self.sha256)
        return next(name for name in names if not os.path.lexists(name) or self.is_in(name))

    def copy(self, source: Path, wanted: Path, *, link: bool = False) -> Path | None:
        """Return where a durable copy is, or None if there is none and `source` has other content.

        With `link`, the copy is a second name for the same file, where the disk allows that.
        """
        target = self.place_for(wanted)
        draft = target.with_name(f".edgeid-{self.sha256[:16]}.part")
        try:
            if not target.exists() and not (link and self._link(source, target)):
                if not self._write(source, draft):
                    return None
                _rename_to_free_name(draft, target)
        finally:
            if draft.exists():  # also one that a crash left beside its finished copy
                draft.unlink()
        sync_folder(target.parent)
        return target

    def held(self, source: Path) -> Path:
        """Return the name that a file has while it is being removed, where a retry finds it."""
        return source.with_name(f".edgeid-{self.sha256[:16]}.held")

    def remove(self, source: Path, copy: Path) -> None:
        """Remove a file only if it has this content, even while another program is replacing it."""
        held = self.held(source)
        if not os.path.lexists(held):
            if not self.is_in(source):
                return
            source.rename(held)
        # A stamp can miss a change, so only a file that lives on as the copy is not read again.
        is_copy = os.path.samestat(held.lstat(), copy.stat())
        if (found := self.sha256 if is_copy else sha256_of(held)) == self.sha256:
            if sys.platform == "win32":  # which deletes no read-only file
                held.chmod(stat.S_IWRITE)
            held.unlink()
        else:
            _rename_to_free_name(held, free_name(source, found or self.sha256))

    def _link(self, source: Path, target: Path) -> bool:
        if not self.is_in(source):
            return False
        make_folder(target.parent)
        try:
            os.link(source, target)
        except OSError:  # FAT and many shares have no links
            return False
        return True

    def _write(self, source: Path, draft: Path) -> bool:
        """Copy a file, and say whether the copy has this content."""
        if not (os.access(source, os.R_OK) and source.is_file()):
            return False
        make_folder(draft.parent)
        draft.unlink(missing_ok=True)
        with source.open("rb") as original, draft.open("xb") as file:
            before = os.fstat(original.fileno())
            shutil.copyfileobj(original, file)
            file.flush()
            os.utime(draft, ns=(before.st_atime_ns, before.st_mtime_ns))
            os.fsync(file.fileno())
        if is_same := sha256_of(draft) == self.sha256:
            self._is_same |= {_identity(before): True, _identity(draft.stat()): True}
        return is_same


def _identity(status: os.stat_result) -> tuple[int, ...]:
    """Return what stays the same while a file is only renamed or linked."""
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def make_folder(folder: Path) -> None:
    """Make a folder and those above it, so that they survive a power cut."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def _rename_to_free_name(source: Path, target: Path) -> None:
    if sys.platform == "win32":  # where a rename never overwrites
        source.rename(target)
        return
    try:
        os.link(source, target, follow_symlinks=False)  # unlike a rename, this never overwrites
    except OSError:
        if os.path.lexists(target):
            raise
        source.rename(target)  # FAT and many shares have no links
    else:
        source.unlink()


class Stored(msgspec.Struct, frozen=True, kw_only=True):
    """A JSON file in the state folder. Its format number lets an older edgeid refuse it."""

    format: int = STORED_FORMAT


Shape = TypeVar("Shape", bound=Stored)


def read_stored(path: Path, shape: type[Shape]) -> Shape | None:
    try:
        data = path.read_bytes()
        if msgspec.json.decode(data, type=Stored).format > STORED_FORMAT:
            raise StateError(f"{path} was written by a newer edgeid; upgrade to open it.")
        return msgspec.json.decode(data, type=shape)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError as error:
        raise StateError(f"{path} is damaged ({error}); restore or delete it.") from error


def write_stored(path: Path, value: Stored) -> None:
    write_atomically(path, msgspec.json.encode(value))
