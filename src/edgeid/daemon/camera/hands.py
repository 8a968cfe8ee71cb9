"""Finds a hand on a tray, whatever its colour: it is new, has an edge, and reaches in."""

import cv2
import numpy as np

from edgeid.daemon.camera.motion import Shot, rim
from edgeid.imaging.arrays import Flags, Floats

FOREIGN = 16.0  # grey levels by which a hand, or its shadow, differs from the tray
LEAST_HAND = 0.01  # of the view
_SQUARE = np.ones((3, 3), np.uint8)


def find_hands(shot: Shot, clear: Shot | None, leaves: Flags) -> Flags:
    """Return the thumbnail's cells that hands cover. `clear` is an earlier view without any."""
    small, hands = shot.thumbnail, np.zeros_like(leaves)
    foreign = _largest(small - shot.ground) > FOREIGN
    if clear and clear.thumbnail.shape == small.shape:
        relit = clear.thumbnail * ((shot.ground + 1) / (clear.ground + 1))
        changed = _largest(small - relit) > FOREIGN
        if rim(changed).mean() > 0.4:  # another background, and not a thing on the old one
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


def grown(flags: Flags, cells: int) -> Flags:
    return np.asarray(cv2.dilate(flags.astype(np.uint8), _SQUARE, iterations=cells) > 0)


def _largest(steps: Floats) -> Floats:
    """Return each cell's largest difference in any channel."""
    return np.asarray(np.maximum.reduce(cv2.split(np.abs(steps))))
