"""Finds the leaves in a picture: roughly in a thumbnail, then exactly within each one's box.

The quick way needs plain paper. `search` works on any ground, and is tried only if it must be.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from edgeid.imaging.arrays import Floats, Ints, Pixels
from edgeid.imaging.content import paper_content
from edgeid.imaging.leaf.contrast import contrast_map, fit_paper, split_level
from edgeid.imaging.leaf.paper import Ground, find_ground
from edgeid.imaging.leaf.polygon import bounds, polygon_area, smoothed
from edgeid.imaging.leaf.refine import LEVEL
from edgeid.imaging.leaf.search import search_ground
from edgeid.imaging.leaf.sheet import is_square_cut
from edgeid.imaging.leaf.sizes import blade_meets_frame, blade_sizes, map_meets_frame
from edgeid.imaging.leaf.spots import Spot, find_spots
from edgeid.imaging.leaf.stalk import without_stalk
from edgeid.imaging.leaf.survey import LEAST_SIDE, Survey
from edgeid.imaging.leaf.trace import trace_leaves
from edgeid.imaging.leaf.view import Blade, LeafView, Pose, edge_measures, find_pose, moved
from edgeid.imaging.picture import Picture
from edgeid.imaging.view import Measures, Subject, View

Grounds = Literal["paper", "any"]  # what a leaf may lie on

_THUMBNAIL_PIXELS = 2500
_SCAN_PIXELS = 16_000  # for a thumbnail of many leaves, which lie close and may be small
_GLANCE_PIXELS = 4096  # a working size for asking only whether there is a leaf
_TRIES = 3  # spots that may turn out to be specks before the picture is given up
_CLEAR = 5.5  # a leaf's outline stands this many times above the paper's grain; a knot does not
_ROUGH = 5  # the grain of wood or cloth
_LEAST_ON_ROUGH = 0.025  # of the frame; on rough ground, anything smaller is a pore
_STRONG = 35  # contrast at the outline that shading does not reach
_LEAST_GRAIN = 0.8  # added to the grain, so that even perfect paper asks for some contrast
_LEAST_POINTS = 8  # of an outline

# Shares of an outline, chosen by eye on contact sheets of leaves on paper and on tables.
_SUSPECT_GAPS, _SUSPECT_CUT_OFF = 0.1, 0.02  # with more than these, the other way is tried too
DOUBTFUL = 0.25  # with more gaps than this, an outline is not to be trusted
_SAME_AREA = 0.05  # two outlines whose areas differ by less show the same leaf
_VEINS = 0.2  # of a blade; an outline within it that has less area is of its veins or its rim
_SAME_COLOUR = 0.05  # two parts of a leaf differ by less, in their shares of red, green and blue
_BLACK = 10  # grey levels added to each of those, since a black leaf has no hue to speak of
_COLOUR_SCALE = 0.02  # of the view in which a leaf's colour is read

# Lengths that a leaf must reach: in pixels, and as a share of the picture's longer side.
_STOUT = 1.8  # length over breadth, below which a small thing is more likely a crumb than a needle
_STOUT_PIXELS, _STOUT_SHARE = 16, 0.03
_SLIM_PIXELS, _SLIM_SHARE = 5, 0.015
_BROAD_PIXELS, _BROAD_SHARE = (
    5,
    0.05,
)  # a breadth beyond a ruler's lines; the share is of the length

# Shares of its box that a thing fills.
_LEAST_FILL = 0.3  # less is a bent line
_MOST_FILL = 0.92  # more is a rectangle
_MOST_FILL_IN_CLUTTER, _MOST_FILL_BESIDE = 0.8, 0.84

# How another leaf compares with the main one.
_LEAST_OTHER, _LEAST_RIVAL = 0.02, 0.2  # of its area: on a sheet of leaves, and beside a single one
_LEAST_OTHER_FILL, _LEAST_OTHER_CONTRAST = 0.6, 0.5  # shares of its own
_MORE_FILL = 0.05


# These follow from the borders that `edgeid.imaging.content` finds.
_CENTRAL = 0.25  # of the frame, from its middle; marks are looked for farther out
_LEAST_CIRCLE = 0.28  # of the frame's shorter side, squared
_ROUND = 1.4  # length over breadth, of a circle that the frame may have cut


class _Scene(NamedTuple):
    """The paper in a thumbnail and the things on it, before any leaf is outlined."""

    survey: Survey
    ground: Ground
    labels: Ints
    spots: list[Spot]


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
        picture, pose = self._survey.picture, self._pose
        left, top, width, height = self.box
        across, down = (left + width / 2) / picture.width, (top + height / 2) / picture.height
        central = max(abs(across - 0.5), abs(down - 0.5)) < _CENTRAL
        free = min(left, top, picture.width - left - width, picture.height - top - height) > 1
        large = self.area > _LEAST_CIRCLE * min(picture.width, picture.height) ** 2
        border_like = pose.length < _ROUND * pose.breadth or self._fill > _MOST_FILL_BESIDE
        return central and free and not self.rival and not (large and border_like)

    def overlaps(self, other: "Leaf") -> bool:
        """Say whether this leaf's middle lies within the convex hull of the other."""
        middle = self.picture_outline.mean(axis=0).tolist()
        return cv2.pointPolygonTest(cv2.convexHull(other.picture_outline), middle, False) > 0

    def could_lie_beside(self, main: "Leaf") -> bool:
        """Say whether this is another leaf, and not a crumb, a stain, a line or a label."""
        least_fill = min(_LEAST_FILL, _LEAST_OTHER_FILL * main._fill)
        shaped = least_fill < self._fill < max(_MOST_FILL_BESIDE, main._fill + _MORE_FILL)
        clear = self._blade.level > min(_LEAST_OTHER_CONTRAST * main._blade.level, _STRONG)
        return shaped and clear and self.area >= _LEAST_OTHER * main.area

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

    def sizes(self) -> list[float] | None:
        """Return area, length, width, perimeter and stalk in the picture's full-size pixels.

        A blade that meets the frame or is doubtful has none. A stalk is 0 unless it is seen whole.
        """
        if self.doubtful or blade_meets_frame(self._blade):
            return None
        outline, stalk, contrast, level, pixels, left, top = self._blade
        area, *lengths = blade_sizes(outline, stalk > 0, pixels, left, top)
        if stalk and (not self.on_paper or map_meets_frame(contrast, level, pixels, left, top)):
            stalk = 0.0
        return [area * self._zoom**2, *(length * self._zoom for length in (*lengths, stalk))]

    @property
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
    def _edge(self) -> tuple[float, float, float, float, float]:
        return edge_measures(*self._blade)


