"""Remembers what lies in view, so that each object gets one record however often it is seen.

The thresholds here were tuned on generated films, and not on footage from a real camera.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from edgeid.daemon.camera.motion import BLACK, Shot
from edgeid.imaging.arrays import Flags, Floats
from edgeid.model.checks import PICTURE_FAULTS
from edgeid.record import Record

POOR_SECONDS = 1.5  # how long focus and exposure may settle, before a poor picture is recorded
HAND_SECONDS = 4.0  # the same, while a hand is in the way
SKIN_SECONDS = 10.0  # and for what looks like a bare hand, which nobody holds still for so long
BETTER_AREA = 1.1  # a leaf that shows so many times its remembered area was partly hidden then
MOST_RECORDED = 64  # objects that are remembered, which bounds the memory of their frames
MOST_FIXTURES = 4  # likewise
_FRACTION_BITS = 4  # of the coordinates that OpenCV draws an outline with


@dataclass(eq=False)
class Detection:
    """One thing that a model found in a view: a leaf, or the whole view's texture."""

    record: Record  # without a `seq` until it is stored
    shot: Shot  # the sharpest frame
    outline: Floats | None  # a leaf's, as shares of the picture
    in_hand: bool = False  # it is a hand, or a hand is touching it
    is_hand: bool = False  # and it looks like a bare hand, as a brown, lobed leaf also may
    is_judged: bool = False  # its object has a record, and `record` may be shown for it

    @property
    def is_poor(self) -> bool:
        """Whether the picture may be at fault, which the next moment may cure."""
        # A texture that is a little out of focus looks strange before it looks blurred.
        strange_texture = self.outline is None and self.record.reason == "unfamiliar"
        return self.record.reason in PICTURE_FAULTS or self.in_hand or strange_texture

    @property
    def is_familiar(self) -> bool:
        return self.record.status == "identified" or self.record.reason == "close_call"

    @property
    def may_be_ground(self) -> bool:
        """Whether a patterned table or belt with nothing on it could give this."""
        if self.outline is not None:
            return self.record.reason == "unclear_outline"
        return self.record.status == "unsure" and not self.is_familiar

    @property
    def nearest(self) -> str | None:
        """The likeliest species, whether or not it is named."""
        return next((candidate.species for candidate in self.record.candidates), None)

    def agrees_with(self, other: "Detection") -> bool:
        """Say whether a person would be told the same about both."""
        own, theirs = self.record, other.record
        same_status = (own.status, own.reason) == (theirs.status, theirs.reason)
        return same_status and own.genus == theirs.genus and self.nearest == other.nearest

    @cached_property
    def place(self) -> Flags:
        """The cells of the thumbnail that a leaf covers."""
        canvas = np.zeros(self.shot.thumbnail.shape[:2], np.uint8)
        if self.outline is not None:
            points = (self.outline * canvas.shape[::-1] - 0.5) * (1 << _FRACTION_BITS)
            polygon = points.round().astype(np.int32)
            cv2.fillPoly(canvas, [polygon], (1,), cv2.LINE_8, _FRACTION_BITS)
        return canvas > 0

    def overlap(self, other: "Detection") -> float:
        """Return the share that two leaves have in common, of what either covers."""
        if self.place.shape != other.place.shape:
            return 0.0
        either = np.count_nonzero(self.place | other.place)
        return float(np.count_nonzero(self.place & other.place) / (either or 1))


class ObjectRules(Protocol):
    """How one kind of object is told from an empty view, and from the next object."""

    def objects_among(self, found: list[Detection]) -> list[Detection]:
        """Return the detections that are objects, and not the empty view."""

    def is_unmoved(self, old: Detection, new: Detection) -> bool:
        """Say whether nothing but the light differs."""

    def is_same(self, old: Detection, new: Detection) -> bool:
        """Say whether this is the old object, though it may be nudged or partly covered."""

    def gone_among(self, olds: list[Detection], shot: Shot, /, *, still: bool) -> list[Detection]:
        """Return the objects that this frame shows to have gone, and not merely to be hidden."""


class Waiting(NamedTuple):
    """A poor picture, which gets its record only if no better one of its object comes."""

    detection: Detection
    first_seen: float
    last_seen: float
    last_moved: float = -math.inf  # of the view

    def is_due(self) -> bool:
        """Say whether it has lasted long enough. A hand that moves is passing, however slowly."""
        if self.detection.in_hand:
            seconds = SKIN_SECONDS if self.detection.is_hand else HAND_SECONDS
            return self.last_seen - max(self.first_seen, self.last_moved) >= seconds
        return self.last_seen - self.first_seen >= POOR_SECONDS

    def counts_though_gone(self) -> bool:
        """Say whether an object that has left the view still gets a record."""
        found, stayed = self.detection, self.last_seen > self.first_seen
        blurred = found.record.reason == "blurred"
        if found.in_hand:
            return stayed and found.is_familiar
        if found.outline is None:  # a blurred texture was a microscope on its way
            return stayed and not blurred
        return stayed or not blurred


