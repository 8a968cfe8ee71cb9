"""Remembers what lies in view, so that each object gets one record however often it is seen."""

from typing import NamedTuple

from edgeid.daemon.camera.findings import Finding
from edgeid.daemon.camera.likeness import Likeness

# How long a poor picture must last to be recorded. Until then, focus and exposure may settle.
POOR_SECONDS = 1.5
HAND_SECONDS = 4.0  # likewise, for a strange thing that reaches in from outside
MOST_KNOWN = 64
MOST_FIXTURES = 4


class Waiting(NamedTuple):
    """A poor picture, which gets its record only if no better one of its object comes."""

    finding: Finding
    since: float


class Objects:
    def __init__(self, likeness: Likeness, *, starts_empty: bool = False) -> None:
        self.likeness = likeness
        self.in_view: list[Finding] = []  # as last seen
        self._known: list[Finding] = []  # recorded, and not known to have gone
        self._waiting: list[Waiting] = []
        # Strange things that an object then hid. One that is back, unmoved, is the tray itself.
        self._fixtures: list[Finding] = []
        self._empty_view: list[Finding] | None = None if starts_empty else []

    @property
    def advice(self) -> str | None:
        """Why something in view has no record yet."""
        return self._waiting[0].finding.record.reason if self._waiting else None

    @property
    def may_improve(self) -> bool:
        """Whether to look again though nothing moves: focus does not show in a thumbnail."""
        return any(it.is_poor for it in self.in_view)

    def sift(self, found: list[Finding]) -> list[Finding]:
        """Take what a still view holds, and return what is to be recorded now."""
        shot, same = found[0].shot, self.likeness.is_same
        self.in_view = self._objects_among(found)
        waited, self._waiting = self._waiting, []
        due = self._worth_a_record([it for it in waited if not self._is_in_view(it.finding)])
        new = [it for it in self.in_view if not self._is_recorded(it)]
        fresh = [it for it in new if not it.is_poor]
        for poor in (it for it in new if it.is_poor):
            since = min((it.since for it in waited if same(it.finding, poor)), default=shot.seconds)
            if shot.seconds - since >= (HAND_SECONDS if poor.reaches_in else POOR_SECONDS):
                fresh.append(poor)
            else:
                self._waiting.append(Waiting(poor, since))
        self._known += due
        for old in [it for it in self._known if not self._is_in_view(it)]:
            # Of several leaves, each has its own place. Otherwise, a new object is the only one.
            replaced = any(it.record.box is None or old.overlap(it) > 0 for it in fresh)
            if replaced and not old.is_familiar:
                self._fixtures = [*self._fixtures[: MOST_FIXTURES - 1], old]
            if replaced or (not self._waiting and self.likeness.is_gone(old, shot)):
                self._known.remove(old)
        self._remember(fresh)
        return [*due, *fresh]

    def accept(self, found: list[Finding]) -> None:
        """Take what was recorded on demand, so that it is not recorded again."""
        self._waiting = []
        self.in_view = [it for it in found if self.likeness.is_something(it)]
        self._remember(self.in_view)

    def last(self) -> list[Finding]:
        """Return what is still to be recorded when a recording ends."""
        waited, self._waiting = self._waiting, []
        return self._worth_a_record(waited)

    def _objects_among(self, found: list[Finding]) -> list[Finding]:
        things = [it for it in found if self.likeness.is_something(it)]
        if self._empty_view is None:
            self._empty_view = things
        if not things:
            self._fixtures = []
        ignored = [*self._empty_view, *self._fixtures]
        return [it for it in things if not any(self.likeness.is_unmoved(o, it) for o in ignored)]

    def _is_in_view(self, old: Finding) -> bool:
        return any(self.likeness.is_same(old, it) for it in self.in_view)

    def _is_recorded(self, new: Finding) -> bool:
        """A poor picture's record does not stand in the way of a good one's."""
        earlier = (it for it in self._known if new.is_poor or not it.is_poor)
        return any(self.likeness.is_same(it, new) for it in earlier)

    def _remember(self, recorded: list[Finding]) -> None:
        same = self.likeness.is_same
        others = [old for old in self._known if not any(same(old, it) for it in recorded)]
        self._known = [*others, *recorded][-MOST_KNOWN:]

    @staticmethod
    def _worth_a_record(left: list[Waiting]) -> list[Finding]:
        """Of poor pictures whose object has left, return those that were no hand or brief blur."""
        return [
            it
            for it, since in left
            if it.shot.seconds > since and not it.reaches_in
            if it.outline is not None or it.record.reason != "blurred"
        ]