def _colour_shares(colour: ArrayLike) -> Floats:
    lifted = np.add(colour, np.full(3, _BLACK))
    return np.asarray(lifted / lifted.sum())


def find_leaves(
    picture: Picture,
    working_pixels: int,
    top_scale: float = 1.0,
    *,
    every: bool = False,
    ground: Grounds = "paper",
) -> list[Leaf]:
    """Return the main leaf, then the others if `every`. A picture without a leaf gives none.

    `top_scale` is the largest view that will be asked for.
    """
    if min(picture.width, picture.height) < LEAST_SIDE:
        return []
    survey = Survey(
        picture, working_pixels * top_scale, _SCAN_PIXELS if every else _THUMBNAIL_PIXELS
    )
    # A round leaf cropped tight can pass for a sheet, on which nothing is then found.
    for sheets in (True, False):
        paper = find_ground(survey.thumbnail, sheets)
        found = _on_paper(_Scene(survey, paper, *find_spots(paper)), working_pixels, every)
        if found or not paper.on_sheet:
            break
    rough = paper.grain >= _ROUGH
    # In the larger thumbnail, a smooth blade can pass for paper, and its veins for a leaf.
    veins = every and bool(found) and found[0].is_spindly()
    if ground == "any" and (not found or rough or veins or _is_worth_a_search(found[0])):
        searched = _on_any_ground(survey, working_pixels, every)
        if searched and (not found or _is_better(searched[0], found[0], rough)):
            # On plain paper, the quick way sees small and pale leaves that the search passes over.
            missed = [leaf for leaf in found[1:] if not any(map(leaf.overlaps, searched))]
            return searched if rough or not every else _ranked(searched + missed, every)
        if rough and not searched:
            for leaf in found:
                leaf.stands_out = False
    return found


def _is_suspect(leaf: Leaf) -> bool:
    """Say whether an outline crosses even colour, or reaches the frame as a finger's does."""
    return leaf.gaps > _SUSPECT_GAPS or leaf.measure().cut_off > _SUSPECT_CUT_OFF


