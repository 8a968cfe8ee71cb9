"""Takes one camera's frames in order, and decides when to identify them."""

import math
import queue
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec.structs import replace

from edgeid.daemon.camera.microscope import Microscope, is_plain
from edgeid.daemon.camera.motion import BLACK, EARLY, Motion, Shot, cropped, sharpest
from edgeid.daemon.camera.preview import LiveView, State, drawn_outline
from edgeid.daemon.camera.tracking import Detection, Tracker
from edgeid.daemon.camera.tray import Tray
from edgeid.daemon.config import SourceConfig
from edgeid.errors import CameraError, EdgeIdError
from edgeid.model.model import Model
from edgeid.plugin.source import Frame
from edgeid.record import Record
from edgeid.workers.pool import Pool

# These were tuned on generated films, and not on footage from a real camera.
LOOK_AGAIN_SECONDS = 0.3  # between two looks at a view that stays still
STEADYING_SECONDS = 1.5  # the longest that a request waits for the view to be still
REFOCUSED = 0.08  # the change of sharpness for which a poor picture is looked at again
ONE_LEAF = 0.5  # the overlap at which two frames of a still view show the same leaf
ROUNDING_SECONDS = 1e-3  # video files give their times in milliseconds
NOT_FUSED = ("box", "measures", "not_measured")  # a record takes these from its sharpest frame

# Stores a record with its frame. It returns None for one that it has already.
Store = Callable[[Record, Shot], Record | None]


@dataclass
class Request:
    """A record, or else only a `Still`, that another thread waits for."""

    wants_record: bool
    sample: str | None = None
    declared: str | None = None
    answer: Future[Any] = field(default_factory=Future)
    since: float = math.inf
    best: Shot | None = None


class Still(NamedTuple):
    """A sharp picture of what is in view, for Teach."""

    jpeg: bytes
    doubt: str | None  # "blank" or "cut_off", if it seems no picture to learn from


