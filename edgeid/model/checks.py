"""Picture checks: is this picture good enough, judged by the model's training pictures?"""

import math
from typing import NamedTuple

import msgspec
import numpy as np

from edgeid.imaging.leaf.subject import DOUBTFUL
from edgeid.imaging.view import Measures
from edgeid.model.features import Framing

ADVICE = {
    "blank": "The picture is blank. Put the sample in view and try again.",
    "no_leaf": "No leaf was found. Lay one leaf flat on a ground of another colour and try again.",
    "unclear_outline": "The leaf could not be told clearly from what it lies on, so its outline "
    "may be wrong. A plain ground of another colour makes that easier.",
    "too_dark": "The picture is much darker than the training pictures. Add light.",
    "too_bright": "The picture is much brighter than the training pictures. Use less light.",
    "too_small": "The subject has too few pixels. Move closer or use a higher resolution.",
    "blurred": "The picture is blurred. Focus, hold the camera still and try again.",
    "cut_off": "The leaf is cut off by the frame. Get all of it into the picture.",
    "several_leaves": "There are several leaves in the picture. Show one at a time.",
    "wrong_scale": "The picture's stated scale shows far less of the sample than the training "
    "pictures did. Use a lower magnification or scan a larger area.",
    "border": "A border or a burnt-in mark leaves too little of the picture. Fill more of the "
    "frame with the sample, or save the picture without them.",
    "lost_colour": "The picture is grey or faded, and its colour was needed for a name. Take it in "
    "colour, with enough light to keep the camera out of its night mode.",
    "wrong_colour": "The picture's colours are unlike those of the training pictures. Check the "
    "lamp, the camera's white balance, and that no program has swapped red, green and blue.",
    "unfamiliar": "This is unlike the training pictures: it may be another species, or another "
    "camera, magnification or lighting.",
    "close_call": "No species fits clearly enough to be named. Try another picture of the "
    "same specimen.",
    "disagreement": "The pictures point to different species. Check that they show one specimen.",
}

# Faults of the picture, which say nothing about its species.
PICTURE_FAULTS = frozenset(ADVICE) - {"unfamiliar", "close_call", "disagreement"}

# A species that the model lacks can cause these too, so they cast doubt on a sample.
COLOUR_FAULTS = frozenset({"lost_colour", "wrong_colour"})

SMALL_LEAF = 2000  # pixels, which still show a leaf's shape
FLAT = 2.0  # grey levels of deviation that a camera's noise alone can make
# Shares of the softest training pictures' sharpness. An outline's falls more slowly with blur.
BLURRED = {"frame": 0.5, "leaf": 0.8}


class Limits(msgspec.Struct, frozen=True):
    """The bounds within which a picture's measures must lie."""

    blank_below: float
    dark_below: float
    bright_above: float
    small_below: float
    blurred_below: float
    cut_off_above: float
    rival_above: float
    doubt_above: float = 1.0  # which nothing passes, for a model that knows only plain paper

    def fault(self, measures: Measures) -> str | None:
        """Return the reason why a picture fails, if it does."""
        if measures.contrast < self.blank_below:
            return "blank"
        if measures.doubt > self.doubt_above:  # first, as the other measures rest on the outline
            return "unclear_outline"
        if measures.brightness < self.dark_below:
            return "too_dark"
        if measures.brightness > self.bright_above:
            return "too_bright"
        if measures.pixels < self.small_below:
            return "too_small"
        if measures.cut_off > self.cut_off_above:
            return "cut_off"
        if measures.rival > self.rival_above:
            return "several_leaves"
        if measures.sharpness < self.blurred_below:
            return "blurred"
        return None


class Colour(NamedTuple):
    """A subject's colour, as shares of its light, so that exposure drops out."""

    red: float  # red less green
    blue: float  # blue less green
    variety: float  # how far single pixels lie from that mean; 0 if grey, or grey and tinted

    @property
    def saturation(self) -> float:
        return math.hypot(*self)


class ColourRange(msgspec.Struct, frozen=True):
    """The colours of the training pictures, with a margin."""

    least_saturation: float
    least_variety: float
    centre: tuple[float, float]  # of `red` and `blue`
    stretch: tuple[float, float, float]  # of red, of both and of blue; the limit is then at 1

    def fault(self, colour: Colour) -> str | None:
        """Return the reason that names what is wrong with a colour, if anything is."""
        if colour.saturation < self.least_saturation or colour.variety < self.least_variety:
            return "lost_colour"
        red, blue = colour.red - self.centre[0], colour.blue - self.centre[1]
        reach = (self.stretch[0] * red + self.stretch[1] * blue) * red + self.stretch[2] * blue**2
        return "wrong_colour" if reach > 1 else None


class ColourRule(msgspec.Struct, frozen=True):
    """The limits of the colour check. Support is a name's probability with colour ignored."""

    usual: ColourRange
    # The scores from which a picture's features look, perhaps or clearly, as if recoloured.
    suspect_above: float
    changed_above: float
    suspect_support: float  # what a suspect picture needs
    least_support: tuple[float, ...]  # what any picture needs, for each species
    doubts: tuple[str, ...]  # for each species, the reason to give if that is not reached


def fit_limits(measures: list[Measures], framing: Framing, outline_only: bool) -> Limits:
    """Set each limit well outside the bulk of the training pictures; a few may be poor."""
    if framing.ground == "any":  # a doubtful outline says nothing of how leaves look
        measures = [one for one in measures if one.doubt <= DOUBTFUL] or measures
    low, high = (Measures(*row.tolist()) for row in np.quantile(measures, [0.02, 0.98], axis=0))
    read = framing.working_pixels * framing.top_scale
    limits = Limits(
        blank_below=min(FLAT, low.contrast / 3),
        dark_below=low.brightness * 0.55,
        bright_above=min(high.brightness * 1.8, max(high.brightness * 1.25, 235)),
        small_below=min(low.pixels * 0.2, SMALL_LEAF if framing.subject == "leaf" else read / 2),
        blurred_below=low.sharpness * BLURRED[framing.subject],
        cut_off_above=high.cut_off + 0.05,
        rival_above=max(high.rival, 0.3),
        doubt_above=DOUBTFUL if framing.ground == "any" else 1.0,
    )
    if outline_only:
        return msgspec.structs.replace(
            limits, blank_below=0.0, dark_below=0.0, bright_above=255.0, blurred_below=0.0
        )
    return limits
