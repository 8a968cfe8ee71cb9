import sqlite3
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from edgeid.daemon.sinks import Delivery
from edgeid.errors import StateError
from edgeid.journal.read import Filter
from edgeid.journal.summary import summarise
from edgeid.journal.write import Journal, Result
from edgeid.plugin.sink import Sink
from edgeid.record import Cost, new_record


@pytest.fixture
def journal(tmp_path):
    journal = Journal(tmp_path)
    with closing(journal.database):
        yield journal


def record(species="Oak", day="2020-01-01", level=1, source="a"):
    status = "identified" if species else "unsure"
    made = new_record("m", status, species=species, level=level, cost=Cost(90, 10, 1.0))
    return replace(made, time=f"{day}T10:00:00.000Z", source=source)


@pytest.mark.parametrize("pages", [[None], [1, 2]])
def test_a_grown_file_s_records_are_found_without_reading_the_older_ones(journal, pages):
    journal.insert([Result(record())] * 2000)
    for source in "ab":
        scan = replace(record(source=source), path="scan.tif", sha256="old")
        journal.insert([Result(replace(scan, page=page), b"/in/scan.tif") for page in pages])
    journal.last_seq()
    steps = []
    journal.database._readers[-1].set_progress_handler(lambda: steps.append(1), 1)
    found = journal.of_file(replace(scan, source="a", sha256="new"), b"/in/scan.tif", "old")
    assert [(entry.record.source, entry.record.page) for entry in found] == [
        ("a", page) for page in pages
    ]
    assert 0 < len(steps) < 500


def test_a_correction_stands_beside_the_unchanged_record(journal):
    stored = journal.append(record(), Path("/kept/a.jpg"))
    journal.correct(stored.seq, "Ash")
    latest = journal.correct(stored.seq, "Elm", "by its bark")
    assert [(entry.seq, entry.record, entry.news.species) for entry in journal.entries(0)] == [
        (1, stored, "Oak"),
        (2, stored, "Ash"),
        (3, stored, "Elm"),
    ]
    (entry,) = journal.page(Filter(reviewed=True))
    assert (entry.record, entry.correction, entry.place) == (stored, latest, Path("/kept/a.jpg"))
    assert journal.page(Filter(reviewed=False)) == []
    with pytest.raises(StateError, match="no record 2"):
        journal.correct(2, "Ash")


def test_a_word_on_a_sample_holds_for_its_pictures(journal):
    pictures = [journal.append(replace(record(), sample="A")) for _ in range(3)]
    ids = tuple(record.id for record in pictures[:2])
    fused = journal.append(replace(record(), sample="A", fused_from=ids), of_sample=True)
    journal.correct(2, "Elm")
    for species in ("Ash", "Yew"):
        journal.correct(fused.seq, species)
        labels = [
            entry.correction and entry.correction.species for entry in journal.every(Filter())
        ]
        assert labels == [species, "Elm", None, species]


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["Oak", "Ash", None]),
            st.sampled_from(["2020-01-01", "2020-01-02"]),
            st.integers(1, 2),
            st.sampled_from("ab"),
        ),
        max_size=8,
    )
)
def test_pages_and_totals_agree_with_the_records(tmp_path_factory, rows):
    journal = Journal(tmp_path_factory.mktemp("journal"))
    with closing(journal.database):
        stored = [journal.append(record(*row)) for row in rows]
        wanted = Filter(source="a", since="2020-01-02")
        expected = [
            record for record in stored if record.source == "a" and record.time > "2020-01-02"
        ]
        paged, before = [], None
        while page := journal.page(wanted, before=before, limit=2):
            paged, before = paged + [entry.record for entry in page], page[-1].seq
        assert paged == expected[::-1]
        assert [entry.record for entry in journal.at(journal.last(wanted, 2))] == expected[-2:]
        assert summarise(journal, wanted).records == len(expected)


