import json
import re
import shutil
import signal
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import jinja2
import pytest
from broker import MOSQUITTO, Broker
from watching import Watch, wait_for

from edgeid.journal.write import Journal
from edgeid.plugin.sink import Entry
from edgeid.record import new_record
from edgeid.sinks import mqtt
from edgeid.sinks.mqtt import Mqtt

PAGE = Path(__file__).parents[2] / "docs/home-assistant.md"
ENTRY = Entry(1, new_record("m", "identified", species="Dalbergia nigra", seq=1, source="camera"))


@pytest.fixture
def broker(tmp_path):
    if not MOSQUITTO:
        pytest.skip("mosquitto is not installed")
    server = Broker(tmp_path)
    yield server.start()
    server.stop()


def sensors(broker):
    return [
        json.loads(payload)
        for topic, payload in list(broker.heard)
        if topic.startswith("homeassistant")
    ]


def test_two_daemons_from_one_card_report_under_their_own_names(broker, tmp_path, texture_model):
    (tmp_path / "card").mkdir()
    Journal(tmp_path / "card").database.close()
    table = re.search(r"```toml\n(.*?)```", PAGE.read_text(), re.DOTALL)[1]
    table = table.replace("homeassistant.local", "127.0.0.1") + f"port = {broker.port}"
    for name in ("hall", "lab"):
        shutil.copytree(tmp_path / "card", tmp_path / name / "state")
    with (
        closing(Watch(tmp_path / "hall", texture_model)) as hall,
        closing(Watch(tmp_path / "lab", texture_model)) as lab,
    ):
        for watch in (hall, lab):
            watch.configure(more=table.replace("hall", watch.folder.name))
            watch.start(ready=False).put(f"{watch.folder.name}.jpg")
        for name in ("hall", "lab"):
            heard = wait_for(lambda name=name: broker.payloads(f"edgeid/{name}/inbox/record"))
            assert [json.loads(payload)["path"] for payload in heard] == [f"{name}.jpg"]
        hall.stop(signal.SIGKILL)
        wait_for(lambda: broker.payloads("edgeid/hall/status") == ["online", "offline"])
        assert broker.payloads("edgeid/lab/status") == ["online"]
    found = sensors(broker)
    assert len({sensor["unique_id"] for sensor in found}) == len(found) == 10
    assert {(sensor["device"]["name"], sensor["availability_topic"]) for sensor in found} == {
        ("edgeid hall inbox", "edgeid/hall/status"),
        ("edgeid lab inbox", "edgeid/lab/status"),
    }
    assert [
        sensor["name"] for sensor in found if f"| {sensor['name']} |" not in PAGE.read_text()
    ] == []


@pytest.fixture
def on_board(broker, tmp_path, monkeypatch):
    """Make the sink of a copied card, in the board with some serial number."""

    def make(serial, **options):
        (tmp_path / "serial").write_bytes(f"10000000{serial}\0".encode())
        monkeypatch.setattr(mqtt, "SERIAL", tmp_path / "serial")
        return closing(Mqtt("same", "127.0.0.1", broker.port, discovery=True, **options))

    return make


def test_one_config_serves_two_boards(broker, on_board):
    topic = "edgeid/{device}"
    with on_board("aaaa1111", topic=topic) as first, on_board("bbbb2222", topic=topic) as second:
        first.write([ENTRY])
        second.write([ENTRY])
        wait_for(lambda: broker.payloads("edgeid/bbbb2222/camera/record"))
    assert broker.payloads("edgeid/aaaa1111/camera/record") == [ENTRY.to_json()]
    assert len({sensor["unique_id"] for sensor in sensors(broker)}) == 10


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_two_boards_on_one_topic_stay_connected_and_warn(broker, on_board, caplog, protocol):
    options = {"topic": "edgeid", "protocol": protocol}
    with on_board("aaaa1111", **options) as first:
        first.write([ENTRY])
        assert "Another edgeid" not in caplog.text
        with on_board("bbbb2222", **options) as second:
            second.write([ENTRY])
            first.write([ENTRY])
            wait_for(lambda: len(broker.payloads("edgeid/camera/record")) == 3)
            assert broker.payloads("edgeid/status") == ["online", "online"]
            wait_for(lambda: "Another edgeid" in caplog.text)
        wait_for(lambda: first.write([]) or len(broker.payloads("edgeid/status")) > 3)
        assert broker.payloads("edgeid/status")[2:] == ["offline", "online"]


def test_the_default_topic_stays_with_the_first_board(broker, on_board, tmp_path, caplog):
    def topics_of(serial):
        before = len(broker.heard)
        with on_board(serial, state=tmp_path) as sink:
            sink.write([ENTRY])
        wait_for(lambda: "offline" in dict(broker.heard[before:]).values())
        return {topic for topic, _ in broker.heard[before:] if topic.endswith(("record", "status"))}

    first = topics_of("aaaa1111")
    assert first == {"edgeid/camera/record", "edgeid/status"}
    second = topics_of("bbbb2222")
    assert (len(second), second & first) == (2, set())
    assert "so this one reports to edgeid/" in caplog.text
    assert topics_of("aaaa1111") == first
    broker.forget("edgeid/owner")
    assert (topics_of("bbbb2222"), topics_of("aaaa1111")) == (second, first)


def test_the_documented_automation_fits_a_record():
    names = {"as_datetime": datetime.fromisoformat}
    names |= {"timedelta": timedelta, "trigger": {"payload_json": json.loads(ENTRY.to_json())}}
    names["now"] = lambda: datetime.fromisoformat(ENTRY.record.time) + timedelta(seconds=5)
    templates = re.findall(r'"(\{\{.*)"', PAGE.read_text())
    shown = [jinja2.Template(template).render(names) for template in templates]
    assert shown == ["True", "True", "True", "Dalbergia nigra at camera"]
