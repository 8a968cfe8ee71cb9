"""The state folder, which one daemon holds at a time."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from edgeid.errors import StateError
from edgeid.files.mounts import network_file_system

MODE = 0o750  # the journal and the kept pictures are not for every user of the machine
PRIVATE_FOLDERS = ("frames", "log", "models", "photos")

if sys.platform == "win32":
    import msvcrt

    def _open(state: Path) -> int:
        return os.open(state / "lock", os.O_RDWR | os.O_CREAT)  # a folder cannot be locked

    def _lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _open(state: Path) -> int:
        return os.open(state, os.O_RDONLY)

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def check_local(state: Path) -> None:
    if kind := network_file_system(state):
        raise StateError(
            f"The state folder {state} is on a network file system ({kind}), where the journal "
            "cannot be kept safe; choose a folder on a local disk."
        )


def make_private(state: Path, shared: Sequence[Path]) -> None:
    """Close a state folder that was there before to all but its owner and its group.

    If one of the `shared` places lies in it, only edgeid's own files and folders are closed.
    """
    own = [state]
    if any(place.is_relative_to(state) for place in shared):
        own = [*state.glob("journal.sqlite*"), *(state / name for name in PRIVATE_FOLDERS)]
    for path in own:
        if not any(place.is_relative_to(path) for place in shared):
            with suppress(OSError):  # FAT has no modes, and the folder may be another user's
                if not path.exists():
                    path.mkdir()
                path.chmod(path.stat().st_mode & ~0o007)


def lock_state(state: Path) -> int:
    """Create and lock the folder. The lock lasts as long as the descriptor that is returned."""
    check_local(state)
    try:
        state.mkdir(MODE, parents=True, exist_ok=True)
        descriptor = _open(state)
    except OSError as error:
        raise StateError(f"The state folder {state} cannot be used: {error.strerror}.") from error
    try:
        _lock(descriptor)
    except (BlockingIOError, PermissionError) as error:
        os.close(descriptor)
        raise StateError(
            f"Another edgeid is already using {state}; stop it, or choose another state folder."
        ) from error
    return descriptor


def is_locked(state: Path) -> bool:
    """Say whether another edgeid holds the folder now."""
    try:
        os.close(lock_state(state))
    except StateError as error:
        return isinstance(error.__cause__, BlockingIOError)
    return False
