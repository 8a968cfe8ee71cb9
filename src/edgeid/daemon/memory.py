"""Keeps a process that runs for months small."""

import ctypes
import importlib
import platform
import sys

_BLAS = "scipy.linalg.cython_blas"
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def economise() -> None:
    """Call it before the first kernel runs and before any thread starts."""
    if _GLIBC:
        # Each thread would get a heap of its own, which stays at its high-water mark.
        _GLIBC.mallopt(_M_ARENA_MAX, 1)
    if _BLAS not in sys.modules:
        # numba loads SciPy's BLAS here only to see if it exists. A kernel that needs it, for
        # `np.dot` or `np.linalg`, still gets it later.
        sys.modules[_BLAS] = None  # type: ignore[assignment]
        try:
            importlib.import_module("numba.np.arraymath")
        finally:
            del sys.modules[_BLAS]


def give_back() -> None:
    """Return freed memory to the system. glibc keeps whatever is not at the top of its heap."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def reuse_frames() -> None:
    """Keep freed frames for the next ones. The system is slow to hand out fresh pages."""
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 64 << 20)
