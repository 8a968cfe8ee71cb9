"""Names for the kinds of array that pass between the parts, and for a box in one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Codes = NDArray[np.unsignedinteger[Any]]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

Box = tuple[int, int, int, int]  # left, top, right and bottom; the last two lie just outside


def cut_out(pixels: Pixels, box: Box) -> Pixels:
    """Return what lies in a box, contiguous as kernels want it."""
    return np.ascontiguousarray(pixels[box[1] : box[3], box[0] : box[2]])
