"""Gives a sample one fused record, once no more of its pictures have come for a while."""

import threading
import time
from collections.abc import Iterable
from functools import partial

from msgspec.structs import replace

from edgeid.daemon.config import SamplesConfig
from edgeid.daemon.files.jobs import Done, Job
from edgeid.daemon.files.labels import Labeller
from edgeid.daemon.history import Filter
from edgeid.daemon.journal import Result, insert
from edgeid.daemon.station import Station
from edgeid.model.model import Model
from edgeid.record import Record


class Samples:
    """A sample is opened in its pictures' transaction and closed in its fused record's."""

    def __init__(self, station: Station) -> None:
        self._station = station
        self._config = station.config.samples or SamplesConfig()
        self.labeller = Labeller(self._config, station.daemon_config)
        self._lock = threading.Lock()
        query = "SELECT sample FROM open_samples WHERE source = ?"
        rows = station.journal.database.read(query, (station.name,))
        self._last_picture: dict[str, float] = {row[0]: time.monotonic() for row in rows}

    def labelled(self, jobs: list[Job]) -> list[Job]:
        if not self._station.config.samples:
            return jobs
        self.labeller.refresh(self._station.table_condition)
        return [job._replace(**self.labeller.label(job.name)._asdict()) for job in jobs]

    def note(self, committed: Iterable[Done]) -> None:
        samples = {it.sample for done in committed for it in done.records if it.sample}
        with self._lock:
            self._last_picture |= dict.fromkeys(samples, time.monotonic())

    def fuse_quiet(self, unfinished: Iterable[str]) -> None:
        """Fuse the quiet samples, except any with one of these files still to come."""
        limit = time.monotonic() - self._config.quiet_seconds
        with self._lock:
            quiet = {sample for sample, last in self._last_picture.items() if last <= limit}
        if quiet:
            self._fuse(quiet - {self.labeller.label(name).sample for name in unfinished})

    def fuse_all(self) -> None:
        self._fuse(set(self._last_picture))

    def _fuse(self, samples: set[str]) -> None:
        if samples and (model := self._station.slot.model):
            with self._lock:
                for sample in samples:
                    del self._last_picture[sample]
            self._station.persist(partial(self._close, sorted(samples), model))

    def _close(self, samples: list[str], model: Model) -> None:
        source = self._station.name
        with self._station.journal.growing() as connection:
            results = []
            for sample in samples:
                query = "DELETE FROM open_samples WHERE source = ? AND sample = ?"
                was_open = connection.execute(query, (source, sample)).rowcount
                if was_open and (records := self._pictures(sample)):
                    declared = next((it.declared for it in reversed(records) if it.declared), None)
                    fused = model.fuse(records, declared=declared)
                    results.append(
                        Result(replace(fused, source=source, sample=sample), of_sample=True)
                    )
            insert(connection, results)

    def _pictures(self, sample: str) -> list[Record]:
        """Return a sample's records, without those of files that have since been replaced."""
        by_path: dict[str | None, list[Record]] = {}
        for entry in self._station.journal.every(Filter(source=self._station.name, sample=sample)):
            record = entry.record
            if record.fused_from is None:
                same = [it for it in by_path.get(record.path, []) if it.sha256 == record.sha256]
                others = [it for it in same if (it.page, it.box) != (record.page, record.box)]
                by_path[record.path] = [*others, record]
        # A picture that was renamed or copied has one vote.
        kept = (it for records in by_path.values() for it in records)
        return list({(it.sha256 or it.id, it.page, it.box): it for it in kept}.values())
