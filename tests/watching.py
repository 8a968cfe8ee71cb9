"""Runs a real `edgeid watch` in a scratch folder, and reads what it logs."""

import csv
import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

import drawn
import psutil

from edgeid.daemon.config import read_config
from edgeid.daemon.status import ask_status
from edgeid.journal.read import Filter

EDGEID = [sys.executable, "-m", "edgeid"]


def wait_for(condition, seconds=90):
    """Return the condition's value as soon as it is true."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@cache
def picture(seed=0, kind=2, saved_as="JPEG"):
    """Return a file of the species `drawn.SPECIES[kind]` that the tests' model knows well."""
    return drawn.encoded(drawn.texture(kind, seed), saved_as)


def whole_lines(path):
    return path.read_bytes().split(b"\n")[:-1]


class Watch:
    """`folder` holds `inbox`, `state` and `edgeid.toml`, and is the daemon's working folder."""

    def __init__(self, folder, model):
        self.folder, self.model = Path(folder), model
        self.inbox, self.state = self.folder / "inbox", self.folder / "state"
        self.inbox.mkdir(exist_ok=True)
        self.command, self.environment = EDGEID, dict(os.environ)
        self.process = None
        self.configure()

    def configure(self, source="", more="", top=""):
        """Write the config: keys for the inbox's table, further tables, and top-level keys."""
        (self.folder / "edgeid.toml").write_text(
            f'state = "state"\nmodel = "{Path(self.model).as_posix()}"\n{top}\n'
            '[[source]]\nat = "inbox"\nsettle_seconds = 0.2\n'
            f"options = {{poll_seconds = 0.05, scan_seconds = 3600}}\n{source}\n{more}\n"
        )

    def start(self, *arguments, wrapper=(), ready=True):
        with (self.folder / "out").open("ab") as out, (self.folder / "err").open("ab") as err:
            self.process = subprocess.Popen(
                [*wrapper, *self.command, "watch", "--config", "edgeid.toml", *arguments],
                cwd=self.folder,
                env=self.environment,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        if ready:
            self.until(self.status)
        return self

    def run(self, *arguments):
        """Run any edgeid command to its end, with this config."""
        return subprocess.run(
            [*self.command, *arguments, "--config", "edgeid.toml"],
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )

    def once(self):
        """Do `watch --once` in this process, which is much quicker than starting one."""
        from edgeid.daemon.daemon import Daemon  # not sooner, as the benchmarks use this file too

        with closing(Daemon(read_config(self.folder / "edgeid.toml"), once=True)) as daemon:
            daemon.run()
            assert not daemon.status().faults()
            assert not daemon.journal.last(Filter(status="error"), 1)

    def until(self, condition):
        def checked():
            assert self.process.poll() is None, self.messages()
            return condition()

        return wait_for(checked)

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)

    def close(self):
        if self.process and self.process.returncode is None:
            if sys.platform == "win32":
                self.process.kill()
            else:
                with suppress(ProcessLookupError):
                    os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def put(self, name, data=None):
        """Rename a finished file into the inbox."""
        target, draft = self.inbox / name, self.inbox / ".draft"
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(picture() if data is None else data)
        return draft.replace(target)

    def status(self):
        return ask_status(self.state)

    def messages(self):
        return (self.folder / "err").read_text("utf-8")

    def records(self):
        logs = sorted(self.state.glob("log/*.jsonl"))
        return [json.loads(line) for path in logs for line in whole_lines(path)]

    def rows(self):
        logs = sorted(self.state.glob("log/*.csv"))
        texts = [[line.decode("utf-8-sig") for line in whole_lines(path)] for path in logs]
        return [row for lines in texts for row in csv.DictReader(lines)]

    def paths(self):
        return [record["path"] for record in self.records()]

    def wait(self, count):
        """Return the records once there are at least so many."""
        return self.until(lambda: len(records := self.records()) >= count and records)

    def record_of(self, path):
        return self.until(lambda: [record for record in self.records() if record["path"] == path])[
            -1
        ]

    def sync(self):
        """Return once all that came before has been looked at, and any record logged."""
        name = f"sync-{time.monotonic_ns()}.bmp"  # which must settle, as the others did
        self.put(name, picture(saved_as="BMP"))
        self.record_of(name)
        self.until(lambda: "to do" not in self.status().sources[0].activity)
        self.until(lambda: not any(sink.behind for sink in self.status().sinks))
