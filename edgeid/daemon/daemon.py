"""Puts the parts together, runs them, and ends them in order."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from edgeid.daemon.camera.feed import CameraFeed
from edgeid.daemon.commands import Answer, Cancel, Command, Reidentify, Resend
from edgeid.daemon.config import Config, LocatedSource, named_sources
from edgeid.daemon.folders.feed import FileFeed
from edgeid.daemon.housekeeping import Housekeeping, feed_watchdog, follow_model
from edgeid.daemon.models import ModelSlot
from edgeid.daemon.reruns import Rerunner
from edgeid.daemon.sinks import Outlet, build_sinks, deliveries
from edgeid.daemon.sources import (
    Feed,
    SourceContext,
    build_source,
    follow_renames,
    identity_of,
    model_path,
)
from edgeid.daemon.status import (
    DaemonStatus,
    Health,
    SinkStatus,
    SourceStatus,
    StatusSocket,
    notify,
    set_aside_warning,
    watchdog_seconds,
)
from edgeid.daemon.successors import configured_setups, from_home
from edgeid.errors import ConfigError, EdgeIdError, StateError, describe, suggest
from edgeid.journal.files import FileTables
from edgeid.journal.reruns import Reruns
from edgeid.journal.state import lock_state, make_private
from edgeid.journal.write import Journal
from edgeid.model.trade_names import TradeNames
from edgeid.plugin.registry import Registry
from edgeid.plugin.sink import Sink
from edgeid.record import timestamp
from edgeid.workers.pool import Pool, WorkerLimits, default_megapixels, default_size
from edgeid.workers.start import economise, open_launcher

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
        config_file: Path | None = None,
        once: bool = False,
        teachable: bool = False,
        outputs: Sequence[Path] = (),
        extra_sinks: Mapping[str, Sink] | None = None,
    ) -> None:
        """If `teachable`, model files need not exist yet. No source reads below `outputs`."""
        economise()
        self.config, self.once, self._config_file = config, once, config_file
        self.state = config.path(config.state)
        self.registry = Registry()
        self.stop = threading.Event()
        self.journal_health = Health("Journal")
        self.workers = config.workers or default_size()
        self.trade_names = TradeNames(config.path(config.names) if config.names else None)
        self.config_warning: Callable[[], str | None] = lambda: None
        self.was_stopped = False  # before its sources had ended
        self.is_reloading = False  # set before `stop`, if this process will start again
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
        self._limits = WorkerLimits(
            config.deadline_seconds, config.megapixels or default_megapixels()
        )
        self.journal = Journal(self.state)
        stack.callback(self.journal.database.close)
        outlets = build_sinks(config, self.registry, self.journal.id)
        outlets |= {name: Outlet(sink) for name, sink in extra_sinks.items()}
        sinks = {name: outlet.sink for name, outlet in outlets.items()}
        outputs = [*outputs, *(folder for sink in sinks.values() for folder in sink.outputs)]
        self.contexts: dict[str, SourceContext] = {}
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
            self.contexts[source.name] = SourceContext(
                config=source,
                files=FileTables(self.journal.database, identity),
                files_are_moved=any(sink.moves for sink in sinks.values()),
                daemon_config=config,
                source=built,
                source_keywords=keywords,
                slot=self.slots[model_path(source, config)],
                trade_names=self.trade_names,
                journal=self.journal,
                journal_health=self.journal_health,
                stop=self.stop,
                once=self.once,
                spawn=self.spawn,
            )
        self.deliveries = deliveries(outlets, self.journal, self.contexts)
        follow_renames(self.journal, config, sources)
        if self.journal.database.was_migrated:
            make_private(self.state, _shared_places(config, sources, sinks))
        self.feeds = {name: self._feed(context) for name, context in self.contexts.items()}
        self.rerunner = Rerunner(self)

    def _feed(self, context: SourceContext) -> Feed:
        if context.source.gives_frames:
            return CameraFeed(context, self.launcher, self.new_pool())
        return FileFeed(context, self.new_pool(self.workers))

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

    def run(self, *, until_stopped: bool = False, ready: Callable[[], None] | None = None) -> None:
        """Work until `stop` is set or every source has ended, then let the sinks catch up.

        `ready` is called once nothing can go wrong with the start.
        """
        self._start_services(ready)
        with suppress(StateError):  # a full disk is reported by whoever has records to write
            Reruns(self.journal).note_setups(configured_setups(self.config, self.contexts))
            file = self._config_file
            self.journal.note_config(from_home(self.config, file.absolute()) if file else None)
        finish_sinks = self._start_sinks()
        reruns = self.spawn("reruns", self.rerunner.run if self.once else self.rerunner.serve)
        feeds = [self.spawn(name, feed.run) for name, feed in self.feeds.items()]
        housekeeping = Housekeeping(
            self.journal, [*self.contexts.values()], self.deliveries, self.config.retention
        )
        self.spawn("housekeeping", partial(housekeeping.run, self.stop))
        notify("READY=1")
        if self.contexts and not self.once:
            log.info("Watching %s. Records are kept in %s.", ", ".join(self.contexts), self.state)
        while until_stopped and not self.stop.wait(1.0):  # signals are handled between waits
            pass
        self._join([*feeds, reruns] if self.once else feeds)
        self.was_stopped = self.stop.is_set()
        notify("RELOADING=1" if self.is_reloading else "STOPPING=1")
        finish_sinks(self.spawn("last housekeeping", housekeeping.do))

    def catch_up(self) -> None:
        """Instead of `run`: watch no source, but finish the reruns, and let the sinks catch up."""
        self.deliveries = [delivery for delivery in self.deliveries if not delivery.sink.live]
        finish_sinks = self._start_sinks()
        self._join([self.spawn("reruns", self.rerunner.run)])
        for feed in self.feeds.values():
            if isinstance(feed, FileFeed) and not self.stop.is_set():
                feed.samples.fuse_all()
        finish_sinks()

    def _start_sinks(self) -> Callable[..., None]:
        """Return what ends the daemon, once the sinks and any further threads have finished."""
        ending = threading.Event()
        sinks = [
            self.spawn(f"{delivery.name} sink", partial(delivery.run, ending))
            for delivery in self.deliveries
        ]

        def finish(*others: threading.Thread) -> None:
            ending.set()
            for delivery in self.deliveries:
                delivery.wake()
            self._join([*sinks, *others])
            self.stop.set()
            if self._failure:
                raise EdgeIdError(describe(self._failure)) from self._failure

        return finish

    def do(self, command: Command) -> int:
        """Carry out a command, or set it going. Any thread may call this."""
        match command:
            case Reidentify(wanted):
                return self.rerunner.ask(wanted)
            case Cancel(number):
                self.rerunner.cancel(number)
                return number
            case Resend(sink):
                names = [delivery.name for delivery in self.deliveries if not delivery.sink.live]
                if sink and sink not in names:
                    raise ConfigError(f"There is no sink {sink!r}. {suggest(sink, names)}")
                return sum(one.resend() for one in self.deliveries if sink in (None, one.name))

    def _answer(self, question: bytes) -> bytes:
        if not question:
            return msgspec.json.encode(self.status())
        try:
            answer = Answer(self.do(msgspec.json.decode(question, type=Command)))
        except (EdgeIdError, msgspec.DecodeError) as error:
            answer = Answer(refusal=describe(error))
        return msgspec.json.encode(answer)

    def _start_services(self, ready: Callable[[], None] | None) -> None:
        if self.config.metrics:
            from edgeid.daemon.metrics import MetricsServer

            server = MetricsServer(self.config.metrics, self.journal, self.status)
            self.spawn("metrics", partial(server.serve_forever, 1.0))
            self._closing.callback(server.close)
        if ready:  # before anyone can ask for the status
            ready()
        try:
            answerer = self._closing.enter_context(closing(StatusSocket(self.state, self._answer)))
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

    def status(self) -> DaemonStatus:
        """Say how every part is doing. This touches no source and no sink, which may block."""
        last_seq, rerun = self.journal.newest, self.rerunner.under_way
        return DaemonStatus(
            pid=os.getpid(),
            started=self._started,
            last_seq=last_seq,
            journal_fault=self.journal_health.fault,
            sources=[
                SourceStatus(
                    name=name,
                    type=context.config.type,
                    model=context.slot.model.name if context.slot.model else None,
                    activity=self.feeds[name].activity(),
                    fault=context.health.fault,
                    warnings=context.warnings(),
                )
                for name, context in self.contexts.items()
            ],
            sinks=[
                SinkStatus(
                    name=delivery.name,
                    behind=max(last_seq - delivery.cursor, 0),
                    fault=delivery.fault,
                    set_aside=aside.entries if (aside := delivery.set_aside) else 0,
                    warning=set_aside_warning(*aside) if aside else None,
                )
                for delivery in self.deliveries
            ],
            config_warning=self.config_warning(),
            identified_again=rerun.counts.renewed if rerun else None,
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
