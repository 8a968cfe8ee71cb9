"""Keeps one camera open, or reads one recording, and stores its records."""

import logging
import math
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from edgeid.daemon.camera.capture import TICK_SECONDS, capture
from edgeid.daemon.camera.keeper import Keeper
from edgeid.daemon.camera.motion import BLACK, Shot
from edgeid.daemon.camera.preview import LiveView
from edgeid.daemon.camera.recording import Recording
from edgeid.daemon.camera.trigger import STEADYING_SECONDS, Request, Still, Trigger
from edgeid.daemon.sources import SourceContext
from edgeid.daemon.status import Health, pauses
from edgeid.errors import CameraError, PictureError, describe
from edgeid.files.mounts import unless_blocked
from edgeid.imaging.arrays import Pixels
from edgeid.record import Record, new_record
from edgeid.workers.pool import Pool
from edgeid.workers.start import Launcher

STEADY_SECONDS = 10.0  # of frames, after which the pauses before reopening start short again
WARM_UP_SECONDS = 1.0  # for exposure to settle, before the one record of `--once`
# These were chosen without a real camera.
BLACK_SECONDS = 60.0  # for which a view may be black without a warning
FLAT = 16  # grey levels; a view with a smaller range may be pure black or white, and has no noise
ROW_STEP, COLUMN_STEP = 16, 32  # only a part of each frame is checked

ACTIVITIES = {
    "offline": "waiting for a frame",
    "empty": "nothing in view",
    "moving": "something is moving",
    "still": "the view is still",
    "judged": "what is in view has its record",
}

log = logging.getLogger(__name__)


class CameraFeed:
    """Turns a camera's frames into records in the journal.

    Other threads may use `live`, `mode`, `trigger`, `still` and `hold`.
    """

    def __init__(self, context: SourceContext, launcher: Launcher, pool: Pool) -> None:
        self.context, self._launcher, self._pool = context, launcher, pool
        self.live = LiveView(context.config.region)
        self._config = context.config.camera
        self.mode = self._config.mode
        self._keeper = Keeper(context.journal, context.name, self._config.keep_megabytes)
        self._trigger = Trigger(context.config, self.live, self._store, pool)
        self._recording: Recording | None = None
        self._ended = False
        self._signal = SignalCheck(self._config.frozen_seconds, context.view_health)

    def trigger(self, sample: str | None = None, declared: str | None = None) -> Record:
        """Identify what is in view, and return its stored record."""
        record: Record = self._ask(Request(True, sample or None, declared or None))
        return record

    def still(self) -> Still:
        """Return a sharp JPEG of what is in view. It needs no model, and makes no record."""
        still: Still = self._ask(Request(wants_record=False))
        return still

    def hold(self, seconds: float) -> None:
        """Make no records unasked for so long, from now."""
        if not self._recording:  # whose objects do not wait
            self._trigger.held_until = time.monotonic() + seconds

    def activity(self) -> str:
        if self._ended:
            return "finished"
        if self._recording:
            return f"reading, {self._recording.seconds:.0f} s in"
        scene = self.live.scene
        size = "" if scene.state == "offline" else f"{scene.width}x{scene.height}, "
        trouble = self._keeper.health.fault
        return size + ACTIVITIES[scene.state] + (f"; {trouble}" if trouble else "")

    def run(self) -> None:
        context, waits = self.context, pauses()
        while not context.stop.is_set():
            started = time.monotonic()
            try:
                if unless_blocked(Path(str(context.config.at)).is_file):
                    self._read_recording()
                else:
                    self._watch()
                break
            except (CameraError, PictureError, OSError) as error:
                context.health.fail(describe(error))
                self._trigger.lose()
            if context.once:
                break
            if time.monotonic() - started > STEADY_SECONDS + self._config.silent_seconds:
                waits = pauses()
            context.stop.wait(next(waits))
        self._ended = True
        self._trigger.lose()

    def _watch(self) -> None:
        context, first, only = self.context, None, None
        if context.once:
            self.hold(math.inf)
        with closing(capture(context, self._launcher, self.live.show)) as frames:
            for frame in frames:
                assert frame.seconds is not None
                first = frame.seconds if first is None else first
                if not self._signal.is_alive(frame.pixels, frame.seconds, opened=first):
                    continue  # a frozen picture does not show what lies there now
                context.health.recover()
                if context.once and not only and frame.seconds - first >= WARM_UP_SECONDS:
                    self._trigger.requests.put(only := Request(wants_record=True))
                self._trigger.see(frame, context.slot.model)
                if only and only.answer.done():
                    only.answer.result()
                    return

    def _read_recording(self) -> None:
        context = self.context
        self._recording = recording = Recording(context, Path(str(context.config.at)))
        if recording.finished:
            log.info("%s has been handled before, so it gives no new records.", context.name)
            return
        while not (model := context.slot.model):
            if context.stop.wait(TICK_SECONDS):
                return
        self._trigger = Trigger(context.config, self.live, self._store, self._pool)
        fault = None
        try:
            with closing(capture(context, self._launcher, self.live.show)) as frames:
                for frame in frames:
                    assert frame.seconds is not None
                    context.health.recover()
                    recording.reach(frame.seconds)
                    self._trigger.see(frame, model)
        except PictureError as error:
            fault = new_record(model.name, "error", reason=error.reason, message=str(error))
        if context.stop.is_set():
            return
        self._trigger.finish()
        if fault:
            self._store(replace(fault, sha256=recording.sha256), None)
        if not context.stop.is_set():
            context.persist(lambda: recording.save(finished=True))
        if not recording.has_records:
            log.warning(
                "%s gave no record: nothing came to rest in it. To judge it by the clock, set "
                "every_seconds in its source's camera table.",
                context.name,
            )

    def _store(self, record: Record, shot: Shot | None) -> Record | None:
        context, recording = self.context, self._recording
        if recording and not recording.count_record():
            return None
        record = replace(record, source=context.name)
        if model := context.slot.model:
            record = context.trade_names.judged(record, model)
        if recording and shot:
            record = replace(record, video_seconds=round(shot.seconds, 3))
        picture = shot.jpeg if shot and self._config.keep_frames else None

        stored = record

        def write() -> None:
            nonlocal stored
            stored = self._keeper.append(
                record, picture, also=recording.save if recording else None
            )

        return stored if context.persist(write) else None

    def _ask(self, request: Request) -> Any:
        if self.live.scene.state == "offline" or self._recording:
            raise CameraError(self._silence())
        self._trigger.requests.put(request)
        pulse = self.context.source.pulse_seconds or 0
        patience = STEADYING_SECONDS + self._config.silent_seconds + 2 * pulse
        try:
            return request.answer.result(patience)
        except TimeoutError as error:
            request.answer.cancel()
            raise CameraError(self._silence()) from error

    def _silence(self) -> str:
        name, fault = self.context.name, self.context.health.fault
        if self._recording:
            return f"{name} is a video file, so it takes no picture on demand."
        return f"The camera {name} gives no picture. {fault or 'Try again in a moment.'}"