def _is_worth_a_search(leaf: Leaf) -> bool:
    """Say whether an outline on plain paper is suspect, and no green leaf that is just cut off."""
    if leaf.gaps > _SUSPECT_GAPS:
        return True
    return _is_suspect(leaf) and not (leaf.colour.argmax() == 1 and leaf.is_cut_through(leaf))


def _is_better(searched: Leaf, quick: Leaf, rough: bool) -> bool:
    """Say whether the search has a sounder outline than the quick way, and one of another size."""
    if abs(searched.area / quick.area - 1) < _SAME_AREA:
        return quick.doubtful and not searched.doubtful
    if quick.area < _VEINS * searched.area and quick.overlaps(searched):
        return not searched.doubtful
    if not _is_suspect(quick):
        return not (searched.doubtful or _is_suspect(searched))
    if not rough and quick.gaps <= _SUSPECT_GAPS and quick.is_cut_through(searched):
        return False  # the search has found only the leaflets that are in the frame
    return searched.gaps + searched.measure().cut_off < quick.gaps + quick.measure().cut_off


def _on_paper(scene: _Scene, working_pixels: int, every: bool) -> list[Leaf]:
    for place, spot in enumerate(scene.spots[:_TRIES]):
        found = _cut_out(scene, spot, working_pixels)
        if not found:
            continue
        least = (_LEAST_OTHER if every else _LEAST_RIVAL) * spot.area
        for other in scene.spots[place + 1 :]:
            if other.area >= least and (every or not other.fringe):
                found += _cut_out(scene, other, working_pixels)
        return _ranked(found, every)
    return []


def _on_any_ground(survey: Survey, working_pixels: int, every: bool) -> list[Leaf]:
    found: list[Leaf] = []
    for searched in search_ground(survey, _LEAST_OTHER if every else _LEAST_RIVAL):
        pixels = survey.halved(searched.halvings)
        for blade in _blades(searched.shares, LEVEL, pixels, searched.left, searched.top):
            leaf = Leaf(survey, blade, searched.halvings, working_pixels)
            leaf.stands_out, leaf.on_paper = searched.stands_out(leaf.gaps), False
            # Two guesses at parts of one leaf both grow into all of it.
            if leaf.is_plausible() and not any(leaf.overlaps(other) for other in found):
                found.append(leaf)
        if not found:
            return []
    return _ranked(found, every) if found else []


def _ranked(found: list[Leaf], every: bool) -> list[Leaf]:
    """Return the first leaf with those that could lie beside it, or else with its rival noted."""
    main = found[0]
    others = [leaf for leaf in found[1:] if leaf.could_lie_beside(main)]
    if every:
        return [main, *others]
    main.rival = max((leaf.area for leaf in others), default=0.0) / main.area
    return [main]


def on_plain_background(picture: Picture) -> bool:
    """Return whether the picture shows a thing on smooth ground, and not a texture or a border."""
    leaves = find_leaves(picture, _GLANCE_PIXELS)
    if not (leaves and leaves[0].lies_clear()) and (content := paper_content(picture)):
        leaves = find_leaves(content.picture, _GLANCE_PIXELS)
    return bool(leaves)


def _cut_out(scene: _Scene, spot: Spot, working_pixels: int) -> list[Leaf]:
    survey, ground = scene.survey, scene.ground
    if ground.grain >= _ROUGH and spot.area < _LEAST_ON_ROUGH * scene.labels.size:
        return []
    box = spot.left, spot.top, spot.right, spot.bottom
    longest = max(spot.right - spot.left, spot.bottom - spot.top)
    halvings = survey.halvings_to_outline(spot.area, longest)
    pixels, zoom = survey.halved(halvings), 1 << survey.halvings - halvings
    paper = fit_paper(survey.thumbnail, ground.kinds, scene.labels, spot.label, box)
    contrast, left, top = contrast_map(pixels, scene.labels, spot.label, box, zoom, *paper)
    level = split_level(contrast)
    if level < _CLEAR * (ground.grain + _LEAST_GRAIN):
        return []
    blades = _blades(contrast, level, pixels, left, top)
    leaves = [Leaf(survey, blade, halvings, working_pixels) for blade in blades]
    return [leaf for leaf in leaves if leaf.is_plausible(spot.clutter)]


def _blades(contrast: Pixels, level: float, pixels: Pixels, left: int, top: int) -> Iterator[Blade]:
    for outline in trace_leaves(contrast, level):
        if len(outline) >= _LEAST_POINTS:
            yield Blade(*without_stalk(smoothed(outline)), contrast, level, pixels, left, top)
