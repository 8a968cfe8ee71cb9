import csv
import io
import json
import threading
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from edgeid.daemon.sinks import Outlet, deliveries
from edgeid.files.rows import csv_header, csv_rows
from edgeid.journal.write import Journal
from edgeid.plugin.sink import COLUMNS, Correction, Entry
from edgeid.record import Candidate, new_record
from edgeid.sinks.daily import Csv, Jsonl


def entry(seq, day="2020-01-01", path="a.jpg"):
    record = new_record("m", "unsure", path=path, candidates=(Candidate("Chêne", 0.5),), seq=seq)
    return Entry(seq, replace(record, time=f"{day}T10:00:00.000Z"))


@pytest.mark.parametrize("kind", [Jsonl, Csv])
@given(st.floats(0, 1))
def test_a_file_cut_anywhere_is_mended_by_the_retry(tmp_path_factory, kind, share):
    state = tmp_path_factory.mktemp("state")
    entries = [entry(1), entry(2, path="long\n" * 2000), entry(3)]
    kind(state, "j").write(entries)
    (path,) = state.glob("log/*")
    whole = path.read_bytes()
    path.write_bytes(whole[: round(share**4 * len(whole))])
    kind(state, "j").write(entries)
    assert path.read_bytes() == whole


@pytest.mark.parametrize("kind", [Jsonl, Csv])
@pytest.mark.parametrize("zeros", [0, 40])
def test_a_power_cut_at_every_byte_loses_and_repeats_nothing(tmp_path, monkeypatch, kind, zeros):
    monkeypatch.setattr("os.fsync", lambda _: None)
    entries = [entry(9), entry(10, path='é,"木"\n.jpg')]
    kind(tmp_path, "j").write(entries)
    (path,) = tmp_path.glob("log/*")
    whole = path.read_bytes()
    for size in range(len(whole)):
        path.write_bytes(whole[:size] + bytes(zeros))
        sink, batch = kind(tmp_path, "j"), 1 + size % 2
        for start in range(0, len(entries), batch):
            sink.write(entries[start : start + batch])
        assert path.read_bytes() == whole, size


@pytest.mark.parametrize("kind", [Jsonl, Csv])
def test_a_renamed_sink_reads_a_file_about_once_and_fills_its_gaps(tmp_path, monkeypatch, kind):
    monkeypatch.setattr("os.fsync", lambda _: None)
    entries = [entry(seq) for seq in range(1, 2001)]
    kind(tmp_path, "j").write(entries[:3] + entries[4:])
    sink, read = kind(tmp_path, "j"), []
    monkeypatch.setattr(sink, "seq_of", lambda line: read.append(line) or kind.seq_of(sink, line))
    for start in range(0, len(entries), 50):
        sink.write(entries[start : start + 50])
    (path,) = tmp_path.glob("log/*")
    assert path.read_bytes() == sink.header() + sink.lines(entries[:3] + entries[4:] + [entries[3]])
    assert len(read) < 3 * len(entries)


@pytest.mark.parametrize("kind", [Jsonl, Csv])
def test_a_last_row_without_its_line_break_is_kept(tmp_path, kind):
    entries = [entry(1), entry(2), entry(3)]
    kind(tmp_path / "whole", "j").write(entries)
    kind(tmp_path, "j").write(entries[:2])
    (path,) = tmp_path.glob("log/*")
    path.write_bytes(path.read_bytes().rstrip())
    kind(tmp_path, "j").write(entries[2:])
    assert path.read_bytes() == (tmp_path / "whole/log" / path.name).read_bytes()


def test_a_clock_that_jumps_back_and_forth_repeats_nothing(tmp_path):
    entries = [entry(seq, f"2020-01-0{day}") for seq, day in enumerate([2, 3, 1, 2, 3], 1)]
    for count in (3, 5, 5):
        Jsonl(tmp_path, "j").write(entries[:count])
    files = {
        path.name: [json.loads(line)["seq"] for line in path.open()]
        for path in tmp_path.glob("log/*")
    }
    assert files == {
        "2020-01-01-j.jsonl": [3],
        "2020-01-02-j.jsonl": [1, 4],
        "2020-01-03-j.jsonl": [2, 5],
    }


def test_a_journal_restored_from_a_backup_loses_no_line(tmp_path):
    before, after = [entry(1), entry(2), entry(3)], [entry(2)]
    for entries in (before, after, after):
        Jsonl(tmp_path, "j").write(entries)
    ids = [json.loads(line)["id"] for line in (tmp_path / "log/2020-01-01-j.jsonl").open()]
    assert ids == [entry.record.id for entry in before + after]


