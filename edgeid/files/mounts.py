"""What the system knows of mounts and open files.

Network file systems send no events, cannot hold a journal, and may block for ever.
"""

import os
import re
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

Answer = TypeVar("Answer")

NETWORK = re.compile(
    r"nfs\d?|cifs|smb\w*|9p|afs|ceph|lustre|virtiofs|vboxsf|davfs|afpfs|webdav"
    r"|fuse\.(sshfs|rclone|glusterfs|s3fs|gcsfuse|gvfsd-fuse|ceph-fuse|curlftpfs|smbnetfs)"
)


def network_file_system(place: Path) -> str | None:
    """Return the type of the file system that holds a path, if it is a network's."""
    place = place.resolve()
    if sys.platform == "win32":  # resolving turns a mapped drive's letter into its share
        return "smb" if re.match(r"\\\\(?!\?\\\w:)", place.drive) else None
    import psutil

    mounts = psutil.disk_partitions(all=True)
    around = [mount for mount in mounts if place.is_relative_to(mount.mountpoint)]
    # The sort is stable: of two mounts on one folder, the later hides the other.
    around.sort(key=lambda mount: len(mount.mountpoint))
    kind = around[-1].fstype if around else ""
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


if sys.platform == "linux":
    import fcntl

    def has_writer(path: bytes) -> bool:
        """Say whether a program has a file open for writing, for which Linux refuses a lease."""
        with suppress(OSError):  # not our file, or a file system without leases
            descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
            try:
                fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            except BlockingIOError:
                # NFS and SMB refuse leases that their server has not delegated.
                return not network_file_system(Path(os.fsdecode(path)))
            finally:
                os.close(descriptor)
        return False

elif sys.platform == "win32":
    import ctypes
    from ctypes.wintypes import HANDLE

    _KERNEL = ctypes.WinDLL("kernel32", use_last_error=True)
    _KERNEL.CreateFileW.restype = HANDLE
    _READ_DATA, _SHARE_READ_AND_DELETE, _OPEN_EXISTING, _SHARING_VIOLATION = 1, 5, 3, 32

    def has_writer(path: bytes) -> bool:
        """Windows refuses to open such a file for one who will not share it with writers."""
        handle = _KERNEL.CreateFileW(
            os.fsdecode(path), _READ_DATA, _SHARE_READ_AND_DELETE, None, _OPEN_EXISTING, 0, None
        )
        if handle == HANDLE(-1).value:
            return ctypes.get_last_error() == _SHARING_VIOLATION
        _KERNEL.CloseHandle(HANDLE(handle))
        return False

else:
    import subprocess
    import time

    LISTING_SECONDS = 1.0  # for which a file that was open is taken to be open still
    _listed_at = 0.0
    _written: set[tuple[int, int]] = set()  # each file's inode and size

    def has_writer(path: bytes) -> bool:
        """Ask lsof, which macOS has. It is slow, so one listing serves for all older files."""
        global _listed_at, _written
        try:
            status = os.stat(path)  # noqa: PTH116 - the path is bytes
        except OSError:
            return False
        file, now = (status.st_ino, status.st_size), time.time()
        is_stale = file in _written and abs(now - _listed_at) > LISTING_SECONDS
        if is_stale or _listed_at <= status.st_ctime:
            _listed_at, _written = now, _files_being_written()
        return file in _written

    def _files_being_written() -> set[tuple[int, int]]:
        command = ["lsof", "-w", "-n", "-P", "-F", "fais"]  # one field a line, after its letter
        try:
            listing = subprocess.run(command, capture_output=True, timeout=30).stdout
        except (OSError, subprocess.TimeoutExpired):
            return set()
        files = ({line[:1]: line[1:] for line in part.split()} for part in listing.split(b"\nf"))
        return {
            (int(file[b"i"]), int(file[b"s"]))
            for file in files
            if file.get(b"a") in (b"w", b"u") and {b"i", b"s"} <= file.keys()
        }
