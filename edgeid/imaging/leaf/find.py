"""Finds the leaves in a picture: roughly in a thumbnail, then exactly within each one's box."""

from typing import NamedTuple

from edgeid.imaging.arrays import Floats, Ints, Pixels
from edgeid.imaging.content import paper_content
from edgeid.imaging.leaf.contrast import contrast_map, fit_paper, split_level
from edgeid.imaging.leaf.paper import Ground, find_ground
from edgeid.imaging.leaf.polygon import bounds, polygon_area, smoothed
from edgeid.imaging.leaf.sheet import is_square_cut
from edgeid.imaging.leaf.spots import Spot, find_spots
from edgeid.imaging.leaf.stalk import without_stalk
from edgeid.imaging.leaf.trace import trace_leaves
from edgeid.imaging.leaf.view import Blade, LeafView, Pose, edge_measures, find_pose, moved
from edgeid.imaging.picture import Picture
from edgeid.imaging.view import Measures, Subject, View

_THUMBNAIL_PIXELS = 2500
_SCAN_PIXELS = 16_000  # for a thumbnail of many leaves, which lie close and may be small
_GLANCE_PIXELS = 4096  # a working size for asking only whether there is a leaf
_LEAST_SIDE = 8
_TRIES = 3  # spots that may turn out to be specks before the picture is given up
_CLEAR = 5.5  # a leaf's outline stands this many times above the paper's grain; a knot does not
_ROUGH = 5  # the grain of wood or cloth
_LEAST_ON_ROUGH = 0.025  # of the frame; on rough ground, anything smaller is a pore
_STRONG = 35  # contrast at the outline that shading does not reach
_LEAST_GRAIN = 0.8  # added to the grain, so that even perfect paper asks for some contrast
_LEAST_POINTS = 8  # of an outline

# A leaf is outlined at the smallest size at which its box has enough of the pixels wanted.
_BOX_OVER_AREA, _LONGEST_BOX = 1.5, 4  # a usual leaf's box; and a needle's, as length over breadth
_ENOUGH, _WORTH_DECODING = 1 / 2, 1 / 16  # below the second, the file is decoded again, larger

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
    """A picture as it was surveyed in its thumbnail, before any leaf is outlined."""

    picture: Picture
    decoded: int  # the halvings that were decoded; fewer cost a second decoding
    halvings: int  # of the thumbnail
    thumbnail: Pixels
    ground: Ground
    labels: Ints
    spots: list[Spot]


class Leaf(Subject):
    """One leaf in a picture. `rival` is the area of the next largest, as a share of its own."""

    def __init__(
        self, scene: _Scene, spot: Spot, blade: Blade, halvings: int, working_pixels: int
    ) -> None:
        super().__init__()
        self._scene, self._spot, self._blade = scene, spot, blade
        self._halvings, self._zoom, self._working_pixels = halvings, 1 << halvings, working_pixels
        self._pose = Pose(*find_pose(blade.outline, blade.stalk > 0))
        area = polygon_area(blade.outline)
        self.area = area * self._zoom**2  # of the blade, in the picture's full-size pixels
        self._fill = area / max(self._pose.length * self._pose.breadth, 1e-6)  # of its box
        self.rival = 0.0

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
        picture = self._scene.picture
        right, bottom = min(right + 1, picture.width), min(bottom + 1, picture.height)
        return left, top, right - left, bottom - top

    def is_plausible(self) -> bool:
        """Say whether this is no speck, and no piece of a ruler, a chart or the paper's edge."""
        picture, pose = self._scene.picture, self._pose
        length, side = pose.length * self._zoom, max(picture.width, picture.height)
        stout = pose.length < _STOUT * pose.breadth
        pixels, share = (_STOUT_PIXELS, _STOUT_SHARE) if stout else (_SLIM_PIXELS, _SLIM_SHARE)
        if length < max(pixels, share * side):
            return False
        if self._spot.clutter:
            broad = pose.breadth > max(_BROAD_SHARE * pose.length, _BROAD_PIXELS / self._zoom)
            shaped = _LEAST_FILL < self._fill < _MOST_FILL_IN_CLUTTER
            if not (broad and shaped and self._blade.level > _STRONG):
                return False
        return 0 < self._fill < _MOST_FILL and not is_square_cut(pose.outline)

    def lies_clear(self) -> bool:
        """Say whether this lies alone near the middle, and is no frame and no eyepiece's circle."""
        picture, pose = self._scene.picture, self._pose
        left, top, width, height = self.box
        across, down = (left + width / 2) / picture.width, (top + height / 2) / picture.height
        central = max(abs(across - 0.5), abs(down - 0.5)) < _CENTRAL
        free = min(left, top, picture.width - left - width, picture.height - top - height) > 1
        large = self.area > _LEAST_CIRCLE * min(picture.width, picture.height) ** 2
        border_like = pose.length < _ROUND * pose.breadth or self._fill > _MOST_FILL_BESIDE
        return central and free and not self.rival and not (large and border_like)

    def could_lie_beside(self, main: "Leaf") -> bool:
        """Say whether this is another leaf, and not a crumb, a stain, a line or a label."""
        least_fill = min(_LEAST_FILL, _LEAST_OTHER_FILL * main._fill)
        shaped = least_fill < self._fill < max(_MOST_FILL_BESIDE, main._fill + _MORE_FILL)
        clear = self._blade.level > min(_LEAST_OTHER_CONTRAST * main._blade.level, _STRONG)
        return shaped and clear and self.area >= _LEAST_OTHER * main.area

    def _make_view(self, scale: float) -> View:
        picture, halvings = self._scene.picture, self._halvings
        return LeafView(
            self._blade,
            self._pose,
            self._working_pixels * scale,
            lambda more: _halved(picture, halvings + more),
        )

    def measure(self) -> Measures:
        return Measures(self.area, *edge_measures(*self._blade), self.rival)


