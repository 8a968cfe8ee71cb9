"""Textures that fill the view, as under a microscope."""

import cv2
import numpy as np

from edgeid.daemon.camera.findings import Finding
from edgeid.daemon.camera.motion import Shot
from edgeid.imaging.arrays import Floats

DETAIL_PIXELS = 12_000
PLAIN = 1.2  # grey levels of detail, below which there is only noise or blur
CELLS = 6  # along each side


class Field:
    def __init__(self) -> None:
        self._empty: Floats | None = None  # the colour of the first view with nothing in it

    def objects_among(self, found: list[Finding]) -> list[Finding]:
        (view,) = found
        if view.is_familiar or view.record.status == "error":
            return found
        if view.record.status != "no_subject" and not is_plain(view.shot):
            return found
        if self._empty is None:
            self._empty = view.shot.ground
        return []

    def is_unmoved(self, old: Finding, new: Finding) -> bool:
        return _share_alike(old.shot, new.shot) > 0.9

    def is_same(self, old: Finding, new: Finding) -> bool:
        # What is unfamiliar may be the table, and most of that still shows around a sample.
        on_table = new.is_familiar and not old.is_familiar
        least = 0.9 if on_table else 0.4
        softness = [1.0, 2.5] if old.is_poor or new.is_poor else [1.0]  # focus may have changed
        return any(_share_alike(old.shot, new.shot, it) > least for it in softness)

    def gone_among(self, views: list[Finding], shot: Shot, *, still: bool) -> list[Finding]:
        """A plain view of another colour than the empty one is a hand, or the dark."""
        if not still:
            return []
        if self._empty is None or self._empty.shape != shot.ground.shape:
            return views
        return views if np.allclose(shot.ground, self._empty, rtol=0.3, atol=10) else []


def is_plain(shot: Shot) -> bool:
    """Only the middle counts, as an empty tray has edges."""
    detail = _detail(shot)
    height, width = detail.shape
    middle = detail[height // 4 : height - height // 4, width // 4 : width - width // 4]
    return bool(np.median(np.abs(middle)) < PLAIN)


def _detail(shot: Shot, softness: float = 1.0) -> Floats:
    """Return a view's grain: without the sensor's noise, and without shading."""
    gray = shot.gray(DETAIL_PIXELS).astype(np.float32)
    fine, coarse = (cv2.GaussianBlur(gray, (0, 0), it * softness) for it in (0.8, 2.5))
    return np.asarray(fine - coarse)


def _share_alike(old: Shot, new: Shot, softness: float = 1.0) -> float:
    """Return how much of the new view's grain is the old one's, allowing for a small slip."""
    before, now = _detail(old, softness), _detail(new, softness)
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
