"""Turns the filters that a person typed into the names that the journal holds."""

from dataclasses import replace
from typing import Any

from edgeid.journal.read import Filter, read_moment
from edgeid.names import find_genera, name_alone, plain, species_named
from edgeid.record import Declaration, Status
from edgeid.web.endpoint import Name, Parameters, Seq
from edgeid.web.errors import bad_request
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
