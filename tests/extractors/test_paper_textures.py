from pathlib import Path

import numpy as np
import pytest
import references
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from skimage.feature import graycoprops

from edgeid.errors import PluginError
from edgeid.extractors.glcm import Glcm
from edgeid.extractors.lbp import Lbp
from edgeid.extractors.lpq import Lpq
from edgeid.imaging.view import ArrayView
from edgeid.plugin.registry import Registry


def grain(height=120, width=330, seed=0):
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(height, width)), 1)
    return np.clip(128 + 150 * noise, 0, 255).astype(np.uint8)


def vectors(extractor, view, grid=1):
    return extractor.describe(extractor.prepare(view), grid)


class MaskedView(ArrayView):
    def __init__(self, pixels, mask):
        super().__init__(pixels)
        self._mask = mask

    @property
    def mask(self):
        return self._mask


@pytest.mark.parametrize("radius", [1, 2, 3])
def test_lbp_codes_are_those_of_scikit_image(radius):
    codes = Lbp(radius).codes(ArrayView(grain()))
    assert (codes == references.lbp_codes(grain(), radius)).mean() >= 0.999


@pytest.mark.parametrize(
    ("mapping", "method", "bins"),
    [
        ("uniform", "nri_uniform", 59),
        ("rotation-invariant", "ror", 36),
        ("rotation-invariant-uniform", "uniform", 10),
    ],
)
def test_lbp_merges_bins_as_scikit_image_does(mapping, method, bins):
    lbp = Lbp(mapping=mapping)
    shares = vectors(lbp, ArrayView(grain()))[0]
    theirs = np.bincount(references.lbp_codes(grain(), 2, method).ravel())
    assert len(lbp.names) == len(shares) == bins
    assert np.sort(shares) == pytest.approx(np.sort(theirs)[-bins:] / theirs.sum(), abs=1e-3)
    turned = vectors(lbp, ArrayView(np.rot90(grain()).copy()))[0]
    assert np.allclose(shares, turned, atol=1e-6) == (mapping != "uniform")


@pytest.mark.parametrize(("size", "weighting"), [(7, "uniform"), (7, "gaussian"), (5, "uniform")])
def test_lpq_codes_are_those_of_a_convolution(size, weighting):
    harsh = np.where(grain() > 128, 255, 0).astype(np.uint8) ^ (grain(seed=1) & 7)
    for gray in grain(), harsh:
        codes = Lpq(size, weighting).codes(ArrayView(gray))
        assert (codes == references.lpq_codes(gray, size, weighting == "gaussian")).mean() >= 0.99


def test_lpq_does_not_overflow_on_the_strongest_waves():
    y, x = np.mgrid[:40, :40]
    for phase in x, y, x + y, x - y:
        gray = np.where(phase % 7 < 4, 255, 0).astype(np.uint8)
        codes = Lpq().codes(ArrayView(gray))
        for bit, response in enumerate(references.lpq_responses(gray)):
            clear = abs(response) > 10
            assert ((codes >> bit & 1) == (response > 0))[clear].all()


def test_decorrelation_leaves_independent_bits():
    places = np.indices((7, 7)).reshape(2, -1).T
    covariance = 0.9 ** np.linalg.norm(places[:, None] - places, axis=2)
    tiles = np.random.default_rng(0).multivariate_normal(np.zeros(49), covariance, 6000)
    strip = np.clip(128 + 30 * np.hstack(tiles.reshape(-1, 7, 7)), 0, 255).astype(np.uint8)

    def strongest_correlation(lpq):
        bits = np.unpackbits(lpq.codes(ArrayView(strip))[:, ::7], axis=0)
        return abs(np.corrcoef(bits) - np.eye(8)).max()

    assert strongest_correlation(Lpq(decorrelate=True)) < 0.05 < strongest_correlation(Lpq())


@pytest.mark.parametrize("weighting", ["uniform", "gaussian"])
def test_lpq_ignores_brightness(weighting):
    lpq, dark = Lpq(weighting=weighting), grain() // 2
    assert (lpq.codes(ArrayView(dark)) == lpq.codes(ArrayView(dark + 100))).all()


def test_an_even_window_is_refused():
    with pytest.raises(PluginError, match="must be odd, not 6"):
        Registry().build("extractor", "lpq", {"size": 6})


def test_glcm_is_that_of_scikit_image_for_each_patch():
    glcm, gray = Glcm(), grain(61, 83)
    prepared = glcm.prepare(ArrayView(gray))
    patches = gray[:30, :41], gray[:30, 41:], gray[30:, :41], gray[30:, 41:]
    for patch, matrix, row in zip(
        patches, glcm.matrices(prepared, 2), glcm.describe(prepared, 2), strict=True
    ):
        assert (matrix == references.glcm_matrix(patch)).all()
        measures = "ASM", "contrast", "correlation", "variance", "homogeneity"
        theirs = [graycoprops(matrix[:, :, None, None], name)[0, 0] for name in measures]
        assert row == pytest.approx(theirs, rel=1e-5)


def test_glcm_counts_only_pairs_on_the_mask():
    gray, mask = grain(), np.zeros_like(grain())
    mask[20:70, 30:90] = 255
    inside = ArrayView(gray[20:70, 30:90].copy())
    assert (vectors(Glcm(), MaskedView(gray, mask)) == vectors(Glcm(), inside)).all()


def test_glcm_gives_features_by_name():
    view = ArrayView(grain())
    some = vectors(Glcm().only(["texture4", "texture2"]), view)
    assert (some == vectors(Glcm(), view)[:, [4, 2]]).all()


@given(st.integers(1, 20), st.integers(1, 20), st.sampled_from([1, 2, 4]), st.booleans())
def test_tiny_and_flat_views_give_finite_vectors(height, width, grid, flat):
    view = ArrayView(grain(height, width) * np.uint8(not flat))
    for extractor in Lbp(), Lpq(), Glcm(distance=3):
        rows = vectors(extractor, view, grid)
        assert rows.shape == (grid * grid, len(extractor.names))
        assert rows.dtype == np.float32
        assert np.isfinite(rows).all()


@pytest.mark.parametrize("name", ["lbp", "lpq", "glcm", "svm", "forest"])
def test_every_option_is_documented(name):
    manual = (Path(__file__).parents[2] / "docs/extractors.md").read_text(encoding="utf-8")
    section = manual.partition(f"# `{name}`\n")[2].partition("\n#")[0]
    options = Registry().resolve(
        "classifier" if name in ("svm", "forest") else "extractor", name, {}
    )
    assert [option for option in options if f"| `{option}` |" not in section] == []
