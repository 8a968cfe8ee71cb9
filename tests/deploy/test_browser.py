"""deploy/kiosk.py with a real Chromium, a stand-in for the pages, and one for systemd."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest
from kiosks import QUIET_BROWSER
from watching import free_port, wait_for

KIOSK = Path(__file__).parents[2] / "deploy/kiosk.py"


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_it_waits_for_the_pages_comes_back_to_them_and_ends_on_a_crash(tmp_path):
    visits, dead = [], f"http://127.0.0.1:{free_port()}/"

    class Page(BaseHTTPRequestHandler):
        def do_GET(self):
            if "Chrome" in self.headers["User-Agent"]:
                visits.append(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            script = f"location = '{dead}'" if visits.count("/") == 1 else "fetch('/shown')"
            self.wfile.write(f"<script>{script}</script>".encode())

    options = ["--headless", *QUIET_BROWSER, *["--no-sandbox"] * (os.geteuid() == 0)]
    options.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    # Raspberry Pi OS's wrapper, on a board with 512 MB.
    (wrapper := tmp_path / "chromium").write_text(
        f'#!/bin/sh\ncase "$*" in *--no-memcheck*) exec {shutil.which("chromium")} "$@" ;; esac'
    )
    (turner := tmp_path / "wlr-randr").write_text(
        f'#!/bin/sh\necho "$*" >>{tmp_path}/turned\n'
        '[ $# != 0 ] || printf "DSI-1 \\"x\\"\\n  Enabled: yes"'
    )
    for program in (wrapper, turner):
        program.chmod(0o755)
    device = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "EDGEID_ROTATE": "270"}
    with (
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager,
        ThreadingHTTPServer(("127.0.0.1", 0), Page) as server,
    ):
        name = f"edgeid-kiosk-test-{server.server_port}"
        manager.bind(f"\0{name}")
        manager.settimeout(90)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        kiosk = subprocess.Popen(
            [sys.executable, KIOSK, tmp_path / "address", *options],
            env=device | {"NOTIFY_SOCKET": f"@{name}", "XDG_RUNTIME_DIR": str(tmp_path)},
            start_new_session=True,
        )
        try:
            assert [manager.recv(99) for _ in range(2)] == [b"READY=1", b"WATCHDOG=1"]
            assert (tmp_path / "turned").read_text() == "\n--output DSI-1 --transform 270\n"
            (tmp_path / "address").write_text(f"http://127.0.0.1:{server.server_port}/")
            wait_for(lambda: "/shown" in visits)
            assert visits.count("/") == 2
            for child in psutil.Process(kiosk.pid).children(recursive=True):
                with suppress(psutil.Error):
                    if "--type=renderer" in " ".join(child.cmdline()):
                        child.kill()
            assert kiosk.wait(90) == 1
        finally:
            with suppress(ProcessLookupError):
                os.killpg(kiosk.pid, signal.SIGKILL)
            kiosk.wait()
            server.shutdown()
