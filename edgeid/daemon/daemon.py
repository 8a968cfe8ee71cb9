"""Puts the parts together, runs them, and ends them in order."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from edgeid.daemon.camera.feed import CameraFeed
from edgeid.daemon.config import Config, LocatedSource, named_sources
from edgeid.daemon.folders.feed import FileFeed
from edgeid.daemon.housekeeping import Housekeeping, feed_watchdog, follow_model
from edgeid.daemon.models import ModelSlot
from edgeid.daemon.sinks import build_sinks, deliveries
from edgeid.daemon.sources import (
    Feed,
    Station,
    build_source,
    follow_renames,
    identity_of,
    model_path,
)
from edgeid.daemon.status import (
    Health,
    SinkStatus,
    SourceStatus,
    Status,
    StatusSocket,
    notify,
    watchdog_seconds,
)
from edgeid.errors import ConfigError, EdgeIdError, describe
from edgeid.journal.files import FileTables
from edgeid.journal.state import lock_state, make_private
from edgeid.journal.write import Journal
from edgeid.plugin.registry import Registry
from edgeid.plugin.sink import Sink
from edgeid.record import timestamp
from edgeid.workers.memory import economise
from edgeid.workers.pool import Limits, Pool, default_size
from edgeid.workers.start import open_launcher

GRACE_SECONDS = 5.0  # for sources to end, and again for sinks, once told to stop

log = logging.getLogger(__name__)


class Daemon:
    """The running `edgeid watch`: its sources, journal, sinks and their threads.

    Make it before starting any thread, since it may fork. Then `run` it, and `close` it.
    """

    def __init__(
        self,
        config: Config,
        *,
        once: bool = False,
        teachable: bool = False,
        outputs: Sequence[Path] = (),
        extra_sinks: Mapping[str, Sink] | None = None,
        registry: Registry | None = None,
    ) -> None:
        """If `teachable`, model files need not exist yet. No source reads below `outputs`."""
        economise()
        self.config, self.once = config, once
        self.state = config.path(config.state)
        self.registry = registry or Registry()
        self.stop = threading.Event()
        self.journal_health = Health("Journal")
        self._failure: BaseException | None = None
        self._started = timestamp()
        with ExitStack() as stack:
            self._open(stack, teachable, outputs, extra_sinks or {})
            self._closing = stack.pop_all()

    def _open(
        self,
        stack: ExitStack,
        teachable: bool,
        outputs: Sequence[Path],
        extra_sinks: Mapping[str, Sink],
    ) -> None:
        config, sources = self.config, named_sources(self.config, self.registry)
        lock = lock_state(self.state)
        stack.callback(os.close, lock)
        self.slots = {
            path: ModelSlot(path, self.registry, may_be_missing=teachable)
            for path in {model_path(source, config) for source in sources}
        }
        models = [slot.model for slot in self.slots.values() if slot.model]
        self.launcher = stack.enter_context(closing(open_launcher(self.registry, models, lock)))
        self._limits = Limits(config.deadline_seconds, config.megapixels)
        self.journal = Journal(self.state)
        stack.callback(self.journal.database.close)
        sinks = {**build_sinks(config, self.registry, self.journal.id), **extra_sinks}
        outputs = [*outputs, *(folder for sink in sinks.values() for folder in sink.outputs)]
        self.stations: dict[str, Station] = {}
        for given, source in zip(config.sources, sources, strict=True):
            if self.once:  # nobody waits half a minute to hear that a file is damaged
                source = replace(source, give_up_seconds=source.settle_seconds)
            built, keywords = build_source(source, config, self.registry, outputs, self.once)
            if built.gives_frames and sys.platform == "win32":
                raise ConfigError(
                    f"The source {source.name!r} is a camera or a video, which edgeid cannot read "
                    "on Windows; have its pictures saved to a folder, and watch that."
                )
            identity = given.name or identity_of(source, self.state)
            self.stations[source.name] = Station(
                config=source,
                files=FileTables(self.journal.database, identity),
                files_are_moved=any(sink.moves for sink in sinks.values()),
                daemon_config=config,
                source=built,
                source_keywords=keywords,
                slot=self.slots[model_path(source, config)],
                journal=self.journal,
                journal_health=self.journal_health,
                health=Health(f"Source {source.name}"),
                drift=Health(f"The share of unsure pictures from {source.name}"),
                table_health=Health(f"The sample table of {source.name}"),
                stop=self.stop,
                once=self.once,
                spawn=self.spawn,
            )
        self.deliveries = deliveries(sinks, self.journal, self.stations)
        follow_renames(self.journal, config, sources)
        if self.journal.database.was_migrated:
            make_private(self.state, _shared_places(config, sources, sinks))
        self.feeds = {name: self._feed(station) for name, station in self.stations.items()}

    def _feed(self, station: Station) -> Feed:
        if station.source.gives_frames:
            return CameraFeed(station, self.launcher, self.new_pool())
        return FileFeed(station, self.new_pool(self.config.workers or default_size()))

    def new_pool(self, size: int = 1) -> Pool:
        return Pool(self.launcher, self._limits, size)

    def spawn(self, name: str, work: Callable[[], None]) -> threading.Thread:
        """Start a thread. If it raises, the daemon stops and `run` raises, for a clean restart."""

        def guarded() -> None:
            try:
                work()
            except BaseException as error:
                if not self.stop.is_set():
                    if not isinstance(error, EdgeIdError):
                        log.exception("The thread %r failed.", name)
                    self._failure = error
                    self.stop.set()

        # A daemon thread, so that one stuck on a dead mount cannot keep the process alive.
        thread = threading.Thread(target=guarded, name=name, daemon=True)
        thread.start()
        return thread

    def run(self, *, until_stopped: bool = False) -> None:
        """Work until `stop` is set or every source has ended, then let the sinks catch up."""
        self._start_services()
        ending = threading.Event()
        sinks = [
            self.spawn(f"{delivery.name} sink", partial(delivery.run, ending))
            for delivery in self.deliveries
        ]
        feeds = [self.spawn(name, feed.run) for name, feed in self.feeds.items()]
        housekeeping = Housekeeping(
            self.journal, [*self.stations.values()], self.deliveries, self.config.retention
        )
        self.spawn("housekeeping", partial(housekeeping.run, self.stop))
        notify("READY=1")
        if self.stations and not self.once:
            log.info("Watching %s. Records are kept in %s.", ", ".join(self.stations), self.state)
        while until_stopped and not self.stop.wait(1.0):  # signals are handled between waits
            pass
        self._join(feeds)
        notify("STOPPING=1")
        ending.set()
        self.journal.wake()
        self._join([*sinks, self.spawn("last housekeeping", housekeeping.do)])
        self.stop.set()
        if self._failure:
            raise EdgeIdError(describe(self._failure)) from self._failure

    def _start_services(self) -> None:
        if self.config.metrics:
            from edgeid.daemon.metrics import MetricsServer

            server = MetricsServer(self.config.metrics, self.journal, self.status)
            self.spawn("metrics", partial(server.serve_forever, 1.0))
            self._closing.callback(server.close)
        try:
            answerer = self._closing.enter_context(closing(StatusSocket(self.state, self.status)))
            self.spawn("status", answerer.serve)
        except OSError as error:  # FAT holds no sockets, which is no reason to refuse work
            log.warning("`edgeid status` will not see this daemon: %s", describe(error))
        for slot in self.slots.values():
            self.spawn("model", partial(follow_model, slot, self.stop))
        if seconds := watchdog_seconds():
            self.spawn("watchdog", partial(feed_watchdog, self.journal, seconds, self.stop))

    def _join(self, threads: Iterable[threading.Thread]) -> None:
        grace = GRACE_SECONDS
        for thread in threads:
            while thread.is_alive() and grace > 0:
                started, stopping = time.monotonic(), self.stop.is_set()
                thread.join(1.0)
                grace -= time.monotonic() - started if stopping else 0

    def status(self) -> Status:
        """Say how every part is doing. This touches no source and no sink, so it cannot block."""
        last_seq = self.journal.newest
        return Status(
            pid=os.getpid(),
            started=self._started,
            last_seq=last_seq,
            journal_fault=self.journal_health.fault,
            sources=[
                SourceStatus(
                    name=name,
                    type=station.config.type,
                    model=station.slot.model.name if station.slot.model else None,
                    activity=self.feeds[name].activity(),
                    fault=station.health.fault,
                    warnings=station.warnings(),
                )
                for name, station in self.stations.items()
            ],
            sinks=[
                SinkStatus(delivery.name, max(last_seq - delivery.cursor, 0), delivery.fault)
                for delivery in self.deliveries
            ],
        )

    def close(self) -> None:
        self.stop.set()
        self._closing.close()


def _shared_places(
    config: Config, sources: Sequence[LocatedSource], sinks: Mapping[str, Sink]
) -> list[Path]:
    """Return the folders and files that other users may have to reach."""
    places = [folder for sink in sinks.values() for folder in sink.outputs]
    for source in sources:
        samples = source.samples
        named = [source.is_folder and source.at, samples and samples.results]
        places += [config.path(str(place)) for place in named if place]
    return places
