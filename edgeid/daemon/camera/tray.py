"""Leaves on a plain ground, and the hands that bring them."""

from weakref import WeakSet

import cv2
import numpy as np

from edgeid.daemon.camera.findings import Finding
from edgeid.daemon.camera.hands import find_hands, grown, is_bare_hand
from edgeid.daemon.camera.motion import Shot, unexplained
from edgeid.imaging.arrays import Floats

# How well a leaf's lengths must agree after the table was bumped, and after a hand was on it.
SAME_SIZE, NUDGED_SIZE = 0.01, 0.08


class Tray:
    def __init__(self) -> None:
        self._clear: Shot | None = None  # the last still view with no hand in it
        self._touched: WeakSet[Finding] = WeakSet()

    def objects_among(self, found: list[Finding]) -> list[Finding]:
        shot = found[0].shot
        leaves = [it for it in found if it.record.status != "no_subject"]
        blades = np.zeros(shot.thumbnail.shape[:2], bool)
        for leaf in leaves:
            blades |= leaf.place
        hands = find_hands(shot, self._clear, grown(blades, 1))
        for leaf in leaves:
            at_edge = leaf.outline is not None and np.abs(leaf.outline - 0.5).max() > 0.495
            touched = (hands & grown(leaf.place, 3)).any()
            leaf.in_hand = bool(touched or (at_edge and not leaf.is_familiar))
            leaf.is_hand = leaf.in_hand and not leaf.is_familiar and is_bare_hand(shot, leaf.place)
        if not hands.any() and not any(it.in_hand for it in leaves):
            self._clear = shot
        return leaves

    def is_unmoved(self, old: Finding, new: Finding) -> bool:
        # By pixels and not by outlines, which a shadow or a stalk can make jump.
        if old.outline is None or new.outline is None:
            return old.record.status == new.record.status
        if not old.overlap(new) or not (around := grown(old.place, 1)).any():
            return False
        before, now = old.shot.thumbnail[around][None], new.shot.thumbnail[around][None]
        steps = unexplained(before, now, most_gain=3.0).max(axis=2)
        return bool(np.mean(steps > max(0.2 * _contrast(old), 8.0)) <= 0.02)

    def is_same(self, old: Finding, new: Finding) -> bool:
        if self.is_unmoved(old, new):
            return True
        overlap = old.overlap(new)
        if new.in_hand or old.in_hand:  # fingers hide a part of it, or have joined its outline
            return overlap > 0
        if overlap < 0.2:
            return False
        if "blurred" in (old.record.reason, new.record.reason):
            return overlap > 0.7
        change, touched = np.abs(_sizes(new) / _sizes(old) - 1), old in self._touched
        if change.max() < (NUDGED_SIZE if touched else SAME_SIZE):
            return True
        # A hand of the tray's own colour shows only as a missing piece.
        return bool((touched or change[0] > 0.04) and _shared_edge(old, new) > 0.45)

    def gone_among(self, leaves: list[Finding], shot: Shot, *, still: bool) -> list[Finding]:
        hands = find_hands(shot, self._clear, np.zeros(shot.thumbnail.shape[:2], bool))
        gone = []
        for leaf in leaves:
            if shot.thumbnail.shape != leaf.shot.thumbnail.shape or not leaf.place.any():
                gone += [leaf] if still else []
                continue
            if covered := hands[leaf.place].mean():
                self._touched.add(leaf)
            if covered < 0.1 and _shows_ground(shot, leaf):
                gone.append(leaf)
        return gone


def _shows_ground(shot: Shot, leaf: Finding) -> bool:
    """Say whether the tray is bare where a leaf lay, and not dark or covered."""
    gains = (shot.ground + 10) / (leaf.shot.ground + 10)
    if not 0.5 < gains.mean() < 2 or gains.max() > 1.25 * gains.min():
        return False
    steps = np.abs(shot.thumbnail[leaf.place] - shot.ground).max(axis=1)
    return bool(np.mean(steps < 0.4 * gains.mean() * _contrast(leaf)) > 0.9)


def _shared_edge(old: Finding, new: Finding) -> float:
    """Return the share of the new outline that runs along the old one."""
    assert old.outline is not None
    assert new.outline is not None
    edge, points = old.outline.astype(np.float32), new.outline[:: 1 + len(new.outline) // 64]
    gaps = [abs(cv2.pointPolygonTest(edge, point, True)) for point in points.tolist()]
    return float(np.mean(np.array(gaps) < 0.004))


def _contrast(leaf: Finding) -> float:
    blade = np.median(leaf.shot.thumbnail[leaf.place], axis=0)
    return float(np.abs(blade - leaf.shot.ground).max())


def _sizes(leaf: Finding) -> Floats:
    """Return three lengths that sliding or turning a leaf does not change."""
    assert leaf.outline is not None
    moments = cv2.moments((leaf.outline * leaf.shot.pixels.shape[1::-1]).astype(np.float32))
    area = max(moments["m00"], 1.0)
    spread = np.array([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]])
    return np.asarray(np.sqrt(np.abs([area, *np.linalg.eigvalsh(spread / area)])))
