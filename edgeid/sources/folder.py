"""A folder and all below it. File events are hints; a periodic scan is the truth."""

import logging
import os
import stat
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from threading import Event

from watchdog import events
from watchdog.observers.api import BaseObserver

from edgeid.errors import EdgeIdError
from edgeid.files.mounts import network_file_system
from edgeid.files.walk import FolderEntry, is_picture_name, is_real_folder, is_stray, walk
from edgeid.plugin.source import FilesGone, FilesSeen, Location, ScanEnded, Sighting, Source, stamp
from edgeid.record import path_text

CHUNK = 500
IDLE_DUTY = 0.002  # the share of a core for scans that nothing has asked for
POLL_DUTY = 0.001  # likewise, for looking at folders' times where there are no events
BUSY_DUTY = 0.2  # for scans that a change has asked for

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
    from watchdog.observers.inotify import InotifyEmitter
    from watchdog.observers.inotify_c import InotifyFD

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

    class Observer(BaseObserver):
        """An observer with that emitter. Making one raises `OSError` past inotify's limits."""

        def __init__(self) -> None:
            self._reader = InotifyFD()
            self._reader.start()
            super().__init__(_Emitter, inotify_fd=self._reader)

        def on_thread_stop(self) -> None:
            super().on_thread_stop()
            self._reader.stop()
            self._reader.join()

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
        self._observer: BaseObserver | None = None
        self._stoppable_at = 0.0

    def listen(self) -> bool:
        """Start listening, and say if that worked."""
        try:
            self._observer = Observer()
            # A folder that is moved in gives an event for each file, faster than they are taken.
            self._observer.event_queue.maxsize = MOST_EVENTS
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
        if not self._observer:
            return
        time.sleep(max(self._stoppable_at - time.monotonic(), 0))
        queue = self._observer.event_queue
        with queue.not_full:  # stopping waits for a thread that may be waiting for room
            queue.maxsize = sys.maxsize
            queue.not_full.notify_all()
        self._observer.stop()


class Folder(Source):
    """Tells of the pictures below a folder. It takes any `at` that no other source does."""

    @staticmethod
    def takes(at: str, path: Path) -> bool:
        return True

    @staticmethod
    def locate(at: str, path: Path) -> Location:
        return Location(str(path), path_text(path.name) or "root", is_folder=True)

    def __init__(
        self,
        at: str,
        once: bool = False,
        exclude: Sequence[Path] = (),
        events: bool = True,
        poll_seconds: float = 1.0,
        scan_seconds: float = 10.0,
    ) -> None:
        if min(poll_seconds, scan_seconds) <= 0:
            raise ValueError("poll_seconds and scan_seconds must be above 0")
        self._root, self._once, self._exclude, self._events = Path(at), once, exclude, events
        self._poll_seconds, self._scan_seconds = poll_seconds, scan_seconds
        self.pulse_seconds = poll_seconds
        self._excluded: tuple[str, ...] = ()
        self._folder_times: dict[str, int] = {}
        self._refused: set[str] = set()

    def watch(self, stop: Event) -> Generator[Sighting, None, None]:
        while not stop.is_set():
            identity = self._identity()
            real = self._root.resolve()
            inside = [folder for folder in self._exclude if folder.is_relative_to(real)]
            self._excluded = tuple(f"{folder.relative_to(real).as_posix()}/" for folder in inside)
            if self._once:
                yield from self._scan()
                return
            with closing(Hints(real, self._wanted)) as hints:
                hearing = self._events and hints.listen() and not network_file_system(real)
                yield from self._follow(identity, hints, hearing, stop)

    def _follow(
        self, identity: tuple[int, int], hints: Hints, hearing: bool, stop: Event
    ) -> Iterator[Sighting]:
        """Go on until the folder is another: deleted and made again, or mounted over."""
        scan_at = earliest_scan = poll_at = 0.0
        while not stop.is_set() and not hints.deaf and self._identity() == identity:
            if hints.take_doubt():
                scan_at = min(scan_at, earliest_scan)
            if not hearing and poll_at <= time.monotonic() < scan_at:
                started = time.thread_time()
                if self._folders_changed():
                    scan_at = min(scan_at, earliest_scan)
                poll_at = time.monotonic() + (time.thread_time() - started) / POLL_DUTY
            if time.monotonic() >= scan_at:
                started = time.thread_time()
                yield from self._scan()
                cost, now = time.thread_time() - started, time.monotonic()
                scan_at = now + max(self._scan_seconds, cost / IDLE_DUTY)
                earliest_scan = now + cost / BUSY_DUTY
            # Even an empty sighting tells the daemon that the folder still answers.
            yield from self._look_at(hints.take(self._poll_seconds, CHUNK))

    def _identity(self) -> tuple[int, int]:
        try:
            status = self._root.stat()
        except FileNotFoundError as error:
            raise EdgeIdError(f"The folder {self._root} does not exist; create it.") from error
        if not stat.S_ISDIR(status.st_mode):
            raise EdgeIdError(f"{self._root} is not a folder.")
        return status.st_dev, status.st_ino

    def _wanted(self, name: str) -> bool:
        *folders, last = name.split("/")
        return (
            is_picture_name(last)
            and not name.startswith(self._excluded)
            and not any(map(is_stray, folders))
        )

    def _look_at(self, names: Iterable[str]) -> Iterator[Sighting]:
        stamps, gone = {}, []
        for name in names:
            try:
                status = (self._root / name).stat()
            except OSError:
                gone.append(name)
            else:
                if stat.S_ISREG(status.st_mode):
                    stamps[name] = stamp(status)
        yield FilesSeen(self._root, stamps)
        if gone:
            yield FilesGone(self._root, gone)

    def _folders_changed(self) -> bool:
        try:
            return any(
                (self._root / below).stat().st_mtime_ns != then
                for below, then in self._folder_times.items()
            )
        except OSError:
            return True

    def _scan(self) -> Iterator[Sighting]:
        stamps: dict[str, str] = {}
        self._folder_times = {"": self._root.stat().st_mtime_ns}
        yield FilesSeen(self._root, {})
        for name, entry in walk(self._root, self._enters, self._unreadable):
            is_folder = name.endswith("/")
            try:
                # On Windows, the time that a listing gives for a folder can be out of date.
                status = (self._root / name).stat() if is_folder else entry.stat()
            except OSError:  # gone already, or a link that leads nowhere
                continue
            if is_folder:
                self._folder_times[name] = status.st_mtime_ns
                if not len(self._folder_times) % 50:  # a sign of life from a tree with few pictures
                    yield FilesSeen(self._root, {})
            elif stat.S_ISREG(status.st_mode):
                stamps[name] = stamp(status)
                if len(stamps) == CHUNK:
                    yield FilesSeen(self._root, dict(sorted(stamps.items())))
                    stamps = {}
        yield FilesSeen(self._root, dict(sorted(stamps.items())))
        yield ScanEnded(self._root)

    def _enters(self, name: str, entry: FolderEntry) -> bool:
        return is_real_folder(entry) and name not in self._excluded

    def _unreadable(self, name: str, error: OSError) -> None:
        if not name:
            raise error
        if not isinstance(error, FileNotFoundError) and name not in self._refused:
            self._refused.add(name)
            log.warning("The folder %r cannot be read: %s.", name, error.strerror)
