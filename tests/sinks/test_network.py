import json
import select
import signal
import socket
import ssl
import subprocess
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import urlopen

import jinja2
import pytest
from broker import MOSQUITTO, Broker
from msgspec.structs import replace
from watching import Watch, wait_for

from edgeid.daemon.sinks import Delivery
from edgeid.errors import EdgeIdError
from edgeid.journal.write import Journal
from edgeid.plugin.sink import BusyError, Entry, RejectedError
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
        sensor["name"]: jinja2.Template(sensor["value_template"]).render(
            value_json=json.loads(said[0])
        )
        for sensor in sensors
        if (said := broker.payloads(sensor["state_topic"]))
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
    assert broker.payloads("edgeid/a__/percent") == ["null"]


def strict_broker(listener, allowed, published):
    """Be an MQTT 5 broker that answers late, and hangs up past its Receive Maximum."""
    link, _ = listener.accept()
    with link, link.makefile("rb", buffering=0) as stream:
        unanswered = []
        while len(unanswered) <= allowed:
            if unanswered and not select.select([link], [], [], 0.02)[0]:
                link.sendall(b"".join(b"\x40\x02" + number for number in unanswered))
                unanswered.clear()
            if not (first := stream.read(1)):
                return
            length, shift = 0, 0
            while (byte := stream.read(1)[0]) > 127:
                length, shift = length | (byte & 127) << shift, shift + 7
            body = link.recv(length | byte << shift, socket.MSG_WAITALL) if length or byte else b""
            if first[0] >> 4 == 1:
                link.sendall(b"\x20\x06\0\0\x03\x21" + allowed.to_bytes(2))
            elif first[0] >> 4 == 3:
                end = 2 + int.from_bytes(body[:2])
                published.append(body[2:end])
                unanswered.append(body[end : end + 2])


@pytest.mark.parametrize("allowed", [1, 10])
def test_mqtt_keeps_within_the_broker_s_receive_maximum(allowed):
    published = []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(
            target=strict_broker, args=(listener, allowed, published), daemon=True
        ).start()
        with closing(Mqtt("j", *listener.getsockname(), topic="edgeid")) as sink:
            sink.write(ENTRIES * (1 + allowed))
    assert published.count(b"edgeid/a__/record") == 3 * (1 + allowed)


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
    """Serve these statuses in turn, then 200. None is an answer that never ends.

    A pair is a status with its Retry-After.
    """
    posts = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            posts.append((self.path, self.headers, json.loads(body)))
            status = answers.pop(0) if answers else 200
            status, wait = status if isinstance(status, tuple) else (status, None)
            with suppress(OSError):
                while status is None:
                    self.wfile.write(b"H")
                    time.sleep(0.02)
                self.send_response(status)
                if wait:
                    self.send_header("Retry-After", wait)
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


@pytest.mark.parametrize("failure", [401, 403, 404, 429, 500, None])
def test_a_webhook_repeats_only_what_failed_and_with_the_same_id(failure):
    with receiver([200, failure]) as (address, posts):
        sink = Webhook(f"http://me:s3cret@{address}/s3cret?a=b", {"X-Key": "k"}, timeout_seconds=2)
        with pytest.raises(EdgeIdError) as caught:
            sink.write(ENTRIES)
        assert not isinstance(caught.value, RejectedError)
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


def test_a_home_made_authority_is_trusted_as_strictly_as_python_3_13_asks(tmp_path, monkeypatch):
    """It has no key usage, as the usual recipes for a private broker leave it."""
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for command in [
        f"req -x509 {key} -subj /CN=ca -keyout ca.key -out ca.pem",
        f"req {key} -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out asked",
        "x509 -req -in asked -CA ca.pem -CAkey ca.key -copy_extensions copy -out cert.pem",
    ]:
        subprocess.run(["openssl", *command.split()], cwd=tmp_path, check=True, capture_output=True)

    def as_in_3_13(create=ssl.create_default_context, **options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_in_3_13)
    with receiver([], (tmp_path / "cert.pem", tmp_path / "key.pem")) as (address, posts):
        with pytest.raises(OSError, match="CERTIFICATE_VERIFY_FAILED"):
            urlopen(f"https://{address}", context=as_in_3_13(cafile=tmp_path / "ca.pem"))
        Webhook(f"https://{address}", ca_file=tmp_path / "ca.pem").write(ENTRIES)
    assert len(posts) == 3


