"""Publishes each entry to an MQTT broker, and counts it delivered once the broker says so."""

import hashlib
import json
import logging
import queue
import re
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edgeid.errors import EdgeIdError
from edgeid.plugin.sink import Entry, Seconds, Sink
from edgeid.sinks.tls import client_context

Topic = Annotated[str, Meta(pattern=r"^[^#+$\x00][^#+\x00]*$")]
Message = tuple[str, str, bool]  # topic, payload, retained

# Messages that await the broker's answer. An MQTT 5 broker may allow fewer, and hangs up on more.
MOST_IN_FLIGHT = 20
DEFAULT_TOPIC, OWNER_TOPIC = "edgeid", "edgeid/owner"
RETAINED_SECONDS = 0.5  # for a retained message to follow its subscription; a generous guess
MOST_OWNERS = 20  # that the broker remembers, since a container may be a new one at each start
SERIAL = Path("/sys/firmware/devicetree/base/serial-number")
MACHINE_ID = Path("/etc/machine-id")

# Home Assistant's sensors, by key: name, template, unit. It reads the text "None" as unknown.
SENSORS = {
    "species": ("Species", "{{ value_json.species or value_json.status }}", None),
    "status": ("Status", "{{ value_json.status }}", None),
    "probability": ("Probability", "{{ value_json }}", "%"),
    "level": ("Level", "{{ value_json.level }}", None),
    "ms": ("Time", "{{ value_json.cost.ms }}", "ms"),
}

log = logging.getLogger(__name__)


