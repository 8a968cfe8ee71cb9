import numpy as np
import pytest
from scipy.signal import convolve2d

from edgeid.plugin import build
from edgeid.plugin.extractor import View
from edgeid.plugin.testing import check_extractor
from edgeid_gabor.extractor import Gabor
from edgeid_gabor.filters import make_taps, responses

NOISE = np.random.default_rng(0).integers(0, 256, (64, 96), np.uint8)


class Grey(View):
    def __init__(self, pixels, mask=None):
        super().__init__(*pixels.shape[::-1])
        self.pixels, self.blade = pixels, mask

    rgb = property(lambda self: np.dstack([self.pixels] * 3))
    mask = property(lambda self: self.blade)


def features(pixels, mask=None, **options):
    gabor = Gabor(**options)
    row = gabor.describe(gabor.prepare(Grey(pixels, mask)), 1)[0]
    return dict(zip(gabor.names, row.tolist(), strict=True))


@pytest.mark.parametrize("options", [{}, {"octaves": 6, "orientations": 2, "ranked": False}])
def test_it_keeps_the_contract(options):
    check_extractor(build("extractor", "gabor", options))


@pytest.mark.parametrize("orientations", [2, 6, 8, 12])
def test_the_passes_equal_a_plain_convolution_even_at_full_contrast(orientations):
    pixels, taps = np.where(NOISE > 127, 255, 0).astype(np.uint8), make_taps(orientations)
    pixels[:20] = 255
    found = responses(pixels, taps, False)
    for angle in range(orientations):
        halves = [tap[0] + 1j * tap[1] for tap in taps[min(angle, orientations - angle)]]
        across, down = (np.concatenate([half[:0:-1].conj(), half]) for half in halves)
        whole = np.outer(down, across.conj() if 2 * angle > orientations else across)
        wanted = np.abs(convolve2d(pixels, whole, "same", "symm")) / 256
        assert np.abs(found[:, angle] + 0.5 - wanted).max() < 0.51
    assert not found[:16].any()


@pytest.mark.parametrize(("wavelength", "degrees"), [(4, 0), (8, 30), (16, 90), (8, 120)])
def test_stripes_excite_the_filter_that_is_named_after_them(wavelength, degrees):
    y, x = np.mgrid[:128, :128]
    along = x * np.cos(np.radians(degrees)) + y * np.sin(np.radians(degrees))
    stripes = (128 + 60 * np.sin(2 * np.pi * along / wavelength)).astype(np.uint8)
    means = {key: one for key, one in features(stripes, ranked=False).items() if "mean" in key}
    assert max(means, key=means.get) == f"wave{wavelength}-deg{degrees}-mean"


def test_ranked_features_ignore_a_turn_and_the_exposure():
    upright = features(NOISE)
    assert features(np.rot90(NOISE).copy()) == pytest.approx(upright, rel=1e-3)
    assert features(NOISE // 2) == pytest.approx(upright, rel=0.06)


def test_what_lies_far_from_the_blade_does_not_count():
    mask, other = np.zeros_like(NOISE), NOISE.copy()
    mask[:, :40], other[:, 64:] = 255, 9
    assert features(other, mask, octaves=3) == features(NOISE, mask, octaves=3)


def test_the_taps_never_change_as_models_depend_on_them():
    across, down = make_taps(6)[1].tolist()
    assert across == [[24, 5, -14, -5, 2], [0, 21, 6, -6, -2]]
    assert down == [[24, 15, 0, -6, -3], [0, 15, 15, 6, 0]]


def test_an_odd_number_of_orientations_is_refused():
    with pytest.raises(ValueError, match="even number"):
        Gabor(orientations=5)
