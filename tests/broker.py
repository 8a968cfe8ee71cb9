"""A real mosquitto on loopback, and a subscriber that keeps what it hears."""

import getpass
import os
import shutil
import socket
import subprocess
from pathlib import Path

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from watching import free_port, wait_for

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")


class Broker:
    """`port` is open to anyone. `guarded` holds the settings of a listener on `guarded_port`."""

    def __init__(self, folder, guarded=""):
        self.port, self.guarded_port = free_port(), free_port()
        self.heard = []
        self._folder = Path(folder)
        self._process = self._subscriber = None
        (self._folder / "mosquitto.conf").write_text(
            f"per_listener_settings true\nuser {getpass.getuser()}\nlog_dest none\n"
            f"persistence true\npersistence_location {self._folder}/\nmax_queued_messages 0\n"
            f"listener {self.port} 127.0.0.1\nallow_anonymous true\n"
            + (f"listener {self.guarded_port} 127.0.0.1\n{guarded}\n" if guarded else "")
        )

    def start(self):
        self._process = subprocess.Popen(
            [MOSQUITTO, "-c", self._folder / "mosquitto.conf"], stderr=subprocess.DEVNULL
        )
        wait_for(self._listens)
        # Its session outlives a restart, so it misses nothing that the broker accepted.
        client = Client(CallbackAPIVersion.VERSION2, "witness", clean_session=False)
        subscribed = []
        client.on_message = lambda _, __, message: self.heard.append(
            (message.topic, message.payload.decode())
        )
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.connect("127.0.0.1", self.port)
        client.subscribe("#", qos=1)
        client.loop_start()
        self._subscriber = client
        wait_for(lambda: subscribed)
        return self

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def payloads(self, topic):
        return [payload for its_topic, payload in list(self.heard) if its_topic == topic]

    def forget(self, topic):
        self._subscriber.publish(topic, qos=1, retain=True).wait_for_publish()

    def stop(self):
        if self._process:
            self._subscriber.disconnect()
            self._subscriber.loop_stop()
            self._process.terminate()
            self._process.wait(30)
            self._process = None
