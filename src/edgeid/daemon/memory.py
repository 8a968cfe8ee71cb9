"""Keeps a process that runs for months small."""

import ctypes
import importlib
import platform
import sys

_BLAS = "scipy.linalg.cython_blas"
_M_ARENA_MAX = -8


def economise() -> None:
    """Call it before the first kernel runs and before any thread starts."""
    if platform.libc_ver()[0] == "glibc":
        # Each thread would get a heap of its own, which stays at its high-water mark.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    if _BLAS not in sys.modules:
        # numba loads SciPy's BLAS here only to see if it exists. A kernel that needs it, for
        # `np.dot` or `np.linalg`, still gets it later.
        sys.modules[_BLAS] = None  # type: ignore[assignment]
        try:
            importlib.import_module("numba.np.arraymath")
        finally:
            del sys.modules[_BLAS]