def delivered(journal, sink, *, resend=False):
    (ending := threading.Event()).set()
    delivery = Delivery("hook", sink, journal)
    if resend:
        delivery.resend()
    delivery.run(ending)
    return delivery


@pytest.mark.parametrize("status", [400, 409, 413, 422, 302])
def test_a_rejected_record_blocks_nothing_and_outlasts_retention(tmp_path, status):
    journal = Journal(tmp_path)
    for day in (1, 2, 3, 4):
        journal.append(replace(ENTRIES[0].record, time=f"2020-01-0{day}T00:00:00.000Z"))
    with receiver([200, status, status, 200, 200, status]) as (address, posts):
        sink = Webhook(f"http://{address}")
        first = delivered(journal, sink)
        assert (first.cursor, first.fault, first.set_aside[:2]) == (4, None, (2, 3))
        assert str(status) in first.set_aside.last_cause
        journal.expire(1, 4)
        assert [entry.seq for entry in journal.entries(0)] == [2, 3, 4]
        assert delivered(journal, sink, resend=True).set_aside[:2] == (1, 3)
        assert delivered(journal, sink, resend=True).set_aside is None
    assert [body["seq"] for _, _, body in posts] == [1, 2, 3, 4, 2, 3, 3]


def test_status_shows_what_is_set_aside_and_resend_sends_it(tmp_path, texture_model):
    with closing(Watch(tmp_path, texture_model)) as watch, receiver([422, 409]) as (address, posts):
        watch.configure(more=f'[[sink]]\ntype = "webhook"\nurl = "http://{address}"')
        watch.start().put("a.jpg")
        assert "status 422" in watch.until(lambda: watch.status().warnings())[0]
        assert "sends again: 1." in watch.run("resend").stdout
        watch.until(lambda: "status 409" in str(watch.status().warnings()))
        watch.stop()
        assert "1 entry is set aside" in watch.run("status").stdout
        subprocess.run([*watch.command, "resend", "--state", watch.state], check=True)
    assert [body["path"] for _, _, body in posts] == ["a.jpg"] * 3


def test_a_redirect_to_a_result_counts_as_delivered_if_asked_and_a_move_never():
    with receiver([302, 303, 302, 301, 307, 308]) as (address, posts):
        Webhook(f"http://{address}", accept_redirects=True).write(ENTRIES)
        assert len(posts) == 3
        for _ in range(3):
            with pytest.raises(RejectedError, match=r"give the new `url`\.$"):
                Webhook(f"http://{address}", accept_redirects=True).write(ENTRIES)


def test_retry_after_is_read_and_waited_for(tmp_path, monkeypatch):
    """The dates are HTTP's three forms, from a receiver whose clock differs from ours."""
    now = "Sun, 06 Nov 1994 08:39:37 GMT"
    monkeypatch.setattr(BaseHTTPRequestHandler, "date_time_string", lambda *_: now)
    asked = {
        "120": 120,
        "Sun, 06 Nov 1994 08:49:37 GMT": 600,
        "Sunday, 06-Nov-94 08:49:37 GMT": 600,
        "Sun Nov  6 08:49:37 1994": 600,
        "soon": 0,
    }
    with receiver([*((503, text) for text in asked), (429, "1")]) as (address, _):
        sink = Webhook(f"http://{address}")
        for seconds in asked.values():
            with pytest.raises(BusyError) as caught:
                sink.write(ENTRIES)
            assert caught.value.seconds == seconds
        (journal := Journal(tmp_path)).append(ENTRIES[0].record)
        started = time.monotonic()
        assert delivered(journal, sink).cursor == 1
        assert time.monotonic() - started >= 1