class Trigger:
    """Identifies the view when an object comes to rest, by the clock, or on demand.

    Its times are the frames' own, so a recording gives the same records at any speed. The feed's
    thread calls it, and other threads only add to `requests` and set `held_until`.
    """

    def __init__(self, source: SourceConfig, live: LiveView, store: Store, pool: Pool) -> None:
        self.requests: queue.SimpleQueue[Request] = queue.SimpleQueue()
        self.held_until = 0.0  # by the monotonic clock
        self._source, self._config = source, source.camera
        self._live, self._store, self._pool = live, store, pool
        self._motion = Motion(self._config)
        self._tracker = Tracker(Tray())
        self._open: list[Request] = []
        self._model: Model | None = None
        self._looked: Shot | None = None  # the last frame identified, unless the view has moved
        self._next_interval: float | None = None
        self._frames = 0

    def see(self, frame: Frame, model: Model | None) -> None:
        assert frame.seconds is not None
        self._frames += 1
        if model and model is not self._model:
            rules = Tray() if model.framing.subject == "leaf" else Microscope()
            starts_empty = self._config.starts_empty and self._model is None
            self._tracker = Tracker(rules, starts_empty=starts_empty)
            self._model, self._looked = model, None
        shot = Shot(cropped(frame.pixels, self._source.region), frame.seconds)
        still = self._motion.see(shot)
        if not still:
            self._looked = None
            self._record(self._tracker.see_moving(shot))
        self._serve(shot, still)
        if frame.triggered and model:
            self._on_demand([shot], Request(wants_record=True))
        if model and time.monotonic() >= self.held_until:
            if self._config.every_seconds:
                self._by_the_clock(shot, self._config.every_seconds)
            elif self._config.mode == "object" and still and self._needs_a_look(shot):
                self._look()
        self._publish(shot, still)

    def lose(self) -> None:
        """The frames have stopped. What lay in view is remembered, so it gets no second record."""
        self._motion.reset()
        self._looked = None
        self._live.show(None)
        self._live.update(state="offline", record=None, outlines=[], advice=None)

    def finish(self) -> None:
        """A recording has ended."""
        if self._model and self._frames == 1 and self._config.mode == "object":
            self._look()
        self._record(self._tracker.finish())

    def _needs_a_look(self, shot: Shot) -> bool:
        if self._looked is None:
            return True
        if shot.seconds - self._looked.seconds < EARLY * LOOK_AGAIN_SECONDS:
            return False
        if self._tracker.is_waiting or self._has_changed(shot):
            return True
        # Neither focus nor the level of light counts as a change, but either may cure a fault.
        if not self._tracker.may_improve:
            return False
        return abs((shot.sharpness + 1) / (self._looked.sharpness + 1) - 1) >= REFOCUSED

    def _has_changed(self, shot: Shot) -> bool:
        return not self._looked or self._motion.differ(self._looked.thumbnail, shot.thumbnail)

    def _best_shots(self) -> list[Shot]:
        return sharpest(self._motion.at_rest, self._config.fuse_frames)

    def _look(self) -> None:
        self._looked = self._motion.at_rest[-1]
        found = self._detect(self._best_shots())
        self._record(self._tracker.see_still(found, self._looked.seconds))

    def _by_the_clock(self, shot: Shot, every: float) -> None:
        if self._next_interval is None:
            self._next_interval = shot.seconds
        if (late := shot.seconds - self._next_interval + ROUNDING_SECONDS) >= 0:
            self._next_interval += every * (1 + late // every)
            self._looked = shot
            self._tracker.accept(self._detect(self._best_shots()))
            in_view = self._tracker.in_view
            self._record([found for found in in_view if found.is_familiar or not found.in_hand])

    def _on_demand(self, shots: list[Shot], request: Request) -> list[Record]:
        found = self._detect(shots, request.declared)
        for detection in found:
            detection.record = replace(detection.record, sample=request.sample)
        self._looked = shots[0]
        self._tracker.accept(found)
        return self._record(found)

    def _detect(self, shots: list[Shot], declared: str | None = None) -> list[Detection]:
        """Return each thing in the first shot, with its record fused from all the shots.

        An empty view gives one detection, whose status is `no_subject`.
        """
        model, source = self._model, self._source
        assert model

        def detect_in(shot: Shot) -> list[Detection]:
            size = shot.pixels.shape[1::-1]
            examined = self._pool.examine(
                model, shot.pixels, None, source.dpi, source.each_leaf, source.measure
            )
            return [
                Detection(record, shot, None if outline is None else (outline + 0.5) / size)
                for record, outline, _ in examined
            ]

        self._live.update(working=bool(model.network))  # until the scene is next published
        found = detect_in(shots[0])
        # On a Pi a network takes half a second, which nearly equal frames are not worth again.
        slow = model.network and any(one.record.level == len(model.levels) for one in found)
        later = shots[1:] if found[0].record.candidates and not slow else []
        others = [other for shot in later for other in detect_in(shot)]
        for first in found:
            same = [other for other in others if len(found) == 1 or first.overlap(other) > ONE_LEAF]
            fused = model.fuse_frames([one.record for one in (first, *same)], declared=declared)
            # The single frames' records are not stored, so their ids would lead nowhere.
            own = {field: getattr(first.record, field) for field in NOT_FUSED}
            first.record = replace(fused, fused_from=None, **own)
        return found

    def _serve(self, shot: Shot, still: bool) -> None:
        while not self.requests.empty():
            self._open.append(self.requests.get())
        for request in list(self._open):
            request.since = min(request.since, shot.seconds)
            request.best = sharpest([request.best or shot, shot], 1)[0]
            waited = shot.seconds - request.since
            # The frame at hand may be from just before the request, and the view since changed.
            if (still and waited > 0) or waited >= STEADYING_SECONDS:
                self._open.remove(request)
                if request.answer.set_running_or_notify_cancel():
                    shots = self._best_shots() if still else [request.best]
                    try:
                        request.answer.set_result(self._answer(request, shots))
                    except EdgeIdError as error:
                        request.answer.set_exception(error)

    def _answer(self, request: Request, shots: list[Shot]) -> Record | Still:
        if not request.wants_record:
            return Still(shots[0].jpeg, self._doubt(shots[0]))
        if not self._model:
            raise CameraError("There is no model yet; teach two species first.")
        if not (stored := self._on_demand(shots, request)):
            raise CameraError("The record was not stored; try again.")
        return stored[0]

    def _doubt(self, shot: Shot) -> str | None:
        """The model may be of leaves while wood is being taught, so it cannot decide alone."""
        if not self._model:
            return None
        if not (things := self._tracker.rules.objects_among(self._detect([shot]))):
            return "blank" if is_plain(shot) else None
        return "cut_off" if any(thing.in_hand for thing in things) else None

    def _record(self, due: list[Detection]) -> list[Record]:
        stored = []
        for found in due:
            found.is_judged = True
            if record := self._store(found.record, found.shot):
                found.record = record
                stored.append(record)
        return stored

    def _publish(self, shot: Shot, still: bool) -> None:
        automatic = self._config.mode == "object" and time.monotonic() >= self.held_until
        if self._looked and not automatic and self._has_changed(shot):
            self._looked = None
        tracker = self._tracker
        in_view, judged, advice = [], None, None
        state: State = "still" if still else "moving"
        if self._looked:
            in_view, judged, advice = tracker.in_view, tracker.on_show, tracker.advice
            state = "judged" if judged else "still" if in_view else "empty"
        if still and not judged and shot.thumbnail.mean() < BLACK:
            state, advice = "still", "too_dark"
        outlined = [found.outline for found in ([judged] if judged else in_view)]
        self._live.update(
            width=shot.pixels.shape[1],
            height=shot.pixels.shape[0],
            state=state,
            record=judged and judged.record,
            outlines=[drawn_outline(outline) for outline in outlined if outline is not None],
            advice=advice,
            working=False,
        )
