"""The rules for leaves on a plain ground, and for the hands that bring them.

The thresholds here were tuned on generated films of drawn and photographed leaves, and not on
footage from a real camera. Cells are a thumbnail's pixels.
"""

from weakref import WeakSet

import cv2
import numpy as np

from edgeid.daemon.camera.motion import Shot, rim, unexplained
from edgeid.daemon.camera.tracking import Detection
from edgeid.imaging.arrays import Flags, Floats

# A leaf that has not moved.
MOST_RELIGHTING = 3.0  # times as bright or as dark
CHANGED_CONTRAST, CHANGED_LEVELS = 0.2, 8.0  # a cell has changed if it passes both
MOST_CHANGED = 0.02  # of its cells
# A leaf that is the same one.
LEAST_OVERLAP, BLURRED_OVERLAP = 0.2, 0.7  # the second is enough if it cannot be measured
SAME_SIZE, NUDGED_SIZE = 0.01, 0.08  # how its lengths may differ after a bump, and after a hand
MISSING_PIECE = 0.04  # a change of size that suggests an unseen hand on it
SHARED_EDGE = 0.45  # of its outline, which must then run along the old one
EDGE_GAP, EDGE_POINTS = 0.004, 64  # within this share of the picture, tried at so many points
# A leaf that has gone.
MOST_COVERED = 0.1  # of its place, by a hand
MOST_LIGHT, MOST_TINT = 2.0, 1.25  # by which the tray's brightness and colour may have changed
DARK_LEVELS = 10  # added to both trays' colours, so that noise in the dark is no change
BARE_CONTRAST, BARE_SHARE = 0.4, 0.9  # so many of its cells have less of its contrast than this
# A hand.
AT_EDGE = 0.495  # of the picture, from its middle
TOUCHING_CELLS = 3  # between it and a leaf
FOREIGN = 9.0  # grey levels by which it, or its shadow, differs from the tray
NEW_BACKGROUND = 0.5  # if so much of the rim has changed, it is another tray
PATTERNED = 0.2  # of the rim; an arm covers less
LEAST_HAND = 0.01  # of the view
LEAST_WRIST = 0.1  # of the view's shorter side
LEAST_OUTLINED = 0.3  # of its border, which shading would not have
LEAST_SKIN = 0.5  # of its cells
MOST_SOLID = 0.93  # of its convex hull, which fingers and a thumb keep it from filling
_SKIN = np.array([(30, 135, 77), (255, 173, 127)])  # the bounds of Y, Cr and Cb
# The light across the tray.
USUAL_GAIN = 0.25  # rim cells that changed by more are left out of the first fit
BEST_FITTING = 0.6  # the share of rim cells that are kept for the second

_SQUARE = np.ones((3, 3), np.uint8)


