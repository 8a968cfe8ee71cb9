"""Makes a sample's verdict from its stored votes, and makes it again whenever they change."""

import logging
import os
import threading
import time
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import pairwise

from msgspec.structs import replace

from edgeid.daemon.config import SamplesConfig
from edgeid.daemon.folders.reader import Done, Job
from edgeid.daemon.samples.labels import Labeller, Relabeller
from edgeid.daemon.samples.sheet import ResultsFile
from edgeid.daemon.sources import SourceContext
from edgeid.errors import EdgeIdError, describe
from edgeid.files.mounts import unless_blocked
from edgeid.journal.votes import APART_DAYS, Vote, Votes
from edgeid.journal.write import Journal
from edgeid.model.model import Model
from edgeid.model.trade_names import NO_NAMES, TradeNames
from edgeid.model.verdict import picture_list
from edgeid.names import plain
from edgeid.record import Candidate, Record, new_record

TICK_SECONDS = 1.0
BUSY_SHARE = 0.1  # of the time, at most, goes to keeping up with the table and the results
SEVERITY = {None: 0, "consistent": 0, "cannot_tell": 1, "inconsistent": 2}
MIXED = (
    "Its pictures are declared as different species. If they show different boards, "
    "give each its own sample id."
)
REUSED = (
    "Its latest pictures came much later than the others, and alone give another answer. If they "
    "show other wood, give them their own sample id; if not, take more."
)
OTHER_MODEL = "The model has changed since these pictures; run `edgeid reidentify`."

log = logging.getLogger(__name__)


def verdict_from(
    sample: str, votes: Sequence[Vote], last: Record | None, model: Model, names: TradeNames
) -> Record:
    """Return a sample's verdict. It depends on the votes, the model and the names alone.

    `last` is the verdict before, which serves only to say why this one is milder.
    """
    present = _one_for_each_picture(_without_replaced(votes, sample))
    voting = [vote for vote in present if not vote.withdrawn]
    withdrawn = [vote.record for vote in present if vote.withdrawn]
    typed = [vote.declared for vote in voting or present if vote.declared]
    distinct = {plain(names.meaning(name, model)): name for name in typed}
    declared = "; ".join(sorted(distinct.values())) or None
    pictures = [_as_reviewed(vote, model) for vote in voting]
    if pictures:
        verdict = names.fuse(pictures, declared, model)
    else:
        verdict = new_record(
            model.name, "no_subject", reason="withdrawn", message="Pictures counted: none."
        )
        declaration = "cannot_tell" if declared else None
        verdict = replace(
            verdict, declared=declared, declaration=declaration, fused_from=(), counted=0
        )
    notes = [verdict.message]
    later = [_as_reviewed(vote, model) for vote in _came_much_later(voting)]
    alone = names.fuse(later, declared, model) if later else None
    unproven = verdict.declaration == "inconsistent" and not _could_tell(pictures, declared, model)
    if len(distinct) > 1 or unproven:
        verdict = replace(verdict, declaration="cannot_tell")
        notes.insert(0, MIXED if len(distinct) > 1 else OTHER_MODEL)
    elif alone and _conclusion(verdict) not in (None, _conclusion(alone)):
        verdict = replace(verdict, declaration="cannot_tell") if declared else _unsure(verdict)
        notes.insert(0, REUSED)
    if withdrawn:
        notes.append(f"Withdrawn: {picture_list(withdrawn)}.")
    if last and last.declaration and SEVERITY[verdict.declaration] < SEVERITY[last.declaration]:
        causes = "; ".join(_changes(last, verdict, votes, present)) or "it was judged again"
        notes.append(f"It was '{last.declaration.replace('_', ' ')}' until {causes}.")
    return replace(verdict, sample=sample, message=" ".join(filter(None, notes)))


def _came_much_later(votes: Sequence[Vote]) -> list[Vote]:
    """Return the votes since the last long pause, or none if there was no such pause."""
    days = sorted(vote.arrived_days for vote in votes)
    restarts = [later for earlier, later in pairwise(days) if later - earlier > APART_DAYS]
    return [vote for vote in votes if restarts and vote.arrived_days >= restarts[-1]]


def _conclusion(verdict: Record) -> str | None:
    """Return what a verdict is sure of, if anything."""
    if verdict.declaration:
        return None if verdict.declaration == "cannot_tell" else verdict.declaration
    return verdict.species or verdict.genus


def _unsure(verdict: Record) -> Record:
    return replace(verdict, status="unsure", reason="disagreement", species=None, genus=None)


def _without_replaced(votes: Sequence[Vote], sample: str) -> list[Vote]:
    """Drop the votes of files that were overwritten. A deleted file keeps its vote."""
    by_path: dict[str | None, list[Vote]] = {}
    for vote in votes:
        path, sha256 = vote.record.watched_path, vote.record.sha256
        earlier = by_path.setdefault(path, [])
        if path == sample:  # a file in no sample is judged on its latest content
            earlier[:] = [old for old in earlier if old.record.sha256 == sha256]
        elif path and vote.replaces is not None:
            earlier[:] = [old for old in earlier if (old.record.sha256 or "") != vote.replaces]
        earlier.append(vote)
    kept = [vote for same_path in by_path.values() for vote in same_path]
    return sorted(kept, key=lambda vote: vote.record.seq or 0)


