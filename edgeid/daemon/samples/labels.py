"""Finds a file's sample and declared species in its path or a table, and follows that table."""

import logging
import re
import threading
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from edgeid.daemon.config import Config, SamplesConfig
from edgeid.errors import ConfigError, describe
from edgeid.files.rows import Row, TableError, read_table
from edgeid.journal.votes import Labelled, Votes
from edgeid.journal.write import Journal
from edgeid.names import plain, tidy
from edgeid.plugin.source import stamp
from edgeid.record import path_text

_LONE = "\0"  # before the key of a file in no sample, since a sample may have the same name
RELABEL_CHUNK = 5_000  # entries at a step; the cursor is also saved at least this often
LONGEST_DETAIL = 200  # characters, after which a sample's further rows add nothing to a cell
# What a `withdrawn` cell may hold. A spreadsheet saves a ticked box in its own language.
YES = ("yes", "y", "x", "1", "true", "withdrawn", "ja", "wahr", "oui", "vrai", "sí", "si", "sim")
NO = ("no", "n", "-", "0", "false", "nein", "falsch", "non", "faux", "falso", "não")

log = logging.getLogger(__name__)


class Label(NamedTuple):
    """What a file's path and the table say about it."""

    sample: str | None = None
    declared: str | None = None


class _SampleTable(NamedTuple):
    """The table as it was last read."""

    rows: dict[str, Label]  # by the key of their sample or file
    samples: dict[str, Label]  # by the key of their sample, or lone file
    withdrawn: dict[tuple[str, str], bool]  # by the keys of the row's sample and file
    details: dict[str, dict[str, str]]  # the cells of further columns, by the keys of `samples`
    headings: list[str]  # of those columns
    stamp: str


class Labeller:
    """Labels one source's files. Threads may share it.

    If the pattern gives the sample, the table's rows are samples. Otherwise they are files.
    """

    def __init__(self, samples: SamplesConfig, config: Config, *, patient: bool = False) -> None:
        """A bad or missing table raises, or if `patient` is a `fault` until it is mended."""
        self._pattern = _compiled(samples.pattern) if samples.pattern else None
        self._by_sample = bool(self._pattern and "sample" in self._pattern.groupindex)
        self._path = config.path(samples.table) if samples.table else None
        self._lock = threading.Lock()
        self._table = _SampleTable({}, {}, {}, {}, [], "")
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
        row = self._row(name, sample) or Label()
        return Label(sample or row.sample, row.declared or declared)

    def _row(self, name: str, sample: str | None) -> Label | None:
        rows = self._table.rows
        for key in self._keys((sample or "") if self._by_sample else name) if rows else ():
            if row := rows.get(key):
                return row
        return None

    def withdraws(self, name: str, sample: str) -> bool | None:
        """Say whether a row withdraws this file. None means that the table does not cover it.

        A row gives the file's whole path, or else its sample too, since cameras repeat names.
        """
        if withdrawn := self._table.withdrawn:
            path, own = _key(name), _key(sample)
            parts = path.split("/")
            spellings = [("", path), (own, path), (own, parts[-1])]
            for cut in range(1, len(parts)):  # a shipment's row, for a file in one of its boards
                folder = "/".join(parts[:cut])
                spellings += [(folder, path), (folder, "/".join(parts[cut:]))]
            for folder, file in spellings:
                for spelt in (file, file.rpartition(".")[0]):
                    if (key := (_unpadded(folder), _unpadded(spelt))) in withdrawn:
                        return withdrawn[key]
        return False if self._row(name, sample) or self.listed(sample) else None

    def lacks_folder(self, name: str) -> bool:
        """Say whether a file's row leaves out its folder, and so may be about a namesake."""
        key = next((key for key in self._keys(name) if key in self._table.rows), "/")
        return not self._by_sample and "/" in name and "/" not in key

    def listed(self, sample: str) -> Label | None:
        """Return what the table says of this sample, if it lists it."""
        return self._table.samples.get(_key(sample))

    @property
    def headings(self) -> list[str]:
        """Those of the table's further columns, such as the supplier."""
        return self._table.headings

    def details(self, sample: str) -> dict[str, str]:
        """Return the cells of those columns for a sample, or for a file that is in none."""
        details = self._table.details
        for key in self._keys(sample) if details else ():
            own = key if self._by_sample else _key(sample)
            if found := details.get(own) or details.get(_LONE + key):
                return found
        return {}

    def listed_besides(self, samples: Iterable[str]) -> Iterator[Label]:
        """Yield what the table declares for other samples, or lone files, than these."""
        met = {key for sample in samples for key in self._keys(sample)}
        listed = self._table.samples.items()
        return (row for key, row in listed if row.declared and key.removeprefix(_LONE) not in met)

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
            yield _unpadded(name)

    def _read(self, path: Path, now: str) -> _SampleTable:
        column = "sample" if self._by_sample else "file"
        optional = {"sample", "file", "declared", "species", "withdrawn"} - {column}
        samples: dict[str, Label] = {}
        sample_of: dict[str, tuple[str, bool]] = {}  # its key, and whether a cell names it
        withdrawals = []
        details: dict[str, dict[str, str]] = {}
        table = read_table(path, [column], sorted(optional), with_others=True)
        for row in table:
            sample, key = tidy(row["sample"]) or None, _key(row[column])
            declared = tidy(row["declared"] or row["species"]) or None
            if row["withdrawn"]:
                withdrawals.append((_key(row["sample"]), _key(row["file"]), _says_yes(row, path)))
            if not (sample or key) or not (declared or (sample and not self._by_sample)):
                continue  # a row that gives no label must not hide one that does
            own = _key(sample) if sample else _LONE + key
            label = Label(sample or row[column], declared)
            known = samples.setdefault(own, label)
            if row.others:
                _merge(details.setdefault(own, {}), row.others)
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
        if any(row[column] for row in table) and not (rows or withdrawals):
            wanted = "declared" if self._by_sample else "sample or declared"
            raise TableError(f"{path} needs a filled column called {wanted}.")
        withdrawn = {}
        for own, file, yes in withdrawals:  # another row may give the file's sample
            sample_key = own or _key(rows.get(file, Label()).sample or "")
            withdrawn[_unpadded(sample_key), _unpadded(file)] = yes
        headings = list(dict.fromkeys(name for cells in details.values() for name in cells))
        return _SampleTable(rows, samples, withdrawn, details, headings, now)


