"""Makes edgeid, in every process that starts with this folder on its path, see macOS.

Only edgeid is told so, since its libraries must still find their Linux parts. What it must not
use there is taken away: a fork, Linux's own calls, and sockets reached through /proc.
"""

import builtins
import fcntl
import os
import sys

real_import = builtins.__import__


class Darwin:
    platform = "darwin"

    def __getattr__(self, name):
        return getattr(sys, name)


def importing(name, globals=None, *others, **keywords):  # noqa: A002 - as `__import__` has it
    if name == "sys" and (globals or {}).get("__name__", "").startswith("edgeid."):
        return Darwin()
    return real_import(name, globals, *others, **keywords)


def without_proc(event, arguments):
    if event in ("socket.bind", "socket.connect") and str(arguments[1]).startswith("/proc/"):
        raise FileNotFoundError(2, "No such file or directory")


builtins.__import__ = importing
sys.addaudithook(without_proc)
del os.fork, os.sched_getaffinity, fcntl.F_SETLEASE
fcntl.F_FULLFSYNC = -1  # which is refused, as it is by a share