MOMENTS = [f"2020-01-0{day}{hour}" for day in (1, 2, 4) for hour in ("", "T05:00", "T15:00")]


@given(st.lists(st.sampled_from("12345"), max_size=8))
def test_any_span_of_time_is_found_however_the_clock_jumped(tmp_path_factory, days):
    journal = Journal(tmp_path_factory.mktemp("journal"))
    with closing(journal.database):
        stored = [journal.append(record(day=f"2020-01-0{day}")) for day in days]
        for since, until in product([None, *MOMENTS], repeat=2):
            wanted = Filter(since=since, until=until)
            expected = [
                record for record in stored if (since or "") <= record.time < (until or "9")
            ]
            assert [entry.record for entry in journal.every(wanted)] == expected
            assert summarise(journal, wanted).records == len(expected)


def test_operations_saved_count_early_exits_and_no_fused_record(journal):
    journal.note_model("m", 2, 350)
    for level in (1, 1, 2):
        journal.append(record(level=level))
    journal.append(record(), of_sample=True)
    summary = summarise(journal, Filter())
    assert (summary.exits, summary.operations, summary.operations_saved) == ({1: 2, 2: 1}, 300, 500)


def test_retention_spares_the_reviewed_the_undelivered_and_the_last_days_of_use(journal):
    for day in (1, 1, 2, 3, 4):  # all long ago, as if the clock had leapt ahead
        journal.append(record(day=f"2020-01-0{day}"))
    journal.correct(2, "Ash")
    journal.expire(days=2, delivered=1)
    assert [entry.seq for entry in journal.entries(0)] == [2, 3, 4, 5, 6]
    journal.expire(days=2, delivered=6)
    assert [entry.seq for entry in journal.entries(0)] == [2, 4, 5, 6]


@pytest.mark.parametrize(
    ("ages", "kept"),
    [
        ([9, 1, 0, 365, 0], [1, 0, 365, 0]),
        ([9, 8, 365, 1, 0], [365, 1, 0]),  # it may have been made just before the next one
        ([9, 365, 8, 1, 0], [1, 0]),
        ([9, -365, 8, 1, 0], [-365, 1, 0]),
    ],
)
def test_retention_takes_no_wrong_clock_at_its_word(journal, ages, kept):
    def day(age):
        return (datetime.now(UTC) - timedelta(age)).date().isoformat()

    for age in ages:
        journal.append(record(day=day(age)))
    journal.expire(days=2, delivered=journal.newest)
    assert [entry.record.time[:10] for entry in journal.entries(0)] == [*map(day, kept)]


@pytest.mark.parametrize(
    ("change", "message"),
    [("user_version = 99", "newer edgeid"), ("application_id = 1", "not an edgeid journal")],
)
def test_a_newer_or_foreign_journal_is_refused(journal, tmp_path, change, message):
    with closing(sqlite3.connect(journal.database.path)) as connection:
        connection.execute(f"PRAGMA {change}")
    with pytest.raises(StateError, match=message):
        Journal(tmp_path)


class Flapping(Sink):
    batch = 2

    def __init__(self, live=False):
        self.live, self.calls, self.seqs = live, 0, []

    def write(self, entries):
        self.calls += 1
        if self.calls == 2:
            raise OSError("no route to https://name:secret@example.org/hook/secret")
        self.seqs += [entry.seq for entry in entries]


def test_a_sink_is_retried_in_order_and_resumes_where_it_was(journal, caplog):
    (ending := threading.Event()).set()
    for _ in range(5):
        journal.append(record())
    Delivery("flapping", first := Flapping(), journal).run(ending)
    journal.append(record())
    Delivery("flapping", second := Flapping(), journal).run(ending)
    Delivery("lamp", lamp := Flapping(live=True), journal).run(ending)
    assert (first.seqs, second.seqs, lamp.seqs) == ([1, 2, 3, 4, 5], [6], [])
    assert "https://example.org" in caplog.text
    assert "secret" not in caplog.text
