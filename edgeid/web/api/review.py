"""One record as it now stands: its picture, its correction, its withdrawal and its report."""

from functools import partial
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import replace
from starlette.responses import HTMLResponse, Response

from edgeid.errors import PictureError
from edgeid.journal.read import Filter
from edgeid.journal.votes import Votes
from edgeid.model.model import Model
from edgeid.names import find_genera, plain, species_named, tidy
from edgeid.plugin.sink import Entry
from edgeid.record import Declaration, Record
from edgeid.reports.identification import Finding, identification_page
from edgeid.teaching.library import checked_name
from edgeid.web import RefusedError, bad_request, not_found, replies
from edgeid.web.access.roles import Role
from edgeid.web.endpoint import Call, Endpoint, Name, Parameters, as_number
from edgeid.web.pictures import (
    LARGE,
    SMALL,
    examine_again,
    only_pictured,
    pictures_behind,
    place_of,
)
from edgeid.web.site import Site

UNDONE = "The correction was undone."  # the note, for those who read only the CSV

REPORT_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'self'"
)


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
    if (seq := as_number(call.request.path_params["seq"])) is None:
        raise not_found("A record is found by its seq, which is a number.")
    return entry_with(site, seq)


def described(site: Site, entry: Entry) -> object:
    pictured = entry.record.status != "error" and bool(entry.place or entry.record.fused_from)
    sample, withdrawn = Votes(site.journal).standing(entry.seq)
    return {
        "record": entry.record,
        "percents": entry.record.percents(),
        "correction": entry.correction,
        "declaration": _declaration_now(site, entry),
        "has_picture": pictured,
        "votes_in": sample,
        "withdrawn": withdrawn,
    }


def record(site: Site, call: Call) -> object:
    return described(site, entry_of(site, call))


def picture(site: Site, call: Call) -> Response:
    pixels = SMALL if call.query(Size).size == "small" else LARGE
    return replies.picture(site.pictures.of_record(entry_of(site, call), pixels))


def known_species(site: Site) -> list[str]:
    names = [*site.library.species(), *(name for model in site.models() for name in model.species)]
    return sorted({plain(name): name for name in names}.values(), key=plain)


def correct(site: Site, call: Call) -> object:
    entry, review = entry_of(site, call), call.json(Review)
    species = review.species and tidy(review.species)
    if species is not None:
        if not species:
            raise bad_request("The species is blank; give null for one that you cannot name.")
        known = {plain(name): name for name in known_species(site)}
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
    return described(site, entry)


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
        if last and (was_withdrawn or record.id in (last.fused_from or ())):
            pictures = {record.id, *(last.fused_from or ())}
            votes = Votes(site.journal).of(record.sample)
            votes = [vote for vote in votes if vote.record.id in pictures or vote.withdrawn]
            site.store_verdict(last, votes)


def _declaration_now(site: Site, entry: Entry) -> Declaration | None:
    """Return how the declaration stands. A person's species counts instead of the model's."""
    record, correction = entry.record, entry.correction
    if not (record.declared and correction):
        return record.declaration
    if not (species := correction.species):
        return "cannot_tell"
    if species == record.species:
        return record.declaration
    names = sorted({species, *(name for model in site.models() for name in model.species)})
    covered = species_named(record.declared, names, find_genera(names))
    if not covered:
        return "cannot_tell"
    return "consistent" if species in covered else "inconsistent"


def _report_on(site: Site, entry: Entry) -> str:
    """Return the page for a picture's record, or for a verdict and its pictures."""
    record, notices = _as_it_stands(site, entry), []
    model = site.model_named(record.model)
    if record.fused_from is None:
        return identification_page(model, [_finding(site, model, entry, record)])
    parts, findings = pictures_behind(site.journal, record), []
    for part in parts:
        own = _as_it_stands(site, part)
        if plain(own.declared or "") != plain(record.declared or ""):  # it was changed since
            own = replace(own, declared=None, declaration=None)
        findings.append(_finding(site, model, part, own))
    if gone := len(record.fused_from) - len(parts):
        notices.append(f"The journal no longer lists {gone} of this verdict's pictures here.")
    latest = site.journal.verdict_on(record.source or "", record.sample or "")
    if latest and latest.seq != entry.seq:
        notices.append(f"This sample has a later verdict, in record {latest.seq}.")
    return identification_page(model, findings, record, entry.correction, notices)


def _as_it_stands(site: Site, entry: Entry) -> Record:
    return replace(entry.record, declaration=_declaration_now(site, entry))


def _finding(site: Site, model: Model | None, entry: Entry, record: Record) -> Finding:
    try:
        if model:
            work = partial(examine_again, entry)
            found = site.pools[site.slot.path].run_with_retry(work, model)
        else:
            found = site.pictures.pool.call(partial(only_pictured, entry), place_of(entry))
    except (RefusedError, PictureError):
        found = Finding(record)
    return found._replace(record=record, correction=entry.correction)


def report(site: Site, call: Call) -> Response:
    page = _report_on(site, entry_of(site, call))
    return HTMLResponse(page, headers={"content-security-policy": REPORT_POLICY})


ENDPOINTS = (
    Endpoint("GET", "/api/records/{seq}", Role.OPERATOR, record),
    Endpoint("GET", "/api/records/{seq}/picture", Role.OPERATOR, picture),
    Endpoint("POST", "/api/records/{seq}/correction", Role.OPERATOR, correct),
    Endpoint("DELETE", "/api/records/{seq}/correction", Role.OPERATOR, undo_correction),
    Endpoint("POST", "/api/records/{seq}/withdrawal", Role.OPERATOR, withdraw),
    Endpoint("GET", "/api/records/{seq}/report", Role.OPERATOR, report),
)
