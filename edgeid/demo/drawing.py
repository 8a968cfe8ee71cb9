"""Draws leaves from outlines, as the bundled model's reference pictures."""

from collections.abc import Sequence

import cv2
import numpy as np

from edgeid.imaging.arrays import Floats, Pixels

_FORM_HARMONICS = 6  # what lies above is teeth and small lobes
_FINE = 4  # times the size at which a leaf is filled in, for smooth edges
_PAPER, _GREEN = (250, 250, 246), (62, 118, 56)


def mean_outline(outlines: Sequence[Floats]) -> Floats:
    """Return the leaves' mean form with the teeth of the most typical, as a mean has none.

    The outlines have the same number of evenly spaced points, and run the same way round.
    """
    spectra = np.fft.fft(np.array(outlines) @ [1, 1j], axis=1)
    spectra[:, 0] = 0
    spectra /= np.abs(spectra[:, 1:2])
    typical = max(spectra, key=lambda one: sum(_aligned(it, one)[1] for it in spectra))
    mean = np.mean([_aligned(it, typical)[0] for it in spectra], axis=0)
    harmonics = np.abs(np.fft.fftfreq(len(mean), 1 / len(mean)))
    points = np.fft.ifft(np.where(harmonics <= _FORM_HARMONICS, mean, typical))
    return np.column_stack([points.real, points.imag])


def _aligned(spectrum: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, float]:
    """Return an outline's spectrum turned, mirrored and restarted to fit, and how well it does."""
    both = np.array([spectrum, spectrum.conj()])
    fits = np.fft.fft(target * both.conj(), axis=1)
    side, start = np.unravel_index(np.abs(fits).argmax(), fits.shape)
    best = fits[side, start]
    delay = np.exp(2j * np.pi * start * np.arange(len(target)) / len(target))
    return both[side] * delay * best / abs(best), float(abs(best) / np.linalg.norm(spectrum))


def draw_leaf(outline: Floats, side: int, degrees: float = 0.0) -> Pixels:
    """Return a square RGB picture of a green leaf on white paper."""
    points = outline @ np.array([1, 1j]) * np.exp(1j * np.radians(degrees))
    turned = np.column_stack([points.real, points.imag])
    turned -= (turned.min(axis=0) + turned.max(axis=0)) / 2
    corners = (turned / np.abs(turned).max() * 0.42 + 0.5) * side * _FINE
    cover = np.zeros((side * _FINE, side * _FINE), np.uint8)
    cv2.fillPoly(cover, [np.round(corners).astype(np.int32)], 1)
    share = cover.reshape(side, _FINE, side, _FINE, 1).mean(axis=(1, 3))
    pixels: Pixels = np.round(share * _GREEN + (1 - share) * _PAPER).astype(np.uint8)
    return pixels