class Mqtt(Sink):
    """The `mqtt` sink: publishes each entry to a broker.

    Each connection has a client of its own, so nothing queues up while the broker is away.
    """

    batch = 100

    def __init__(
        self,
        journal_id: str,
        host: str,
        port: Annotated[int, Meta(ge=1, le=65_535)] | None = None,
        topic: Topic | None = None,
        username: str | None = None,
        password: str | None = None,
        tls: bool = False,
        ca_file: Path | None = None,
        cert_file: Path | None = None,
        key_file: Path | None = None,
        discovery: bool = False,
        discovery_prefix: Topic = "homeassistant",
        client_id: str | None = None,
        protocol: Literal["5", "3.1.1"] = "5",
        timeout_seconds: Seconds = 10.0,
        state: Path | None = None,
    ) -> None:
        if re.search(r"[/@\s]", host) or host.count(":") == 1 or not host:
            raise ValueError("host takes only a name or an address; give port and username apart")
        if (password and not username) or (key_file and not cert_file):
            raise ValueError("a password needs a username, and a key_file needs a cert_file")
        self._tls = None
        if tls or ca_file or cert_file or port == 8883:
            self._tls = client_context(ca_file)
            if cert_file:
                self._tls.load_cert_chain(cert_file, key_file, password="")  # never prompt
        self._host, self._port = host, port or (8883 if self._tls else 1883)
        device = device_id()
        self._topic = (topic or DEFAULT_TOPIC).rstrip("/").replace("{device}", device)
        self._claim = None if topic else _Claim(journal_id, state)
        self._username, self._password = username, password
        self._prefix = discovery_prefix if discovery else None
        # A cloned card has the same journal, and a broker drops the first of two with one id.
        own = hashlib.sha256(f"{device} {journal_id} {self._topic}".encode()).hexdigest()
        self._client_id = client_id or f"edgeid-{own[:16]}"
        versions = MQTTProtocolVersion
        self._protocol = versions.MQTTv5 if protocol == "5" else versions.MQTTv311
        self._timeout_seconds = timeout_seconds
        self._client: Client | None = None
        self._answers: queue.SimpleQueue[ReasonCode | None] = queue.SimpleQueue()
        self._most_in_flight = MOST_IN_FLIGHT
        self._announced: set[str] = set()
        self._may_listen, self._called_offline, self._warned = True, False, False

    @property
    def _status_topic(self) -> str:
        return f"{self._topic}/status"

    def write(self, entries: Sequence[Entry]) -> None:
        try:
            if self._claim and self._claim.is_lost:
                self._drop()
            if not self._client or not self._client.is_connected() or self._called_offline:
                self._connect()
            self._publish(self._messages(entries))
        except (OSError, EdgeIdError) as error:
            self._drop()
            raise EdgeIdError(f"The broker {self._host}:{self._port} failed: {error}.") from error

    def close(self) -> None:
        if self._client and self._client.is_connected():
            with suppress(EdgeIdError):  # an orderly end does not set off the will
                self._publish([(self._status_topic, "offline", True)])
        self._drop()

    def _connect(self) -> None:
        self._drop()
        if self._claim and self._claim.is_lost:
            self._topic, self._claim = self._claim.give_up(), None
        answers = self._answers = queue.SimpleQueue()
        client = self._client = Client(
            CallbackAPIVersion.VERSION2,
            self._client_id,
            protocol=self._protocol,
            reconnect_on_failure=False,
        )

        def connected(reason: ReasonCode, properties: Properties | None) -> None:
            allowed = getattr(properties, "ReceiveMaximum", MOST_IN_FLIGHT)  # paho ignores it
            self._most_in_flight = min(allowed, MOST_IN_FLIGHT)
            answers.put(reason)

        client.on_connect = lambda _client, _data, _flags, reason, more: connected(reason, more)
        client.on_publish = lambda _client, _data, _id, reason, _more: answers.put(reason)
        client.on_disconnect = lambda *_: answers.put(None)
        client.connect_timeout = self._timeout_seconds
        client.username_pw_set(self._username, self._password)
        client.will_set(self._status_topic, "offline", qos=1, retain=True)
        if self._tls:
            client.tls_set_context(self._tls)
        client.connect(self._host, self._port, keepalive=30)
        client.loop_start()
        self._await_answer()
        if self._claim and self._may_listen:
            self._may_listen = self._claim.look(client, self._timeout_seconds)
            if self._claim.is_lost:
                self._connect()
                return
            client.publish(OWNER_TOPIC, self._claim.made(), retain=True)  # at QoS 0, it cannot fail
            self._await_answer()
        self._announced.clear()  # the broker may have lost what it retained
        self._called_offline = False
        self._publish([(self._status_topic, "online", True)])
        if self._may_listen:
            self._may_listen = False  # for good, if this broker hangs up on subscribers
            client.on_subscribe = lambda *_: setattr(self, "_may_listen", True)
            client.on_message = lambda _client, _data, message: self._hear(message)
            client.subscribe(self._status_topic)

    def _hear(self, status: MQTTMessage) -> None:
        """What follows its own "online" is from another device, or is an old connection's will."""
        if status.retain:
            return
        if status.payload == b"offline":
            self._called_offline = True
        elif not self._warned:
            self._warned = True
            log.warning(
                "Another edgeid also reports to the MQTT topic %s, so their records are mixed; "
                'give each its own, such as topic = "edgeid/{device}".',
                self._topic,
            )

    def _messages(self, entries: Sequence[Entry]) -> list[Message]:
        messages, latest = [], {}
        for entry in entries:
            source, payload = entry.record.source or "_", entry.to_json()
            level = re.sub(r"[/#+\x00-\x1f\x7f-\x9f]", "_", source)
            base = f"{self._topic}/{level}"
            if self._prefix and source not in self._announced:
                self._announced.add(source)
                title = f"{self._topic} {source}"
                found = discovery_messages(self._prefix, title, base, self._status_topic)
                messages += [(topic, config, True) for topic, config in found]
            if entry.correction:
                messages.append((f"{base}/correction", payload, False))
                continue
            messages.append((f"{base}/record", payload, False))
            if not entry.record.supersedes:  # which is about an earlier picture
                latest[f"{base}/percent"] = json.dumps(next(iter(entry.record.percents()), None))
                latest[f"{base}/latest"] = payload
        return messages + [(topic, payload, True) for topic, payload in latest.items()]

    def _publish(self, messages: Sequence[Message]) -> None:
        assert self._client
        for sent, (topic, payload, retained) in enumerate(messages):
            if sent >= self._most_in_flight:
                self._await_answer()
            self._client.publish(topic, payload, qos=1, retain=retained)
        for _ in messages[: self._most_in_flight]:
            self._await_answer()

    def _await_answer(self) -> None:
        try:
            reason = self._answers.get(timeout=self._timeout_seconds)
        except queue.Empty:
            raise EdgeIdError(f"no answer in {self._timeout_seconds:g} seconds") from None
        if reason is None:
            raise EdgeIdError("it closed the connection")
        if reason.is_failure:
            raise EdgeIdError(f"it said {str(reason).lower()!r}")

    def _drop(self) -> None:
        if client := self._client:
            self._client = None
            client.disconnect()
            client.loop_stop()


