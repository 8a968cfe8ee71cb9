"""Looks for leaves on any ground: a guess in the thumbnail, which is then made exact."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from edgeid.imaging.arrays import Pixels
from edgeid.imaging.leaf.colours import fine_steps
from edgeid.imaging.leaf.contrast import BORDER, Box
from edgeid.imaging.leaf.guess import guess_leaves
from edgeid.imaging.leaf.refine import edge_map, edge_rules, enlarged, redrawn
from edgeid.imaging.leaf.survey import Survey
from edgeid.imaging.picture import Picture

# Bare wood and bark reach the first score in about one picture of thirty, and the second in one of
# a hundred. Leaves on tables mostly score from 0.02 to 0.1.
_LEAST_SCORE, _TRUSTED_SCORE = 0.0025, 0.008
_CLEAR_SCORE, _FEW_GAPS = 0.02, 0.08  # the rings of a palm's trunk score less, and have more gaps
_TRUSTED_AMONG = 0.015  # as one of several: between drawn tiles and drawn dry leaves on wood

_FINER = 2  # grain is read in a picture with this many halvings fewer than the thumbnail
_ROOM = 0.2  # of its size, by which a guess may grow each way
_MARGIN = 3  # pixels of ground around a mask, which its blurring reaches


class LeafMap(NamedTuple):
    """How much of each pixel in a box is leaf. The box is in the picture after `halvings`."""

    shares: Pixels
    left: int
    top: int
    halvings: int
    score: float

    def stands_out(self, gaps: float) -> bool:
        """Say whether a bare ground would hardly give this, with that share of gaps in its edge."""
        return self.score >= (_TRUSTED_SCORE if gaps <= _FEW_GAPS else _CLEAR_SCORE)


def search_ground(survey: Survey, least_other: float) -> Iterator[LeafMap]:
    """Yield the likeliest leaf's map, then those of others with this share of its area."""
    finest = max(survey.decoded, survey.halvings - _FINER)
    steps = Picture.from_array(fine_steps(survey.halved(finest)))
    coarse_steps = steps.halved(survey.halvings - finest)
    labels, scores = guess_leaves(survey.thumbnail, coarse_steps, least_other)
    alone, among = scores.T
    if alone[1] < _LEAST_SCORE:
        return
    others = [label for label in np.flatnonzero(among >= _TRUSTED_SCORE).tolist() if label > 1]
    score = among[1] if others and among[1] >= _TRUSTED_AMONG else alone[1]
    if others and score < _TRUSTED_SCORE:  # faint things that repeat are the ground's own pattern
        return
    for label in [1, *others]:
        mask = (labels == label).view(np.uint8) * np.uint8(255)
        yield LeafMap(*_exact(survey, mask, steps, finest), float(score))


def _exact(
    survey: Survey, guess: Pixels, steps: Picture, finest: int
) -> tuple[Pixels, int, int, int]:
    """Return a guess's map, with its corner and halvings. `steps` begin at `finest` halvings."""
    longest = max(cv2.boundingRect(guess)[2:])
    fine = survey.halvings_to_outline(cv2.countNonZero(guess), longest)
    coarse = max(min(fine + 1, survey.halvings - 1), finest)
    fine = min(fine, coarse)

    pixels, zoom = survey.halved(coarse), 1 << survey.halvings - coarse
    box = _around(guess, _MARGIN + longest // 10, _ROOM)
    mask, box = _part(guess, box), _zoomed(box, zoom, pixels)
    mask = redrawn(
        pixels, box, enlarged(mask, zoom, box), _part(steps.halved(coarse - finest), box)
    )

    close = _around(mask, _MARGIN)
    mask, left, top = _part(mask, close), box[0] + close[0], box[1] + close[1]
    right, bottom = left + mask.shape[1], top + mask.shape[0]
    rules = edge_rules(pixels, (left, top, right, bottom), mask)
    pixels, zoom = survey.halved(fine), 1 << coarse - fine
    box = _zoomed((left, top, right + 1, bottom + 1), zoom, pixels)  # halving drops an odd row
    return edge_map(pixels, box, zoom, mask, rules), box[0] - BORDER, box[1] - BORDER, fine


def _around(mask: Pixels, margin: int, share: float = 0.0) -> Box:
    """Return the box around a mask, wider by a margin and a share of its size each way."""
    left, top, width, height = cv2.boundingRect(mask)
    across, down = margin + int(share * width), margin + int(share * height)
    return max(left - across, 0), max(top - down, 0), left + width + across, top + height + down


def _part(plane: Pixels, box: Box) -> Pixels:
    return np.ascontiguousarray(plane[box[1] : box[3], box[0] : box[2]])


def _zoomed(box: Box, zoom: int, pixels: Pixels) -> Box:
    """Return a box in pixels that are `zoom` times as fine, cut to their frame."""
    left, top, right, bottom = (side * zoom for side in box)
    return left, top, min(right, pixels.shape[1]), min(bottom, pixels.shape[0])
