"""edgeid's extractors as a step of a scikit-learn Pipeline."""

import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin

from edgeid.errors import PictureError
from edgeid.imaging.arrays import Floats
from edgeid.model.describing import Describer, Named, SubjectKind, describer

__all__ = ["Features"]


class Features(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns pictures into rows of features. A picture is whatever `Model.identify` takes.

    Each extractor is a name, or a dict like its table in a recipe. The other parameters are those
    of `edgeid.describe`. It learns nothing, so a row depends on its picture alone.
    """

    def __init__(
        self,
        extractors: Named | Sequence[Named] = ("clbp",),
        *,
        grid: int = 1,
        subject: SubjectKind | None = None,
        working_pixels: int | None = None,
    ) -> None:
        self.extractors, self.grid = extractors, grid
        self.subject, self.working_pixels = subject, working_pixels

    def fit(self, X: Any, y: Any = None) -> Self:  # noqa: N803 - scikit-learn's name
        """Check the parameters."""
        self._describer()
        return self

    def transform(self, X: Any) -> Floats:  # noqa: N803
        """Return float32 `[pictures, features]`. A picture that cannot be read raises an error."""
        ready, pictures = self._describer(), _pictures(X)
        width = ready.grid**2 * sum(feature.width for feature in ready.features)
        rows = np.empty((len(pictures), width), np.float32)
        for place, picture in enumerate(pictures):
            try:
                rows[place] = ready.vector(picture)
            except PictureError as error:
                name = picture if isinstance(picture, str | os.PathLike) else f"Picture {place}"
                raise PictureError(error.reason, f"{name}: {error.message}") from error
        return rows

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the columns' names, which are those of `edgeid features`."""
        return np.array(self._describer().names(), object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def _describer(self) -> Describer:
        given = self.extractors
        several = isinstance(given, Sequence) and not isinstance(given, str)
        extractors: Any = given if several else [given]
        return describer(extractors, self.subject, self.grid, self.working_pixels)


def _pictures(given: Any) -> list[Any]:
    """Take a list, an array of pictures, or a table's one column."""
    if hasattr(given, "to_numpy"):
        given = given.to_numpy()
    alone = isinstance(given, str | bytes | os.PathLike)
    if isinstance(given, np.ndarray) and given.dtype.kind in "OU":
        given = given[:, 0] if given.shape[1:] == (1,) else given
    elif isinstance(given, np.ndarray):
        alone = given.ndim < 3 or (given.ndim == 3 and given.shape[2] <= 4)
    if alone:
        raise TypeError("Features takes a list of pictures, or an array of them, not one picture.")
    return list(given)
