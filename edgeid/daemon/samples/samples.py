"""Gives a sample one fused record once it is quiet, and another when its declaration changes."""

import logging
import threading
import time
from collections.abc import Iterable
from functools import partial

from edgeid.daemon.config import SamplesConfig
from edgeid.daemon.folders.reader import Done, Job
from edgeid.daemon.samples.labels import Labeller
from edgeid.daemon.samples.relabel import Relabeller
from edgeid.daemon.samples.sheet import ResultsFile
from edgeid.daemon.samples.verdicts import close_samples
from edgeid.daemon.sources import Station
from edgeid.errors import EdgeIdError, describe

TICK_SECONDS = 1.0
BUSY_SHARE = 0.1  # of the time, at most, goes to keeping up with the table and the results

log = logging.getLogger(__name__)


class Samples:
    """A sample is opened in its pictures' transaction and closed in its fused record's."""

    def __init__(self, station: Station) -> None:
        self._station, config = station, station.config.samples or SamplesConfig()
        self._config = config
        self._labeller = Labeller(config, station.daemon_config, patient=not station.once)
        self._relabeller = Relabeller(station.journal, station.name, self._labeller)
        self._results: ResultsFile | None = None
        if config.results:
            path = station.daemon_config.path(config.results)
            self._results = ResultsFile(path, config.separator, station.journal, station.name)
        self._lock = threading.Lock()
        self._judging = threading.Lock()  # so that no verdict slips past a change of the table
        self._upkeep: threading.Thread | None = None
        self._warned = False
        self._due: dict[str, float] = {}
        self._await(station.journal.open_samples(station.name), config.quiet_seconds)

    def labelled(self, jobs: list[Job]) -> list[Job]:
        if not self._station.config.samples:
            return jobs
        self._labeller.refresh()
        jobs = [job._replace(**self._labeller.label(job.name)._asdict()) for job in jobs]
        missed = next((job for job in jobs if not (job.sample or job.declared)), None)
        if missed and not self._warned:
            self._warned = True
            log.warning(
                "%r is in no sample and has no declaration, as neither `pattern` nor `table` "
                "covers it. Further such files are not reported.",
                missed.name,
            )
        return jobs

    def note(self, committed: Iterable[Done]) -> None:
        samples = {it.sample for done in committed for it in done.records if it.sample}
        self._await(samples, self._config.quiet_seconds)

    def fuse_quiet(self, unfinished: Iterable[str]) -> None:
        """Fuse the quiet samples, except any with one of these files still to come."""
        station, now = self._station, time.monotonic()
        if station.config.samples and not self._upkeep:
            # In a thread of its own, since the table may be on a mount that blocks.
            self._upkeep = station.spawn(f"{station.name} samples", self._keep_up)
        with self._lock:
            quiet = {sample for sample, due in self._due.items() if due <= now}
        if quiet:
            self._fuse(quiet - {self._labeller.label(name).sample for name in unfinished})

    def fuse_all(self) -> None:
        if self._station.config.samples:
            self._labeller.refresh()
            self._relabel()
        self._fuse(set(self._due))
        if fault := self._write_results() or self._labeller.fault:
            self._station.health.fail(fault)

    def _await(self, samples: Iterable[str], seconds: float) -> None:
        due = time.monotonic() + seconds
        with self._lock:
            self._due |= {it: max(due, self._due.get(it, 0)) for it in samples}

    def _fuse(self, samples: set[str]) -> None:
        station = self._station
        if samples and (model := station.slot.model):
            with self._lock:
                for sample in samples:
                    del self._due[sample]
            close = partial(close_samples, station.journal, station.name, sorted(samples))
            with self._judging:
                station.persist(partial(close, model, self._labeller))

    def _keep_up(self) -> None:
        station, seen, pause = self._station, "", TICK_SECONDS
        while not station.stop.wait(pause):
            started = time.thread_time()
            self._labeller.refresh()
            before, seen = seen, self._labeller.version
            if before == seen:  # or else it may be half saved
                self._relabel()
            if fault := self._write_results() or self._labeller.fault:
                station.table_health.fail(fault)
            else:
                station.table_health.recover()
            pause = max(TICK_SECONDS, (time.thread_time() - started) / BUSY_SHARE)

    def _relabel(self) -> None:
        def step() -> None:
            self._await(self._relabeller.step(), min(self._config.quiet_seconds, TICK_SECONDS))

        with self._judging:  # for all steps, as a sample's pictures may be far apart
            while self._relabeller.behind and not self._station.stop.is_set():
                self._station.persist(step)

    def _write_results(self) -> str | None:
        try:
            if self._results:
                self._results.update(self._labeller)
        except (EdgeIdError, OSError) as error:
            return describe(error)
        return None
