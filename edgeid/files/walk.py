"""Which files are pictures, in what order they come, and reading their bytes."""

import logging
import os
import re
import stat
import sys
import unicodedata
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from edgeid.errors import PictureError

FolderEntry = os.DirEntry[str]

MAX_FILE_BYTES = 1 << 30  # an uncompressed 16-bit colour A4 scan at 1200 dpi has 835 MB

# PDF is here so that a scanner's file gets a record that says what to do.
EXTENSIONS = frozenset(
    {"jpg", "jpeg", "jpe", "jfif", "mpo", "png", "tif", "tiff", "bmp", "webp"}
    | {"avif", "heic", "heif", "hif", "pdf"}
)
_SUFFIXES = {b"\xff\xd8": ".jpg", b"\x89P": ".png", b"II": ".tif", b"MM": ".tif", b"BM": ".bmp"}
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


def suffix_of(data: bytes) -> str:
    """Return the extension for a file that the decoder has accepted."""
    if data[4:8] == b"ftyp":
        return ".avif" if b"avif" in data[8:64] else ".heic"
    return _SUFFIXES.get(data[:2], ".webp")


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sort as people do: `img9` before `IMG10`, however the system spells accents."""
    parts = re.split(r"([0-9]{1,100})", unicodedata.normalize("NFC", name).casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], name


def is_real_folder(entry: FolderEntry) -> bool:
    """Tell a folder from a file, and from a link to a folder (Windows has two kinds of link)."""
    if not entry.is_dir(follow_symlinks=False):
        return False
    if sys.platform == "win32":
        return entry.stat(follow_symlinks=False).st_reparse_tag != stat.IO_REPARSE_TAG_MOUNT_POINT
    return True


def walk(
    root: Path,
    enters: Callable[[str, FolderEntry], bool] = lambda _name, entry: is_real_folder(entry),
    unreadable: Callable[[str, OSError], None] = lambda _name, _error: None,
    *,
    in_order: bool = False,
) -> Iterator[tuple[str, FolderEntry]]:
    """Yield each picture in and below `root`, and each folder just before it is listed.

    Each comes with its name below `root`; a folder's name ends in "/". `enters` says which entries
    are folders to list, and `unreadable` hears of those that cannot be ("" is the root). Unless
    they must come `in_order`, a folder's files are yielded while it is still being listed.
    """
    listings = [("", _listing(root, in_order))]
    while listings:
        folder, entries = listings[-1]
        try:
            for entry in entries:
                name = folder + entry.name
                if enters(f"{name}/", entry):
                    yield f"{name}/", entry
                    listings.append((f"{name}/", _listing(root / name, in_order)))
                    break
                if is_picture_name(entry.name) and not _leads_to_folder(entry):
                    yield name, entry
            else:
                listings.pop()
        except OSError as error:
            listings.pop()
            unreadable(folder, error)


def walk_pictures(root: Path, stores: Collection[Path] = ()) -> Iterator[Path]:
    """Yield the pictures in and below a folder, in natural order.

    Links to folders are followed, and each folder is entered once. The `stores` are real paths of
    folders that are only entered through links.
    """
    real_root = root.resolve()
    entered = {real_root, *stores}

    def enters(name: str, entry: FolderEntry) -> bool:
        if not _leads_to_folder(entry):
            return False
        real = (root / name).resolve()
        is_shortcut = entry.is_symlink() and _reached_anyway(real, real_root)
        if real in entered or (is_shortcut and not any(map(real.is_relative_to, stores))):
            return False
        entered.add(real)
        return True

    def unreadable(name: str, error: OSError) -> None:
        log.warning("The folder %r is left out: %s.", str(root / name), error.strerror)

    found = walk(root, enters, unreadable, in_order=True)
    return (root / name for name, _ in found if not name.endswith("/"))


def subfolders(parent: Path) -> list[Path]:
    """Return the folders that lie directly in one, and the links to folders, in natural order."""
    return [parent / entry.name for entry in _listing(parent, True) if _leads_to_folder(entry)]


def _listing(folder: Path, in_order: bool) -> Iterator[FolderEntry]:
    """Yield subfolders only after the listing has ended, so that one folder is open at a time."""
    later = []
    with os.scandir(folder) as entries:
        for entry in entries:
            if is_stray(entry.name):
                continue
            if in_order or entry.is_dir(follow_symlinks=False):
                later.append(entry)
            else:
                yield entry
    yield from sorted(later, key=lambda entry: natural_key(entry.name))


def _leads_to_folder(entry: FolderEntry) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a loop of links
        return False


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
