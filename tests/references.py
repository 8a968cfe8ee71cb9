"""The texture descriptors as the usual libraries compute them."""

import numpy as np
from scipy.signal import convolve2d
from skimage.feature import graycomatrix, local_binary_pattern


def lbp_codes(gray, radius=2, method="default"):
    return local_binary_pattern(gray, 8, radius, method)[radius:-radius, radius:-radius].astype(int)


def lpq_responses(gray, size=7, gaussian=False):
    """The real and imaginary parts at the four frequencies, by separable convolutions."""
    offsets = np.arange(size) - size // 2
    window = np.exp(-8 * (offsets / (size - 1)) ** 2) if gaussian else np.ones(size)
    wave = window * np.exp(2j * np.pi * offsets / size)  # convolution mirrors it
    wave -= wave.mean()
    parts = []
    for down, across in (window, wave), (wave, window), (wave, wave), (wave.conj(), wave):
        response = convolve2d(convolve2d(gray, down[:, None], "valid"), across[None], "valid")
        parts += [response.real, response.imag]
    return parts


def lpq_codes(gray, size=7, gaussian=False):
    # Rounding noise must not give a sign to a response that is exactly zero.
    return sum((part > 1e-9) << bit for bit, part in enumerate(lpq_responses(gray, size, gaussian)))


def glcm_matrix(gray, levels=32):
    quantised = (gray.astype(np.uint16) * levels >> 8).astype(np.uint8)
    angles = np.arange(4) * np.pi / 4
    return graycomatrix(quantised, [1], angles, levels, symmetric=True).sum(axis=(2, 3))
