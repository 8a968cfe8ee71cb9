"""What visitors read: the kiosk's text, and each species' common name and note."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import msgspec

from edgeid.errors import ConfigError, suggest
from edgeid.files.rows import TableError, read_table
from edgeid.files.toml import read_toml
from edgeid.model.trade_names import TradeNames
from edgeid.names import name_alone, plain

DEFAULT_TEXT = Path(__file__).parent / "static" / "text.toml"
_NAME_COLUMNS = ("common name", "common", "vernacular name", "name")
_NOTE_COLUMNS = ("note", "notes", "description", "about")


class About(msgspec.Struct, frozen=True):
    """What the operator wrote about a species."""

    common_name: str = ""
    note: str = ""


def read_text(translation: Path | None) -> dict[str, str]:
    """Return the kiosk's text. What a translation leaves out stays in English."""
    text = read_toml(DEFAULT_TEXT, dict[str, str], ConfigError)
    if translation is None:
        return text
    for key, line in read_toml(translation, dict[str, object], ConfigError).items():
        if key not in text:
            raise ConfigError(f"{translation}: unknown key {key!r}. {suggest(key, text)}")
        if not isinstance(line, str):
            raise ConfigError(f"{translation}: the value of {key} must be text in quotes.")
        if unknown := _blanks(line) - _blanks(text[key]):
            known = ", ".join(sorted(_blanks(text[key]))) or "nothing"
            raise ConfigError(f"{translation}: {key} can fill in {known}, but not {min(unknown)}.")
        text[key] = line
    if not re.fullmatch(r"(?i)[a-z]{2,3}(-[a-z]{4})?(-[a-z]{2}|-[0-9]{3})?", text["language"]):
        raise ConfigError(f'{translation}: language must be a code such as "de" or "pt-BR".')
    if text["direction"].lower() not in ("ltr", "rtl"):
        raise ConfigError(f'{translation}: direction must be "ltr" or "rtl".')
    return text


def _blanks(line: str) -> set[str]:
    return set(re.findall(r"\{\w*\}", line))


class Names:
    """The CSV of common names and notes, whose rows match a species however it is typed."""

    def __init__(self, path: Path | None) -> None:
        self._rows: dict[str, About] = {}
        self._spellings: dict[str, list[str]] = defaultdict(list)  # by `name_alone`
        if path is None:
            return
        columns = [*_NAME_COLUMNS, *_NOTE_COLUMNS]
        for row in read_table(path, ["species"], columns, prose=_NOTE_COLUMNS):
            name, note = (
                next((row[column] for column in alike if row[column]), "")
                for alike in (_NAME_COLUMNS, _NOTE_COLUMNS)
            )
            if not row["species"]:
                raise TableError(f"{path}, line {row.line} names no species; fill it in.")
            about = About(name, note)
            if self._rows.setdefault(plain(row["species"]), about) != about:
                raise TableError(
                    f"{path}, line {row.line} describes {row['species']!r} again; keep one row."
                )
            self._spellings[name_alone(row["species"])].append(row["species"])
        if self._rows and set(self._rows.values()) == {About()} and not TradeNames(path).has_names:
            raise TableError(f"{path} has nothing under 'common name' or 'note'; check its header.")

    def about(self, species: str) -> About:
        row = self._row_of(species)
        return self._rows[row] if row else About()

    def unused(self, species: Iterable[str]) -> list[str]:
        """Return the rows that describe none of these species, as they were typed."""
        used = set(map(self._row_of, species))
        used |= {row for row, about in self._rows.items() if about == About()}  # for trade names
        typed = chain.from_iterable(self._spellings.values())
        return [name for name in typed if plain(name) not in used]

    def _row_of(self, species: str) -> str | None:
        """Prefer the same spelling. Another serves only if it leaves no doubt which is meant."""
        if plain(species) in self._rows:
            return plain(species)
        alike = set(map(plain, self._spellings.get(name_alone(species), ())))
        return alike.pop() if len(alike) == 1 else None
