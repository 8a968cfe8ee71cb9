"""Remembers what lies in view, so that each object gets one record however often it is seen."""

import math
from typing import NamedTuple, Protocol

from edgeid.daemon.camera.findings import Finding
from edgeid.daemon.camera.motion import Shot

# How long a poor picture must last to be recorded. Until then, focus and exposure may settle.
POOR_SECONDS = 1.5
HAND_SECONDS = 4.0  # likewise, while a hand is in the way
MOST_KNOWN = 64
MOST_FIXTURES = 4


class Stage(Protocol):
    """How one kind of object is told from an empty view, and from the next object."""

    def objects_among(self, found: list[Finding]) -> list[Finding]: ...

    def is_unmoved(self, old: Finding, new: Finding) -> bool:
        """Say whether nothing but the light differs."""

    def is_same(self, old: Finding, new: Finding) -> bool:
        """Say whether this is the old object, though it may be nudged or partly covered."""

    def gone_among(self, olds: list[Finding], shot: Shot, /, *, still: bool) -> list[Finding]:
        """Return the objects that this frame shows to have gone, and not merely to be hidden."""


class Waiting(NamedTuple):
    """A poor picture, which gets its record only if no better one of its object comes."""

    finding: Finding
    since: float
    until: float
    moved: float = -math.inf  # when the view last did

    def is_due(self) -> bool:
        """A hand that moves is passing, however long it takes."""
        if self.finding.is_hand:
            return False
        if self.finding.in_hand:
            return self.until - max(self.since, self.moved) >= HAND_SECONDS
        return self.until - self.since >= POOR_SECONDS

    def counts_though_gone(self) -> bool:
        """Say whether it lay there, and was neither a hand nor a microscope on its way."""
        found, stayed = self.finding, self.until > self.since
        blurred = found.record.reason == "blurred"
        if found.in_hand:
            return stayed and found.is_familiar
        if found.outline is None:
            return stayed and not blurred
        return stayed or not blurred


class Objects:
    def __init__(self, stage: Stage, *, starts_empty: bool = False) -> None:
        self.in_view: list[Finding] = []  # as last seen
        self.stage = stage
        self._known: list[Finding] = []  # recorded, and not known to have gone
        self._waiting: list[Waiting] = []
        # Strange things that an object then hid. One that is back, unmoved, is the tray itself.
        self._fixtures: list[Finding] = []
        self._empty_view: list[Finding] | None = None if starts_empty else []

    @property
    def advice(self) -> str | None:
        """Why something in view has no record yet."""
        if not self._waiting:
            return None
        found = self._waiting[0].finding
        return "cut_off" if found.in_hand else found.record.reason

    @property
    def is_waiting(self) -> bool:
        """Whether time alone will bring a record."""
        return any(not it.finding.is_hand for it in self._waiting)

    @property
    def may_improve(self) -> bool:
        """Whether a change of focus or of light could give a better verdict."""
        return any(it.is_poor for it in self.in_view)

    def sift(self, found: list[Finding], seconds: float) -> list[Finding]:
        """Take what a still view holds, and return what is to be recorded now."""
        self.in_view = self._objects_among(found)
        waited, self._waiting = self._waiting, []
        left = [it for it in waited if not self._is_in_view(it.finding)]
        # What a hand held, and is followed by an object, was that object on its way.
        due = _due([it for it in left if not (it.finding.in_hand and self.in_view)])
        new = [it for it in self.in_view if not self._is_recorded(it)]
        fresh = [it for it in new if not it.is_poor]
        for poor in (it for it in new if it.is_poor):
            waiting = self._continued(poor, waited, seconds)
            if waiting.is_due():
                fresh.append(waiting.finding)
            else:
                self._waiting.append(waiting)
        self._forget(fresh, found[0].shot)
        self._remember(
            [*fresh, *(it for it in self.in_view if it not in new and self._shows_more(it))]
        )
        return [*due, *fresh]

    def glimpse(self, shot: Shot) -> list[Finding]:
        """Take a frame of a moving view: a quick hand swaps leaves with no still moment between."""
        lying = [
            it for it in (*self._known, *(it.finding for it in self._waiting)) if not it.in_hand
        ]
        gone = self.stage.gone_among(lying, shot, still=False) if lying else []
        left = [it for it in self._waiting if it.finding in gone]
        self._waiting = [it._replace(moved=shot.seconds) for it in self._waiting if it not in left]
        self._known = [it for it in self._known if it not in gone]
        return _due(left)

    def accept(self, found: list[Finding]) -> None:
        """Take what is recorded whether or not it is new, so that it is not recorded again."""
        self._waiting = []
        self.in_view = self._objects_among(found)
        self._forget(self.in_view, found[0].shot)
        self._remember(self.in_view)

    def last(self) -> list[Finding]:
        """Return what is still to be recorded when a recording ends."""
        waited, self._waiting = self._waiting, []
        return _due(waited)

    def _continued(self, poor: Finding, waited: list[Waiting], seconds: float) -> Waiting:
        """Keep the best picture of a poor object: the newest, but none with a hand in the way."""
        earlier = next((it for it in waited if self.stage.is_same(it.finding, poor)), None)
        if earlier is None or (earlier.finding.in_hand and not poor.in_hand):
            return Waiting(poor, seconds, seconds)
        best = earlier.finding if poor.in_hand and not earlier.finding.in_hand else poor
        return earlier._replace(finding=best, until=seconds)

    def _objects_among(self, found: list[Finding]) -> list[Finding]:
        things = self.stage.objects_among(found)
        if self._empty_view is None:
            self._empty_view = things
        if not things:
            self._fixtures = []
        ignored = [*self._empty_view, *self._fixtures]
        return [it for it in things if not any(self.stage.is_unmoved(old, it) for old in ignored)]

    def _is_in_view(self, old: Finding) -> bool:
        return any(self.stage.is_same(old, it) for it in self.in_view)

    def _is_recorded(self, new: Finding) -> bool:
        """A poor picture's record does not stand in the way of a good one's."""
        earlier = (it for it in self._known if new.is_poor or it.record.species or not it.is_poor)
        return any(self.stage.is_same(it, new) for it in earlier)

    def _shows_more(self, new: Finding) -> bool:
        """Say whether a recorded leaf is seen better than before, when fingers were on it."""
        olds = (it for it in self._known if not new.is_poor and self.stage.is_same(it, new))
        return any(it.in_hand or new.place.sum() > 1.1 * it.place.sum() for it in olds)

    def _forget(self, fresh: list[Finding], shot: Shot) -> None:
        missing = [it for it in self._known if not self._is_in_view(it)]
        gone = [] if self._waiting else self.stage.gone_among(missing, shot, still=True)
        for old in missing:
            # Of several leaves, each has its own place. Otherwise, a new object is the only one.
            replaced = any(it.record.box is None or old.overlap(it) > 0 for it in fresh)
            if replaced and not old.is_familiar:
                self._fixtures = [*self._fixtures[: MOST_FIXTURES - 1], old]
            if replaced or old in gone:
                self._known.remove(old)

    def _remember(self, recorded: list[Finding]) -> None:
        same = self.stage.is_same
        others = [old for old in self._known if not any(same(old, it) for it in recorded)]
        self._known = [*others, *recorded][-MOST_KNOWN:]


def _due(left: list[Waiting]) -> list[Finding]:
    return [it.finding for it in left if it.counts_though_gone()]
