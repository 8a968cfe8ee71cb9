"""How per-pixel loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from edgeid.imaging.kernel_cache import cache_for

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile with numba: cached, free of the GIL, and without `fastmath`, so that CPUs agree."""
    compiled = numba.njit(function, nogil=True, error_model="numpy")
    compiled._cache = cache_for(function)  # as `enable_caching` does, which takes no other class
    return cast(Function, compiled)


@kernel
def gap(first: Any, second: Any) -> Any:
    """Return the distance between two grey levels, in 8 bits so that loops vectorise widely."""
    return np.uint8(max(first, second) - min(first, second))
