"""Every built-in plugin keeps its contract."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import drawn
import pytest
from broker import MOSQUITTO, Broker
from camera_servers import MjpegServer, RpicamStandIn
from filmed import write_video
from networks import write_dinov2, write_network
from watching import wait_for

from edgeid.plugin import build
from edgeid.plugin.registry import Registry
from edgeid.plugin.testing import check_classifier, check_extractor, check_sink, check_source

PIXELS = drawn.texture(0, 0)


def built_in(kind):
    found = Registry().registrations.values()
    return [
        plugin.name
        for plugin in found
        if plugin.kind == kind and plugin.origin.startswith("edgeid ")
    ]


@pytest.mark.parametrize("name", built_in("extractor"))
def test_an_extractor(name, tmp_path):
    options = {"network": write_network(tmp_path / "net.onnx")} if name == "cnn" else {}
    if name == "dinov2":
        options = {"network": write_dinov2(tmp_path, width=64, blocks=2), "size": 28}
    check_extractor(build("extractor", name, options))


@pytest.mark.parametrize("name", built_in("classifier"))
def test_a_classifier(name):
    check_classifier(build("classifier", name, {"trees": 20} if name == "forest" else {}))


def test_no_source_or_sink_is_left_out_below():
    assert set(built_in("source")) == {"folder", "video", "rpicam"}
    assert set(built_in("sink")) == {"jsonl", "csv", "sort", "mqtt", "webhook"}


@pytest.mark.parametrize("once", [True, False])
def test_the_folder_source(tmp_path, once):
    drawn.write_textures(tmp_path, count=1)
    check_source(build("source", "folder", at=str(tmp_path), once=once))


def test_the_video_source_on_a_file_and_a_stream(tmp_path):
    write_video(tmp_path / "film.avi", [PIXELS] * 5)
    check_source(build("source", "video", at=str(tmp_path / "film.avi")))
    with MjpegServer(PIXELS, fps=50) as camera:
        check_source(build("source", "video", at=camera.url))


def test_the_rpicam_source(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", RpicamStandIn(PIXELS, tmp_path).environment["PATH"])
    check_source(build("source", "rpicam"))


@contextmanager
def blocked(folder):
    away = folder.rename(folder.with_name("away"))
    folder.touch()
    yield
    folder.unlink()
    away.rename(folder)


@pytest.mark.parametrize(("name", "header"), [("jsonl", 0), ("csv", 1)])
def test_a_log_sink(tmp_path, name, header):
    def lines():
        return sum(path.read_bytes().count(b"\n") - header for path in tmp_path.rglob(f"*.{name}"))

    sink = build("sink", name, state=tmp_path, journal_id="ab12")
    check_sink(sink, lines, blocked(tmp_path / "log"))


@pytest.mark.parametrize("move", [False, True])
def test_the_sort_sink(tmp_path, move):
    folder = tmp_path / "sorted"
    check_sink(build("sink", "sort", {"folder": str(folder), "move": move}), outage=blocked(folder))
    assert len(list(folder.rglob("*.png"))) == 4


def test_the_webhook_sink():
    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            received.extend([] if busy else [body])
            self.send_response(503 if busy else 204)
            self.end_headers()

    @contextmanager
    def outage():
        busy.append(True)
        yield
        busy.clear()

    received, busy = [], []
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        sink = build("sink", "webhook", {"url": f"http://127.0.0.1:{server.server_port}/"})
        check_sink(sink, lambda: len(received), outage())
        server.shutdown()


@pytest.mark.skipif(not MOSQUITTO, reason="mosquitto is not installed")
def test_the_mqtt_sink(tmp_path):
    @contextmanager
    def outage():
        broker.stop()
        yield
        broker.start()

    def heard():
        """MQTT promises at least once, so repeats are not counted."""
        wait_for(lambda: any(topic.endswith("/correction") for topic, _ in list(broker.heard)))
        news = [
            payload for topic, payload in broker.heard if topic.endswith(("/record", "/correction"))
        ]
        broker.stop()
        return len({json.loads(payload)["id"] for payload in news})

    broker = Broker(tmp_path).start()
    try:
        sink = build("sink", "mqtt", {"host": "127.0.0.1", "port": broker.port}, journal_id="ab12")
        check_sink(sink, heard, outage())
    finally:
        broker.stop()
