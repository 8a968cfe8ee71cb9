"""Finds the leaves in a picture: roughly in a thumbnail, then exactly within each one's box.

The quick way needs plain paper. `search` works on any ground, and is tried only if it must be.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from edgeid.imaging.arrays import Ints, Pixels
from edgeid.imaging.content import paper_content
from edgeid.imaging.leaf.contrast import contrast_map, fit_paper, split_level
from edgeid.imaging.leaf.paper import Ground, find_ground
from edgeid.imaging.leaf.polygon import smoothed
from edgeid.imaging.leaf.search import LEVEL, search_ground
from edgeid.imaging.leaf.spots import Spot, find_spots
from edgeid.imaging.leaf.stalk import without_stalk
from edgeid.imaging.leaf.subject import LEAST_OTHER, LEAST_SIDE, Leaf, Survey
from edgeid.imaging.leaf.trace import trace_leaves
from edgeid.imaging.leaf.view import Blade
from edgeid.imaging.picture import Picture

Grounds = Literal["paper", "any"]  # what a leaf may lie on

_THUMBNAIL_PIXELS = 2500
_SCAN_PIXELS = 16_000  # for a thumbnail of many leaves, which lie close and may be small
_GLANCE_PIXELS = 4096  # a working size for asking only whether there is a leaf
_TRIES = 3  # spots that may turn out to be specks before the picture is given up
_CLEAR = 5.5  # a leaf's outline stands this many times above the paper's grain; a knot does not
_ROUGH = 5  # the grain of wood or cloth
_LEAST_ON_ROUGH = 0.025  # of the frame; on rough ground, anything smaller is a pore
_LEAST_GRAIN = 0.8  # added to the grain, so that even perfect paper asks for some contrast
_LEAST_RIVAL = 0.2  # of the main leaf's area; beside a single leaf, anything smaller is passed over
_LEAST_POINTS = 8  # of an outline

# Shares of an outline, chosen by eye on contact sheets of leaves on paper and on tables.
_SUSPECT_GAPS, _SUSPECT_CUT_OFF = 0.1, 0.02  # with more than these, the other way is tried too
_SAME_AREA = 0.05  # two outlines whose areas differ by less show the same leaf
_VEINS = 0.2  # of a blade; an outline within it that has less area is of its veins or its rim


class _Tabletop(NamedTuple):
    """The paper in a thumbnail and the things on it, before any leaf is outlined."""

    survey: Survey
    ground: Ground
    labels: Ints
    spots: list[Spot]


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
        found = _on_paper(_Tabletop(survey, paper, *find_spots(paper)), working_pixels, every)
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


def _on_paper(scene: _Tabletop, working_pixels: int, every: bool) -> list[Leaf]:
    for place, spot in enumerate(scene.spots[:_TRIES]):
        found = _cut_out(scene, spot, working_pixels)
        if not found:
            continue
        least = (LEAST_OTHER if every else _LEAST_RIVAL) * spot.area
        for other in scene.spots[place + 1 :]:
            if other.area >= least and (every or not other.fringe):
                found += _cut_out(scene, other, working_pixels)
        return _ranked(found, every)
    return []


def _on_any_ground(survey: Survey, working_pixels: int, every: bool) -> list[Leaf]:
    found: list[Leaf] = []
    for searched in search_ground(survey, LEAST_OTHER if every else _LEAST_RIVAL):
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
    if every:
        found = [part for leaf in found for part in leaf.separated()]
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


def _cut_out(scene: _Tabletop, spot: Spot, working_pixels: int) -> list[Leaf]:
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
