"""Collects the operating system's file events as names that are worth a look."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from watchdog import events

MOST_EVENTS = 250  # that wait in watchdog's queue, or that it makes up for one folder
MOST_NAMES = 5_000  # past this, one scan is cheaper, and takes no memory

WANTED_EVENTS: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    # Only Linux tells of closing. `modified` comes for every write.
    events.FileClosedEvent if sys.platform == "linux" else events.FileModifiedEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.DirCreatedEvent,
    events.DirMovedEvent,
    events.DirDeletedEvent,
    events.EventsLostEvent,
]

log = logging.getLogger(__name__)


if sys.platform == "linux":
    from watchdog.observers.inotify import InotifyEmitter, InotifyObserver

    class _TooManyError(Exception):
        """Breaks off the events that watchdog makes up for a folder that was moved in."""

    class _Emitter(InotifyEmitter):
        """watchdog would hold all of that folder's names until it had told of each file."""

        _made_up = 0

        def queue_events(self, timeout: float, *, full_events: bool = False) -> None:
            self._made_up = 0
            try:
                super().queue_events(timeout, full_events=full_events)
            except _TooManyError:
                self.queue_event(events.EventsLostEvent(self.watch.path, is_directory=True))

        def queue_event(self, event: events.FileSystemEvent) -> None:
            if event.is_synthetic and not event.is_directory:
                self._made_up += 1
                if self._made_up > MOST_EVENTS:
                    raise _TooManyError
            super().queue_event(event)

    class Observer(InotifyObserver):
        """watchdog's observer, with that emitter."""

        def __init__(self) -> None:
            super().__init__()
            self._emitter_class = _Emitter

else:
    from watchdog.observers import Observer


class Hints(events.FileSystemEventHandler):
    """The names that file events have pointed to since they were last taken.

    watchdog's thread calls `dispatch`, and the source's thread takes what it has collected.
    """

    def __init__(self, root: Path, wanted: Callable[[str], bool]) -> None:
        self.deaf = False  # the watched folder itself was deleted
        self._root, self._wanted = str(root), wanted
        self._prefix = self._root.rstrip(os.sep) + os.sep
        self._names: dict[str, None] = {}
        self._doubt = False
        self._changed = threading.Condition()
        self._observer = Observer()
        # A folder that is moved in gives an event for each file, faster than they are taken.
        self._observer.event_queue.maxsize = MOST_EVENTS
        self._stoppable_at = 0.0

    def listen(self) -> bool:
        """Start listening, and say if that worked."""
        try:
            self._observer.schedule(self, self._root, recursive=True, event_filter=WANTED_EVENTS)
            self._observer.start()
        except OSError as error:
            log.warning("%s sends no events (%s), so it is polled.", self._root, error.strerror)
            return False
        # Stopped before its thread has begun to read, watchdog never closes its descriptors.
        self._stoppable_at = time.monotonic() + 0.25
        return True

    def dispatch(self, event: events.FileSystemEvent) -> None:
        with self._changed:
            if event.is_directory or isinstance(event, events.EventsLostEvent):
                self._doubt |= not isinstance(event, events.DirCreatedEvent)
                self.deaf |= (
                    isinstance(event, events.DirDeletedEvent) and event.src_path == self._root
                )
            elif len(self._names) >= MOST_NAMES:
                self._doubt = True
            else:
                for path in filter(None, (event.src_path, event.dest_path)):
                    name = os.fsdecode(path).removeprefix(self._prefix).replace(os.sep, "/")
                    if self._wanted(name):
                        self._names[name] = None
                        self._changed.notify()

    def take(self, seconds: float, most: int) -> list[str]:
        with self._changed:
            self._changed.wait_for(lambda: self._names, seconds)
            names = list(islice(self._names, most))
            for name in names:
                del self._names[name]
            return names

    def take_doubt(self) -> bool:
        """Say if something has happened that only a scan can make sense of."""
        with self._changed:
            doubt, self._doubt = self._doubt, False
            return doubt

    def close(self) -> None:
        time.sleep(max(self._stoppable_at - time.monotonic(), 0))
        queue = self._observer.event_queue
        with queue.not_full:  # stopping waits for a thread that may be waiting for room
            queue.maxsize = sys.maxsize
            queue.not_full.notify_all()
        self._observer.stop()
