"""Network file systems send no events, cannot hold a journal, and may block for ever."""

import os
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

Answer = TypeVar("Answer")

MOUNTS = Path("/proc/self/mounts")
NETWORK = re.compile(
    r"nfs\d?|cifs|smb\w*|9p|afs|ceph|lustre|virtiofs|vboxsf|davfs"
    r"|fuse\.(sshfs|rclone|glusterfs|s3fs|gcsfuse|gvfsd-fuse|ceph-fuse|curlftpfs|smbnetfs)"
)


def network_file_system(place: Path, mounts: Path = MOUNTS) -> str | None:
    """Return the type of the file system that holds a path, if it is a network's."""
    if not mounts.exists():  # not Linux
        return None
    place, deepest, kind = place.resolve(), 0, ""
    for line in mounts.read_bytes().splitlines():
        _, spelt, its_kind, *_ = line.split(b" ")
        point = Path(os.fsdecode(re.sub(rb"\\(\d{3})", lambda it: bytes([int(it[1], 8)]), spelt)))
        if place.is_relative_to(point) and len(point.parts) >= deepest:
            deepest, kind = len(point.parts), its_kind.decode()
    return kind if NETWORK.fullmatch(kind) else None


def unless_blocked(call: Callable[[], Answer], seconds: float = 2.0) -> Answer | None:
    """Return what a call on a path gives, or None if it fails or hangs, as on a dead mount."""
    answers: list[Answer] = []

    def ask() -> None:
        with suppress(OSError, RuntimeError):  # the second is for a loop of links
            answers.append(call())

    thread = threading.Thread(target=ask, daemon=True)
    thread.start()
    thread.join(seconds)
    return answers[0] if answers else None
