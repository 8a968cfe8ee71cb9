"""numba's cache of compiled kernels, made quicker to read and safe from a power cut."""

import functools
import importlib
import logging
import os
import stat
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.runtime import rtsys
from numba.np import linalg


def _import_runtime() -> None:
    importlib.import_module("numba.cpython.hashing")  # names symbols that compiled code may need
    # numba would load SciPy's BLAS here only to see that it exists, which is a third of a start.
    ensure_blas, linalg.ensure_blas = linalg.ensure_blas, lambda: None
    try:
        importlib.import_module("numba.np.arraymath")
    finally:
        linalg.ensure_blas = ensure_blas


_import_runtime()


class KernelCache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first import its whole compiler here. A cached kernel needs only the runtime.
        rtsys.initialize(context)
        try:
            compiled = self._load_overload(signature, context)
        except Exception:  # noqa: BLE001 - numba does not sync its files, so they may hold anything
            compiled = None
            with suppress(OSError):
                self.flush()
        if compiled is None:
            _explain_the_wait()
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk
            super().save_overload(signature, compiled)


@functools.cache  # once is enough
def _explain_the_wait() -> None:
    logging.getLogger(__name__).info("Compiling kernels for this CPU; later runs skip this.")


def cache_for(function: Callable[..., Any]) -> Any:
    """numba tries `NUMBA_CACHE_DIR`, the installation and the home folder. One more follows."""
    with suppress(RuntimeError):
        return KernelCache(function)
    with suppress(OSError, RuntimeError):
        numba.config.CACHE_DIR = str(private_folder(Path(tempfile.gettempdir())))
        return KernelCache(function)
    return NullCache()  # so every start compiles


def private_folder(temporary: Path) -> Path:
    """Return a folder that no other user can write to, since what is cached there will be run."""
    if sys.platform == "win32":  # where each user has a temporary folder of their own
        return temporary / "edgeid-kernels"
    folder = temporary / f"edgeid-kernels-{os.geteuid()}"
    folder.mkdir(0o700, exist_ok=True)
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise PermissionError(folder)
    return folder
