"""Looks for leaves on any ground: a guess in the thumbnail, which is then made exact.

The guess is first redrawn by the colours inside and outside it. Then, in each small cell along its
edge, a linear rule is fitted that gives the mask from R, G and B. Applied to finer pixels, these
rules say how much of each is leaf. That is the fast guided filter of He and Sun (2015).
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from edgeid.imaging.arrays import Box, Floats, Pixels, cut_out
from edgeid.imaging.kernel import kernel
from edgeid.imaging.leaf.colours import (
    blurred,
    colour_bins,
    fine_steps,
    likeness,
    tone_planes,
    without_ridges,
)
from edgeid.imaging.leaf.contrast import BORDER
from edgeid.imaging.leaf.guess import guess_leaves
from edgeid.imaging.leaf.runs import find_runs, paint
from edgeid.imaging.leaf.subject import Survey
from edgeid.imaging.picture import Picture

# Bare wood and bark reach the first score in about one picture of thirty, and the second in one of
# a hundred. Leaves on tables mostly score from 0.02 to 0.1.
_LEAST_SCORE, _TRUSTED_SCORE = 0.0025, 0.008
_CLEAR_SCORE, _FEW_GAPS = 0.02, 0.08  # the rings of a palm's trunk score less, and have more gaps
_TRUSTED_AMONG = 0.015  # as one of several: between drawn tiles and drawn dry leaves on wood

_FINER = 2  # grain is read in a picture with this many halvings fewer than the thumbnail
_ROOM = 0.2  # of its size, by which a guess may grow each way
_MARGIN = 3  # pixels of ground around a mask, which its blurring reaches

f32 = np.float32

LEVEL = 127.5

# These were chosen on leaves laid on wood, bark and ruled paper.
_ROUNDS = 2
_LEANING = 112  # of 255; a pixel that is nearly as much leaf as ground is leaf, so tips can grow
_LEAST_PIECE = 8  # a piece is kept if it shares an eighth as much with the mask as the best one
_CELL = 4  # pixels of the mask; a rule is fitted on 3x3 cells
_NOISE = 12.0  # a variance in grey levels, below which a difference is not followed
_MASK_SAY = f32(0.25)  # the mask's own share in the map, which holds where no colour differs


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
    mask, box = cut_out(guess, box), _zoomed(box, zoom, pixels)
    mask = redrawn(
        pixels, box, enlarged(mask, zoom, box), cut_out(steps.halved(coarse - finest), box)
    )

    close = _around(mask, _MARGIN)
    mask, left, top = cut_out(mask, close), box[0] + close[0], box[1] + close[1]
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


def _zoomed(box: Box, zoom: int, pixels: Pixels) -> Box:
    """Return a box in pixels that are `zoom` times as fine, cut to their frame."""
    left, top, right, bottom = (side * zoom for side in box)
    return left, top, min(right, pixels.shape[1]), min(bottom, pixels.shape[0])


@kernel
def enlarged(plane: Pixels, zoom: int, box: Box) -> Pixels:
    """Repeat each pixel `zoom` times each way, and the last ones until the box is filled."""
    width, height = box[2] - box[0], box[3] - box[1]
    out, columns = np.empty((height, width), np.uint8), np.empty(width, np.uint32)
    for x in range(width):
        columns[x] = min(x // zoom, plane.shape[1] - 1)
    for y in range(height):
        row, target, above = plane[min(y // zoom, len(plane) - 1)], out[y], out[y - 1]
        if y % zoom:
            for x in range(width):
                target[x] = above[x]
        else:
            for x in range(width):
                target[x] = row[columns[x]]
    return out


@kernel
def redrawn(pixels: Pixels, box: Box, mask: Pixels, steps: Pixels) -> Pixels:
    """Return a mask of the pixels that are like those in `mask`. It and `steps` cover the box."""
    bins, rough = colour_bins(tone_planes(pixels, box)), without_ridges(steps)
    inside, outside = np.empty_like(mask), np.empty_like(mask)
    for _ in range(_ROUNDS):
        near, ours, theirs = blurred(blurred(mask)).ravel(), inside.ravel(), outside.ravel()
        for at in range(len(near)):  # the pixels along the edge count for neither side
            ours[at], theirs[at] = max(near[at] - 112, 0) >> 4, max(72 - near[at], 0) >> 3
        likely = blurred(likeness(bins, rough, inside, outside))
        flat = likely.ravel()
        for at in range(len(near)):
            flat[at] = 3 * flat[at] + near[at] > 4 * _LEANING
        mask = _whole(likely, mask)
    return mask


@kernel
def _whole(likely: Pixels, before: Pixels) -> Pixels:
    """Return the regions that share most with the mask `before`, with their holes filled."""
    height, width = likely.shape
    runs, count = find_runs(likely, 1)
    shared = np.zeros(count, np.int64)
    for run in range(len(runs)):
        shared[runs[run, 3]] += before[runs[run, 0], runs[run, 1] : runs[run, 2]].sum()
    rest = np.ones_like(likely)
    paint(rest, runs, (shared <= shared.max() // _LEAST_PIECE).astype(np.uint8))
    runs, count = find_runs(rest, 0)
    hole = np.full(count, 255, np.uint8)
    for run in range(len(runs)):
        if runs[run, 0] in (0, height - 1) or runs[run, 1] == 0 or runs[run, 2] == width:
            hole[runs[run, 3]] = 0
    mask = np.full_like(likely, 255)
    paint(mask, runs, hole)
    return mask


@kernel
def edge_rules(pixels: Pixels, box: Box, mask: Pixels) -> Floats:
    """Return `[rows, columns, 4]`: each cell's weights of R, G, B and 1 that give the mask."""
    (height, width), channels = mask.shape, pixels.shape[2]
    rows, columns = -(-height // _CELL), -(-width // _CELL)
    sums = np.zeros((rows + 2, columns + 2, 16), np.float32)
    for y in range(height):
        row, inside, cells = pixels[box[1] + y, box[0] :], mask[y], sums[y // _CELL + 1]
        for x in range(y & 1, width, 2):
            r, g, b = f32(row[x, 0]), f32(row[x, channels // 2]), f32(row[x, channels - 1])
            m, cell = f32(inside[x] > 0), cells[x // _CELL + 1]
            for index, value in enumerate(
                (f32(1), m, r, g, b, r * r, r * g, r * b, g * g, g * b, b * b, m * r, m * g, m * b)
            ):
                cell[index] += value
    flat = sums.ravel()
    for stride in (16, 16 * (columns + 2)):
        total = np.zeros_like(flat)
        middle, after, out = flat[stride:], flat[2 * stride :], total[stride:]
        for at in range(len(after)):
            out[at] = flat[at] + middle[at] + after[at]
        flat = total
    sums, rules = flat.reshape(sums.shape), np.zeros((rows, columns, 4), np.float32)
    for y in range(rows):
        for x in range(columns):
            _fit(sums[y + 1, x + 1], rules[y, x])
    return rules


@kernel
def _fit(sums: Floats, rule: Floats) -> None:
    """Solve the least squares by Cramer's rule. `m` is the mask, and two letters a covariance."""
    share = 1.0 / sums[0]
    m, r, g, b = sums[1] * share, sums[2] * share, sums[3] * share, sums[4] * share
    if 0 < sums[1] < sums[0]:
        rr, rg, rb = sums[5] * share - r * r, sums[6] * share - r * g, sums[7] * share - r * b
        gg, gb, bb = sums[8] * share - g * g, sums[9] * share - g * b, sums[10] * share - b * b
        mr, mg, mb = sums[11] * share - m * r, sums[12] * share - m * g, sums[13] * share - m * b
        rr, gg, bb = rr + _NOISE, gg + _NOISE, bb + _NOISE
        for_rr, for_rg, for_rb = gg * bb - gb * gb, rb * gb - rg * bb, rg * gb - rb * gg
        for_gg, for_gb, for_bb = rr * bb - rb * rb, rg * rb - rr * gb, rr * gg - rg * rg
        gain = 255 / (rr * for_rr + rg * for_rg + rb * for_rb)
        rule[0] = (for_rr * mr + for_rg * mg + for_rb * mb) * gain
        rule[1] = (for_rg * mr + for_gg * mg + for_gb * mb) * gain
        rule[2] = (for_rb * mr + for_gb * mg + for_bb * mb) * gain
    rule[3] = 255 * m - rule[0] * r - rule[1] * g - rule[2] * b


@kernel
def edge_map(pixels: Pixels, box: Box, zoom: int, mask: Pixels, rules: Floats) -> Pixels:
    """Return how much of each pixel in the box is leaf. `pixels` are `zoom` times as fine."""
    near, channels = enlarged(blurred(blurred(mask)), zoom, box), pixels.shape[2]
    if zoom > 1:
        near = blurred(near)
    height, width = near.shape
    out = np.zeros((height + 2 * BORDER, width + 2 * BORDER), np.uint8)
    columns = [_between(x, zoom, rules.shape[1]) for x in range(width)]
    unsure = np.empty(width + 1, np.uint32)
    for y in range(height):
        row, soft, target = pixels[box[1] + y, box[0] :], near[y], out[y + BORDER, BORDER:]
        upper, lower, down = _between(y, zoom, rules.shape[0])
        count = np.uint32(0)
        for x in range(width):
            target[x], unsure[count] = soft[x], x
            count = np.uint32(count + (np.uint8(soft[x] - 3) < 250))  # from 3 to 252
        for x in unsure[:count]:
            first, second, across = columns[x]
            colour = f32(row[x, 0]), f32(row[x, channels // 2]), f32(row[x, channels - 1])
            above, below = _apply(rules, upper, first, colour), _apply(rules, lower, first, colour)
            above += across * (_apply(rules, upper, second, colour) - above)
            below += across * (_apply(rules, lower, second, colour) - below)
            value = above + down * (below - above)
            value += _MASK_SAY * (f32(soft[x]) - value)
            target[x] = np.int32(min(max(value, f32(0)), f32(255)))
    return out


@kernel
def _between(pixel: int, zoom: int, cells: int) -> tuple[np.uint32, np.uint32, np.float32]:
    """Return the cells on either side of a pixel, and the second one's share."""
    place = min(max((pixel + 0.5) / (_CELL * zoom) - 0.5, 0.0), cells - 1.0)
    return np.uint32(place), np.uint32(min(int(place) + 1, cells - 1)), f32(place - int(place))


@kernel
def _apply(rules: Floats, y: np.uint32, x: np.uint32, colour: tuple[f32, f32, f32]) -> np.float32:
    r, g, b = colour
    return f32(rules[y, x, 0] * r + rules[y, x, 1] * g + rules[y, x, 2] * b + rules[y, x, 3])
