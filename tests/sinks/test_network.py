import json
import signal
import ssl
import subprocess
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jinja2
import pytest
from broker import MOSQUITTO, Broker
from watching import Watch, wait_for

from edgeid.errors import EdgeIdError
from edgeid.plugin.sink import Entry
from edgeid.record import new_record
from edgeid.sinks.mqtt import Mqtt
from edgeid.sinks.webhook import Webhook

ENTRIES = [Entry(seq, new_record("m", "unsure", seq=seq, source="a/#")) for seq in (1, 2, 3)]


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """A certificate for 127.0.0.1 that signs itself, and its key."""
    folder = tmp_path_factory.mktemp("keys")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
        "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem", folder / "key.pem"


@pytest.fixture
def broker(tmp_path, keys):
    if not MOSQUITTO:
        pytest.skip("mosquitto is not installed")
    subprocess.run(
        ["mosquitto_passwd", "-c", "-b", tmp_path / "users", "lab", "s3cret"], check=True
    )
    (tmp_path / "rights").write_text("user lab\ntopic edgeid/#\n")
    guarded = f"certfile {keys[0]}\nkeyfile {keys[1]}\n"
    server = Broker(
        tmp_path, f"{guarded}password_file {tmp_path}/users\nacl_file {tmp_path}/rights"
    )
    yield server.start()
    server.stop()


def test_mqtt_catches_up_after_an_outage_and_leaves_a_will(broker, tmp_path, texture_model):
    def heard():
        return {json.loads(payload)["id"] for payload in broker.payloads("edgeid/inbox/record")}

    with closing(Watch(tmp_path, texture_model)) as watch:
        sink = f'type = "mqtt"\nhost = "127.0.0.1"\nport = {broker.port}\ndiscovery = true'
        watch.configure(more=f"[[sink]]\n{sink}")
        watch.start().put("before.jpg")
        watch.until(heard)
        broker.stop()
        watch.record_of(watch.put("during.jpg").name)
        assert "sink mqtt" in watch.until(lambda: watch.status().faults())[0]
        broker.start()
        watch.until(lambda: heard() == {record["id"] for record in watch.records()})
        assert broker.payloads("edgeid/status")[-1] == "online"
        watch.stop(signal.SIGKILL)
        wait_for(lambda: broker.payloads("edgeid/status")[-1] == "offline")
    sensors = [
        json.loads(payload) for topic, payload in broker.heard if topic.startswith("homeassistant/")
    ]
    record = watch.records()[0]
    shown = {
        sensor["name"]: jinja2.Template(sensor["value_template"]).render(value_json=record)
        for sensor in sensors
        if broker.payloads(sensor["state_topic"])
    }
    assert (shown["Species"], shown["Level"]) == ("Tectona grandis", str(record["level"]))
    assert float(shown["Probability"]) > 50


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_mqtt_with_tls_and_a_password(broker, keys, protocol):
    options = {"username": "lab", "password": "s3cret", "ca_file": keys[0], "protocol": protocol}
    with closing(Mqtt("j", "127.0.0.1", broker.guarded_port, **options)) as sink:
        sink.write(ENTRIES)
    wait_for(lambda: broker.payloads("edgeid/status") == ["online", "offline"])
    assert broker.payloads("edgeid/a__/record") == [entry.to_json() for entry in ENTRIES]


def test_mqtt_refusals_are_faults_and_never_deliveries(broker, keys):
    right = {"username": "lab", "password": "s3cret", "ca_file": keys[0]}
    for wrong, message in [
        ({"password": "s3cret!"}, "not authorized"),
        ({"ca_file": None, "tls": True}, "certificate"),
        ({"topic": "forbidden"}, "not authorized|closed"),
    ]:
        with pytest.raises(EdgeIdError, match=message) as caught:
            Mqtt("j", "127.0.0.1", broker.guarded_port, **right | wrong).write(ENTRIES)
        assert "s3cret" not in str(caught.value)


@contextmanager
def receiver(answers, keys=None):
    """Serve these statuses in turn, then 200. None is an answer that never ends."""
    posts = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            posts.append((self.path, self.headers, json.loads(body)))
            status = answers.pop(0) if answers else 200
            with suppress(OSError):
                while status is None:
                    self.wfile.write(b"H")
                    time.sleep(0.02)
                self.send_response(status)
                self.send_header("Content-Length", "0")
                self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if keys:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*keys)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}", posts
        server.shutdown()


@pytest.mark.parametrize("failure", [500, 302, None])
def test_a_webhook_repeats_only_what_failed_and_with_the_same_id(failure):
    with receiver([200, failure]) as (address, posts):
        sink = Webhook(f"http://me:s3cret@{address}/s3cret?a=b", {"X-Key": "k"}, timeout_seconds=2)
        with pytest.raises(EdgeIdError) as caught:
            sink.write(ENTRIES)
        sink.write(ENTRIES)
    assert "s3cret" not in str(caught.value)
    assert [body["seq"] for _, _, body in posts] == [1, 2, 2, 3]
    for path, headers, body in posts:
        assert (path, headers["Idempotency-Key"], headers["X-Key"]) == (
            "/s3cret?a=b",
            body["id"],
            "k",
        )
        assert headers["Authorization"] == "Basic bWU6czNjcmV0"


def test_a_webhook_checks_the_certificate(keys):
    with receiver([], keys) as (address, posts):
        with pytest.raises(EdgeIdError, match="certificate"):
            Webhook(f"https://{address}").write(ENTRIES)
        Webhook(f"https://{address}", ca_file=keys[0]).write(ENTRIES)
    assert len(posts) == 3
