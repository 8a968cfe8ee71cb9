import os
import pty
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from watching import wait_for

from edgeid.daemon.config import Config, read_config
from edgeid.daemon.reload import Reloader
from edgeid.errors import ConfigError
from edgeid.journal.state import is_locked, lock_state


def reload(watch):
    """Do what `systemctl reload` does, with a config that is refused."""
    script = Path(__file__).parents[2] / "deploy/reload.py"
    command = [sys.executable, script, watch.folder / "edgeid.toml", str(watch.process.pid)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 1
    return result


def test_sighup_applies_a_good_config_and_outlives_bad_ones(watch, tmp_path):
    manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    manager.bind(address := f"\0edgeid-test-{os.getpid()}")
    watch.environment |= {"NOTIFY_SOCKET": f"@{address[1:]}", "LOGS": "from-environment"}
    first = watch.start().status()
    watch.record_of(watch.put("before.jpg").name)
    assert first.config_warning is None

    watch.configure(more='[[sink]]\ntype = "cvs"')
    assert "has changed since it was read" in watch.run("status").stdout
    assert "Did you mean 'csv'?" in reload(watch).stderr
    watch.configure(more="[[sink")
    assert "not valid TOML" in reload(watch).stderr
    shown = watch.run("status")
    assert (shown.returncode, "not valid TOML" in shown.stdout) == (0, True)
    assert watch.status().started == first.started

    with socket.create_server(("127.0.0.1", 0)) as taken:  # which shows only at the start
        watch.configure(more=f"[metrics]\nport = {taken.getsockname()[1]}")
        assert "Metrics cannot be served" in reload(watch).stderr
    watch.record_of(watch.put("between.jpg").name)

    watch.configure(more='[[sink]]\ntype = "csv"\nfolder = "${LOGS}"\nstart = "now"')
    watch.process.send_signal(signal.SIGHUP)
    watch.until(lambda: watch.status() is None)
    watch.until(lambda: not is_locked(watch.state))
    lock = lock_state(watch.state)  # as `reidentify` does if it finds no daemon
    watch.until(lambda: "the reload waits until" in watch.messages())
    os.close(lock)
    watch.record_of(watch.put("during.jpg").name)
    now = watch.until(watch.status)
    assert (now.pid, now.config_warning) == (first.pid, None)
    assert watch.stop() == 0
    assert watch.paths() == ["before.jpg", "between.jpg", "during.jpg"]
    [rows] = (path.read_text().splitlines() for path in tmp_path.glob("from-environment/*.csv"))
    assert [row.split(",")[3] for row in rows] == ["path", "during.jpg"]
    with manager:
        told = [manager.recv(100) for _ in range(6)]
    assert told == [b"READY=1", b"RELOADING=1"] * 2 + [b"READY=1", b"STOPPING=1"]


def test_without_a_config_nothing_has_changed():
    before = signal.getsignal(signal.SIGHUP)
    reloader = Reloader(None, Config)
    signal.signal(signal.SIGHUP, before)
    assert (reloader.config(), reloader.warning()) == (Config(), None)


def test_closing_its_terminal_still_ends_it(watch):
    terminal, inside = pty.openpty()
    command = ["setsid", "--ctty", *watch.command, "watch", "--config", "edgeid.toml"]
    process = subprocess.Popen(
        command, cwd=watch.folder, stdin=inside, stdout=inside, stderr=inside
    )
    try:
        wait_for(watch.status)
        os.close(inside)
        os.close(terminal)
        process.wait(60)
    finally:
        process.kill()
    assert not (watch.state / "status.socket").exists()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Bearer ${TOKEN}", 'Bearer a"b${OTHER}'),
        ("$${TOKEN} $TOKEN $$ $", "${TOKEN} $TOKEN $$ $"),
        ("${EMPTY}", ""),
    ],
)
def test_a_variable_is_filled_in_once_and_as_text(tmp_path, monkeypatch, typed, meant):
    monkeypatch.setenv("TOKEN", 'a"b${OTHER}')
    monkeypatch.setenv("EMPTY", "")
    (file := tmp_path / "c.toml").write_text(f"# ${{UNSET}}\n[[sink]]\nheaders = {{A = '{typed}'}}")
    assert read_config(file).sinks == ({"headers": {"A": meant}},)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("${UNSET}", "variable UNSET, which is not set"),
        ("s3cret${x", "not like"),
        ("${A:-b}", "not like"),
    ],
)
def test_an_unset_variable_is_refused_but_not_to_an_onlooker(tmp_path, typed, message):
    (file := tmp_path / "c.toml").write_text(f"[[sink]]\npassword = '{typed}'")
    with pytest.raises(ConfigError, match=message) as caught:
        read_config(file)
    assert "s3cret" not in str(caught.value)
    assert read_config(file, needs_secrets=False).sinks == ({"password": typed},)
    file.write_text(f"state = '{typed}'")
    with pytest.raises(ConfigError, match=message):
        read_config(file, needs_secrets=False)
