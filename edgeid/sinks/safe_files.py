"""Copying and removing pictures so that no crash, race or name clash can lose one."""

import os
import shutil
import stat
import sys
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from edgeid.files.atomic import sha256_of, sync_folder


def names_for(wanted: Path, sha256: str) -> Iterator[Path]:
    """Yield a name, then what stands in for it when other content has it."""
    yield wanted
    stem = os.fsencode(wanted.stem)[:200].decode(errors="ignore")
    for number in count(1):
        mark = sha256[:8] if number == 1 else f"{sha256[:8]}-{number}"
        yield wanted.with_name(f"{stem}-{mark}{wanted.suffix}")


def place_for(wanted: Path, sha256: str) -> Path:
    """Return the first name that is free, or already has this content."""
    names = names_for(wanted, sha256)
    return next(it for it in names if not os.path.lexists(it) or sha256_of(it) == sha256)


def copy(source: Path, wanted: Path, sha256: str) -> Path | None:
    """Return where a durable copy is, or None if there is none and `source` has other content."""
    target = place_for(wanted, sha256)
    draft = target.with_name(f".edgeid-{sha256[:16]}.part")
    try:
        if not target.exists():
            if sha256_of(source) != sha256:
                return None
            _make_folder(target.parent)
            draft.unlink(missing_ok=True)
            with source.open("rb") as original, draft.open("xb") as file:
                shutil.copyfileobj(original, file)
                file.flush()
                times = os.fstat(original.fileno())
                os.utime(draft, ns=(times.st_atime_ns, times.st_mtime_ns))
                os.fsync(file.fileno())
            if sha256_of(draft) != sha256:
                return None
            _rename_to_free_name(draft, target)
    finally:
        if draft.exists():
            draft.unlink()
    sync_folder(target.parent)
    return target


def remove(source: Path, sha256: str) -> None:
    """Remove a file only if it has this content, even while another program is replacing it."""
    held = source.with_name(f".edgeid-{sha256[:16]}.held")  # a retry after a crash finds it
    if not os.path.lexists(held):
        if sha256_of(source) != sha256:
            return
        source.rename(held)
    if (found := sha256_of(held)) == sha256:
        if sys.platform == "win32":  # which deletes no read-only file
            held.chmod(stat.S_IWRITE)
        held.unlink()
    else:
        free = next(it for it in names_for(source, found or sha256) if not os.path.lexists(it))
        _rename_to_free_name(held, free)


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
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