class Tray:
    """`ObjectRules` under which each leaf is an object, which is known by its place and shape."""

    def __init__(self) -> None:
        self._clear: Shot | None = None  # the last still view with no hand in it
        self._bare: Shot | None = None  # and with no leaf either
        self._touched: WeakSet[Detection] = WeakSet()

    def objects_among(self, found: list[Detection]) -> list[Detection]:
        shot = found[0].shot
        # A network gives candidates even where it finds no leaf, and may be seeing the bare tray.
        leaves = [leaf for leaf in found if leaf.record.reason not in ("blank", "no_leaf")]
        # With each change of light, another patch of a patterned table may look like a leaf.
        if bare := self._bare:
            leaves = [leaf for leaf in leaves if not (leaf.may_be_ground and _shows(bare, leaf))]
        blades = np.zeros(shot.thumbnail.shape[:2], bool)
        for leaf in leaves:
            blades |= leaf.place
        if not self._clear and rim(_foreign(shot)).mean() > PATTERNED:
            self._clear = shot  # or the pattern would pass for hands, and no view would be clear
        hands = _find_hands(shot, self._clear, _grown(blades))
        for leaf in leaves:
            at_edge = leaf.outline is not None and np.abs(leaf.outline - 0.5).max() > AT_EDGE
            touched = (hands & _grown(leaf.place, TOUCHING_CELLS)).any()
            leaf.in_hand = bool(touched or (at_edge and not leaf.is_familiar))
            leaf.is_hand = leaf.in_hand and not leaf.is_familiar and _is_bare_hand(leaf)
        if not hands.any() and not any(leaf.in_hand for leaf in leaves):
            self._clear = shot
            self._bare = self._bare if leaves else shot
        return leaves

    def is_unmoved(self, old: Detection, new: Detection) -> bool:
        # By pixels and not by outlines, which a shadow or a stalk can make jump.
        if old.outline is None or new.outline is None:
            return old.record.status == new.record.status
        if old.may_be_ground and new.may_be_ground:  # wherever on the table they lie
            return _shows(new.shot, old) and _shows(old.shot, new)
        return bool(old.overlap(new)) and _shows(new.shot, old)

    def is_same(self, old: Detection, new: Detection) -> bool:
        if self.is_unmoved(old, new):
            return True
        overlap = old.overlap(new)
        if new.in_hand or old.in_hand:  # fingers hide a part of it, or have joined its outline
            return overlap > 0
        if overlap < LEAST_OVERLAP:
            return False
        if "blurred" in (old.record.reason, new.record.reason):
            return overlap > BLURRED_OVERLAP
        change, touched = np.abs(_sizes(new) / _sizes(old) - 1), old in self._touched
        if change.max() < (NUDGED_SIZE if touched else SAME_SIZE):
            return True
        # A hand of the tray's own colour shows only as a missing piece.
        return bool((touched or change[0] > MISSING_PIECE) and _shared_edge(old, new) > SHARED_EDGE)

    def gone_among(self, leaves: list[Detection], shot: Shot, *, still: bool) -> list[Detection]:
        hands = _find_hands(shot, self._clear, np.zeros(shot.thumbnail.shape[:2], bool))
        gone = []
        for leaf in leaves:
            if shot.thumbnail.shape != leaf.shot.thumbnail.shape or not leaf.place.any():
                gone += [leaf] if still else []
                continue
            if covered := hands[leaf.place].mean():
                self._touched.add(leaf)
            if covered < MOST_COVERED and _shows_ground(shot, leaf):
                gone.append(leaf)
        return gone


def _shows(shot: Shot, leaf: Detection) -> bool:
    """Say whether another frame shows the same in a leaf's place, but for the light."""
    if shot.thumbnail.shape != leaf.shot.thumbnail.shape or not leaf.place.any():
        return False
    around = _grown(leaf.place)
    own, other = leaf.shot.thumbnail[around][None], shot.thumbnail[around][None]
    steps = unexplained(own, other, MOST_RELIGHTING).max(axis=2)
    changed = steps > max(CHANGED_CONTRAST * _contrast(leaf), CHANGED_LEVELS)
    return bool(changed.mean() <= MOST_CHANGED)


def _shows_ground(shot: Shot, leaf: Detection) -> bool:
    """Say whether the tray is bare where a leaf lay, and not dark or covered."""
    gains = (shot.ground + DARK_LEVELS) / (leaf.shot.ground + DARK_LEVELS)
    if not 1 / MOST_LIGHT < gains.mean() < MOST_LIGHT or gains.max() > MOST_TINT * gains.min():
        return False
    steps = np.abs(shot.thumbnail[leaf.place] - shot.ground).max(axis=1)
    return bool(np.mean(steps < BARE_CONTRAST * gains.mean() * _contrast(leaf)) > BARE_SHARE)


def _shared_edge(old: Detection, new: Detection) -> float:
    """Return the share of the new outline that runs along the old one."""
    assert old.outline is not None
    assert new.outline is not None
    edge, points = (
        old.outline.astype(np.float32),
        new.outline[:: 1 + len(new.outline) // EDGE_POINTS],
    )
    gaps = [abs(cv2.pointPolygonTest(edge, point, True)) for point in points.tolist()]
    return float(np.mean(np.array(gaps) < EDGE_GAP))


def _contrast(leaf: Detection) -> float:
    blade = np.median(leaf.shot.thumbnail[leaf.place], axis=0)
    return float(np.abs(blade - leaf.shot.ground).max())


def _sizes(leaf: Detection) -> Floats:
    """Return three lengths that sliding or turning a leaf does not change."""
    assert leaf.outline is not None
    moments = cv2.moments((leaf.outline * leaf.shot.pixels.shape[1::-1]).astype(np.float32))
    area = max(moments["m00"], 1.0)
    spread = np.array([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]])
    return np.asarray(np.sqrt(np.abs([area, *np.linalg.eigvalsh(spread / area)])))


