"""A CodeExtractor's codes reach a kernel that checks no bounds."""

import numpy as np
import pytest

from edgeid.imaging.view import ArrayView
from edgeid.plugin.extractor import CodeExtractor


def histogram(given, bins=4):
    class Given(CodeExtractor):
        def codes(self, view):
            return given

    extractor = Given()
    extractor.bins = bins
    return extractor.describe(extractor.prepare(ArrayView(np.zeros((2, 2), np.uint8))), 1)[0]


@pytest.mark.parametrize("kind", ["u1", "u2", ">u2", "u4", "i1", "i8", "f4", "f8"])
@pytest.mark.parametrize("bins", [4, 256, 257])
def test_whole_numbers_of_any_type_are_counted(kind, bins):
    assert histogram(np.array([[0, 3], [3, 1]], kind), bins)[:4].tolist() == [0.25, 0.25, 0, 0.5]


@pytest.mark.parametrize("stray", [-1, -6_400_000, 4, np.uint32(2**32 - 1), 1.5, np.nan])
def test_any_other_code_is_refused(stray):
    with pytest.raises(ValueError, match=f"code {stray} is not a whole number from 0 to 3"):
        histogram(np.full((2, 2), stray))


@pytest.mark.parametrize("shape", [(3, 2), (2, 3), (4,), (2, 2, 3)])
def test_codes_that_do_not_fit_the_view_are_refused(shape):
    with pytest.raises(ValueError, match=r"where at most \(2, 2\) is expected"):
        histogram(np.zeros(shape, np.uint8))
