"""numba's cache of compiled kernels, made quicker to read, never stale, and safe from a power cut.

This is the only module that uses numba's private parts, and the reason for its upper pin.
"""

import functools
import hashlib
import importlib
import inspect
import logging
import os
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from llvmlite.binding import parse_bitcode
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.np import linalg

# numba has its own code for what these offer, and it stamps the cache with its version.
_KNOWN_TO_NUMBA = {"numba", "numpy", *sys.stdlib_module_names}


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
    """The compiled versions of one kernel.

    numba watches only the kernel's own file, although it compiles in the functions and constants
    that come from other files. Here those are part of each version's key.
    """

    def __init__(self, dispatcher: Any) -> None:
        super().__init__(dispatcher.py_func)
        self._dispatcher = dispatcher
        self._numba_key, self._load = super()._index_key, super()._load_overload

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        fields = [getattr(argument, "fields", None) for argument in signature]  # of named tuples
        parts = repr([fields, *_ingredients(self._dispatcher, set())])
        return self._numba_key(signature, codegen), hashlib.sha256(parts.encode()).digest()

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # numba would first import its whole compiler. A cached kernel needs only the runtime.
            rtsys.initialize(context)
            compiled = self._load(signature, context)
        except Exception:  # noqa: BLE001 - numba does not sync its files, so they may hold anything
            compiled = None
            self._forget()
        if compiled is None:
            _explain_the_wait()
        else:
            _pack_source(compiled.library)
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError:  # a full disk, after which the index may point to an older version's file
            self._forget()

    def _forget(self) -> None:
        with suppress(OSError):
            self.flush()


def _pack_source(library: Any) -> None:
    """Free a loaded kernel's parsed LLVM code, which can take a megabyte or two.

    It serves only to compile another kernel that calls this one, and is then parsed again.
    """
    if module := getattr(library, "_shared_module", None):
        library._get_module_for_linking = cache(partial(parse_bitcode, module.as_bitcode()))
        library._shared_module = None
        module.close()


def _ingredients(value: Any, seen: set[object], names: tuple[str, ...] = ()) -> Iterator[object]:
    """Yield the code and the constants that numba would compile in for this value.

    `names` are those that the code around it uses, which may be attributes of a module.
    """
    if isinstance(value, np.ndarray):
        yield value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
    elif isinstance(value, tuple):
        yield getattr(value, "_fields", len(value))
        for item in value:
            yield from _ingredients(item, seen, names)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names
        yield from _ingredients(value.co_consts, seen)
    elif isinstance(value, ModuleType):
        if value.__name__ not in _KNOWN_TO_NUMBA and (value, names) not in seen:
            seen.add((value, names))
            yield from _ingredients(tuple(map(vars(value).get, names)), seen, names)
    elif callable(value):
        yield from _callable_ingredients(value, seen)
    else:
        yield sorted(map(repr, value)) if isinstance(value, frozenset) else _plain(value)


def _callable_ingredients(value: Callable[..., Any], seen: set[object]) -> Iterator[object]:
    function = inspect.unwrap(value)
    module = getattr(function, "__module__", None) or "builtins"
    yield module, getattr(function, "__name__", None), getattr(value, "targetoptions", None)
    if module.partition(".")[0] in _KNOWN_TO_NUMBA or function in seen:
        return
    seen.add(function)
    if not hasattr(value, "py_func"):  # a class, or a function that `overload` implements beside it
        with suppress(OSError, TypeError):
            yield Path(inspect.getfile(function)).read_bytes()
    if isinstance(function, FunctionType):
        names = _names(function.__code__)
        used = [function.__globals__.get(name) for name in names]
        used += [cell.cell_contents for cell in function.__closure__ or ()]
        yield from _ingredients((function.__code__, function.__defaults__, *used), seen, names)


def _names(code: CodeType) -> tuple[str, ...]:
    """Return the global names and attributes that code uses, with those of its inner functions."""
    inner = (_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return sum(inner, code.co_names)


def _plain(value: object) -> object:
    """Leave out an object whose text holds its address, which would differ at every start."""
    return type(value) if " at 0x" in repr(value) else value


@functools.cache  # once is enough
def _explain_the_wait() -> None:
    logging.getLogger(__name__).info("Compiling kernels that no earlier run here has needed.")


def with_cache(dispatcher: Any) -> Any:
    """Give a compiled function its cache. If no folder can be written, every start compiles.

    numba tries `NUMBA_CACHE_DIR`, the installation and the home folder. A temporary folder follows.
    """
    with suppress(RuntimeError):
        dispatcher._cache = KernelCache(dispatcher)  # `enable_caching` takes no other class
        return dispatcher
    usual = numba.config.CACHE_DIR
    with suppress(OSError, RuntimeError):
        numba.config.CACHE_DIR = str(private_folder(Path(tempfile.gettempdir())))
        dispatcher._cache = KernelCache(dispatcher)
    numba.config.CACHE_DIR = usual
    return dispatcher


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