class SignalCheck:
    """Notices a camera whose frames come, but are frozen or black."""

    def __init__(self, frozen_seconds: float, view: Health) -> None:
        self._frozen_seconds, self._view = frozen_seconds, view
        self._rows: Pixels = np.empty(0, np.uint8)  # some of the last frame that differed
        self._changed = -math.inf
        self._black_since = math.inf
        self._frozen = False
        self._stuck_plain = False  # the same, for a picture of one colour

    def is_alive(self, pixels: Pixels, seconds: float, opened: float) -> bool:
        """Take a frame. Raises `CameraError` whenever a frozen camera should be reopened."""
        rows = pixels[::ROW_STEP]
        # A sensor's noise makes each frame differ, unless the camera repeats its last one.
        if not np.array_equal(rows, self._rows):
            self._rows, self._changed = rows, seconds
            self._frozen = self._stuck_plain = False
        elif 0 < self._frozen_seconds < seconds - max(self._changed, opened):
            self._changed = seconds
            if np.ptp(rows, axis=(0, 1)).max() > FLAT:
                self._frozen = True
                raise CameraError(
                    f"It seems frozen: its picture has not changed for {self._frozen_seconds:g} s. "
                    "Switch it off and on; if it is meant to repeat, set frozen_seconds = 0."
                )
            self._stuck_plain = True
        self._warn(rows, seconds)
        return not self._frozen

    def _warn(self, rows: Pixels, seconds: float) -> None:
        """A dark room or a light table may explain these, so the camera is not reopened."""
        is_black = rows[:, ::COLUMN_STEP].mean() < BLACK
        self._black_since = min(self._black_since, seconds) if is_black else math.inf
        if seconds - self._black_since > BLACK_SECONDS:
            self._view.fail("The picture is black; uncover the lens, or switch on the light.")
        elif self._stuck_plain and not is_black:
            self._view.fail(
                "The picture is one plain colour and never changes, so the camera may be frozen "
                "or overexposed. If an empty light table looks like that, set frozen_seconds = 0."
            )
        else:
            self._view.recover()
