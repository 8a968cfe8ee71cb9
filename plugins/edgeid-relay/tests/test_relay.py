import time
from contextlib import closing

import pytest
from gpiozero import Device
from gpiozero.pins.mock import MockFactory
from msgspec.structs import replace

from edgeid import EdgeIdError
from edgeid.plugin import build
from edgeid.plugin.testing import check_sink, sample_entries


@pytest.fixture
def pin(monkeypatch):
    monkeypatch.setattr(Device, "pin_factory", MockFactory())
    return Device.pin_factory.pin(27)


@pytest.fixture
def entries(tmp_path):
    names = ["identified", "unsure", "no_subject", "error", "frame", "correction"]
    found = dict(zip(names, sample_entries(tmp_path), strict=True))
    sure = found["identified"]
    for name, fields in {
        "teak": {"species": "Tectona grandis"},
        "false teak": {"declared": "Tectona grandis", "declaration": "inconsistent"},
        "elsewhere": {"source": "yard", "status": "unsure", "species": None},
    }.items():
        found[name] = replace(sure, record=replace(sure.record, **fields))
    return found


def relay(**options):
    return closing(build("sink", "relay", {"pin": 27, "on_seconds": 600} | options))


def settles(pin, state, seconds=30):
    deadline = time.monotonic() + seconds
    while pin.state != state and time.monotonic() < deadline:
        time.sleep(0.005)
    return pin.state == state


def test_it_keeps_the_contract(pin):
    check_sink(build("sink", "relay", {"pin": 27}))


@pytest.mark.parametrize(
    ("options", "wanted", "unwanted"),
    [
        ({}, "identified", "unsure"),
        ({}, "frame", "no_subject"),
        ({}, "teak", "error"),
        ({"species": "tectona_Grandis"}, "teak", "identified"),
        ({"species": ["Quercus robur", "Tectona grandis"]}, "teak", "unsure"),
        ({"when": "unsure"}, "unsure", "identified"),
        ({"when": "inconsistent"}, "false teak", "teak"),
    ],
)
def test_the_newest_verdict_decides(pin, entries, options, wanted, unwanted):
    with relay(**options) as sink:
        sink.write([entries[wanted], entries[unwanted]])
        assert not settles(pin, True, 0.05)
        sink.write([entries[unwanted], entries[wanted]])
        assert settles(pin, True)
        sink.write([entries[unwanted]])
        assert not pin.state


def test_idling_corrections_and_other_sources_change_nothing(pin, entries):
    with relay(source="inbox") as sink:
        sink.write([entries["teak"]])
        assert settles(pin, True)
        for others in ([], [entries["correction"]], [entries["elsewhere"]]):
            sink.write(others)
            assert pin.state


def test_it_goes_off_by_itself(pin, entries):
    with relay(on_seconds=0.01) as sink:
        sink.write([entries["teak"]])
        deadline = time.monotonic() + 30
        while len(pin.states) < 3 and time.monotonic() < deadline:
            time.sleep(0.005)
        assert [change.state for change in pin.states] == [False, True, False]


@pytest.mark.parametrize("active_high", [True, False])
def test_it_is_off_at_the_start_and_at_the_end(pin, entries, active_high):
    with relay(active_high=active_high) as sink:
        assert pin.function == "input"  # checking a config touches no pin
        sink.write([])
        assert (pin.function, pin.state) == ("output", not active_high)
        sink.write([entries["teak"]])
        assert settles(pin, active_high)
    assert (pin.function, pin.state) == ("input", not active_high)


def test_without_pins_it_says_what_a_pi_needs(monkeypatch):
    monkeypatch.setenv("GPIOZERO_PIN_FACTORY", "none")
    with relay() as sink, pytest.raises(EdgeIdError, match="group `gpio`"):
        sink.write([])


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"pin": 40}, "GPIO number"),
        ({"on_seconds": 0}, "'on_seconds'"),
        ({"when": "unsure", "species": "Oak"}, "names no species"),
    ],
)
def test_a_wrong_option_is_refused(options, complaint):
    with pytest.raises(EdgeIdError, match=complaint):
        relay(**options)
