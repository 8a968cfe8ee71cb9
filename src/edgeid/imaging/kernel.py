"""How per-pixel loops are compiled."""

import importlib
import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.np import linalg

from edgeid.imaging.kernel_cache import cache_for

Function = TypeVar("Function", bound=Callable[..., Any])


class _Notice(event.Listener):  # type: ignore[misc]
    """Explains the long wait of a first run."""

    told = False

    def on_start(self, event: event.Event) -> None:
        if not self.told:
            self.told = True
            logging.getLogger(__name__).info(
                "Compiling kernels for this CPU; later runs skip this."
            )

    def on_end(self, event: event.Event) -> None:
        pass


def _spare_blas() -> None:
    """numba imports SciPy's BLAS just to see that it is there, which is a third of a start-up."""
    ensure_blas, linalg.ensure_blas = linalg.ensure_blas, lambda: None
    try:
        importlib.import_module("numba.np.arraymath")
    finally:
        linalg.ensure_blas = ensure_blas


_spare_blas()
event.register("numba:compile", _Notice())


def kernel(function: Function) -> Function:
    """Compile with numba: cached, free of the GIL, and without `fastmath`, so that CPUs agree."""
    compiled = numba.njit(function, nogil=True, error_model="numpy")
    compiled._cache = cache_for(function)  # as `enable_caching` does, which takes no other class
    return cast(Function, compiled)


@kernel
def gap(first: Any, second: Any) -> Any:
    """Return the distance between two grey levels, in 8 bits so that loops vectorise widely."""
    return np.uint8(max(first, second) - min(first, second))
