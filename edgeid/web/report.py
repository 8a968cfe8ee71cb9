"""A record's report as things now stand: with people's corrections, and whatever has since gone."""

from functools import partial

from msgspec.structs import replace

from edgeid.model.model import Model
from edgeid.names import find_genera, plain, species_named
from edgeid.plugin.sink import Entry
from edgeid.record import Declaration, Record
from edgeid.reports.identification import Finding, finding, identification_page
from edgeid.web.errors import RefusedError
from edgeid.web.pictures import file_of, pictures_behind
from edgeid.web.site import Site
from edgeid.workers.messages import Examined


def declaration_now(site: Site, entry: Entry) -> Declaration | None:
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


def report_on(site: Site, entry: Entry) -> str:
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
    return replace(entry.record, declaration=declaration_now(site, entry))


def _finding(site: Site, model: Model | None, entry: Entry, record: Record) -> Finding:
    """Examine the picture again for its working, which is shown only if it tells the same story."""
    try:
        data = file_of(entry)
    except RefusedError:
        return Finding(record, correction=entry.correction)
    seen = Examined(record)
    if model:
        (again,) = site.pools[site.slot.path].examine(model, data)
        if (again.record.candidates, again.record.page) == (record.candidates, record.page):
            seen = again._replace(record=record)
    found = site.pictures.pool.call(partial(finding, seen, data), data)
    return found._replace(correction=entry.correction)
