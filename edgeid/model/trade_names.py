"""What a declared name means to a model, by the CSV of common names, trade names and groups."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from edgeid.files.rows import HEADINGS, TableError, read_table
from edgeid.model.model import Model
from edgeid.model.verdict import with_declaration
from edgeid.names import KnownNames, plain, species_named, without_sp
from edgeid.record import Record

_HEADINGS = {
    **HEADINGS,
    "common name": ("commonnames", "common", "vernacularname", "name"),
    "trade names": ("tradename", "trade", "commercialname", "commercialnames", "synonyms"),
    "group": ("groups", "tradegroup", "speciesgroup"),
}
_BETWEEN_NAMES = re.compile(r"[,;/|]")


class TradeNames:
    """Translates a declared name, such as "Teak", into the model's species.

    A name stands for every species whose row has it. A species that the model does not know
    stands for its group, if the model knows that.
    """

    def __init__(self, path: Path | None = None) -> None:
        self._species: dict[str, set[str]] = defaultdict(set)  # by any name in their rows
        self._groups: dict[str, set[str]] = defaultdict(set)  # by species
        self._meanings: dict[tuple[str, str], str] = {}
        columns = ["common name", "trade names", "group"]
        for row in read_table(path, ["species"], columns, headings=_HEADINGS) if path else ():
            if not (species := row["species"]):
                raise TableError(f"{path}, line {row.line} names no species; fill it in.")
            for name in (species, *(name for column in columns for name in _names(row[column]))):
                self._species[plain(name)].add(species)
            self._groups[plain(species)].update(_names(row["group"]))
        # The rows' species count as binomials, so that one is found before its author.
        self._listed = KnownNames(self._species, dict.fromkeys(self._groups, ""))

    @property
    def has_names(self) -> bool:
        """Whether any row gives a name besides its species."""
        return bool(self._species.keys() - self._groups.keys())

    def meaning(self, declared: str, model: Model) -> str:
        """Return a declaration as a list of the model's species, or as it is if no row helps."""
        if not self._species:
            return declared
        if (key := (declared, model.sha256)) not in self._meanings:
            direct = found = _known(declared, model)
            for name in self._listed.covered_by(declared):
                for species in self._species[name]:
                    found = found | (_known(species, model) or self._of_groups(species, model))
            self._meanings[key] = declared if found == direct else "; ".join(sorted(found))
        return self._meanings[key]

    def judged(self, record: Record, model: Model) -> Record:
        """Return a picture's record with its declaration judged by what that name means."""
        declared = record.declared
        if not declared or (meant := self.meaning(declared, model)) == declared:
            return record
        if record.species:  # its only message can be that the model does not know the name
            record = replace(record, message=None)
        return replace(with_declaration(record, meant, model.manifest), declared=declared)

    def fuse(self, records: Sequence[Record], declared: str | None, model: Model) -> Record:
        """Return the verdict on a sample, with its declaration judged by what that name means."""
        verdict = model.fuse(records, declared=declared and self.meaning(declared, model))
        return replace(verdict, declared=declared)

    def _of_groups(self, species: str, model: Model) -> set[str]:
        groups = set(map(without_sp, self._groups[plain(species)]))
        return {name for name in model.species if without_sp(name) in groups}


NO_NAMES = TradeNames()


def _names(cell: str) -> list[str]:
    return [name for name in (cell, *_BETWEEN_NAMES.split(cell)) if plain(name)]


def _known(name: str, model: Model) -> set[str]:
    return species_named(name, model.species, model.manifest.genera)
