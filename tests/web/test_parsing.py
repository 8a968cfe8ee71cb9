"""Whatever the pages parse either gives the right value, or a refusal that explains itself."""

import csv
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

import msgspec
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from edgeid.errors import StateError
from edgeid.files.atomic import read_stored
from edgeid.web import RefusedError
from edgeid.web.access.guard import host_name, is_loopback
from edgeid.web.access.pin import Hashed
from edgeid.web.api.records import Filtering
from edgeid.web.setup import About, Names

STORED = msgspec.json.encode(Hashed(b"salt", b"hash"))
words = st.text('aé,;"\t|<{ ', min_size=1, max_size=12).map(lambda text: f"A{text}z")


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("parsing") / "file"


@given(st.datetimes(datetime(1971, 1, 1), datetime(9000, 1, 1)), st.integers(-720, 840))
def test_a_time_in_any_zone_is_spelt_as_records_spell_it(moment, minutes):
    moment = moment.replace(tzinfo=UTC)
    typed = moment.astimezone(timezone(timedelta(minutes=minutes))).isoformat()
    spelt = f"{moment:%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z"
    assert Filtering(since=typed).filter().since == spelt.removesuffix("T00:00:00.000Z")


@given(st.text("0123456789-:TZW+. ", min_size=1, max_size=26))
@example("0001-01-01T00:00+01:00")
def test_any_other_time_is_understood_or_refused(typed):
    with suppress(RefusedError):
        assert datetime.fromisoformat(Filtering(since=typed).filter().since)


@given(st.sampled_from(["localhost", "127.0.0.1", "[::1]"]), st.text("a1.:@/ []", max_size=8))
def test_a_host_is_loopback_only_as_a_whole(name, tail):
    assert is_loopback(host_name(f"{name.upper()}:8420"))
    assert not is_loopback(host_name(f"{name}{tail}.test"))
    assert not is_loopback(host_name(f"a{tail}{name}"))


@given(start=st.integers(0, len(STORED)), lost=st.integers(0, 60), junk=st.binary(max_size=4))
@example(start=3, lost=1, junk=b"\xff")
def test_a_damaged_state_file_is_read_or_named(file, start, lost, junk):
    file.write_bytes(STORED[:start] + junk + STORED[start + lost :])
    try:
        outcome = read_stored(file, Hashed)
    except StateError as error:
        outcome = str(error)
    assert isinstance(outcome, Hashed) or str(file) in outcome


@given(
    rows=st.lists(st.tuples(words, words), min_size=1, max_size=4),
    separator=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_names_and_notes_come_back_as_a_spreadsheet_saved_them(file, rows, separator, encoding):
    with file.open("w", encoding=encoding, newline="") as stream:
        table = [(f"Oak {number}", *row) for number, row in enumerate(rows)]
        csv.writer(stream, delimiter=separator).writerows([("Species", "Name", "Note"), *table])
    names = Names(file)
    assert [names.about(f"oak_{number}") for number in range(len(rows))] == [
        About(*row) for row in rows
    ]
