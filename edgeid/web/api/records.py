"""The history: pages of records, their pictures, corrections, totals, CSV and a stream."""

from collections.abc import AsyncIterator, Iterator
from itertools import islice
from typing import Annotated, Any, Literal

from msgspec import Meta
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response, StreamingResponse

from edgeid.files.rows import Separator, csv_header, csv_rows
from edgeid.journal.read import Filter, read_moment
from edgeid.journal.summary import summarise
from edgeid.names import plain
from edgeid.plugin.sink import COLUMNS, Entry
from edgeid.record import Declaration, Status
from edgeid.teaching.library import checked_name
from edgeid.web import replies
from edgeid.web.access.roles import Role
from edgeid.web.endpoint import Call, Endpoint, Name, Parameters, Seq
from edgeid.web.errors import bad_request, not_found
from edgeid.web.pictures import LARGE, SMALL
from edgeid.web.setup import UPLOADS
from edgeid.web.site import Site


class Wanted(Parameters, frozen=True):
    source: str | None = None
    status: Status | None = None
    species: str | None = None
    sample: str | None = None
    declaration: Declaration | None = None
    path: str | None = None
    since: str | None = None
    until: str | None = None
    reviewed: bool | None = None

    def filter(self) -> Filter:
        given: dict[str, Any] = {name: getattr(self, name) for name in Wanted.__struct_fields__}
        given.update(since=_moment(self.since), until=_moment(self.until))
        return Filter(**given)


class Page(Wanted, frozen=True):
    before: Seq | None = None
    after: Seq | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 50


class Export(Wanted, frozen=True):
    separator: Separator = ","


class After(Parameters, frozen=True):
    after: Seq | None = None


class Size(Parameters, frozen=True):
    size: Literal["small", "large"] = "large"


class Word(Parameters, frozen=True):
    species: Name | None
    note: Annotated[str, Meta(max_length=2000)] | None = None


def _moment(text: str | None) -> str | None:
    try:
        return read_moment(text) if text else None
    except ValueError as error:
        raise bad_request(str(error)) from error


def entry_with(site: Site, seq: int) -> Entry:
    if entry := site.journal.get(seq):
        return entry
    raise not_found(f"There is no record {seq}.")


def entry_of(site: Site, call: Call) -> Entry:
    seq: str = call.request.path_params["seq"]
    if not (seq.isdecimal() and len(seq) < 19):
        raise not_found("A record is found by its seq, which is a number.")
    return entry_with(site, int(seq))


def _shown(entry: Entry) -> object:
    pictured = entry.record.status != "error" and bool(entry.place or entry.record.fused_from)
    return {"record": entry.record, "correction": entry.correction, "has_picture": pictured}


def records(site: Site, call: Call) -> object:
    page = call.query(Page)
    found = site.journal.page(
        page.filter(), before=page.before, after=page.after, limit=page.limit + 1
    )
    return {"entries": [_shown(it) for it in found[: page.limit]], "more": len(found) > page.limit}


def record(site: Site, call: Call) -> object:
    return _shown(entry_of(site, call))


def picture(site: Site, call: Call) -> Response:
    pixels = SMALL if call.query(Size).size == "small" else LARGE
    return replies.picture(site.pictures.of_record(entry_of(site, call), pixels))


def _known_species(site: Site) -> list[str]:
    names = [*site.library.species(), *(name for it in site.models() for name in it.species)]
    return sorted({plain(name): name for name in names}.values(), key=plain)


def correct(site: Site, call: Call) -> object:
    entry, word = entry_of(site, call), call.json(Word)
    species = word.species and " ".join(word.species.split())
    if species is not None:
        if not species:
            raise bad_request("The species is blank; give null for one that you cannot name.")
        known = {plain(it): it for it in _known_species(site)}
        # A new name may be taught later, so it must be able to name a folder.
        species = known.get(plain(species)) or checked_name(species, "species")
    return site.journal.correct(entry.seq, species, word.note)


def summary(site: Site, call: Call) -> object:
    return summarise(site.journal, call.query(Wanted).filter())


def export(site: Site, call: Call) -> Response:
    wanted = call.query(Export)
    entries = site.journal.every(wanted.filter())

    def lines() -> Iterator[bytes]:
        yield csv_header(COLUMNS, wanted.separator)
        while some := list(islice(entries, 1000)):
            yield csv_rows(map(Entry.to_row, some), wanted.separator)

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
                    replies.event("correction" if it.correction else "record", it.news, it.seq)
                    for it in entries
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
    Endpoint("GET", "/api/summary", Role.OPERATOR, summary),
    Endpoint("GET", "/api/stream", Role.OPERATOR, stream),
)
