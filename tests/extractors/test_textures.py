import cv2
import drawn
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.color import rgb2hsv

from edgeid.extractors.clbp import Clbp
from edgeid.extractors.colour import ColourStatistics
from edgeid.extractors.covariance import NOISE, SHIFTS, Covariance
from edgeid.extractors.responses import BORDER, CHANNELS, LOGS, responses
from edgeid.imaging.resize import halve, resize
from edgeid.imaging.view import ArrayView


def features(extractor, pixels, grid=1):
    return extractor.describe(extractor.prepare(ArrayView(np.array(pixels, order="C"))), grid)


def noise(seed, *shape):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize("extractor", [Covariance(), ColourStatistics()], ids=type)
@given(seed=st.integers(0, 99), turns=st.integers(0, 3), mirrored=st.booleans())
def test_turning_and_mirroring_change_nothing(extractor, seed, turns, mirrored):
    pixels = drawn.texture(seed % 4, seed, (64, 48))
    changed = np.rot90(pixels[:, ::-1] if mirrored else pixels, turns)
    assert features(extractor, changed) == pytest.approx(features(extractor, pixels), abs=2e-3)


@given(seed=st.integers(0, 99), radius=st.integers(1, 3), way=st.integers(1, 7))
def test_clbp_is_the_same_when_turned_or_mirrored(seed, radius, way):
    pixels = drawn.texture(seed % 4, seed, (64, 48))
    changed = np.rot90(pixels[:, ::-1] if way > 3 else pixels, way)
    assert (features(Clbp(radius), changed) == features(Clbp(radius), pixels)).all()


@pytest.mark.parametrize(
    ("gray", "name"),
    [
        ([[0, 0, 0], [0, 90, 0], [0, 0, 0]], "c1_s0_m8"),  # mean 10, step 30
        ([[90, 90, 90], [10, 10, 10], [9, 9, 9]], "c0_s5_m3"),  # mean 36, step 20
        ([[0, 90, 0], [90, 45, 90], [0, 90, 0]], "c0_s9_m0"),  # mean 45, step 75
    ],
)
def test_clbp_on_paper(gray, name):
    row = features(Clbp(), np.array(gray, np.uint8))[0]
    assert dict(zip(Clbp().names, row, strict=True))[name] == 1


def test_colour_statistics_match_scikit_image():
    rgb = noise(0, 40, 50, 3)
    hsv = rgb2hsv(rgb)
    planes = [(hsv[..., 0] + 1 / 3) % 1 * 256, hsv[..., 1] * 255, rgb @ [0.299, 0.587, 0.114]]
    expected = [plane.mean() for plane in planes] + [plane.std() for plane in planes]
    assert features(ColourStatistics(0), rgb)[0] == pytest.approx(expected, abs=1)
    assert (features(ColourStatistics(8), rgb)[0, 6:] ** 2).sum() == pytest.approx(3)


def test_responses_match_scipy():
    view = ArrayView(drawn.texture(1, 0, (60, 44)))
    planes = dict(zip(CHANNELS, responses(view).astype(float), strict=True))
    logs = LOGS[halve(view.rgb)].astype(float)
    red = ndimage.convolve(logs[..., 0] - logs[..., 1], np.outer([1, 2, 1], [1, 2, 1]) / 16) // 1
    inside = np.s_[BORDER:-BORDER, BORDER:-BORDER]
    edge = np.hypot(ndimage.sobel(red, 0), ndimage.sobel(red, 1)) / 4
    spot = ndimage.convolve(red, [[0.5, 0, 0.5], [0, -2, 0], [0.5, 0, 0.5]])
    for name, expected in {"red": red, "red_edge": edge, "red_spot": spot}.items():
        assert planes[name][inside] == pytest.approx(expected[inside], abs=1)
    for plane in planes.values():
        assert np.abs(plane).sum() == np.abs(plane[inside]).sum()


@pytest.mark.parametrize("grid", [1, 2])
@pytest.mark.parametrize("pixels", [drawn.texture(2, 0), noise(1, 128, 128, 3) // 128 * 255])
def test_covariance_matches_numpy(pixels, grid):
    side = (64 - 2 * BORDER) // grid
    planes = responses(ArrayView(pixels))[:, BORDER:, BORDER:][:, :side, :side]
    covariance = np.cov(planes.reshape(len(CHANNELS), -1), bias=True) + NOISE * np.eye(
        len(CHANNELS)
    )
    deviations = np.sqrt(covariance.diagonal())
    values, axes = np.linalg.eigh(covariance / np.outer(deviations, deviations))
    logarithm = axes * -sum(shift / (values + shift) for shift in SHIFTS) @ axes.T
    row = features(Covariance(), pixels, grid)[0]
    assert row[: len(CHANNELS)] == pytest.approx(np.log(deviations), abs=1e-4)
    upper = logarithm[np.triu_indices(len(CHANNELS))]
    assert row[-len(upper) :] == pytest.approx(upper, abs=1e-3)


@given(st.integers(1, 40), st.integers(1, 40), st.sampled_from([1, 2, 4]), st.booleans())
def test_any_size_gives_finite_features(height, width, grid, gray):
    pixels = noise(0, height, width) if gray else noise(0, height, width, 3)
    for extractor in (Covariance(), Clbp(3), ColourStatistics()):
        rows = features(extractor, pixels, grid)
        assert rows.shape == (grid * grid, len(extractor.names))
        assert np.isfinite(rows).all()


@given(st.integers(2, 40), st.integers(2, 40), st.sampled_from([(), (3,)]))
def test_halving_is_the_rounded_mean(height, width, depth):
    pixels = noise(0, height, width, *depth)
    even = pixels[: height & ~1, : width & ~1].reshape(height // 2, 2, width // 2, 2, *depth)
    assert (halve(pixels) == (even.sum(axis=(1, 3)) + 2) // 4).all()


@given(*[st.integers(20, 39)] * 2, *[st.integers(20, 90)] * 2, st.sampled_from([(), (3,)]))
def test_resizing_matches_opencv(height, width, new_height, new_width, depth):
    pixels = noise(0, height, width, *depth)
    expected = cv2.resize(pixels, (new_width, new_height), interpolation=cv2.INTER_LINEAR_EXACT)
    assert np.abs(resize(pixels, new_width, new_height) - expected.astype(int)).max() <= 1
