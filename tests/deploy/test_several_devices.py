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


DEFAULT_TOPICS = {"edgeid/camera/record", "edgeid/status"}


@pytest.fixture
def topics_of(broker, on_board, tmp_path):
    """Run a board that has no `topic` for one record, and return the topics that it used."""

    def run(serial, state=tmp_path):
        before = len(broker.heard)
        with on_board(serial, state=state) as sink:
            sink.write([ENTRY])
        wait_for(lambda: "offline" in dict(broker.heard[before:]).values())
        return {topic for topic, _ in broker.heard[before:] if topic.endswith(("record", "status"))}

    return run


def test_the_default_topic_stays_with_the_first_board(
    broker, on_board, topics_of, tmp_path, caplog
):
    with on_board("aaaa1111", state=tmp_path) as first:
        first.write([ENTRY])
        wait_for(lambda: broker.payloads("edgeid/camera/percent"))
        second = topics_of("bbbb2222")
    wait_for(lambda: "offline" in broker.payloads("edgeid/status"))
    assert (len(second), second & DEFAULT_TOPICS) == (2, set())
    assert "so this one reports to edgeid/" in caplog.text
    assert topics_of("aaaa1111") == DEFAULT_TOPICS
    broker.forget("edgeid/owner")
    assert (topics_of("bbbb2222"), topics_of("aaaa1111")) == (second, DEFAULT_TOPICS)


def test_a_lone_daemon_keeps_the_default_topic_on_a_new_board_or_in_a_new_folder(
    topics_of, tmp_path, caplog
):
    (moved := tmp_path / "moved").mkdir()
    assert topics_of("aaaa1111") == topics_of("bbbb2222") == DEFAULT_TOPICS
    assert topics_of("bbbb2222", moved) == topics_of("bbbb2222", moved) == DEFAULT_TOPICS
    assert "Another edgeid" not in caplog.text


def test_a_board_that_comes_back_gets_the_default_topic_back(broker, on_board, topics_of, tmp_path):
    assert topics_of("aaaa1111") == topics_of("bbbb2222") == DEFAULT_TOPICS
    with on_board("cccc3333", state=tmp_path) as third:
        third.write([ENTRY])
        wait_for(lambda: len(broker.payloads("edgeid/camera/percent")) == 3)
        assert topics_of("aaaa1111") == DEFAULT_TOPICS
        third.write([ENTRY])
    wait_for(lambda: [payload for _, payload in broker.heard].count("offline") == 4)
    assert len(broker.payloads("edgeid/camera/record")) == 4
    assert not topics_of("bbbb2222") & DEFAULT_TOPICS


def test_the_documented_automation_fits_a_record():
    names = {"as_datetime": datetime.fromisoformat}
    names |= {"timedelta": timedelta, "trigger": {"payload_json": json.loads(ENTRY.to_json())}}
    names["now"] = lambda: datetime.fromisoformat(ENTRY.record.time) + timedelta(seconds=5)
    templates = re.findall(r'"(\{\{.*)"', PAGE.read_text())
    shown = [jinja2.Template(template).render(names) for template in templates]
    assert shown == ["True", "True", "True", "Dalbergia nigra at camera"]
