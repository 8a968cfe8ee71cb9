"""Keeps a process that runs for months small."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def economise() -> None:
    """Call it before any thread starts."""
    if _GLIBC:
        # Each thread would get a heap of its own, which stays at its high-water mark.
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


def give_back() -> None:
    """Return freed memory to the system. glibc keeps whatever is not at the top of its heap."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def reuse_frames() -> None:
    """Keep freed frames for the next ones. The system is slow to hand out fresh pages."""
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 64 << 20)
