"""An extractor turns a view into one vector for each patch of a grid."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np

from edgeid.imaging.arrays import Codes, Floats
from edgeid.imaging.histogram import patch_histograms
from edgeid.imaging.kernel import kernel
from edgeid.imaging.view import View

__all__ = ["CodeExtractor", "Codes", "Extractor", "Floats", "Needs", "View", "kernel"]

# "any": a frame or a leaf. "outline": a leaf, of which it reads the shape and no pixel values.
Needs = Literal["any", "frame", "leaf", "outline"]


class Extractor(ABC):
    """Turns a view into vectors.

    One instance serves every thread, so it keeps nothing from one picture to the next.
    """

    needs: Needs = "any"
    names: Sequence[str]  # one for each column that `describe` returns
    # True for a large network. Its features must follow from its `assets` and from the one array
    # that `prepare` returns. Training then remembers them, and shows it fewer variations.
    costly: bool = False

    @abstractmethod
    def prepare(self, view: View) -> Any:
        """Do the work that every grid shares. Called at most once a view."""

    @abstractmethod
    def describe(self, prepared: Any, grid: int) -> Floats:
        """Return float32 `[grid * grid, len(names)]`, with the patches in reading order."""

    @abstractmethod
    def operations(self, view: View) -> int:
        """Return the operations spent on this view: for a filter, pixels x window."""

    def only(self, names: Sequence[str]) -> "Extractor":
        """Return an extractor of these features, in this order. Override to compute no others."""
        return _Columns(self, names)

    def assets(self) -> Mapping[str, bytes]:
        """Return files for the model to keep. On loading, the factory gets them as `assets`."""
        return {}


class CodeExtractor(Extractor):
    """One code a pixel, then a histogram of the codes for each patch, summing to 1.

    A subclass sets `bins` and `window`, and writes `codes`. On a leaf only the blade is counted.
    """

    bins: int
    window: int  # the pixels read for each code

    @abstractmethod
    def codes(self, view: View) -> Codes:
        """Return a whole number from 0 to below `bins` for each pixel, less any even border."""

    @cached_property
    def names(self) -> Sequence[str]:  # type: ignore[override]
        return [str(code) for code in range(self.bins)]

    def prepare(self, view: View) -> Any:
        codes = np.ascontiguousarray(self.codes(view))
        # The kernel that counts them checks no bounds.
        if codes.ndim != 2 or codes.shape[0] > view.height or codes.shape[1] > view.width:
            most = view.height, view.width
            raise ValueError(
                f"its codes are shaped {codes.shape}, where at most {most} is expected"
            )
        if codes.dtype not in (np.uint8, np.uint16):
            codes = _unsigned(codes, self.bins)
        return codes, view.mask

    def describe(self, prepared: Any, grid: int) -> Floats:
        codes, mask = prepared
        return patch_histograms(codes, self.bins, grid, mask)

    def operations(self, view: View) -> int:
        return view.pixel_count * self.window


def _unsigned(codes: Any, bins: int) -> Any:
    """Take codes of any other type: NumPy's sums are signed, and scikit-image gives floats."""
    fits = (codes >= 0) & (codes < bins)
    if codes.dtype.kind == "f":
        fits &= codes == np.floor(codes)
    if not fits.all():
        raise ValueError(f"its code {codes[~fits][0]} is not a whole number from 0 to {bins - 1}")
    return codes.astype(np.min_scalar_type(bins - 1))


class _Columns(Extractor):
    """Some of another extractor's features, which computes them all."""

    def __init__(self, whole: Extractor, names: Sequence[str]) -> None:
        self.needs, self.names, self._whole = whole.needs, names, whole
        places = {name: place for place, name in enumerate(whole.names)}
        self._columns = np.array([places[name] for name in names])

    def prepare(self, view: View) -> Any:
        return self._whole.prepare(view)

    def describe(self, prepared: Any, grid: int) -> Floats:
        return self._whole.describe(prepared, grid)[:, self._columns]

    def operations(self, view: View) -> int:
        return self._whole.operations(view)

    def assets(self) -> Mapping[str, bytes]:
        return self._whole.assets()