def test_corrections_have_files_of_their_own(tmp_path):
    first = entry(1)
    known = {"schema": 1, "id": "c", "time": first.record.time, "note": None}
    correction = Correction(seq=2, corrects=first.record.id, corrects_seq=1, species="Ash", **known)
    Jsonl(tmp_path, "j").write([first, Entry(2, first.record, correction)])
    assert json.loads((tmp_path / "log/2020-01-01-j.jsonl").read_text())["seq"] == 1
    stored = json.loads((tmp_path / "log/corrections/2020-01-01-j.jsonl").read_text())
    assert (stored["corrects"], stored["species"]) == (first.record.id, "Ash")


@pytest.mark.parametrize(("keep_days", "left"), [(None, 5), (2, 3)])
def test_old_files_go_only_if_asked_and_only_this_journals(tmp_path, keep_days, left):
    Jsonl(tmp_path, "other").write([entry(1)])
    Jsonl(tmp_path, "j", keep_days=keep_days).write(
        [entry(n, f"2020-01-0{n}") for n in range(1, 5)]
    )
    assert len(list(tmp_path.glob("log/*"))) == left


def test_a_file_that_a_wrong_clock_named_stays_as_long_as_its_neighbours(tmp_path):
    days = [(datetime.now(UTC) - timedelta(age)).date().isoformat() for age in (9, 1, 365, 0)]
    Jsonl(tmp_path, "j", keep_days=2).write([entry(seq, day) for seq, day in enumerate(days, 1)])
    assert {path.name[:10] for path in tmp_path.glob("log/*")} == set(days[1:])


def test_csv_opens_in_a_spreadsheet_that_expects_semicolons(tmp_path):
    Csv(tmp_path, "j", separator=";").write([entry(1)])
    data = (tmp_path / "log/2020-01-01-j.csv").read_bytes()
    assert data.startswith(b"\xef\xbb\xbfseq;time;")
    (row,) = csv.DictReader(io.StringIO(data.decode("utf-8-sig")), delimiter=";")
    assert (row["best"], row["probability"], row["species"]) == ("Chêne", "0,5", "")


def test_a_changed_separator_starts_with_the_next_file(tmp_path):
    entries = [entry(1), entry(2), entry(3, "2020-01-02")]
    Csv(tmp_path, "j").write(entries[:1])
    Csv(tmp_path, "j", separator=";").write(entries[1:])
    first, second = (path.read_bytes() for path in sorted(tmp_path.glob("log/*")))
    assert first.endswith(csv_rows(map(Entry.to_row, entries[:2]), ","))
    assert second.endswith(csv_rows(map(Entry.to_row, entries[2:]), ";"))


@given(st.text('=+-@,;"\t\r\n a\xa0', max_size=8), st.sampled_from(",;"))
def test_no_name_becomes_a_formula_or_a_second_line(name, separator):
    line = csv_rows([entry(1, path=name).to_row()], separator).decode()
    assert len(line.splitlines()) == 1
    assert len(next(csv.reader([line], delimiter=separator))) == len(COLUMNS)
    for read_as in ",;":
        cells = next(csv.reader([line], delimiter=read_as))
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)


def test_a_file_keeps_the_columns_that_an_earlier_version_began_it_with(tmp_path):
    (path := tmp_path / "log/2020-01-01-j.csv").parent.mkdir()
    path.write_bytes(csv_header(COLUMNS[:29], ";"))
    Csv(tmp_path, "j").write([entry(1), entry(2, "2020-01-02")])
    assert [line.count(b";") for line in path.read_bytes().splitlines()] == [28, 28]
    assert path.with_name("2020-01-02-j.csv").read_bytes().startswith(csv_header(COLUMNS, ","))


def test_a_restored_journal_goes_on_after_the_numbers_in_its_logs(tmp_path):
    (journal := Journal(tmp_path)).append(entry(1).record)
    sink = Csv(tmp_path, journal.id)
    sink.write([*journal.entries(0), entry(2), entry(3, "2020-01-02")])
    [delivery] = deliveries({"csv": Outlet(sink)}, journal, {})
    (ending := threading.Event()).set()
    delivery.run(ending)
    assert delivery.cursor == 3
    journal.append(entry(1).record)
    delivery.run(ending)
    lines = [line for path in tmp_path.glob("log/*") for line in path.read_bytes().splitlines()[1:]]
    assert sorted(map(sink.seq_of, lines)) == [1, 2, 3, 4]
