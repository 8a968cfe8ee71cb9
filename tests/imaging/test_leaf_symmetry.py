"""The symmetry by which overlapping leaves are told from a lobed one."""

import numpy as np
import pytest

from edgeid.imaging.leaf.touching import _RAYS, _RINGS, _best_overlap


@pytest.mark.parametrize("darkest", [0, 200, 255])  # the brightest drawing has the largest sums
def test_the_best_overlap_is_that_of_the_best_of_all_mirror_images(darkest):
    polar = np.random.default_rng(1).integers(darkest, 256, (_RAYS, _RINGS), np.uint8)
    weighted = polar * (np.arange(_RINGS) + 0.5)
    overlaps = [(weighted * np.roll(polar[::-1], axis, 0)).sum() for axis in range(_RAYS)]
    assert _best_overlap(polar) == pytest.approx(max(overlaps) / (weighted * polar).sum())
