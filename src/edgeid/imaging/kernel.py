"""How per-pixel loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile with numba: cached, free of the GIL, and without `fastmath`, so that CPUs agree."""
    compiled = numba.njit(function, nogil=True, error_model="numpy")
    with suppress(RuntimeError):  # nowhere to write the cache, so every start compiles
        compiled.enable_caching()
    return cast(Function, compiled)


@kernel
def gap(first: Any, second: Any) -> Any:
    """Return the distance between two grey levels, in 8 bits so that loops vectorise widely."""
    return np.uint8(max(first, second) - min(first, second))
