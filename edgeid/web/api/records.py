"""The history: pages of records, their pictures, corrections, totals, CSV and a stream."""

from collections.abc import AsyncIterator, Iterator
from datetime import datetime
from itertools import islice
from typing import Annotated, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import Meta
from msgspec.structs import asdict
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response, StreamingResponse

from edgeid.daemon.samples.verdicts import store_verdict
from edgeid.files.rows import Separator, csv_header, csv_rows
from edgeid.journal.read import Filter
from edgeid.journal.summary import summarise
from edgeid.journal.votes import Votes
from edgeid.names import plain, tidy
from edgeid.plugin.sink import COLUMNS, Entry
from edgeid.record import UPLOADS
from edgeid.teaching.library import checked_name
from edgeid.web import replies
from edgeid.web.access.roles import Role
from edgeid.web.endpoint import Call, Endpoint, Name, Parameters, Seq
from edgeid.web.errors import RefusedError, bad_request, not_found
from edgeid.web.filters import Filtering
from edgeid.web.pictures import LARGE, SMALL
from edgeid.web.report import declaration_now
from edgeid.web.site import Site

UNDONE = "The correction was undone."  # the note, for those who read only the CSV


class Paging(Filtering, frozen=True):
    """Which page of the filtered records is wanted."""

    before: Seq | None = None
    after: Seq | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 50


class Export(Filtering, frozen=True):
    """Which records are wanted as CSV, with which separator, and in which further time zone."""

    separator: Separator = ","
    zone: Name | None = None


class After(Parameters, frozen=True):
    """Where a stream of entries starts."""

    after: Seq | None = None


class Size(Parameters, frozen=True):
    """How large a record's picture is wanted."""

    size: Literal["small", "large"] = "large"


class Withdrawal(Parameters, frozen=True):
    """Whether a picture is taken out of its sample's verdict, or put back."""

    withdrawn: bool = True


class Review(Parameters, frozen=True):
    """The species that a person gives to a record."""

    species: Name | None
    note: Annotated[str, Meta(max_length=2000)] | None = None


def entry_with(site: Site, seq: int) -> Entry:
    if entry := site.journal.get(seq):
        return entry
    raise not_found(f"There is no record {seq}.")


def entry_of(site: Site, call: Call) -> Entry:
    seq: str = call.request.path_params["seq"]
    if not (seq.isdecimal() and len(seq) < 19):
        raise not_found("A record is found by its seq, which is a number.")
    return entry_with(site, int(seq))


def _shown(site: Site, entry: Entry) -> object:
    pictured = entry.record.status != "error" and bool(entry.place or entry.record.fused_from)
    sample, withdrawn = Votes(site.journal).standing(entry.seq)
    return {
        "record": entry.record,
        "percents": entry.record.percents(),
        "correction": entry.correction,
        "declaration": declaration_now(site, entry),
        "has_picture": pictured,
        "votes_in": sample,
        "withdrawn": withdrawn,
    }


def records(site: Site, call: Call) -> object:
    page = call.query(Paging)
    as_of = site.journal.newest
    found = site.journal.page(
        page.matched(site), before=page.before, after=page.after, limit=page.limit + 1
    )
    return {
        "entries": [_shown(site, entry) for entry in found[: page.limit]],
        "more": len(found) > page.limit,
        "as_of": as_of,
    }


def record(site: Site, call: Call) -> object:
    return _shown(site, entry_of(site, call))


def picture(site: Site, call: Call) -> Response:
    pixels = SMALL if call.query(Size).size == "small" else LARGE
    return replies.picture(site.pictures.of_record(entry_of(site, call), pixels))


def _known_species(site: Site) -> list[str]:
    names = [*site.library.species(), *(name for model in site.models() for name in model.species)]
    return sorted({plain(name): name for name in names}.values(), key=plain)


def correct(site: Site, call: Call) -> object:
    entry, review = entry_of(site, call), call.json(Review)
    species = review.species and tidy(review.species)
    if species is not None:
        if not species:
            raise bad_request("The species is blank; give null for one that you cannot name.")
        known = {plain(name): name for name in _known_species(site)}
        # A new name may be taught later, so it must be able to name a folder.
        species = known.get(plain(species)) or checked_name(species, "species")
    with site.journal.transaction():
        last = entry_with(site, entry.seq).correction
        if last and (last.species, last.note) == (species, review.note):  # as by a double tap
            return last
        correction = site.journal.correct(entry.seq, species, review.note)
    _judge_again(site, entry)
    return correction


def undo_correction(site: Site, call: Call) -> None:
    with site.journal.transaction():
        if not (entry := entry_of(site, call)).correction:
            return
        site.journal.correct(entry.seq, None, UNDONE, undone=True)
    _judge_again(site, entry)


