"""The history under a person's filters: pages of records, totals, CSV and a stream."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from datetime import datetime
from itertools import islice
from typing import Annotated, Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import Meta
from msgspec.structs import asdict
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response, StreamingResponse

from edgeid.files.rows import Separator, csv_header, csv_rows
from edgeid.journal.read import Filter, read_moment
from edgeid.journal.summary import summarise
from edgeid.names import find_genera, name_alone, plain, species_named
from edgeid.plugin.sink import COLUMNS, Entry
from edgeid.record import UPLOADS, Declaration, Status
from edgeid.web import bad_request, replies
from edgeid.web.access.roles import Role
from edgeid.web.api.review import described, known_species
from edgeid.web.endpoint import Call, Endpoint, Name, Parameters, Seq, as_number
from edgeid.web.site import Site


class Filtering(Parameters, frozen=True):
    """The filters that narrow the history."""

    source: str | None = None
    status: Status | None = None
    species: Name | None = None
    sample: str | None = None
    declaration: Declaration | None = None
    path: Name | None = None
    since: str | None = None
    until: str | None = None
    reviewed: bool | None = None
    as_of: Seq | None = None

    def filter(self) -> Filter:
        """Return the filter with its names exactly as they were typed."""
        given: dict[str, Any] = {name: getattr(self, name) for name in Filtering.__struct_fields__}
        given.update(since=_moment(self.since), until=_moment(self.until))
        return Filter(**given)

    def matched(self, site: Site) -> Filter:
        """Return the filter with the species and the sample that were meant."""
        species, among = None, _species_like(site, self.species) if self.species else None
        if (
            among
            and len(among) == 1
            and not site.journal.last(Filter(reviewed=True, among=among), 1)
        ):
            species, among = among[0], None  # which has an index and totals of its own
        return replace(
            self.filter(),
            species=species,
            among=among,
            sample=self.sample and _sample_like(site, self.sample),
            path=self.path and self.path.strip(),
        )


def _species_like(site: Site, typed: str) -> tuple[str, ...]:
    """Return the recorded species that a name, a genus or a common name stands for."""
    names, wanted = sorted(site.journal.names("species")), name_alone(typed)
    found = species_named(typed, names, find_genera(names))
    for name in names:
        if wanted in (plain(name).partition(" ")[0], plain(site.names.about(name).common_name)):
            found.add(name)
    return tuple(found)


def _sample_like(site: Site, typed: str) -> str:
    if site.journal.last(Filter(sample=typed), 1):
        return typed
    alike = (name for name in site.journal.names("sample") if plain(name) == plain(typed))
    return min(alike, default=typed)


def _moment(text: str | None) -> str | None:
    try:
        return read_moment(text) if text else None
    except ValueError as error:
        raise bad_request(str(error)) from error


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


def records(site: Site, call: Call) -> object:
    page = call.query(Paging)
    as_of = site.journal.newest
    found = site.journal.page(
        page.matched(site), before=page.before, after=page.after, limit=page.limit + 1
    )
    return {
        "entries": [described(site, entry) for entry in found[: page.limit]],
        "more": len(found) > page.limit,
        "as_of": as_of,
    }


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
    resumed = as_number(call.request.headers.get("last-event-id", ""))
    first = call.query(After).after if resumed is None else resumed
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
        "sources": [*site.daemon.contexts, UPLOADS],
        "species": [
            {"name": name, "common_name": site.names.about(name).common_name}
            for name in known_species(site)
        ],
    }


ENDPOINTS = (
    Endpoint("GET", "/api/status", Role.OPERATOR, status),
    Endpoint("GET", "/api/records", Role.OPERATOR, records),
    Endpoint("GET", "/api/records.csv", Role.OPERATOR, export),
    Endpoint("GET", "/api/summary", Role.OPERATOR, summary),
    Endpoint("GET", "/api/stream", Role.OPERATOR, stream),
)
