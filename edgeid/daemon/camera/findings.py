"""What a model makes of a few frames of one view: a fused verdict for each thing in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from msgspec.structs import replace

from edgeid.daemon.camera.motion import Shot
from edgeid.daemon.config import SourceConfig
from edgeid.imaging.arrays import Flags, Floats
from edgeid.model.checks import PICTURE_FAULTS
from edgeid.model.model import Model
from edgeid.record import Record
from edgeid.workers.examiner import Examine
from edgeid.workers.question import Question


@dataclass(eq=False)
class Finding:
    record: Record
    shot: Shot  # the sharpest frame
    outline: Floats | None  # a leaf's, as shares of the picture
    in_hand: bool = False  # it is a hand, or a hand is touching it
    is_hand: bool = False  # and surely no leaf

    @property
    def is_poor(self) -> bool:
        """Whether the picture may be at fault, which the next moment may cure."""
        # A texture that is a little out of focus looks strange before it looks blurred.
        strange_texture = self.outline is None and self.record.reason == "unfamiliar"
        return self.record.reason in PICTURE_FAULTS or self.in_hand or strange_texture

    @property
    def is_familiar(self) -> bool:
        return self.record.status == "identified" or self.record.reason == "close_call"

    @cached_property
    def place(self) -> Flags:
        """The cells of the thumbnail that a leaf covers."""
        canvas = np.zeros(self.shot.thumbnail.shape[:2], np.uint8)
        if self.outline is not None:
            points = (self.outline * canvas.shape[::-1] - 0.5) * 16
            cv2.fillPoly(canvas, [points.round().astype(np.int32)], (1,), cv2.LINE_8, 4)
        return canvas > 0

    def overlap(self, other: "Finding") -> float:
        """Return the share that two leaves have in common, of what either covers."""
        if self.place.shape != other.place.shape:
            return 0.0
        either = np.count_nonzero(self.place | other.place)
        return float(np.count_nonzero(self.place & other.place) / (either or 1))


def find(
    examine: Examine,
    model: Model,
    shots: Sequence[Shot],
    source: SourceConfig,
    declared: str | None = None,
) -> list[Finding]:
    """`shots` has the sharpest first. An empty view gives one finding, of `no_subject`."""

    def examined(shot: Shot) -> list[Finding]:
        seen = examine(model, Question(shot.pixels, dpi=source.dpi, each_leaf=source.each_leaf))
        return [Finding(it.record, shot, _outline(it.outline, shot)) for it in seen]

    found = examined(shots[0])
    others = [examined(shot) for shot in shots[1:]] if found[0].record.candidates else []
    for finding in found:
        again = [it for seen in others for it in seen if len(found) == 1 or _one_leaf(finding, it)]
        fused = model.fuse([it.record for it in (finding, *again)], declared=declared)
        # The single frames' records are not stored, so their ids would lead nowhere.
        finding.record = replace(fused, fused_from=None, box=finding.record.box)
    return found


def _one_leaf(first: Finding, second: Finding) -> bool:
    return first.overlap(second) > 0.5


def _outline(outline: Floats | None, shot: Shot) -> Floats | None:
    return None if outline is None else (outline + 0.5) / shot.pixels.shape[1::-1]
