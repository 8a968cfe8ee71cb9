"""Finds the leaves to learn from a training picture that shows several, such as a scanned sheet."""

import cv2
import numpy as np

from edgeid.imaging.arrays import Floats
from edgeid.imaging.leaf.subject import Leaf
from edgeid.imaging.picture import Picture
from edgeid.model.features import Framing

LEAST_AREA = 0.1  # of the main leaf's; chosen by eye, as anything smaller is mostly a crumb
MOST_CUT_OFF = 0.02  # the share of an outline that may lie on the frame
# How far two leaves of one species may differ in `_form`. In four sets of flat leaves on paper,
# 83 to 99% of such pairs stayed within these, and 4 of 79 pieces of rulers and charts did.
SAME_FORM = np.array([0.55, 0.3, 0.15, 0.15, 0.15])
MARGIN = 0.3  # around a leaf that is cut from its sheet, as a share of its length


def sheet_leaves(picture: Picture, framing: Framing, main: Leaf) -> tuple[list[Leaf], int]:
    """Return the whole leaves that are alike, and the number of other objects beside them.

    `main` is the leaf that identifying would judge.
    """
    found = framing.leaves(picture, every=True)
    found = [leaf for leaf in found if leaf.area >= LEAST_AREA * found[0].area]
    whole = [leaf for leaf in found if leaf.measure().cut_off <= MOST_CUT_OFF]
    forms = np.array([_form(leaf) for leaf in whole]).reshape(-1, len(SAME_FORM))
    alike = np.asarray((np.abs(forms[:, None] - forms) <= SAME_FORM).all(axis=2))
    leaves = [main]
    if alike.sum(axis=1).max(initial=0) > 1:
        leaves = [whole[place] for place in np.flatnonzero(alike[alike.sum(axis=1).argmax()])]
    for leaf in leaves:
        leaf.rival = main.rival  # so that the model accepts sheets like those it learnt from
    return leaves, max(len(found), 2) - len(leaves)


def around(picture: Picture, leaf: Leaf) -> Picture:
    """Return the part of a sheet in which this leaf is the main one."""
    left, top, width, height = leaf.box
    margin = MARGIN * max(width, height)
    size = np.array([picture.width, picture.height])
    start = np.maximum([left - margin, top - margin], 0) / size
    end = np.minimum([left + width + margin, top + height + margin], size) / size
    return picture.cropped((*start.tolist(), *(end - start).tolist()))


def _form(leaf: Leaf) -> Floats:
    """Return the logs of the elongation and of the solidity, and each colour's share."""
    outline = leaf.picture_outline
    breadth, length = sorted(cv2.minAreaRect(outline)[1])
    solidity = leaf.area / cv2.contourArea(cv2.convexHull(outline))
    return np.array([*np.log([length / max(breadth, 1), solidity]), *leaf.colour])
