"""The colour check: a name must not rest on a colour that the camera or the light may have made.

A second, linear classifier is trained to ignore faded, tinted and swapped colours. It has to allow
every name, and has to be sure of it where the colour is in doubt.
"""

import math
from dataclasses import dataclass

import numpy as np

from edgeid.imaging.arrays import Floats, Pixels
from edgeid.imaging.kernel import kernel
from edgeid.imaging.view import View
from edgeid.model.cascade import Head, mean_row
from edgeid.model.checks import Colour, ColourRule
from edgeid.model.features import Vectors

SURE_WITHOUT_COLOUR = 0.98  # what a picture with a fault of colour needs for a name
POINTS = 200  # pixels that are enough to measure a colour
DARK = 8.0  # grey levels added to the light, so that the noise of dark pixels has no colour
_WHOLE_FRAME = np.empty((0, 0), np.uint8)


@dataclass(frozen=True)
class ColourCheck:
    """The rule with its classifier, which reads the features of the cascade's first head."""

    rule: ColourRule
    # [features + 1, species + changes of colour]. The last row holds the offsets.
    weights: Floats
    head: Head
    scale: float  # of the view whose colour is measured

    def reason(
        self, doubt: str | None, species: int, vectors: Vectors, backing: float = 0.0
    ) -> str | None:
        """Return why a picture gets no name, given the cascade's own `doubt` and best species.

        `backing` is the species' probability by a large network, which depends little on colour.
        """
        rule, row = self.rule, mean_row(self.head.rows(vectors))
        support, change, score = _second_opinion(row, self.weights, len(rule.doubts), species)
        support = max(support, backing)
        likeliest = "wrong_colour" if change else "lost_colour"
        fault = rule.usual.fault(colour_of(vectors.subject.view(self.scale)))
        if fault or score > rule.changed_above:
            return (fault or likeliest) if doubt or support < SURE_WITHOUT_COLOUR else None
        if doubt:
            return doubt
        if score > rule.suspect_above and support < rule.suspect_support:
            return likeliest
        return rule.doubts[species] if support < rule.least_support[species] else None


def colour_of(view: View) -> Colour:
    mask = view.mask
    return Colour(*_colour(view.rgb, _WHOLE_FRAME if mask is None else mask))


@kernel
def _colour(rgb: Pixels, mask: Pixels) -> tuple[float, float, float]:
    height, width, _ = rgb.shape
    stride = 1 + int(math.sqrt(height * width / POINTS))
    count = light = red = blue = light_light = red_light = blue_light = squares = 0.0
    for y in range(stride // 2, height, stride):
        for x in range(y // stride % stride, width, stride):
            if not len(mask) or mask[y, x]:
                green = np.float64(rgb[y, x, 1])
                redder, bluer = rgb[y, x, 0] - green, rgb[y, x, 2] - green
                lit = green + (redder + bluer) / 3 + DARK
                count, light, red, blue = count + 1, light + lit, red + redder, blue + bluer
                red_light, blue_light = red_light + redder * lit, blue_light + bluer * lit
                light_light, squares = light_light + lit * lit, squares + redder**2 + bluer**2
    if not count:
        return 0.0, 0.0, 0.0
    red, blue = red / light, blue / light
    left = squares - 2 * (red * red_light + blue * blue_light) + (red**2 + blue**2) * light_light
    return red, blue, math.sqrt(max(left, 0.0) * count) / light


@kernel
def _second_opinion(
    row: Floats, weights: Floats, count: int, species: int
) -> tuple[float, int, float]:
    """Return one species' probability, and the likeliest change (0 is fading) with its score."""
    scores = weights[-1].copy()
    for feature in range(len(row)):
        along, value = weights[feature], row[feature]
        for place in range(len(scores)):
            scores[place] += along[place] * value
    shares = np.exp(scores[:count] - scores[:count].max())
    change = int(scores[count:].argmax())
    return shares[species] / shares.sum(), change, scores[count + change]