def withdraw(site: Site, call: Call) -> object:
    entry, wanted, votes = entry_of(site, call), call.json(Withdrawal), Votes(site.journal)
    sample, withdrawn = votes.standing(entry.seq)
    if not sample:
        raise bad_request("Only a picture that is in a sample can be withdrawn.")
    if withdrawn == "table" and not wanted.withdrawn:
        message = "A row of the sample table withdraws this picture; change that row."
        raise RefusedError(409, "withdrawn_by_table", message)
    votes.withdraw(entry.seq, "review" if wanted.withdrawn else None)
    _judge_again(site, entry, was_withdrawn=bool(withdrawn))
    return _shown(site, entry)


def _judge_again(site: Site, entry: Entry, *, was_withdrawn: bool = False) -> None:
    """Renew Bench's verdict after one of its pictures was reviewed. A folder renews its own."""
    record = entry.record
    if record.watched_path or not (record.sample and record.source):
        return
    with site.journal.transaction():
        verdicts = (
            found.record
            for found in site.journal.page(Filter(sample=record.sample), limit=1000)
            if found.record.fused_from is not None
        )
        last = next(verdicts, None)
        if last and last.source and (was_withdrawn or record.id in (last.fused_from or ())):
            pictures = {record.id, *(last.fused_from or ())}
            votes = [
                vote._replace(declared=last.declared)
                for vote in Votes(site.journal).of(record.sample)
                if vote.record.id in pictures or vote.withdrawn
            ]
            model = site.model_named(last.model) or site.model()
            store_verdict(
                site.journal, last.source, record.sample, votes, model, site.daemon.trade_names
            )


def summary(site: Site, call: Call) -> object:
    wanted = call.query(Filtering).matched(site)
    return asdict(summarise(site.journal, wanted)) | {
        "samples": site.journal.sample_results(wanted)
    }


def _zone(name: str) -> ZoneInfo | None:
    """Windows has no table of zones, and then this machine's own zone is the best guess."""
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None


def export(site: Site, call: Call) -> Response:
    wanted = call.query(Export)
    entries = site.journal.every(wanted.matched(site))
    zone = _zone(wanted.zone) if wanted.zone else None

    def with_local_time(entry: Entry) -> tuple[object, ...]:
        moment = datetime.fromisoformat(entry.record.time).astimezone(zone)
        return *entry.to_row(), moment.isoformat(" ")[:19], zone or moment.tzname()

    local = ("local_time", "time_zone") if wanted.zone else ()
    row = with_local_time if local else Entry.to_row

    def lines() -> Iterator[bytes]:
        yield csv_header((*COLUMNS, *local), wanted.separator)
        while some := list(islice(entries, 1000)):
            yield csv_rows(map(row, some), wanted.separator)

    headers = {"content-disposition": 'attachment; filename="edgeid-records.csv"'}
    return StreamingResponse(lines(), media_type="text/csv", headers=headers)


def stream(site: Site, call: Call) -> Response:
    resumed = call.request.headers.get("last-event-id", "")
    first = int(resumed) if resumed.isdecimal() and len(resumed) < 19 else call.query(After).after
    start = site.journal.newest if first is None else first

    async def events() -> AsyncIterator[bytes]:
        after = start
        while not site.closing and site.roles.of(call.request) == Role.OPERATOR:
            seen = site.changes.count
            if entries := await run_in_threadpool(site.journal.entries, after):
                after = entries[-1].seq
                yield b"".join(
                    replies.event(
                        "correction" if entry.correction else "record", entry.news, entry.seq
                    )
                    for entry in entries
                )
            else:
                yield b":\n\n"
                await site.changes.wait(seen, replies.HEARTBEAT_SECONDS)

    return replies.events(events())


def status(site: Site, _: Call) -> object:
    daemon = site.daemon.status()
    return {
        "daemon": daemon,
        "faults": daemon.faults(),
        "model": model.name if (model := site.slot.model) else None,
        "camera": site.source if site.source in site.cameras else None,
        "sources": [*site.daemon.stations, UPLOADS],
        "species": [
            {"name": name, "common_name": site.names.about(name).common_name}
            for name in _known_species(site)
        ],
    }


ENDPOINTS = (
    Endpoint("GET", "/api/status", Role.OPERATOR, status),
    Endpoint("GET", "/api/records", Role.OPERATOR, records),
    Endpoint("GET", "/api/records.csv", Role.OPERATOR, export),
    Endpoint("GET", "/api/records/{seq}", Role.OPERATOR, record),
    Endpoint("GET", "/api/records/{seq}/picture", Role.OPERATOR, picture),
    Endpoint("POST", "/api/records/{seq}/correction", Role.OPERATOR, correct),
    Endpoint("DELETE", "/api/records/{seq}/correction", Role.OPERATOR, undo_correction),
    Endpoint("POST", "/api/records/{seq}/withdrawal", Role.OPERATOR, withdraw),
    Endpoint("GET", "/api/summary", Role.OPERATOR, summary),
    Endpoint("GET", "/api/stream", Role.OPERATOR, stream),
)
