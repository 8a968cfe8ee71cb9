"""A leaf that was found: where it lies, whether to believe in it, and its views and measures."""

from functools import cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike

from edgeid.imaging.arrays import Floats, Pixels
from edgeid.imaging.leaf.polygon import bounds, polygon_area
from edgeid.imaging.leaf.shadow import without_shadow
from edgeid.imaging.leaf.sheet import is_square_cut
from edgeid.imaging.leaf.sizes import blade_meets_frame, blade_sizes, map_meets_frame
from edgeid.imaging.leaf.touching import Shape, may_be_several, parted
from edgeid.imaging.leaf.view import Blade, LeafView, Pose, edge_measures, find_pose, moved
from edgeid.imaging.picture import Picture
from edgeid.imaging.view import Measures, Subject, View

LEAST_SIDE = 8

# A leaf is outlined at the smallest size at which its box has enough of the pixels wanted.
_BOX_OVER_AREA, _LONGEST_BOX = 1.5, 4  # a usual leaf's box; and a needle's, as length over breadth
_ENOUGH, _WORTH_DECODING = 1 / 2, 1 / 16  # below the second, the file is decoded again, larger

DOUBTFUL = 0.25  # with more gaps than this, an outline is not to be trusted
_STRONG = 35  # contrast at the outline that shading does not reach
_SAME_COLOUR = 0.05  # two parts of a leaf differ by less, in their shares of red, green and blue
_BLACK = 10  # grey levels added to each of those, since a black leaf has no hue to speak of
_COLOUR_SCALE = 0.02  # of the view in which a leaf's colour is read

# Lengths that a leaf must reach: in pixels, and as a share of the picture's longer side.
_STOUT = 1.8  # length over breadth, below which a small thing is more likely a crumb than a needle
_STOUT_PIXELS, _STOUT_SHARE = 16, 0.03
_SLIM_PIXELS, _SLIM_SHARE = 5, 0.015
_BROAD_PIXELS, _BROAD_SHARE = 5, 0.05  # a breadth beyond a ruler's lines; a share of the length

# Shares of its box that a thing fills.
_LEAST_FILL = 0.3  # less is a bent line
_MOST_FILL = 0.92  # more is a rectangle
_MOST_FILL_IN_CLUTTER, _MOST_FILL_BESIDE = 0.8, 0.84

# How another leaf compares with the main one.
LEAST_OTHER = 0.02  # of its area
_LEAST_OTHER_FILL, _LEAST_OTHER_CONTRAST = 0.6, 0.5  # shares of its own
_MORE_FILL = 0.05

# These follow from the borders that `edgeid.imaging.content` finds.
_CENTRAL = 0.25  # of the frame, from its middle; marks are looked for farther out
_LEAST_CIRCLE = 0.28  # of the frame's shorter side, squared
_ROUND = 1.4  # length over breadth, of a circle that the frame may have cut


class Survey:
    """A picture with its thumbnail. `wanted` is the pixel count of the largest view of a leaf."""

    def __init__(self, picture: Picture, wanted: float, thumbnail_pixels: int) -> None:
        self.picture, self._wanted = picture, wanted
        self.halvings = picture.halvings(thumbnail_pixels)  # of the thumbnail
        while min(picture.width, picture.height) >> self.halvings < LEAST_SIDE:
            self.halvings -= 1
        # Fewer halvings than were decoded cost a second decoding.
        self.decoded = min(picture.halvings(2 * wanted), self.halvings)
        picture.halved(self.decoded)  # first, so that the thumbnail is reduced from it
        self.thumbnail = self.halved(self.halvings)

    def halved(self, halvings: int) -> Pixels:
        """Return the picture as `[height, width, channels]`, even if it is grey."""
        pixels = self.picture.halved(halvings)
        return pixels if pixels.ndim == 3 else pixels.reshape(*pixels.shape, 1)

    def halvings_to_outline(self, area: int, longest: int) -> int:
        """Return the halvings for a thing with this area and longest side in the thumbnail."""
        # The box of a slanted leaf is mostly ground, so its size goes by its area and length.
        size, halvings = max(_BOX_OVER_AREA * area, longest**2 / _LONGEST_BOX), self.halvings
        while halvings:
            if size >= self._wanted * (_ENOUGH if halvings > self.decoded else _WORTH_DECODING):
                break
            size, halvings = 4 * size, halvings - 1
        return halvings