def find_leaves(
    picture: Picture, working_pixels: int, top_scale: float = 1.0, *, every: bool = False
) -> list[Leaf]:
    """Return the main leaf, then the others if `every`. A picture without a leaf gives none.

    `top_scale` is the largest view that will be asked for.
    """
    wanted = working_pixels * top_scale
    if min(picture.width, picture.height) < _LEAST_SIDE:
        return []
    # A round leaf cropped tight can pass for a sheet, on which nothing is then found.
    for sheets in (True, False):
        scene = _survey(picture, 2 * wanted, _SCAN_PIXELS if every else _THUMBNAIL_PIXELS, sheets)
        found = _pick(scene, working_pixels, wanted, every)
        if found or not scene.ground.on_sheet:
            break
    return found


def _pick(scene: _Scene, working_pixels: int, wanted: float, every: bool) -> list[Leaf]:
    for place, spot in enumerate(scene.spots[:_TRIES]):
        found = _cut_out(scene, spot, working_pixels, wanted)
        if not found:
            continue
        least = (_LEAST_OTHER if every else _LEAST_RIVAL) * spot.area
        for other in scene.spots[place + 1 :]:
            if other.area >= least and (every or not other.fringe):
                found += _cut_out(scene, other, working_pixels, wanted)
        main = found[0]
        others = [leaf for leaf in found[1:] if leaf.could_lie_beside(main)]
        if every:
            return [main, *others]
        main.rival = max((leaf.area for leaf in others), default=0.0) / main.area
        return [main]
    return []


def on_plain_background(picture: Picture) -> bool:
    """Return whether the picture shows a thing on smooth ground, and not a texture or a border."""
    leaves = find_leaves(picture, _GLANCE_PIXELS)
    if not (leaves and leaves[0].lies_clear()) and (content := paper_content(picture)):
        leaves = find_leaves(content.picture, _GLANCE_PIXELS)
    return bool(leaves)


def _survey(picture: Picture, at_least: float, thumbnail_pixels: int, sheets: bool) -> _Scene:
    halvings = picture.halvings(thumbnail_pixels)
    while min(picture.width, picture.height) >> halvings < _LEAST_SIDE:
        halvings -= 1
    decoded = min(picture.halvings(at_least), halvings)
    _halved(picture, decoded)  # first, so that the thumbnail is reduced from it
    thumbnail = _halved(picture, halvings)
    ground = find_ground(thumbnail, sheets)
    return _Scene(picture, decoded, halvings, thumbnail, ground, *find_spots(ground))


def _halved(picture: Picture, halvings: int) -> Pixels:
    pixels = picture.halved(halvings)
    return pixels if pixels.ndim == 3 else pixels.reshape(*pixels.shape, 1)


def _cut_out(scene: _Scene, spot: Spot, working_pixels: int, wanted: float) -> list[Leaf]:
    if scene.ground.grain >= _ROUGH and spot.area < _LEAST_ON_ROUGH * scene.labels.size:
        return []
    box = spot.left, spot.top, spot.right, spot.bottom
    # The box of a slanted leaf is mostly paper, so its size goes by the leaf's area and length.
    longest = max(spot.right - spot.left, spot.bottom - spot.top)
    size, halvings = max(_BOX_OVER_AREA * spot.area, longest**2 / _LONGEST_BOX), scene.halvings
    while halvings and size < wanted * (_ENOUGH if halvings > scene.decoded else _WORTH_DECODING):
        size, halvings = 4 * size, halvings - 1
    pixels = _halved(scene.picture, halvings)
    paper = fit_paper(scene.thumbnail, scene.ground.kinds, scene.labels, spot.label, box)
    zoom = 1 << scene.halvings - halvings
    contrast, left, top = contrast_map(pixels, scene.labels, spot.label, box, zoom, *paper)
    level = split_level(contrast)
    if level < _CLEAR * (scene.ground.grain + _LEAST_GRAIN):
        return []
    leaves = []
    for outline in trace_leaves(contrast, level):
        if len(outline) >= _LEAST_POINTS:
            blade = Blade(*without_stalk(smoothed(outline)), contrast, level, pixels, left, top)
            leaves.append(Leaf(scene, spot, blade, halvings, working_pixels))
    return [leaf for leaf in leaves if leaf.is_plausible()]
