"""Asks the system whether some program has a file open for writing."""

import os
import sys

if sys.platform == "linux":
    import fcntl
    from contextlib import suppress
    from pathlib import Path

    from edgeid.files.mounts import network_file_system

    def has_writer(path: bytes) -> bool:
        """Linux refuses a read lease on such a file."""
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

    def has_writer(path: bytes) -> bool:
        """Other systems do not tell."""
        return False
