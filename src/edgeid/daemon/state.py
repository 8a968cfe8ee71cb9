"""The state folder, which one daemon holds at a time."""

import fcntl
import os
from pathlib import Path

from edgeid.daemon.errors import StateError
from edgeid.plugin.mounts import network_file_system


def check_local(state: Path) -> None:
    if kind := network_file_system(state):
        raise StateError(
            f"The state folder {state} is on a network file system ({kind}), where the journal "
            "cannot be kept safe; choose a folder on a local disk."
        )


def lock_state(state: Path) -> int:
    """Create and lock the folder. The lock lasts as long as the descriptor that is returned."""
    check_local(state)
    try:
        state.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(state, os.O_RDONLY)
    except OSError as error:
        raise StateError(f"The state folder {state} cannot be used: {error.strerror}.") from error
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError as error:
        os.close(descriptor)
        raise StateError(
            f"Another edgeid is already using {state}; stop it, or choose another state folder."
        ) from error
    return descriptor
