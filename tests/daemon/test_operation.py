"""status, log, doctor, metrics, systemd and drift, against one real daemon."""

import csv
import http.client
import io
import json
import socket
import subprocess
from contextlib import closing

import psutil
import pytest
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families
from watching import EDGEID, Watch, free_port, picture, wait_for

from edgeid.cli.main import main
from edgeid.journal.write import Journal


@pytest.fixture(scope="module")
def served(tmp_path_factory, texture_model):
    """A daemon under a stand-in systemd, with metrics, after 6 pictures and a PDF."""
    folder = tmp_path_factory.mktemp("served")
    with (
        closing(Watch(folder, texture_model)) as watch,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as box,
    ):
        watch.port, watch.manager = free_port(), box
        box.bind(f"\0edgeid-test-{watch.port}")
        box.settimeout(60)
        watch.environment |= {"NOTIFY_SOCKET": f"@edgeid-test-{watch.port}"}
        watch.environment |= {"WATCHDOG_USEC": "2000000"}
        (folder / "second").mkdir()
        watch.configure(more=f'[[source]]\nat = "second"\n[metrics]\nport = {watch.port}')
        for seed in range(6):
            watch.put(f"{seed}.jpg", picture(seed, kind=2 + seed % 2))
        watch.put("z.pdf", b"%PDF-1.4")
        watch.start().wait(7)
        yield watch


def edgeid(watch, *arguments):
    return CliRunner().invoke(main, [*arguments, "--config", str(watch.folder / "edgeid.toml")])


def fetch(watch, path, host="localhost"):
    with closing(http.client.HTTPConnection("127.0.0.1", watch.port, timeout=60)) as connection:
        connection.request("GET", path, headers={"Host": host})
        answer = connection.getresponse()
        return answer.status, answer.read().decode()


def test_systemd_hears_that_it_is_ready_and_alive(served):
    assert {served.manager.recv(100) for _ in range(3)} == {b"READY=1", b"WATCHDOG=1"}


def test_metrics_are_on_loopback_only(served):
    sockets = psutil.Process(served.process.pid).net_connections()
    assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
    families = text_string_to_metric_families(fetch(served, "/metrics")[1])
    values = {
        (metric.name, *metric.labels.values()): metric.value
        for one in families
        for metric in one.samples
    }
    assert values["edgeid_records_total", "inbox", "error"] == 1
    assert sum(value for key, value in values.items() if key[0] == "edgeid_exits_total") == 6
    assert values["edgeid_sink_up", "jsonl"] == 1
    assert fetch(served, "/metrics", host="example.org")[0] == 403


def test_a_fault_shows_in_health_status_and_doctor(served):
    def exits():
        return edgeid(served, "status").exit_code, edgeid(served, "doctor").exit_code

    assert (fetch(served, "/health"), exits()) == ((200, "ok\n"), (0, 0))
    (served.folder / "second").rmdir()
    wait_for(lambda: fetch(served, "/health")[0] == 503)
    assert exits() == (1, 1)
    assert "Fault in the source second: The folder" in edgeid(served, "status").stdout
    assert json.loads(edgeid(served, "status", "--json").stdout)["healthy"] is False
    (served.folder / "second").mkdir()
    wait_for(lambda: fetch(served, "/health")[0] == 200)


def test_log_filters_exports_and_sums_up(served):
    def listed(*arguments):
        lines = edgeid(served, "log", "--json", *arguments).stdout.splitlines()
        return [json.loads(line) for line in lines]

    records = served.records()
    teak = [record for record in records if record["species"] == "Tectona grandis"]
    assert listed() == listed("--since", "1d") == records
    assert listed("--species", "tectona GRANDIS") == teak != []
    assert listed("-n", "2") == records[-2:]
    assert listed("--until", "2001-01-01") == listed("--source", "second") == []
    assert "z.pdf  error: This is a PDF" in edgeid(served, "log", "--status", "error").stdout
    exported = edgeid(served, "log", "--csv").stdout_bytes.decode("utf-8-sig")
    assert [row["id"] for row in csv.DictReader(io.StringIO(exported))] == [
        record["id"] for record in records
    ]
    assert edgeid(served, "log", "--since", "01/02/2027").exit_code == 2
    wait_for(lambda: listed("--summary")[0]["operations_saved"])
    (summary,) = listed("--summary")
    assert (summary["records"], summary["species"]["Tectona grandis"]) == (7, len(teak))
    assert "Leaving early saved" in edgeid(served, "log", "--summary").stdout


def test_log_follows_and_drift_is_noticed(served):
    command = [*EDGEID, "log", "--state", served.state, "--follow", "--json", "-n", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as follower:
        try:
            assert json.loads(follower.stdout.readline())["seq"] == 7
            assert not served.status().sources[0].warnings
            for seed in range(40):
                served.put(f"strange-{seed}.jpg", picture(seed, kind=9))
            assert [json.loads(follower.stdout.readline())["seq"] for _ in range(2)] == [8, 9]
        finally:
            follower.kill()
    assert "unsure" in served.until(lambda: served.status().sources[0].warnings)[0]
    assert "training predicted" in served.messages()


def test_without_a_daemon_status_says_so(watch):
    assert "There is no journal" in edgeid(watch, "status").stderr
    watch.state.mkdir()
    Journal(watch.state).database.close()
    result = edgeid(watch, "status")
    assert (result.exit_code, result.stdout.startswith("Not running")) == (1, True)


def test_by_default_it_opens_no_network_socket_and_idles_without_writing(running):
    running.sync()
    daemon = psutil.Process(running.process.pid)
    assert not [link for one in (daemon, *daemon.children(True)) for link in one.net_connections()]

    def files():
        return {
            path: path.stat().st_mtime_ns
            for path in running.state.rglob("*")
            if path.suffix != ".sqlite-shm"
        }

    wait_for(
        lambda: json.loads(edgeid(running, "log", "--summary", "--json").stdout)["operations_saved"]
    )
    before, scans = files(), running.inbox / "scan-me"
    scans.mkdir()
    scans.rmdir()  # which sets off a full scan
    with pytest.raises(subprocess.TimeoutExpired):
        running.process.wait(1)
    assert files() == before
