"""Finds a file's sample id and declared species, from a path pattern or a CSV."""

import re
import threading
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from edgeid.daemon.config import Config, SamplesConfig
from edgeid.errors import ConfigError, describe
from edgeid.files.rows import TableError, read_table
from edgeid.names import plain
from edgeid.plugin.source import stamp
from edgeid.record import path_text

_LONE = "\0"  # before the key of a file in no sample, since a sample may have the same name


class Label(NamedTuple):
    sample: str | None = None
    declared: str | None = None


class _Table(NamedTuple):
    rows: dict[str, Label]  # by the key of their sample or file
    samples: dict[str, Label]  # by the key of their sample, or lone file
    stamp: str


class Labeller:
    """With a pattern that gives the sample, the table's rows are samples. Otherwise, files."""

    def __init__(self, samples: SamplesConfig, config: Config, *, patient: bool = False) -> None:
        """A bad or missing table raises, or if `patient` is a `fault` until it is mended."""
        self._pattern = _compiled(samples.pattern) if samples.pattern else None
        self._by_sample = bool(self._pattern and "sample" in self._pattern.groupindex)
        self._path = config.path(samples.table) if samples.table else None
        self._lock = threading.Lock()
        self._table = _Table({}, {}, "")
        self._tried = ""
        self.fault: str | None = None
        self.refresh()
        if self.fault and not patient:
            raise TableError(self.fault)

    @property
    def version(self) -> str:
        """Differs whenever the labels may."""
        return f"{self._table.stamp} {self._pattern.pattern if self._pattern else ''}"

    def refresh(self) -> None:
        """Read the table again if it has changed. A bad one leaves the old rows in use."""
        if not self._path:
            return
        with self._lock:
            try:
                if (now := stamp(self._path.stat())) != self._tried:
                    self._tried = now
                    self._table, self.fault = self._read(self._path, now), None
            except OSError as error:
                self._tried = ""
                self._fail(f"{self._path} cannot be read: {error.strerror}.")
            except TableError as error:
                if isinstance(error.__cause__, OSError):  # a spreadsheet's lock may pass
                    self._tried = ""
                self._fail(describe(error))

    def _fail(self, fault: str) -> None:
        self.fault = f"{fault} Its earlier rows stay in use." if self._table.rows else fault

    def label(self, name: str) -> Label:
        name = unicodedata.normalize("NFC", path_text(name))
        match = self._pattern and self._pattern.search(name)
        found = match.groupdict() if match else {}
        sample, declared = found.get("sample") or None, found.get("declared") or None
        rows = self._table.rows
        for key in self._keys((sample or "") if self._by_sample else name) if rows else ():
            if row := rows.get(key):
                return Label(sample or row.sample, row.declared or declared)
        return Label(sample, declared)

    def lacks_folder(self, name: str) -> bool:
        """Say whether a file's row leaves out its folder, and so may be about a namesake."""
        keys = self._keys(unicodedata.normalize("NFC", name))
        key = next((it for it in keys if it in self._table.rows), "/")
        return not self._by_sample and "/" in name and "/" not in key

    def lists(self, sample: str) -> bool:
        return _key(sample) in self._table.samples

    def listed_besides(self, samples: Iterable[str]) -> list[Label]:
        """Return what the table declares for other samples, or lone files, than these."""
        met = {key for sample in samples for key in self._keys(sample)}
        listed = self._table.samples.items()
        return [it for key, it in listed if it.declared and key.removeprefix(_LONE) not in met]

    def _keys(self, text: str) -> Iterator[str]:
        """Yield what a row may call this sample or file, the most exact first."""
        whole = _key(text)
        if self._by_sample:  # a shipment's row covers the boards in its folder
            names = [whole.rsplit("/", cuts)[0] for cuts in range(whole.count("/") + 1)]
        else:
            last = whole.rpartition("/")[2]
            names = [whole, whole.rpartition(".")[0], last, last.rpartition(".")[0]]
        for name in names:
            yield name
            if name.isdecimal():  # a spreadsheet saves 0042 as 42
                yield name.lstrip("0") or "0"

    def _read(self, path: Path, now: str) -> _Table:
        column = "sample" if self._by_sample else "file"
        table = read_table(path, [column], [*{"sample", "declared", "species"} - {column}])
        samples: dict[str, Label] = {}
        sample_of: dict[str, tuple[str, bool]] = {}  # its key, and whether a cell names it
        for row in table:
            sample, key = _spaced(row["sample"]), _key(row[column])
            if not (sample or key):
                continue
            own = _key(sample) if sample else _LONE + key
            label = Label(sample or row[column], _spaced(row["declared"] or row["species"]))
            known = samples.setdefault(own, label)
            if not known.declared:  # people often write the species on one row only
                samples[own] = known._replace(declared=label.declared)
            elif known is not label and label.declared and differ(known.declared, label.declared):
                raise TableError(
                    f"{path}, line {row.line} contradicts an earlier row, which declares "
                    f"{known.sample!r} as {known.declared!r}; keep one, or put both in one cell."
                )
            if key and sample_of.setdefault(key, (own, bool(sample)))[0] != own:
                raise TableError(
                    f"{path}, line {row.line} contradicts an earlier row, which puts "
                    f"{row[column]!r} in another sample; keep one."
                )
        rows = {
            key: samples[own] if named else Label(None, samples[own].declared)
            for key, (own, named) in sample_of.items()
        }
        if rows and not any(it.declared if self._by_sample else any(it) for it in rows.values()):
            wanted = "declared" if self._by_sample else "sample or declared"
            raise TableError(f"{path} needs a filled column called {wanted}.")
        return _Table(rows, samples, now)


def differ(one: str | None, other: str | None) -> bool:
    """Say whether two declarations differ by more than their letter case and spacing."""
    return one != other and plain(one or "") != plain(other or "")


def _spaced(text: str) -> str | None:
    """A pasted no-break space must not split one sample in two."""
    return " ".join(text.split()) or None


def _key(text: str) -> str:
    return " ".join(text.split()).replace("\\", "/").removeprefix("./").rstrip("/").casefold()


def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        compiled = re.compile(unicodedata.normalize("NFC", pattern))
    except re.error as error:
        raise ConfigError(f"The sample pattern is not a regular expression: {error}.") from error
    if not compiled.groupindex or set(compiled.groupindex) - {"sample", "declared"}:
        raise ConfigError(
            "The sample pattern's named groups must be (?P<sample>...), (?P<declared>...) or both."
        )
    return compiled