class Leaf(Subject):
    """One leaf in a picture. `rival` is the area of the next largest, as a share of its own."""

    def __init__(self, survey: Survey, blade: Blade, halvings: int, working_pixels: int) -> None:
        super().__init__()
        self._survey, self._blade = survey, blade
        self._halvings, self._zoom, self._working_pixels = halvings, 1 << halvings, working_pixels
        self._pose = Pose(*find_pose(blade.outline, blade.stalk > 0))
        area = polygon_area(blade.outline)
        self.area = area * self._zoom**2  # of the blade, in the picture's full-size pixels
        self._fill = area / max(self._pose.length * self._pose.breadth, 1e-6)  # of its box
        self.rival = 0.0
        self.stands_out = True  # false if a patch of bare ground could look as much like a leaf
        self.on_paper = True  # false if the search found it, which loses thin parts
        self._is_separated = self._in_shadow = False

    @property
    def doubtful(self) -> bool:
        """Whether the outline may well not be the leaf's."""
        return self.measure().doubt > DOUBTFUL

    @property
    def picture_outline(self) -> Floats:
        """`[n, 2]`: x, y around the blade, in the picture's full-size pixels."""
        blade, zoom = self._blade, float(self._zoom)
        left, top = (blade.left + 0.5) * zoom - 0.5, (blade.top + 0.5) * zoom - 0.5
        return moved(blade.outline, zoom, left, top)

    @property
    def box(self) -> tuple[int, int, int, int]:
        """The blade's left, top, width and height, in the picture's full-size pixels."""
        left, top, right, bottom = (max(round(side), 0) for side in bounds(self.picture_outline))
        picture = self._survey.picture
        right, bottom = min(right + 1, picture.width), min(bottom + 1, picture.height)
        return left, top, right - left, bottom - top

    def is_plausible(self, clutter: bool = False) -> bool:
        """Say whether this is no speck, and no piece of a ruler, a chart or the paper's edge."""
        picture, pose = self._survey.picture, self._pose
        length, side = pose.length * self._zoom, max(picture.width, picture.height)
        stout = pose.length < _STOUT * pose.breadth
        pixels, share = (_STOUT_PIXELS, _STOUT_SHARE) if stout else (_SLIM_PIXELS, _SLIM_SHARE)
        if length < max(pixels, share * side):
            return False
        if clutter:
            broad = pose.breadth > max(_BROAD_SHARE * pose.length, _BROAD_PIXELS / self._zoom)
            shaped = _LEAST_FILL < self._fill < _MOST_FILL_IN_CLUTTER
            if not (broad and shaped and self._blade.level > _STRONG):
                return False
        return 0 < self._fill < _MOST_FILL and not is_square_cut(pose.outline)

    def is_spindly(self) -> bool:
        return self._fill < _LEAST_FILL

    def lies_clear(self) -> bool:
        """Say whether this lies alone near the middle, and is no frame and no eyepiece's circle."""
        picture = self._survey.picture
        left, top, width, height = self.box
        across, down = (left + width / 2) / picture.width, (top + height / 2) / picture.height
        central = max(abs(across - 0.5), abs(down - 0.5)) < _CENTRAL
        free = min(left, top, picture.width - left - width, picture.height - top - height) > 1
        return central and free and not self.rival and not self.is_like_a_border()

    def is_like_a_border(self) -> bool:
        """Say whether this is large, and as round as an eyepiece's circle or as full as a frame."""
        picture, pose = self._survey.picture, self._pose
        large = self.area > _LEAST_CIRCLE * min(picture.width, picture.height) ** 2
        return large and (pose.length < _ROUND * pose.breadth or self._fill > _MOST_FILL_BESIDE)

    def overlaps(self, other: "Leaf") -> bool:
        """Say whether this leaf's middle lies within the convex hull of the other."""
        middle = self.picture_outline.mean(axis=0).tolist()
        return cv2.pointPolygonTest(cv2.convexHull(other.picture_outline), middle, False) > 0

    def could_lie_beside(self, main: "Leaf") -> bool:
        """Say whether this is another leaf, and not a crumb, a stain, a line or a label."""
        least_fill = min(_LEAST_FILL, _LEAST_OTHER_FILL * main._fill)
        shaped = least_fill < self._fill < max(_MOST_FILL_BESIDE, main._fill + _MORE_FILL)
        clear = self._blade.level > min(_LEAST_OTHER_CONTRAST * main._blade.level, _STRONG)
        return shaped and clear and self.area >= LEAST_OTHER * main.area

    def _make_view(self, scale: float) -> View:
        survey, halvings = self._survey, self._halvings
        return LeafView(
            self._blade,
            self._pose,
            self._working_pixels * scale,
            lambda more: survey.halved(halvings + more),
        )

    def measure(self) -> Measures:
        doubt = self.gaps if self.stands_out else 1.0
        return Measures(self.area, *self._edge[:4], self.rival, doubt)

    @property
    def dpi(self) -> float | None:
        """The scale of the picture, if it is known."""
        return self._survey.picture.dpi

    def separated(self) -> "list[Leaf]":
        """Return the leaves within this outline, largest first, without a shadow or a ruler.

        An ordinary leaf gives itself. Identifying one leaf alone never asks.
        """
        if self._is_separated:
            return [self]
        blade = self._blade
        if lit := without_shadow(blade):
            blade, self._in_shadow = lit.blade if lit.is_clear else blade, not lit.is_clear
        shape = self._shape if blade is self._blade else Shape(blade.outline)
        if outlines := parted(shape):  # a stalk at a joint could be either's
            blades = [blade._replace(outline=outline, stalk=0.0) for outline in outlines]
        else:
            blades = [] if blade is self._blade else [blade]
        parts = [leaf for leaf in map(self._part, blades) if leaf.is_plausible()]
        self._is_separated = not parts
        return parts or [self]

    def _part(self, blade: Blade) -> "Leaf":
        leaf = Leaf(self._survey, blade, self._halvings, self._working_pixels)
        leaf.stands_out, leaf.on_paper = self.stands_out, self.on_paper
        leaf._is_separated, leaf._in_shadow = True, self._in_shadow
        leaf.gaps = self.gaps  # its own would count the joint, or the faint edge to its shadow
        return leaf

    def why_not_measurable(self) -> str | None:
        """Return why the `sizes` of a separated leaf could be wrong, if they could."""
        if blade_meets_frame(self._blade):
            return "cut_off"
        if self.doubtful:
            return "unclear_outline"
        if self._in_shadow:
            return "shadow"
        return "touching" if may_be_several(self._shape) else None

    def sizes(self) -> list[float]:
        """Return area, length, width, perimeter and stalk in the picture's full-size pixels.

        The stalk is 0 unless it is seen whole.
        """
        outline, stalk, contrast, level, pixels, left, top = self._blade
        area, *lengths = blade_sizes(outline, stalk > 0, pixels, left, top)
        if stalk and (not self.on_paper or map_meets_frame(contrast, level, pixels, left, top)):
            stalk = 0.0
        return [area * self._zoom**2, *(length * self._zoom for length in (*lengths, stalk))]

    @cached_property
    def gaps(self) -> float:
        """The share of the outline that crosses even colour, where there is no edge to see."""
        return self._edge[4]

    @cached_property
    def colour(self) -> Floats:
        """The shares of red, green and blue in the blade."""
        view = self.view(_COLOUR_SCALE)
        return _colour_shares(cv2.mean(view.rgb, view.mask)[:3])

    def is_cut_through(self, other: "Leaf") -> bool:
        """Say whether what meets the frame has the other leaf's colour, which a finger has not."""
        pixels, blade = self._blade.pixels, self._blade
        last = np.subtract(pixels.shape[1::-1], 1)
        points = np.rint(np.add(blade.outline, (blade.left, blade.top))).astype(int).clip(0, last)
        x, y = points[((points == 0) | (points == last)).any(axis=1)].T
        colour = _colour_shares(pixels[y, x].mean(axis=0))
        return bool(np.abs(colour - other.colour).max() < _SAME_COLOUR)

    @cached_property
    def _shape(self) -> Shape:
        return Shape(self._blade.outline)

    @cached_property
    def _edge(self) -> tuple[float, float, float, float, float]:
        return edge_measures(*self._blade)


def _colour_shares(colour: ArrayLike) -> Floats:
    lifted = np.add(colour, np.full(3, _BLACK))
    return np.asarray(lifted / lifted.sum())
