"""Takes one camera's frames in order, and decides when to give a verdict."""

import math
import queue
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec.structs import replace

from edgeid.daemon.camera.microscope import Field, is_plain
from edgeid.daemon.camera.findings import Finding, find
from edgeid.daemon.camera.preview import CameraError, Live, State, drawn_outline
from edgeid.daemon.camera.motion import Motion, Shot, sharpest
from edgeid.daemon.camera.tracking import Objects
from edgeid.daemon.camera.tray import Tray
from edgeid.daemon.config import SourceConfig
from edgeid.errors import EdgeIdError
from edgeid.imaging.encode import as_jpeg
from edgeid.imaging.picture import Picture
from edgeid.model.model import Model
from edgeid.plugin.source import Frame
from edgeid.record import Record
from edgeid.workers.examiner import Examine

LOOK_AGAIN_SECONDS = 0.3
STEADYING_SECONDS = 1.5  # the longest that a request waits for the view to be still


@dataclass
class Request:
    """A verdict, or else only a picture, that another thread waits for."""

    wants_verdict: bool
    sample: str | None = None
    declared: str | None = None
    answer: Future[Any] = field(default_factory=Future)
    since: float = math.inf
    best: Shot | None = None


class Still(NamedTuple):
    jpeg: bytes
    doubt: str | None  # "blank" or "cut_off", if it seems no picture to learn from


# Stores a verdict on a frame. It returns None for one that it has already.
Store = Callable[[Record, Shot], Record | None]


class Judge:
    """All its times are the frames' own, so a recording gives the same records at any speed."""

    def __init__(self, source: SourceConfig, live: Live, store: Store, examine: Examine) -> None:
        self._examine = examine
        self.requests: queue.SimpleQueue[Request] = queue.SimpleQueue()
        self.held_until = 0.0  # by the monotonic clock
        self._source, self._config, self._live, self._store = source, source.camera, live, store
        self._motion = Motion(self._config)
        self._open: list[Request] = []
        self._model: Model | None = None
        self._objects = Objects(Tray())
        self._looked: Shot | None = None  # unless the view has moved since
        self._next_interval: float | None = None
        self._frames = 0

    def see(self, frame: Frame, model: Model | None) -> None:
        assert frame.seconds is not None
        pixels = frame.pixels
        if self._source.region:
            pixels = Picture.from_array(pixels).cropped(self._source.region).pixels()
        self._live.show(pixels)
        self._frames += 1
        self._take(model)
        shot = Shot(pixels, frame.seconds)
        still = self._motion.see(shot)
        if not still:
            self._looked = None
            self._record(self._objects.glimpse(shot))
        self._serve(shot, still)
        if frame.triggered and model:
            self._on_demand(model, [shot])
        if model and time.monotonic() >= self.held_until:
            if self._config.every_seconds:
                self._by_the_clock(model, shot, self._config.every_seconds)
            elif self._config.mode == "object" and still and self._needs_a_look(shot):
                self._look(model)
        self._publish(shot, still)

    def lose(self) -> None:
        """The frames have stopped. What lay in view is remembered, so it gets no second record."""
        self._motion.reset()
        self._looked = None
        self._live.show(None)
        self._live.update(state="offline", outlines=[], advice=None)

    def finish(self) -> None:
        """A recording has ended."""
        if self._model and self._frames == 1 and self._config.mode == "object":
            self._look(self._model)
        self._record(self._objects.last())

    def _take(self, model: Model | None) -> None:
        if model and model is not self._model:
            stage = Tray() if model.framing.subject == "leaf" else Field()
            starts_empty = self._config.starts_empty and self._model is None
            self._objects = Objects(stage, starts_empty=starts_empty)
            self._model, self._looked = model, None

    def _needs_a_look(self, shot: Shot) -> bool:
        if self._looked is None:
            return True
        if shot.seconds - self._looked.seconds < 0.85 * LOOK_AGAIN_SECONDS:
            return False
        if self._objects.is_waiting or self._has_changed(shot):
            return True
        # Neither focus nor the level of light counts as a change, but either may cure a fault.
        ratio = (
            (shot.sharpness + 1) / (self._looked.sharpness + 1) if self._objects.may_improve else 1
        )
        return not 0.92 < ratio < 1.08

    def _has_changed(self, shot: Shot) -> bool:
        return not self._looked or self._motion.differ(self._looked.thumbnail, shot.thumbnail)

    def _best_shots(self) -> list[Shot]:
        return sharpest(self._motion.at_rest, self._config.fuse_frames)

    def _look(self, model: Model) -> None:
        self._looked = self._motion.at_rest[-1]
        found = find(self._examine, model, self._best_shots(), self._source)
        self._record(self._objects.sift(found, self._looked.seconds))

    def _by_the_clock(self, model: Model, shot: Shot, every: float) -> None:
        if self._next_interval is None:
            self._next_interval = shot.seconds
        if (late := shot.seconds - self._next_interval + 1e-3) >= 0:
            self._next_interval += every * (1 + late // every)
            self._looked = shot
            self._objects.accept(find(self._examine, model, self._best_shots(), self._source))
            self._record([it for it in self._objects.in_view if it.is_familiar or not it.in_hand])

    def _on_demand(
        self,
        model: Model,
        shots: list[Shot],
        sample: str | None = None,
        declared: str | None = None,
    ) -> Record | None:
        found = find(self._examine, model, shots, self._source, declared)
        for finding in found:
            finding.record = replace(finding.record, sample=sample)
        self._looked = self._motion.at_rest[-1]
        self._objects.accept(found)
        return next(iter(self._record(found)), None)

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
                    self._answer(request, self._best_shots() if still else [request.best])

    def _answer(self, request: Request, shots: list[Shot]) -> None:
        try:
            if not request.wants_verdict:
                request.answer.set_result(Still(as_jpeg(shots[0].pixels), self._doubt(shots[0])))
            elif not self._model:
                raise CameraError("There is no model yet; teach two species first.")
            else:
                record = self._on_demand(self._model, shots, request.sample, request.declared)
                if record is None:
                    raise CameraError("The verdict was not stored; try again.")
                request.answer.set_result(record)
        except EdgeIdError as error:
            request.answer.set_exception(error)

    def _doubt(self, shot: Shot) -> str | None:
        """The model may be of leaves while wood is being taught, so its word is not enough."""
        if not self._model:
            return None
        found = find(self._examine, self._model, [shot], self._source)
        if not (things := self._objects.stage.objects_among(found)):
            return "blank" if is_plain(shot) else None
        return "cut_off" if any(it.in_hand for it in things) else None

    def _record(self, findings: list[Finding]) -> list[Record]:
        stored = [record for it in findings if (record := self._store(it.record, it.shot))]
        if stored:
            self._live.update(record=stored[0], **self._view(still=True))
        return stored

    def _publish(self, shot: Shot, still: bool) -> None:
        automatic = self._config.mode == "object" and time.monotonic() >= self.held_until
        if self._looked and not automatic and self._has_changed(shot):
            self._looked = None
        height, width = shot.pixels.shape[:2]
        self._live.update(width=width, height=height, **self._view(still))

    def _view(self, still: bool) -> dict[str, Any]:
        if self._looked is None:
            return {"state": "still" if still else "moving", "outlines": [], "advice": None}
        in_view, advice = self._objects.in_view, self._objects.advice
        state: State = "still" if advice else "judged" if in_view else "empty"
        outlines = [drawn_outline(it.outline) for it in in_view if it.outline is not None]
        return {"state": state, "outlines": outlines, "advice": advice}
