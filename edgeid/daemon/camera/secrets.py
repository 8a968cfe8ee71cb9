"""Keeps a camera's password out of the process list."""

import ctypes
import re
from pathlib import Path

_ARGUMENTS_FIELD = 45  # `arg_start` in proc_pid_stat(5), counted from the field after the name


def hide_arguments() -> None:
    """Overwrite all but the scheme and host of each URL in this process's command line.

    Call it before forking. Only Linux says where that line is, so elsewhere it does nothing.
    """
    try:
        fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
        shown = Path("/proc/self/cmdline").read_bytes()
        start, end = map(int, fields[_ARGUMENTS_FIELD : _ARGUMENTS_FIELD + 2])
    except (OSError, ValueError):  # an emulator may leave those fields out
        return
    hidden = re.sub(
        rb"://([^\0]*@)?([^\0/?#]*)([^\0]*)",
        lambda url: b"://" + b"*" * len(url[1] or b"") + url[2] + b"*" * len(url[3]),
        shown,
    )
    if hidden != shown and start and end - start == len(hidden):
        ctypes.memmove(start, hidden, len(hidden))