class Tracker:
    """Decides which detections get a record. Only the feed's thread calls it.

    An object that comes to rest is *recorded* at once if its picture is good, and otherwise
    *waiting*. A waiting one is recorded when its picture improves or its time is up, and may be
    when it leaves. A recorded one is remembered, even while it is hidden, until the rules show
    that it has gone or a new object takes its place. An unfamiliar thing whose place was taken
    becomes a *fixture*: if it comes back unmoved, it is the tray or table, and is ignored.
    One that was there from the start is recorded only once an empty view shows that it has gone.

    The rules are quick to take a thing for a recorded object, so that none is recorded twice. That
    is too little for a name on a screen, which therefore needs the present picture's own answer.
    """

    def __init__(self, rules: ObjectRules, *, starts_empty: bool = False) -> None:
        self.rules = rules
        self.in_view: list[Detection] = []  # as last seen
        self._recorded: list[Detection] = []
        self._waiting: list[Waiting] = []
        self._fixtures: list[Detection] = []
        self._from_start: list[Detection] | None = None  # which may be the table
        self._empty_view: list[Detection] | None = None if starts_empty else []

    @property
    def advice(self) -> str | None:
        """Why something in view has no answer to show."""
        unjudged = [found for found in self.in_view if not found.is_judged]
        if not unjudged:
            return None
        return "cut_off" if unjudged[0].in_hand else unjudged[0].record.reason

    @property
    def on_show(self) -> Detection | None:
        """The object in view that was recorded last, unless something else needs advice."""
        judged = [] if self.advice else [found for found in self.in_view if found.is_judged]
        return max(judged, key=lambda found: found.record.seq or 0, default=None)

    @property
    def is_waiting(self) -> bool:
        """Whether time alone will bring a record."""
        return bool(self._waiting)

    @property
    def may_improve(self) -> bool:
        """Whether a change of focus or of light could give a better record."""
        return any(found.is_poor for found in self.in_view)

    def see_still(self, found: list[Detection], seconds: float) -> list[Detection]:
        """Take what a still view holds, and return what is to be recorded now."""
        self.in_view = self._objects_among(found)
        waited, self._waiting = self._waiting, []
        left = [old for old in waited if not self._any_same([old.detection], self.in_view)]
        # What a hand held, and is followed by an object, was that object on its way.
        due = _due([old for old in left if not (old.detection.in_hand and self.in_view)])
        if self._from_start is None:
            self._from_start = [seen for seen in self.in_view if seen.may_be_ground]
        new = [seen for seen in self.in_view if self._is_new(seen)]
        fresh = [seen for seen in new if not seen.is_poor]
        for poor in (seen for seen in new if seen.is_poor):
            waiting = self._continued(poor, waited, seconds)
            if waiting.is_due():
                fresh.append(waiting.detection)
                poor.is_judged = poor.agrees_with(waiting.detection)
            else:
                self._waiting.append(waiting)
        for seen in self.in_view:
            if seen not in new:
                self._recognise(seen)
        self._forget(fresh, found[0].shot)
        better = [seen for seen in self.in_view if seen not in new and self._shows_more(seen)]
        self._remember(fresh + better)
        return self._gone_since_start(fresh, found[0].shot) + due + fresh

    def see_moving(self, shot: Shot) -> list[Detection]:
        """Do the same for a moving view, since a quick hand swaps leaves with no still moment."""
        known = [*self._recorded, *(waiting.detection for waiting in self._waiting)]
        lying = [old for old in known if not old.in_hand]
        gone = self.rules.gone_among(lying, shot, still=False) if lying else []
        left = [old for old in self._waiting if old.detection in gone]
        staying = [old for old in self._waiting if old.detection not in gone]
        self._waiting = [old._replace(last_moved=shot.seconds) for old in staying]
        self._recorded = [old for old in self._recorded if old not in gone]
        return _due(left)

    def accept(self, found: list[Detection]) -> None:
        """Take what is recorded whether or not it is new, so that it is not recorded again."""
        self._waiting, self._from_start = [], []
        self.in_view = self._objects_among(found)
        self._forget(self.in_view, found[0].shot)
        self._remember(self.in_view)

    def finish(self) -> list[Detection]:
        """Return what is still to be recorded when a recording ends."""
        waited, self._waiting = self._waiting, []
        return (self._from_start or []) + _due(waited)

    def _continued(self, poor: Detection, waited: list[Waiting], seconds: float) -> Waiting:
        """Keep the best picture of a poor object: the newest, but none with a hand in the way."""
        earlier = next((old for old in waited if self.rules.is_same(old.detection, poor)), None)
        if earlier is None or (earlier.detection.in_hand and not poor.in_hand):
            return Waiting(poor, seconds, seconds)
        best = earlier.detection if poor.in_hand and not earlier.detection.in_hand else poor
        return earlier._replace(detection=best, last_seen=seconds)

    def _objects_among(self, found: list[Detection]) -> list[Detection]:
        things = self.rules.objects_among(found)
        if self._empty_view is None:
            self._empty_view = things
        if not things:
            self._fixtures = []
        ignored, is_unmoved = self._empty_view + self._fixtures, self.rules.is_unmoved
        if self._from_start:  # what was covered and is back is the table
            back = [old for old in self._fixtures if any(is_unmoved(old, new) for new in things)]
            self._from_start = [old for old in self._from_start if old not in back]
        return [new for new in things if not any(is_unmoved(old, new) for old in ignored)]

    def _is_new(self, seen: Detection) -> bool:
        from_start = self._from_start if self._from_start and seen.may_be_ground else []
        unmoved = any(old is seen or self.rules.is_unmoved(old, seen) for old in from_start)
        return not (unmoved or self._has_record(seen))

    def _gone_since_start(self, fresh: list[Detection], shot: Shot) -> list[Detection]:
        """Return what could have been the table, but has now left an empty view behind."""
        olds, gone = self._from_start or [], []
        if fresh:
            self._fixtures = list(dict.fromkeys(olds + self._fixtures))[:MOST_FIXTURES]
        elif olds and not self.in_view and shot.thumbnail.mean() >= BLACK:
            gone = self.rules.gone_among(olds, shot, still=True)
        self._from_start = [
            old for old in olds if old not in gone and not self._any_same([old], fresh)
        ]
        return gone

    def _any_same(self, olds: Sequence[Detection], news: Sequence[Detection]) -> bool:
        return any(self.rules.is_same(old, new) for old in olds for new in news)

    def _has_record(self, new: Detection) -> bool:
        """A poor picture's record does not stand in the way of a good one's."""
        olds = [
            old for old in self._recorded if new.is_poor or old.record.species or not old.is_poor
        ]
        return self._any_same([old for old in olds if not self._is_swapped(old, new)], [new])

    def _is_swapped(self, old: Detection, new: Detection) -> bool:
        """Say whether another species lies in a recorded object's place, however alike in size."""
        named = old.record.species or new.record.species
        differs = bool(named) and old.nearest != new.nearest and not new.is_poor
        return differs and not self.rules.is_unmoved(old, new)

    def _recognise(self, seen: Detection) -> None:
        """Give a recorded object its stored record, if the present picture has the same answer.

        Otherwise a good picture keeps its own answer, and a poor one, such as a hand's, has none.
        """
        seen.is_judged = not seen.is_poor
        for old in self._recorded:
            if old.agrees_with(seen) and self.rules.is_same(old, seen):
                seen.record, seen.is_judged = old.record, True

    def _shows_more(self, new: Detection) -> bool:
        """Say whether a recorded leaf is seen better than before, when fingers were on it."""
        olds = (old for old in self._recorded if not new.is_poor and self.rules.is_same(old, new))
        return any(old.in_hand or new.place.sum() > BETTER_AREA * old.place.sum() for old in olds)

    def _forget(self, fresh: list[Detection], shot: Shot) -> None:
        missing = [old for old in self._recorded if not self._any_same([old], self.in_view)]
        gone = [] if self._waiting else self.rules.gone_among(missing, shot, still=True)
        for old in missing:
            # Of several leaves, each has its own place. Otherwise, a new object is the only one.
            replaced = any(new.record.box is None or old.overlap(new) > 0 for new in fresh)
            if replaced and not old.is_familiar:
                self._fixtures = [*self._fixtures[: MOST_FIXTURES - 1], old]
            if replaced or old in gone:
                self._recorded.remove(old)

    def _remember(self, news: list[Detection]) -> None:
        others = [old for old in self._recorded if not self._any_same([old], news)]
        self._recorded = (others + news)[-MOST_RECORDED:]


def _due(left: list[Waiting]) -> list[Detection]:
    return [waiting.detection for waiting in left if waiting.counts_though_gone()]