class Relabeller:
    """Applies a table that came after its pictures, or was corrected, to their votes.

    It follows the journal with a cursor, which starts again whenever the labels change. No record
    changes. A row that has left the table changes nothing.
    """

    def __init__(self, journal: Journal, source: str, labeller: Labeller) -> None:
        self._journal, self._source, self._labeller = journal, source, labeller
        self._votes = Votes(journal)
        self._version, self._seq = self._saved = self._votes.relabelled(source)
        self._warned = False

    @property
    def behind(self) -> bool:
        return self._version != self._labeller.version or self._seq < self._journal.newest

    def step(self) -> None:
        """Relabel the next pictures."""
        version = self._labeller.version
        after = self._seq if version == self._version else 0
        until = min(after + RELABEL_CHUNK, self._journal.newest)
        changed: list[Labelled] = []
        opened: set[str | None] = set()
        for old in self._votes.labelled(self._source, after, until):
            if (new := self._withdrawn(self._relabelled(old, opened))) != old:
                changed.append(new)
                opened.add(new.sample)
        if changed or version != self._saved[0] or until - self._saved[1] >= RELABEL_CHUNK:
            self._votes.relabel(self._source, changed, version, until)
            self._saved = (version, until)
        self._version, self._seq = version, until

    def _relabelled(self, picture: Labelled, opened: set[str | None]) -> Labelled:
        label, path = self._labeller.label(picture.path), picture.path
        if picture.sample in (None, path) and not label.sample:
            return self._lone(picture, label.declared, opened)
        listed = self._labeller.listed(picture.sample or "")
        # A table that has dropped the old sample is about later pictures with the same names.
        if label.sample and label.sample != picture.sample:
            is_free = listed or picture.sample in (None, path)
            if is_free or self._votes.reuses_name(self._source, picture):
                return picture._replace(sample=label.sample, declared=label.declared)
            return picture
        declared = label.declared if label.sample else listed and listed.declared
        if declared and differ(declared, picture.declared):
            return picture._replace(declared=declared)
        return picture

    def _lone(self, picture: Labelled, declared: str | None, opened: set[str | None]) -> Labelled:
        """A file in no sample becomes one, named after it, once its own record will not do."""
        path = picture.path
        if not declared:
            return picture
        if differ(declared, picture.declared):
            needs_verdict = self._may_redeclare(picture)
        else:  # a verdict on the file's earlier content must not hide this picture's record
            needs_verdict = not picture.sample and (
                picture.is_part
                or path in opened
                or self._votes.has_verdict_after(self._source, path, picture.seq)
            )
        return picture._replace(sample=path, declared=declared) if needs_verdict else picture

    def _withdrawn(self, picture: Labelled) -> Labelled:
        if not picture.sample or picture.withdrawn in ("review", "moved"):
            return picture
        withdraws = self._labeller.withdraws(picture.path, picture.sample)
        if withdraws is None:
            return picture
        return picture._replace(withdrawn="table" if withdraws else None)

    def _may_redeclare(self, picture: Labelled) -> bool:
        """Cameras repeat their names, so the next batch's table would look like a correction."""
        if not (picture.declared and self._labeller.lacks_folder(picture.path)):
            return True
        if not self._warned:
            self._warned = True
            log.warning(
                "%r keeps its declaration, as its row may be about another folder's picture; "
                "to correct it, write its whole path. Further such files are not reported.",
                picture.path,
            )
        return False


def differ(one: str | None, other: str | None) -> bool:
    """Say whether two declarations differ by more than their letter case and spacing."""
    return one != other and plain(one or "") != plain(other or "")


def _merge(cells: dict[str, str], more: dict[str, str]) -> None:
    """Add a further row's cells to a sample's. Where they differ, the first few are all shown."""
    for heading, cell in more.items():
        earlier = cells.setdefault(heading, cell)
        if cell not in (earlier, *earlier.split("; ")) and len(earlier) < LONGEST_DETAIL:
            cells[heading] = f"{earlier}; {cell}"


def _says_yes(row: Row, path: Path) -> bool:
    """Read a row's `withdrawn` cell."""
    answer = row["withdrawn"].casefold()
    if answer not in NO and not (answer in YES and row["file"]):
        raise TableError(
            f"{path}, line {row.line}: to withdraw a picture, give it a row with its name under "
            "`file`, and yes under `withdrawn`."
        )
    return answer in YES


def _unpadded(key: str) -> str:
    """A spreadsheet saves 0042 as 42."""
    return (key.lstrip("0") or "0") if key.isdecimal() else key


def _key(text: str) -> str:
    return tidy(text).replace("\\", "/").removeprefix("./").rstrip("/").casefold()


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