def _find_hands(shot: Shot, clear: Shot | None, leaves: Flags) -> Flags:
    """Return the cells that hands of any colour cover: what is new, has an edge, and reaches in.

    `clear` is an earlier view without any.
    """
    small, hands = shot.thumbnail, np.zeros_like(leaves)
    foreign = _foreign(shot)
    if clear and clear.thumbnail.shape == small.shape:
        changed = _largest(small - _relit(clear, shot)) > FOREIGN
        if rim(changed).mean() > NEW_BACKGROUND:
            return hands
        foreign &= changed
    marked = (foreign & ~leaves).astype(np.uint8)
    _, labelled, stats, _ = cv2.connectedComponentsWithStats(marked)
    labels = np.asarray(labelled, np.intp)
    thick = cv2.morphologyEx(marked, cv2.MORPH_OPEN, _SQUARE) > 0  # which a stalk is not
    for label in np.unique(rim(labels)[rim(thick)]):
        if stats[label, cv2.CC_STAT_AREA] >= LEAST_HAND * labels.size:
            patch = labels == label
            border = _grown(patch) & ~patch & ~_grown(leaves)
            steps = _largest(np.atleast_3d(cv2.morphologyEx(small, cv2.MORPH_GRADIENT, _SQUARE)))
            if np.count_nonzero(steps[border] > FOREIGN) > LEAST_OUTLINED * border.sum():
                hands |= patch
    return hands


def _foreign(shot: Shot) -> Flags:
    return np.asarray(_largest(shot.thumbnail - shot.ground) > FOREIGN)


def _is_bare_hand(thing: Detection) -> bool:
    """Say whether a thing has fingers and the colour of skin, and comes in as broadly as an arm."""
    shot, place = thing.shot, thing.place
    if shot.thumbnail.shape[2] < 3 or rim(place).sum() < LEAST_WRIST * min(place.shape):
        return False
    assert thing.outline is not None
    outline = thing.outline.astype(np.float32)
    if cv2.contourArea(outline) > MOST_SOLID * cv2.contourArea(cv2.convexHull(outline)):
        return False
    colours = cv2.cvtColor(shot.thumbnail[place][None].astype(np.uint8), cv2.COLOR_RGB2YCrCb)
    return bool(np.mean(cv2.inRange(colours, *_SKIN) > 0) > LEAST_SKIN)


def _grown(flags: Flags, cells: int = 1) -> Flags:
    return np.asarray(cv2.dilate(flags.astype(np.uint8), _SQUARE, iterations=cells) > 0)


def _relit(old: Shot, new: Shot) -> Floats:
    """Return the old thumbnail in the new one's light, which may have shifted to one side."""
    tinted = old.thumbnail * ((new.ground + 1) / (old.ground + 1))
    height, width = tinted.shape[:2]
    down, across = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    # One grey level is added to each channel, so that black divides.
    gains = (rim(new.thumbnail).sum(axis=1) + 3) / (rim(tinted).sum(axis=1) + 3) - 1
    places = np.column_stack([rim(axis) for axis in np.broadcast_arrays(1.0, down, across)])
    usual = np.abs(gains) < USUAL_GAIN
    for _ in range(2):  # the second time, without the hand
        level, per_down, per_across = plane = np.linalg.lstsq(places[usual], gains[usual])[0]
        misses = np.abs(places @ plane - gains)
        usual = misses <= np.quantile(misses, BEST_FITTING)
    light = 1 + level + per_down * down + per_across * across
    return np.asarray(np.minimum(tinted * light[..., None].astype(np.float32), 255))


def _largest(steps: Floats) -> Floats:
    """Return each cell's largest difference in any channel."""
    return np.asarray(np.maximum.reduce(cv2.split(np.abs(steps))))
