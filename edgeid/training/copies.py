"""Finds the pictures that are turned, mirrored or resized copies of another, whatever their names.

A copy in another fold would let training judge a classifier on a picture that it has seen. On
rings around the picture's middle a turn is a shift, which a correlation finds.
"""

import statistics
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy import fft, ndimage, sparse

from edgeid.errors import PictureError
from edgeid.imaging.arrays import Floats, Ints, Pixels
from edgeid.imaging.picture import Picture
from edgeid.training.grouping import by_species
from edgeid.training.jobs import map_in_order
from edgeid.training.photos import Photo

SIDE = 96  # pixels across the picture, at least, when the rings are read
RINGS, ANGLES = 20, 96
STEP = 2 * np.pi / ANGLES  # in angle and in log radius, so that the cells are square
SPARE_RINGS = 6  # a turn by 45 degrees makes the canvas larger by 5.3 rings
COMPARED = 8  # the likeliest others that each picture is compared with
BLOCK = 256  # pictures at a time, which bounds the memory
# The correlation from which two pictures are one. Copies of real pictures nearly all reach it, and
# of other pictures only repeated shots of one object do, which belong in one fold as well.
# The stricter values are for smooth outlines, which are all so alike that too few groups remain.
SAME = (0.88, 0.96, 0.99)
FEWEST_GROUPS = 3
FAINT = 0.5  # grey levels of detail that saving a picture again can make

_RADII = 0.48 * np.exp(-STEP * np.arange(RINGS))[:, None]
_POINTS = np.dstack([_RADII * wave(STEP * np.arange(ANGLES)) for wave in (np.cos, np.sin)])


class Rings(NamedTuple):
    """Grey levels on circles around a picture's middle, from the outside in."""

    levels: Pixels  # [RINGS, ANGLES]
    side: int  # the picture's shorter side, of which the radii are shares


def rings_of(picture: Picture) -> Rings:
    halvings = picture.halvings(min(SIDE * SIDE, picture.decoded_pixels))
    pixels, zoom = picture.halved(halvings), 0.5**halvings
    side = min(picture.width, picture.height)
    gray = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    smooth = cv2.GaussianBlur(gray, (0, 0), 0.7 * side * zoom / SIDE)
    points = (_POINTS * side + np.array([picture.width, picture.height]) / 2) * zoom - 0.5
    across, down = points.astype(np.float32).transpose(2, 0, 1)
    return Rings(np.asarray(cv2.remap(smooth, across, down, cv2.INTER_LINEAR)), side)


def read_originals(photos: Sequence[Photo]) -> Ints:
    """Read the pictures, and do what `find_originals` does. An unreadable one is no copy."""

    def read(photo: Photo) -> Rings:
        try:
            return rings_of(photo.open())
        except PictureError:
            return Rings(np.zeros((RINGS, ANGLES), np.uint8), SIDE)

    return find_originals(photos, list(map_in_order(read, photos)))


def find_originals(photos: Sequence[Photo], rings: Sequence[Rings]) -> Ints:
    """Return for each picture the place of its original, which is its own if it is no copy.

    Of several copies the one in the smallest specimen folder, and then with the shortest name,
    counts as the original, since a folder such as `flipped` holds copies of every specimen.
    """
    sizes = Counter((photo.species, photo.specimen) for photo in photos)
    claims = [(sizes[photo.species, photo.specimen], len(str(photo.path))) for photo in photos]
    originals = np.arange(len(photos))
    for places in by_species(photos):
        groups = dict(zip(places, _groups([rings[place] for place in places]), strict=True))
        first: dict[int, int] = {}
        for place in sorted(places, key=claims.__getitem__):
            originals[place] = first.setdefault(groups[place], place)
    return originals


def filed_twice(rings: Sequence[Rings], labels: Ints, taken_for: Ints) -> list[tuple[int, int]]:
    """Return the places of pairs that are one picture, but are filed under two species.

    A classifier takes one of the two for the other's species, so only those need comparing.
    """
    pairs = set()
    for species in np.unique(taken_for[taken_for != labels]):
        places = np.flatnonzero((labels == species) | (taken_for == species))
        levels = np.array([rings[place].levels for place in places.tolist()], np.float32)
        others, correlations = _matches(levels)
        own, column = np.nonzero(correlations >= SAME[-1])
        found = zip(places[own].tolist(), places[others[own, column]].tolist(), strict=True)
        pairs |= {(min(pair), max(pair)) for pair in found if labels[pair[0]] != labels[pair[1]]}
    return sorted(pairs)


def _groups(rings: Sequence[Rings]) -> Ints:
    """Number the sets of copies among one species' pictures."""
    levels = np.array([each.levels for each in rings], np.float32)
    matches = [_matches(levels)]
    sides = [each.side for each in rings]
    # A free turn enlarges or crops the canvas and keeps the size of what it shows, so the rings
    # of other canvases are also compared at the usual one's radii in pixels.
    larger = np.log(np.divide(sides, statistics.mode(sides))) / STEP
    for shifts in [larger, larger + SPARE_RINGS] if larger.any() else []:
        wanted = shifts.clip(0, SPARE_RINGS)[:, None] + np.arange(RINGS - SPARE_RINGS)
        blend = np.maximum(1 - np.abs(wanted[..., None] - np.arange(RINGS)), 0)
        matches.append(_matches(blend @ levels))
    others, correlations = (np.hstack(part) for part in zip(*matches, strict=True))
    for least in SAME:
        ends = np.nonzero(correlations >= least)[0], others[correlations >= least]
        links = sparse.coo_array((np.ones(len(ends[0])), ends), (len(rings), len(rings)))
        count, groups = sparse.csgraph.connected_components(links, directed=False)
        if count >= FEWEST_GROUPS:
            break
    return np.asarray(groups)


def _matches(levels: Floats) -> tuple[Ints, Floats]:
    """Return each picture's likeliest copies, and how well each correlates at its best turn."""
    # Lighting, which one bench gives to every picture, is smooth. Detail is a picture's own.
    modes = ("nearest", "nearest", "wrap")
    detail = ndimage.gaussian_filter(levels, (0, 0.7, 0.7), mode=modes)
    detail -= ndimage.gaussian_filter(levels, (0, 2.5, 2.5), mode=modes)
    # Every ring counts alike, or else the empty corners of a turned picture would decide.
    lengths = np.linalg.norm(detail, axis=2, keepdims=True)
    detail /= lengths + np.median(lengths, axis=1, keepdims=True) + FAINT * np.sqrt(ANGLES)
    detail /= np.linalg.norm(detail, axis=(1, 2), keepdims=True) + 1e-3
    spectra = fft.rfft(detail.astype(np.float32))
    # Neither a turn nor a mirror changes the strength of a ring's waves.
    points = np.abs(spectra).reshape(len(detail), -1)
    points -= points.mean(axis=0)
    points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-6
    count = min(COMPARED + 1, len(detail))
    others, correlations = np.empty((len(detail), count), np.int64), np.empty((len(detail), count))
    for start in range(0, len(detail), BLOCK):
        block = slice(start, start + BLOCK)
        others[block] = np.argpartition(-points[block] @ points.T, count - 1)[:, :count]
        own, theirs = spectra[block, None], spectra[others[block]]
        plain_and_mirrored = np.array([(theirs * side).sum(axis=2) for side in (own.conj(), own)])
        correlations[block] = fft.irfft(plain_and_mirrored).max(axis=(0, 3))
    return others, correlations