def _one_for_each_picture(votes: Sequence[Vote]) -> list[Vote]:
    """A renamed or copied picture has its latest record, and keeps its age and its reviews."""
    latest: dict[object, Vote] = {}
    for vote in votes:
        record = vote.record
        key = (record.sha256 or record.id, record.page, record.box)
        old = latest.get(key, vote)
        withdrawn = vote.withdrawn or (None if old.withdrawn == "moved" else old.withdrawn)
        correction = vote.correction or old.correction
        latest[key] = vote._replace(
            correction=correction, withdrawn=withdrawn, arrived_days=old.arrived_days
        )
    return list(latest.values())


def _as_reviewed(vote: Vote, model: Model) -> Record:
    """A species that a person gave to a picture counts instead of the model's answer."""
    species = vote.correction and vote.correction.species
    if not species or species == vote.record.species:
        return vote.record
    return replace(
        vote.record,
        model=model.name,
        status="identified",
        species=species,
        reason=None,
        genus=None,
        candidates=(Candidate(species, 1.0),),
    )


def _could_tell(pictures: Sequence[Record], declared: str | None, model: Model) -> bool:
    """An earlier model may never have known the declared species, unless it ruled that out."""
    able = {model.name}
    for record in pictures:
        if record.declaration == "inconsistent" and plain(record.declared or "") == plain(
            declared or ""
        ):
            able.add(record.model)
    return all(record.model in able for record in pictures)


def _changes(
    last: Record, verdict: Record, votes: Sequence[Vote], present: Sequence[Vote]
) -> list[str]:
    """Return what has happened to a sample since its last verdict, as clauses."""
    before, now = set(last.fused_from or [last.id]), set(verdict.fused_from or ())
    again = [vote.record for vote in votes if vote.record.supersedes in before]
    before = before - {record.supersedes for record in again} | {record.id for record in again}
    contents = {vote.record.sha256 for vote in present}
    pictures = {
        "was withdrawn": [vote for vote in present if vote.withdrawn],
        "was replaced": [vote for vote in votes if vote.record.sha256 not in contents],
        "was reviewed": [
            vote for vote in present if vote.correction and vote.correction.seq > (last.seq or 0)
        ],
    }
    changes = []
    if plain(last.declared or "") != plain(verdict.declared or ""):
        changes.append(f"its declaration as {last.declared} was changed")
    for event, concerned in pictures.items():
        if records := [vote.record for vote in concerned if vote.record.id in before]:
            changes.append(f"{picture_list(records)} {event}")
    if left := before - {vote.record.id for vote in votes}:
        changes.append(f"{len(left)} of its pictures left the sample")
    if added := [vote.record for vote in present if vote.record.id in now - before]:
        changes.append(f"{picture_list(added)} was added")
    if again:
        changes.append(f"{picture_list(again)} was identified again")
    elif last.model != verdict.model:
        changes.append("the model changed")
    return changes


def store_verdict(
    journal: Journal,
    source: str,
    sample: str,
    votes: Sequence[Vote],
    model: Model,
    names: TradeNames = NO_NAMES,
) -> Record:
    """Return a sample's verdict from the journal. It is a new record unless the last one holds."""
    with journal.transaction():
        last = journal.verdict_on(source, sample)
        # Until a file in no sample gets a verdict, its own record is one.
        own = votes[-1].record if votes[-1].record.watched_path == sample else None
        verdict = verdict_from(sample, votes, last.record if last else own, model, names)
        if last and _outcome(last.record) == _outcome(verdict):
            return last.record
        verdict = journal.append(replace(verdict, source=source), of_sample=True)
        if last and last.correction and last.record.fused_from == verdict.fused_from:
            # What a person said of these pictures still holds.
            journal.add_correction(verdict, last.correction.species, last.correction.note)
        return verdict


def renew_verdict(journal: Journal, last: Record, model: Model, names: TradeNames) -> None:
    """Judge a sample again after its pictures were identified again.

    A verdict from Bench is on pictures that a person chose, and keeps to those.
    """
    source, sample = last.source or "", last.sample or ""
    votes = Votes(journal).of(sample, source)
    if any(vote.record.watched_path for vote in votes):
        close_samples(journal, source, [sample], model, names)
        return
    chosen = set(last.fused_from or ())
    votes = [
        vote._replace(declared=last.declared)
        for vote in Votes(journal).of(sample)
        if vote.withdrawn or chosen & {vote.record.id, vote.record.supersedes}
    ]
    if votes:
        store_verdict(journal, source, sample, votes, model, names)


