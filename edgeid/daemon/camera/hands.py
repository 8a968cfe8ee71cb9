"""Finds a hand on a tray, whatever its colour: it is new, has an edge, and reaches in."""

import cv2
import numpy as np

from edgeid.daemon.camera.motion import Shot, rim
from edgeid.imaging.arrays import Flags, Floats

FOREIGN = 9.0  # grey levels by which a hand, or its shadow, differs from the tray
LEAST_HAND = 0.01  # of the view
LEAST_WRIST = 0.1  # of the view's shorter side
_SKIN = np.array([(30, 135, 77), (255, 173, 127)])  # the bounds of Y, Cr and Cb
_SQUARE = np.ones((3, 3), np.uint8)


def find_hands(shot: Shot, clear: Shot | None, leaves: Flags) -> Flags:
    """Return the thumbnail's cells that hands cover. `clear` is an earlier view without any."""
    small, hands = shot.thumbnail, np.zeros_like(leaves)
    foreign = _largest(small - shot.ground) > FOREIGN
    if clear and clear.thumbnail.shape == small.shape:
        changed = _largest(small - _relit(clear, shot)) > FOREIGN
        if rim(changed).mean() > 0.5:  # another background, and not a thing on the old one
            return hands
        foreign &= changed
    marked = (foreign & ~leaves).astype(np.uint8)
    _, labelled, stats, _ = cv2.connectedComponentsWithStats(marked)
    labels = np.asarray(labelled, np.intp)
    thick = cv2.morphologyEx(marked, cv2.MORPH_OPEN, _SQUARE) > 0  # which a stalk is not
    for label in np.unique(rim(labels)[rim(thick)]):
        if stats[label, cv2.CC_STAT_AREA] >= LEAST_HAND * labels.size:
            patch = labels == label
            border = grown(patch, 1) & ~patch & ~grown(leaves, 1)
            steps = _largest(np.atleast_3d(cv2.morphologyEx(small, cv2.MORPH_GRADIENT, _SQUARE)))
            if np.count_nonzero(steps[border] > FOREIGN) > 0.3 * border.sum():  # not just shading
                hands |= patch
    return hands


def is_bare_hand(shot: Shot, place: Flags) -> bool:
    """Say whether a thing has the colour of skin, and comes in over the edge as broadly as an arm.

    Dead leaves have that colour too, so it would not do alone.
    """
    if shot.thumbnail.shape[2] < 3 or rim(place).sum() < LEAST_WRIST * min(place.shape):
        return False
    colours = cv2.cvtColor(shot.thumbnail[place][None].astype(np.uint8), cv2.COLOR_RGB2YCrCb)
    return bool(np.mean(cv2.inRange(colours, *_SKIN) > 0) > 0.5)


def grown(flags: Flags, cells: int) -> Flags:
    return np.asarray(cv2.dilate(flags.astype(np.uint8), _SQUARE, iterations=cells) > 0)


def _relit(old: Shot, new: Shot) -> Floats:
    """Return the old thumbnail in the new one's light, which may have shifted to one side."""
    tinted = old.thumbnail * ((new.ground + 1) / (old.ground + 1))
    height, width = tinted.shape[:2]
    down, across = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    gains = (rim(new.thumbnail).sum(axis=1) + 3) / (rim(tinted).sum(axis=1) + 3) - 1
    places = np.column_stack([rim(it) for it in np.broadcast_arrays(1.0, down, across)])
    usual = np.abs(gains) < 0.25
    for _ in range(2):  # the second time, without the hand
        level, per_down, per_across = plane = np.linalg.lstsq(places[usual], gains[usual])[0]
        misses = np.abs(places @ plane - gains)
        usual = misses <= np.quantile(misses, 0.6)
    light = 1 + level + per_down * down + per_across * across
    return np.asarray(np.minimum(tinted * light[..., None].astype(np.float32), 255))


def _largest(steps: Floats) -> Floats:
    """Return each cell's largest difference in any channel."""
    return np.asarray(np.maximum.reduce(cv2.split(np.abs(steps))))
