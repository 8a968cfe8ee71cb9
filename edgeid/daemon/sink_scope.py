"""The keys that every `[[sink]]` table may have, which say what that sink is given."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, get_args

import msgspec
from msgspec.structs import asdict, replace

from edgeid.errors import ConfigError, did_you_mean, suggest
from edgeid.names import plain
from edgeid.plugin.sink import Entry
from edgeid.record import Declaration, Status

_CHOICES = {"status": get_args(Status), "declaration": get_args(Declaration)}


class Only(msgspec.Struct, frozen=True):
    """A sink's `only` table. Each key has one value or a list, and all the keys must hold."""

    status: str | list[str] | None = None
    species: str | list[str] | None = None
    source: str | list[str] | None = None
    declaration: str | list[str] | None = None


class Keys(msgspec.Struct, frozen=True):
    """The keys themselves."""

    only: Only = Only()
    start: Literal["first", "now"] = "first"


KEYS = Keys.__struct_fields__


class Scope:
    """Which entries a sink gets."""

    def __init__(self, **keys: Any) -> None:
        try:
            given = msgspec.convert(keys, Keys)
        except msgspec.ValidationError as error:
            raise ConfigError(
                'Write them like start = "now" and only = { status = ["unsure", "error"] }: '
                f"{error}."
            ) from error
        self.starts_now = given.start == "now"
        for key in keys.get("only", {}).keys() - Only.__struct_fields__:
            raise ConfigError(f"`only` has no key {key!r}. {suggest(key, Only.__struct_fields__)}")
        self._typed = {
            field: [value] if isinstance(value, str) else value
            for field, value in asdict(given.only).items()
            if value is not None
        }
        self._wanted = {field: set(map(plain, names)) for field, names in self._typed.items()}
        for field in (field for field, names in self._typed.items() if not names):
            raise ConfigError(f"`only` has an empty {field}, so nothing would pass; remove it.")
        for field, choices in _CHOICES.items():
            for name in self._unknown(field, choices):
                raise ConfigError(f"There is no {field} {name!r}. {suggest(name, choices)}")

    def doubts(self, field: str, known: Iterable[str]) -> Iterator[str]:
        """Yield a sentence for each source or species that may be mistyped, or be yet to come."""
        known = list(known)
        for name in self._unknown(field, known):
            yield f"No {field} is called {name!r} so far. {did_you_mean(name, known)}".rstrip()

    def select(self, entries: list[Entry]) -> list[Entry]:
        """Return those that the sink gets. The last of a file's has no `more`."""
        if not self._wanted:
            return entries
        chosen: list[Entry] = []
        for entry in entries:
            if self._admits(entry):
                chosen.append(entry)
            elif chosen and chosen[-1].more and not entry.more:
                chosen[-1] = replace(chosen[-1], more=False)
        return chosen

    def _admits(self, entry: Entry) -> bool:
        """A correction passes if its record did, or would have with the corrected species."""
        records = [entry.record]
        if entry.correction and (species := entry.correction.species):
            records.append(replace(entry.record, status="identified", species=species))
        return any(
            all(plain(getattr(record, key) or "") in names for key, names in self._wanted.items())
            for record in records
        )

    def _unknown(self, field: str, known: Sequence[str]) -> list[str]:
        spellings = set(map(plain, known))
        return [name for name in self._typed.get(field, ()) if plain(name) not in spellings]
