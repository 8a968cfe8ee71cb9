"""A real daemon, watching real servers that stall and restart, and a stand-in for rpicam-vid."""

import signal
import urllib.request
from contextlib import suppress
from itertools import pairwise

import psutil
import pytest
from camera_servers import MjpegServer, RpicamStandIn, RtspServer
from filmed import tray_with
from watching import free_port, wait_for

ACER, BETULA = "Acer fictum", "Betula ficta"
PASSWORD = "s3cret-Horse"
IMPATIENT = "camera = {silent_seconds = 1.5}"


def family(watch):
    daemon = psutil.Process(watch.process.pid)
    return [daemon, *daemon.children(recursive=True)]


def is_gone(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


@pytest.fixture(params=["mjpeg", "rtsp"])
def server(request, tmp_path):
    login = f"viewer:{PASSWORD}"
    if request.param == "mjpeg":
        server = MjpegServer(tray_with(), login=login)
    elif RtspServer.is_installed():
        server = RtspServer(tray_with(), tmp_path, login=login)
    else:
        pytest.skip("GStreamer's RTSP server is not installed; see .ci/run")
    with server:
        yield server


def test_a_stream_that_is_missing_stalls_and_restarts_loses_and_repeats_nothing(watch, server):
    port = free_port()
    server.stop()
    watch.aim(server.url, f"{IMPATIENT}\n[metrics]\nport = {port}").start()
    watch.until_fault("refuses the connection")
    server.start()
    watch.until_activity("320x240, nothing in view")
    server.show(tray_with(ACER))
    watch.wait(1)

    server.stall()
    watch.until_fault("No frame has come")
    status = watch.run("status")
    assert "No frame has come" in status.stdout
    server.resume()
    watch.until_activity("has its record")

    server.stop()
    watch.until(watch.fault)
    server.show(tray_with(BETULA))
    server.start()
    watch.wait(2)
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as answer:
        metrics = answer.read()
    processes = family(watch)
    shown = [str([process.cmdline(), process.environ()]) for process in processes]
    assert watch.stop() == 0
    assert watch.best() == [ACER, BETULA]
    wait_for(lambda: all(is_gone(process.pid) for process in processes))

    files = [path for path in watch.folder.rglob("*") if path.is_file() and path.suffix != ".toml"]
    texts = [metrics, f"{status} {shown} {files}".encode(), *(path.read_bytes() for path in files)]
    assert not any(PASSWORD.encode() in text for text in texts)


@pytest.mark.parametrize(
    ("path", "cause"), [("other", "no stream at that path"), ("busy", "busy;")]
)
def test_a_cameras_refusal_is_explained(watch, path, cause):
    # In a process of its own, as a camera is: FFmpeg's log level is settled at its first use.
    with MjpegServer(tray_with(ACER)) as server:
        assert cause in watch.aim(server.url.replace("stream", path)).run("watch", "--once").stderr


def test_once_gives_one_verdict_or_says_why_not(watch, server):
    server.show(tray_with(ACER))
    refused = watch.aim(server.url.replace("Horse", "Mule")).run("watch", "--once")
    assert refused.returncode == 1
    assert "refuses the user name or password" in refused.stderr
    assert "s3cret" not in refused.stderr
    assert watch.aim(server.url).run("watch", "--once").returncode == 0
    assert watch.best() == [ACER]


def test_a_password_on_the_command_line_leaves_the_process_list(watch):
    with MjpegServer(tray_with(ACER), login="viewer:s3cret @/#x") as server:
        (watch.folder / "edgeid.toml").write_text(f'state = "state"\nmodel = "{watch.model}"')
        good = f"http://viewer:s3cret%20%40%2F%23x@127.0.0.1:{server.port}/stream?user=a@b.org&key=s3cret"
        # Unescaped, as people type it. FFmpeg would look up what follows a second @ as a host.
        spaced = f"http://viewer:s3cret word@127.0.0.1:{server.port}/stream"
        watch.start(good, spaced.replace(str(server.port), str(free_port()))).wait(1)
        shown = []
        for process in family(watch):
            with suppress(psutil.Error):
                shown += process.cmdline()
        assert any(f"127.0.0.1:{server.port}" in word for word in shown)
        assert "s3cret" not in f"{shown} {watch.status()} {watch.records()} {watch.messages()}"


def test_a_frozen_camera_is_reopened_and_shown_until_it_moves(watch):
    with MjpegServer(tray_with(ACER), noise=0) as server:
        watch.aim(server.url, "camera = {frozen_seconds = 1}").start().until_fault("frozen")
        watch.until(lambda: server.connections > 1)
        assert "frozen" in watch.fault()
        server.noise = 2
        server.show(tray_with(ACER))
        watch.until_activity("has its record")
        assert watch.best() == [ACER]


def test_a_missing_usb_camera_is_named(watch):
    result = watch.aim("/dev/video9999").run("watch", "--once")
    assert result.returncode == 1
    assert "There is no camera at /dev/video9999" in result.stderr


def test_rpicam_gets_its_settings_and_is_restarted_and_never_left_behind(watch):
    camera = RpicamStandIn(tray_with(ACER), watch.folder)
    watch.environment |= camera.environment
    options = "width = 320, exposure_microseconds = 8000, white_balance_gains = [1.5, 2]"
    (camera.folder / "missing").touch()
    watch.aim("rpicam", f"{IMPATIENT}\noptions = {{{options}, focus_dioptres = 0}}").start()
    watch.until_fault("rpicam-vid has stopped: no cameras available.")
    (camera.folder / "missing").unlink()
    watch.wait(1)
    stalled, *arguments = camera.calls()[-1]
    assert set(pairwise(arguments)) >= {
        *[("--timeout", "0"), ("--codec", "mjpeg"), ("--output", "-"), ("--width", "320")],
        *[("--shutter", "8000"), ("--awbgains", "1.5,2.0"), ("--lens-position", "0.0")],
    }

    (camera.folder / "stalled").touch()
    watch.until_fault("No frame has come")
    wait_for(lambda: is_gone(stalled))
    camera.show(tray_with(BETULA))
    (camera.folder / "stalled").unlink()
    watch.wait(2)
    assert watch.best() == [ACER, BETULA]
    watch.stop(signal.SIGKILL)
    wait_for(lambda: is_gone(camera.calls()[-1][0]))