def _outcome(verdict: Record) -> tuple[object, ...]:
    pictures = set(verdict.fused_from or ()), set(verdict.dissenting or ())
    return (*pictures, plain(verdict.declared or ""), verdict.declaration, verdict.species)


def close_samples(
    journal: Journal,
    source: str,
    samples: Iterable[str],
    model: Model,
    names: TradeNames = NO_NAMES,
) -> None:
    """Bring these samples' verdicts up to date, all in one transaction."""
    table = Votes(journal)
    with journal.transaction():
        for sample in sorted(samples):
            if votes := table.of(sample, source):
                store_verdict(journal, source, sample, votes, model, names)
            table.close(source, sample, is_empty=not votes)


class Samples:
    """Labels one source's files, and decides when each sample gets its verdict.

    A sample is open in the journal from any change of its votes until its next verdict, so a
    crash loses none. Here it waits until it has been quiet. The feed's threads call the public
    methods, and one more thread follows the table, people's reviews and the results sheet.
    """

    def __init__(self, context: SourceContext) -> None:
        self._context, config = context, context.config.samples or SamplesConfig()
        self._config = config
        self._labeller = Labeller(config, context.daemon_config, patient=not context.once)
        self._relabeller = Relabeller(context.journal, context.name, self._labeller)
        self._results: ResultsFile | None = None
        if config.results:
            path = context.daemon_config.path(config.results)
            self._results = ResultsFile(path, config.separator, context.journal, context.name)
        self._lock = threading.Lock()
        self._judging = threading.Lock()  # so that no verdict slips past a change of the table
        self._upkeep: threading.Thread | None = None
        self._warned = False
        self._due: dict[str, float] = {}
        self._await(context.journal.open_samples(context.name), config.quiet_seconds)

    def labelled(self, jobs: list[Job]) -> list[Job]:
        if not self._context.config.samples:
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
        samples = {record.sample for done in committed for record in done.records if record.sample}
        self._await(samples, self._config.quiet_seconds)

    def fuse_quiet(self, unfinished: Iterable[str]) -> None:
        """Fuse the quiet samples, except any with one of these files still to come."""
        context, now = self._context, time.monotonic()
        if context.config.samples and not self._upkeep:
            # In a thread of its own, since the table may be on a mount that blocks.
            self._upkeep = context.spawn(f"{context.name} samples", self._keep_up)
        with self._lock:
            quiet = {sample for sample, due in self._due.items() if due <= now}
        if quiet:
            self._relabel()  # a picture may have been labelled just before the table changed
            self._fuse(quiet - {self._labeller.label(name).sample for name in unfinished})

    def fuse_all(self) -> None:
        if self._context.config.samples:
            self._labeller.refresh()
        self._relabel()
        self._fuse(set(self._due))
        if fault := self._write_results() or self._labeller.fault:
            self._context.health.fail(fault)

    def _await(self, samples: Iterable[str], seconds: float) -> None:
        due = time.monotonic() + seconds
        with self._lock:
            self._due |= {sample: max(due, self._due.get(sample, 0)) for sample in samples}

    def _fuse(self, samples: set[str]) -> None:
        context = self._context
        if samples and (model := context.slot.model):
            with self._lock:
                for sample in samples:
                    del self._due[sample]
            with self._judging:
                journal, names = context.journal, context.trade_names
                if not context.files_are_moved:  # or else no file is in its place
                    context.persist(partial(self._withdraw_moved, samples))
                context.persist(
                    partial(close_samples, journal, context.name, samples, model, names)
                )

    def _withdraw_moved(self, samples: set[str]) -> None:
        """Take a file's vote from the sample that it was moved out of, and add that to these."""
        votes = Votes(self._context.journal)
        for sample in list(samples):
            for seq, left, place in votes.in_other_samples(sample, self._context.name):
                if unless_blocked(partial(os.path.lexists, place)) is False:
                    votes.withdraw(seq, "moved")
                    samples.add(left)

    def _keep_up(self) -> None:
        context, seen, pause = self._context, "", TICK_SECONDS
        while not context.stop.wait(pause):
            started = time.thread_time()
            self._labeller.refresh()
            before, seen = seen, self._labeller.version
            if before == seen:  # or else it may be half saved
                self._relabel()
            context.table_health.report(self._write_results() or self._labeller.fault)
            pause = max(TICK_SECONDS, (time.thread_time() - started) / BUSY_SHARE)

    def _relabel(self) -> None:
        """Apply the table, and await the samples that it or a person's review has opened."""
        context = self._context
        with self._judging:  # for all steps, as a sample's pictures may be far apart
            while context.config.samples and self._relabeller.behind and not context.stop.is_set():
                context.persist(self._relabeller.step)
            opened = set(context.journal.open_samples(context.name)) - set(self._due)
        self._await(opened, min(self._config.quiet_seconds, TICK_SECONDS))

    def _write_results(self) -> str | None:
        try:
            if self._results:
                self._results.update(self._labeller)
        except (EdgeIdError, OSError) as error:
            return describe(error)
        return None
