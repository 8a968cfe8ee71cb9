import threading

import pytest

from edgeid.daemon.config import Config
from edgeid.daemon.sink_scope import Scope
from edgeid.daemon.sinks import build_sinks, deliveries
from edgeid.errors import ConfigError
from edgeid.journal.write import Journal
from edgeid.plugin.registry import Registry
from edgeid.plugin.sink import Entry
from edgeid.record import new_record


def logged(journal, **keys):
    """Run a `jsonl` sink with these keys, and return the `seq` of all that it has ever got."""
    state = journal.database.path.parent
    config = Config(state=str(state), sinks=({"type": "jsonl", **keys},))
    [delivery] = deliveries(build_sinks(config, Registry(), journal.id), journal, {})
    (ending := threading.Event()).set()
    delivery.run(ending)
    assert delivery.cursor == journal.newest
    lines = [line for path in state.rglob("*.jsonl") for line in path.read_bytes().splitlines()]
    return sorted(map(delivery.sink.seq_of, lines))


@pytest.fixture
def journal(tmp_path):
    journal = Journal(tmp_path)
    journal.append(new_record("m", "unsure", source="yard"))
    journal.append(new_record("m", "identified", species="Red oak", source="yard"))
    journal.append(
        new_record("m", "identified", species="Ash", source="gate", declaration="inconsistent")
    )
    journal.correct(1, "Ash")
    return journal


@pytest.mark.parametrize(
    ("only", "seqs"),
    [
        ({}, [1, 2, 3, 4]),
        ({"status": "Unsure"}, [1, 4]),
        ({"species": ["red_oak", "Elm"]}, [2]),
        ({"species": "Ash"}, [3, 4]),
        ({"source": "yard", "status": ["identified", "error"]}, [2, 4]),
        ({"declaration": "inconsistent"}, [3]),
    ],
)
def test_only_what_matches_every_key_is_delivered(journal, only, seqs):
    assert logged(journal, only=only) == seqs


def test_a_sink_that_starts_now_misses_nothing_later(journal):
    assert logged(journal, start="now") == []
    journal.append(new_record("m", "unsure"))
    assert logged(journal, start="now") == [5]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"only": {"staus": "unsure"}}, "Did you mean 'status'"),
        ({"only": {"status": "unsur"}}, "Did you mean 'unsure'"),
        ({"only": {"species": []}}, "nothing would pass"),
        ({"only": "unsure"}, "Write them like"),
        ({"start": "today"}, "Write them like"),
    ],
)
def test_a_mistake_is_named(journal, keys, message):
    with pytest.raises(ConfigError, match=rf"sink\[1\].*{message}"):
        logged(journal, **keys)


def test_an_unknown_source_is_a_warning(journal, caplog):
    logged(journal, only={"source": "yart"})
    assert "No source is called 'yart' so far. Did you mean 'yard'?" in caplog.text


def test_the_last_page_that_passes_ends_its_file():
    pages = [Entry(1, new_record("m", "unsure"), more=True), Entry(2, new_record("m", "error"))]
    assert [entry.more for entry in Scope(only={"status": "unsure"}).select(pages)] == [False]
