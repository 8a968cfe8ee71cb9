"""Whether a view holds anything, and whether that is the same object as before."""

from abc import ABC, abstractmethod

import cv2
import numpy as np

from edgeid.daemon.camera.findings import Finding, filled
from edgeid.daemon.camera.motion import Shot, unexplained
from edgeid.imaging.arrays import Floats

DETAIL_PIXELS = 12_000
PLAIN = 0.8  # grey levels of detail, below which there is only noise or blur
CELLS = 6  # along each side


class Likeness(ABC):
    @abstractmethod
    def is_something(self, found: Finding) -> bool: ...

    @abstractmethod
    def is_unmoved(self, old: Finding, new: Finding) -> bool:
        """Say whether nothing but the light differs."""

    @abstractmethod
    def is_same(self, old: Finding, new: Finding) -> bool:
        """Say whether this is the old object, though it may be nudged or partly covered."""

    @abstractmethod
    def is_gone(self, old: Finding, shot: Shot) -> bool:
        """Of an object that was not found: say whether it has gone, and is not merely hidden."""


class Tray(Likeness):
    """Leaves on a plain ground."""

    def is_something(self, found: Finding) -> bool:
        return found.record.status != "no_subject"

    def is_unmoved(self, old: Finding, new: Finding) -> bool:
        # By pixels and not by outlines, which a shadow or a stalk can make jump.
        before, now = old.shot.thumbnail, new.shot.thumbnail
        if old.outline is None or new.outline is None:
            return old.record.status == new.record.status
        if before.shape != now.shape or old.overlap(new) < 0.2:
            return False
        blade = filled(old.outline, *before.shape[:2]).astype(np.uint8)
        around = cv2.dilate(blade, np.ones((3, 3), np.uint8)) > 0
        if not around.any():
            return False
        steps = unexplained(before[around][None], now[around][None], most_gain=3.0).max(axis=2)
        limit = max(0.2 * _contrast(old), 8.0)
        return bool(np.count_nonzero(steps > limit) <= 0.02 * steps.size)

    def is_same(self, old: Finding, new: Finding) -> bool:
        if self.is_unmoved(old, new):
            return True
        if old.outline is None or new.outline is None or old.mask.shape != new.mask.shape:
            return False
        if new.is_poor or old.is_poor:  # a hand has joined its outline, or the focus has moved it
            common = np.count_nonzero(old.mask & new.mask) / (np.count_nonzero(old.mask) or 1)
            return bool(common > 0.8 and (new.reaches_in or old.overlap(new) > 0.8))
        # An unsure leaf that someone lays anew gets another try.
        nudged = old.record.status == "identified" and old.overlap(new) > 0.3
        return nudged and bool(np.allclose(_sizes(old), _sizes(new), rtol=0.012))

    def is_gone(self, old: Finding, shot: Shot) -> bool:
        place = filled(old.outline, *shot.thumbnail.shape[:2])
        if shot.thumbnail.shape != old.shot.thumbnail.shape or not place.any():
            return True
        there = np.median(shot.thumbnail[place], axis=0)
        return bool(np.abs(there - _ground(old.shot)).max() < 0.35 * _contrast(old))


class Field(Likeness):
    """A texture that fills the view, as under a microscope."""

    def __init__(self) -> None:
        self._empty: Floats | None = None  # the colour of the first view with nothing in it

    def is_something(self, found: Finding) -> bool:
        if found.is_familiar or found.record.status == "error":
            return True
        detail = _detail(found.shot)
        height, width = detail.shape
        middle = detail[height // 4 : height - height // 4, width // 4 : width - width // 4]
        if found.record.status != "no_subject" and np.median(np.abs(middle)) > PLAIN:
            return True
        if self._empty is None:
            self._empty = _ground(found.shot)
        return False

    def is_unmoved(self, old: Finding, new: Finding) -> bool:
        return _share_alike(old.shot, new.shot) > 0.9

    def is_same(self, old: Finding, new: Finding) -> bool:
        # What is unfamiliar may be the table, and most of that still shows around a sample.
        on_table = new.is_familiar and not old.is_familiar
        return _share_alike(old.shot, new.shot) > (0.9 if on_table else 0.4)

    def is_gone(self, old: Finding, shot: Shot) -> bool:
        now = _ground(shot)
        if self._empty is None or self._empty.shape != now.shape:
            return True
        return bool(np.allclose(now, self._empty, rtol=0.2, atol=10))


def _ground(shot: Shot) -> Floats:
    """Return the colour of a view's rim, which a leaf does not reach."""
    small = shot.thumbnail
    rim = np.concatenate([small[0], small[-1], small[:, 0], small[:, -1]])
    return np.asarray(np.median(rim, axis=0))


def _contrast(leaf: Finding) -> float:
    small = leaf.shot.thumbnail
    blade = small[filled(leaf.outline, *small.shape[:2])]
    return float(np.abs(np.median(blade, axis=0) - _ground(leaf.shot)).max()) if len(blade) else 0


def _sizes(leaf: Finding) -> Floats:
    """Return three lengths that sliding or turning a leaf does not change."""
    assert leaf.outline is not None
    moments = cv2.moments((leaf.outline * leaf.shot.pixels.shape[1::-1]).astype(np.float32))
    area = max(moments["m00"], 1.0)
    spread = np.array([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]])
    return np.asarray(np.sqrt(np.abs([area, *np.linalg.eigvalsh(spread / area)])))


def _detail(shot: Shot) -> Floats:
    """Return a view's grain: without the sensor's noise, and without shading."""
    gray = shot.gray(DETAIL_PIXELS).astype(np.float32)
    return np.asarray(cv2.GaussianBlur(gray, (0, 0), 0.8) - cv2.GaussianBlur(gray, (0, 0), 2.5))


def _share_alike(old: Shot, new: Shot) -> float:
    """Return how much of the new view's grain is the old one's, allowing for a small slip."""
    before, now = _detail(old), _detail(new)
    height, width = now.shape
    if before.shape != now.shape or min(height, width) < 4 * CELLS:
        return float(before.shape == now.shape and np.abs(before - now).mean() < PLAIN)
    (across, down), _ = cv2.phaseCorrelate(before.copy(), now.copy())
    if abs(across) < width / 4 and abs(down) < height / 4:
        slip = np.array([[1, 0, across], [0, 1, down]])
        before = np.asarray(cv2.warpAffine(before, slip, (width, height)))

    def by_cell(values: Floats) -> Floats:
        return np.asarray(cv2.resize(values, (CELLS, CELLS), interpolation=cv2.INTER_AREA))

    old_power, new_power = by_cell(before * before), by_cell(now * now)
    alike = by_cell(before * now) > 0.7 * np.sqrt(old_power * new_power)
    grainy = new_power > min(PLAIN**2, float(new_power.max()) / 4)
    return float(np.count_nonzero(alike & grainy) / (np.count_nonzero(grainy) or 1))
