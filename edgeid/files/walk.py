"""Which files are pictures, in what order they come, and reading their bytes."""

import logging
import os
import re
import stat
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from edgeid.errors import PictureError

MAX_FILE_BYTES = 1 << 30  # an uncompressed 16-bit colour A4 scan at 1200 dpi has 835 MB

# PDF is here so that a scanner's file gets a record that says what to do.
EXTENSIONS = frozenset(
    {"jpg", "jpeg", "jpe", "jfif", "mpo", "png", "tif", "tiff", "bmp", "webp"}
    | {"avif", "heic", "heif", "hif", "pdf"}
)
_SYSTEM_NAMES = frozenset(
    {"__macosx", "@eadir", "#recycle", "$recycle.bin", "system volume information", "lost+found"}
)
# Windows has no pipes to wait for, but it would change line ends.
_READING = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)

log = logging.getLogger(__name__)


def is_stray(name: str) -> bool:
    """Tell whether a file or folder is hidden, or was left by a system or a sync tool."""
    return name.startswith((".", "~$", "~syncthing~")) or name.casefold() in _SYSTEM_NAMES


def is_picture_name(name: str) -> bool:
    """Tell by its name, without folders, whether a file should be treated as a picture."""
    stem, _, extension = name.rpartition(".")
    return bool(stem) and extension.lower() in EXTENSIONS and not is_stray(name)


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sort as people do: `img9` before `IMG10`, however the system spells accents."""
    parts = re.split(r"([0-9]{1,100})", unicodedata.normalize("NFC", name).casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], name


def walk_pictures(root: Path) -> Iterator[Path]:
    """Yield the pictures in and below a folder, in natural order, entering each folder once."""
    real_root = root.resolve()
    entered = {real_root}
    pending = [(root, True)]
    while pending:
        path, is_folder = pending.pop()
        if not is_folder:
            yield path
            continue
        found = []
        for entry in _entries(path):
            child = path / entry.name
            if os.path.isdir(entry):  # noqa: PTH112 - unlike the others, it never raises
                real = child.resolve()
                if real in entered or (entry.is_symlink() and _reached_anyway(real, real_root)):
                    continue
                entered.add(real)
                found.append((child, True))
            elif is_picture_name(entry.name):
                found.append((child, False))
        pending += reversed(found)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            wanted = [entry for entry in entries if not is_stray(entry.name)]
    except OSError as error:
        log.warning("The folder %r is left out: %s.", str(folder), error.strerror)
        return []
    return sorted(wanted, key=lambda entry: natural_key(entry.name))


def _reached_anyway(target: Path, root: Path) -> bool:
    """Tell whether a link leads back above the root, or to a folder that has its own name in it."""
    if target.is_relative_to(root):
        return not any(map(is_stray, target.relative_to(root).parts))
    return root.is_relative_to(target)


def read_file(path: str | os.PathLike[str]) -> bytes:
    """Return a picture file's bytes. A pipe or a device is refused, and never waited for."""
    try:
        handle = os.open(path, _READING)
        try:
            return _read(handle)
        finally:
            os.close(handle)
    except OSError as error:
        raise PictureError("unreadable", f"The file cannot be read: {error.strerror}.") from error
    except ValueError as error:
        raise PictureError("unreadable", f"The file cannot be read: {error}.") from error


def _read(handle: int) -> bytes:
    status = os.fstat(handle)
    if not stat.S_ISREG(status.st_mode):
        raise PictureError("unreadable", "This is a folder, a pipe or a device, and not a file.")
    if status.st_size > MAX_FILE_BYTES:
        raise PictureError(
            "too_large",
            f"The file is larger than {MAX_FILE_BYTES >> 30} GB; save it smaller or compressed.",
        )
    data = os.read(handle, status.st_size)
    while len(data) < status.st_size and (more := os.read(handle, status.st_size - len(data))):
        data += more
    return data
