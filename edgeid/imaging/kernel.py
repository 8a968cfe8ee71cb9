"""How per-pixel loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile with numba: cached, free of the GIL, and without `fastmath`, so that CPUs agree."""
    options = {"nogil": True, "error_model": "numpy"}
    try:
        from edgeid.imaging.kernel_cache import with_cache

        return cast(Function, with_cache(numba.njit(function, **options)))
    except (ImportError, AttributeError, TypeError):
        # That cache builds on numba's private parts, which a version past our pin may have changed.
        return cast(Function, numba.njit(function, cache=True, **options))


@kernel
def gap(first: Any, second: Any) -> Any:
    """Return the distance between two grey levels, in 8 bits so that loops vectorise widely."""
    return np.uint8(max(first, second) - min(first, second))
