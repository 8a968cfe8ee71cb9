"""The rules for textures that fill the view, as under a microscope.

The thresholds here were tuned on generated films of drawn and photographed woods, and not on
footage from a real camera.
"""

import cv2
import numpy as np

from edgeid.daemon.camera.motion import Shot
from edgeid.daemon.camera.tracking import Detection
from edgeid.imaging.arrays import Floats

GRAIN_PIXELS = 12_000  # of the copy in which grain is compared
GRAIN_BLURS = 0.8, 2.5  # grain is what lies between these, in pixels: above noise, below shading
OUT_OF_FOCUS = 2.5  # both blurs are so many times wider where the focus may have changed
PLAIN = 1.2  # grey levels of grain, below which there is only noise or blur
CELLS = 6  # along each side, which are compared one by one
LEAST_CELL_SIDE = 4  # pixels; a smaller view is compared as a whole
MOST_SLIP = 0.25  # of each side, by which a sample may have slipped
ALIKE = 0.7  # the correlation at which a cell holds the same grain
FAINT_GRAIN = 0.25  # of the strongest cell's power, at which a cell of a faint view still counts
UNMOVED_SHARE, SAME_SHARE = 0.9, 0.4  # of the cells, which must be alike
EMPTY_SHARE, EMPTY_LEVELS = 0.3, 10  # by their sum, the empty view's colour may drift


class Microscope:
    """`ObjectRules` under which the whole view is one object, which is known by its grain."""

    def __init__(self) -> None:
        self._empty: Floats | None = None  # the colour of the first view with nothing in it

    def objects_among(self, found: list[Detection]) -> list[Detection]:
        (view,) = found
        if view.is_familiar or view.record.status == "error":
            return found
        if view.record.status != "no_subject" and not is_plain(view.shot):
            return found
        if self._empty is None:
            self._empty = view.shot.ground
        return []

    def is_unmoved(self, old: Detection, new: Detection) -> bool:
        return _share_alike(old.shot, new.shot) > UNMOVED_SHARE

    def is_same(self, old: Detection, new: Detection) -> bool:
        # What is unfamiliar may be the table, and most of that still shows around a sample.
        on_table = new.is_familiar and not old.is_familiar
        least = UNMOVED_SHARE if on_table else SAME_SHARE
        softnesses = [1.0, OUT_OF_FOCUS] if old.is_poor or new.is_poor else [1.0]
        return any(_share_alike(old.shot, new.shot, softness) > least for softness in softnesses)

    def gone_among(self, views: list[Detection], shot: Shot, *, still: bool) -> list[Detection]:
        """A plain view of another colour than the empty one is a hand, or the dark."""
        if not still:
            return []
        if self._empty is None or self._empty.shape != shot.ground.shape:
            return views
        return views if np.allclose(shot.ground, self._empty, EMPTY_SHARE, EMPTY_LEVELS) else []


def is_plain(shot: Shot) -> bool:
    """Say whether a view has no grain. Only its middle counts, as an empty tray has edges."""
    grain = _grain(shot)
    height, width = grain.shape
    middle = grain[height // 4 : height - height // 4, width // 4 : width - width // 4]
    return bool(np.median(np.abs(middle)) < PLAIN)


def _grain(shot: Shot, softness: float = 1.0) -> Floats:
    gray = shot.gray(GRAIN_PIXELS).astype(np.float32)
    fine, coarse = (cv2.GaussianBlur(gray, (0, 0), blur * softness) for blur in GRAIN_BLURS)
    return np.asarray(fine - coarse)


def _share_alike(old: Shot, new: Shot, softness: float = 1.0) -> float:
    """Return how much of the new view's grain is the old one's, allowing for a small slip."""
    before, now = _grain(old, softness), _grain(new, softness)
    height, width = now.shape
    if before.shape != now.shape or min(height, width) < LEAST_CELL_SIDE * CELLS:
        return float(before.shape == now.shape and np.abs(before - now).mean() < PLAIN)
    (across, down), _ = cv2.phaseCorrelate(before.copy(), now.copy())
    if abs(across) < MOST_SLIP * width and abs(down) < MOST_SLIP * height:
        slip = np.array([[1, 0, across], [0, 1, down]])
        before = np.asarray(cv2.warpAffine(before, slip, (width, height)))

    def by_cell(values: Floats) -> Floats:
        return np.asarray(cv2.resize(values, (CELLS, CELLS), interpolation=cv2.INTER_AREA))

    old_power, new_power = by_cell(before * before), by_cell(now * now)
    alike = by_cell(before * now) > ALIKE * np.sqrt(old_power * new_power)
    grainy = new_power > min(PLAIN**2, FAINT_GRAIN * float(new_power.max()))
    return float(np.count_nonzero(alike & grainy) / (np.count_nonzero(grainy) or 1))