class _Claim:
    """Keeps the default topic for one daemon, so that no records mix.

    The broker retains the names of those that have had it, oldest first. A new daemon may be the
    last one's replacement, so it takes the topic if that is offline. If an earlier one comes back,
    it puts a minus before the later names. A daemon that loses moves to its own topic, for good.
    """

    def __init__(self, journal_id: str, state: Path | None) -> None:
        # The host's name will not do, since a container gets a new one at each start.
        self.name = _short_hash(f"{_fixed_id() or journal_id} {state}".encode())
        self._owners: list[str] = []
        self._is_taken = False  # by a daemon that is online
        self._note = state and state / f"mqtt-{self.name}"  # a broker may forget what it retained

    @property
    def is_lost(self) -> bool:
        owners = self._owners
        if self._is_taken and owners and self.name not in owners:
            return True
        return f"-{self.name}" in owners or bool(self._note and self._note.exists())

    def look(self, client: Client, seconds: float) -> bool:
        """Listen for the owners' names from now on, and say whether the broker allows that."""
        subscribed, heard_owners, heard_status = (threading.Event() for _ in range(3))
        status_topic = f"{DEFAULT_TOPIC}/status"

        def hear_owners(_client: Client, _data: object, message: MQTTMessage) -> None:
            self._owners = message.payload.decode(errors="replace").split()
            self._is_taken |= not message.retain  # someone has only just sent it
            heard_owners.set()

        def hear_status(_client: Client, _data: object, message: MQTTMessage) -> None:
            self._is_taken |= message.payload == b"online"
            heard_status.set()

        self._owners, self._is_taken = [], False
        client.on_subscribe = lambda *_: subscribed.set()
        client.message_callback_add(OWNER_TOPIC, hear_owners)
        client.message_callback_add(status_topic, hear_status)
        client.subscribe([(OWNER_TOPIC, 0), (status_topic, 0)])
        if subscribed.wait(seconds):
            if heard_owners.wait(RETAINED_SECONDS):
                heard_status.wait(RETAINED_SECONDS)
            client.unsubscribe(status_topic)  # or its own "online" would pass for another's
        client.message_callback_remove(status_topic)
        return subscribed.is_set()

    def made(self) -> str:
        """Return the names for the broker to retain, with this daemon as the owner."""
        owners = self._owners if self.name in self._owners else [*self._owners, self.name]
        after = owners.index(self.name) + 1
        later = [f"-{name.removeprefix('-')}" for name in owners[after:]]
        return " ".join(owners[:after][-MOST_OWNERS:] + later[:MOST_OWNERS])

    def give_up(self) -> str:
        """Return the topic to use instead."""
        if self._note:
            self._note.touch()
        topic = f"{DEFAULT_TOPIC}/{self.name}"
        log.warning(
            "Another edgeid has the MQTT topic %s, so this one reports to %s. To choose, set "
            "`topic`.",
            DEFAULT_TOPIC,
            topic,
        )
        return topic


def device_id() -> str:
    """Return a short name for this device that a copy of its SD card does not share.

    On a Raspberry Pi it is the end of the serial number. Other computers have none to be read.
    """
    return _fixed_id() or _short_hash(socket.gethostname().encode())


def _fixed_id() -> str | None:
    with suppress(OSError):
        if serial := SERIAL.read_bytes().strip(b"\0\n").decode():
            return serial[-8:]
    system = MACHINE_ID.read_bytes() if MACHINE_ID.exists() else b""
    return _short_hash(system) if system else None  # a machine id is not for others


def _short_hash(data: bytes) -> str:
    return hashlib.sha256(b"edgeid" + data).hexdigest()[:8]


def discovery_messages(
    prefix: str, title: str, source_topic: str, status_topic: str
) -> Iterator[tuple[str, str]]:
    """Yield the topics and payloads by which Home Assistant discovers one source's sensors.

    Their ids follow the topic, so they outlive a new journal.
    """
    latest_topic = f"{source_topic}/latest"
    device = f"edgeid_{hashlib.sha256(latest_topic.encode()).hexdigest()[:12]}"
    for key, (name, template, unit) in SENSORS.items():
        sensor = {
            "name": name,
            "unique_id": f"{device}_{key}",
            "state_topic": f"{source_topic}/percent" if key == "probability" else latest_topic,
            "value_template": template,
            "availability_topic": status_topic,
            "device": {"identifiers": [device], "name": title.replace("/", " ")},
            "origin": {"name": "edgeid"},
        }
        if unit:
            sensor["unit_of_measurement"] = unit
        if key == "species":
            sensor["json_attributes_topic"] = latest_topic
        yield f"{prefix}/sensor/{device}/{key}/config", json.dumps(sensor)
