"""Finds a file's sample id and declared species, from a path pattern or a CSV."""

import re
import threading
import unicodedata
from pathlib import Path
from typing import NamedTuple

from edgeid.daemon.condition import Condition
from edgeid.daemon.config import Config, SamplesConfig
from edgeid.daemon.errors import ConfigError, describe
from edgeid.errors import EdgeIdError
from edgeid.plugin.source import stamp
from edgeid.plugin.table import TableError, read_table
from edgeid.record import path_text


class Label(NamedTuple):
    sample: str | None = None
    declared: str | None = None


class Labeller:
    """With a pattern that gives the sample, the table's rows are samples. Otherwise, files."""

    def __init__(self, samples: SamplesConfig, config: Config) -> None:
        self._pattern = _compiled(samples.pattern) if samples.pattern else None
        self._by_sample = bool(self._pattern and "sample" in self._pattern.groupindex)
        self._path = config.path(samples.table) if samples.table else None
        self._lock = threading.Lock()
        self._rows: dict[str, Label] = {}
        self._stamp = ""
        if self._path:
            self._read(self._path)

    def refresh(self, condition: Condition) -> None:
        """Read the table again if it has changed. A bad one leaves the old rows in use."""
        if self._path:
            try:
                with self._lock:
                    if self._read(self._path):
                        condition.recover()
            except EdgeIdError as error:
                condition.fail(f"{describe(error)} Its earlier rows stay in use.")

    def label(self, name: str) -> Label:
        name = unicodedata.normalize("NFC", path_text(name))
        match = self._pattern and self._pattern.search(name)
        found = match.groupdict() if match else {}
        sample, declared = found.get("sample") or None, found.get("declared") or None
        if self._by_sample:
            keys = [sample or ""]
        else:
            last = name.rpartition("/")[2]
            keys = [name, name.rpartition(".")[0], last, last.rpartition(".")[0]]
        row = next(filter(None, (self._rows.get(_key(it)) for it in keys)), Label())
        return Label(sample or row.sample, row.declared or declared)

    def _read(self, path: Path) -> bool:
        try:
            now = stamp(path.stat())
        except OSError as error:
            raise TableError(f"{path} cannot be read: {error.strerror}.") from error
        if now == self._stamp:
            return False
        self._stamp = now
        column = "sample" if self._by_sample else "file"
        rows: dict[str, Label] = {}
        declared: dict[str, str] = {}
        table = read_table(path, [column], [*{"sample", "declared", "species"} - {column}])
        for row in table:
            label = Label(_spaced(row["sample"]), _spaced(row["declared"] or row["species"]))
            clash = row[column] and rows.setdefault(_key(row[column]), label) != label
            if label.sample and label.declared:
                known = declared.setdefault(label.sample, label.declared)
                clash = clash or known.casefold() != label.declared.casefold()
            if clash:
                raise TableError(f"{path}, line {row.line} contradicts an earlier row; keep one.")
        if table and not declared and (self._by_sample or not any(map(any, rows.values()))):
            wanted = "declared" if self._by_sample else "sample or declared"
            raise TableError(f"{path} needs a filled column called {wanted}.")
        # People often write a sample's species on its first row only.
        self._rows = {
            key: Label(it.sample, it.declared or declared.get(it.sample or ""))
            for key, it in rows.items()
        }
        return True


def _spaced(text: str) -> str | None:
    """A pasted no-break space must not split one sample in two."""
    return " ".join(text.split()) or None


def _key(text: str) -> str:
    return (_spaced(text) or "").replace("\\", "/").removeprefix("./").casefold()


def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise ConfigError(f"The sample pattern is not a regular expression: {error}.") from error
    if not compiled.groupindex or set(compiled.groupindex) - {"sample", "declared"}:
        raise ConfigError(
            "The sample pattern's named groups must be (?P<sample>...), (?P<declared>...) or both."
        )
    return compiled
