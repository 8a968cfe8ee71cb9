#!/usr/bin/env python3
"""`systemctl` for a scratch root. It runs the daemon as its unit says, but without the sandbox."""

import os
import pwd
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

PID, FAIL_ONCE = Path("/run/edgeid.pid"), Path("/run/fail-once")


def stop():
    if PID.exists():
        status = Path(f"/proc/{PID.read_text()}/status")
        os.kill(int(PID.read_text()), signal.SIGTERM)
        PID.unlink()
        while subprocess.call(["grep", "-qs", "^State:.[^Z]", status]) == 0:
            time.sleep(0.05)


def start():
    if FAIL_ONCE.exists():
        FAIL_ONCE.unlink()
        sys.exit("Job for edgeid.service failed.")
    unit = dict(
        re.findall(r"(?m)^(\w+)=(.*)", Path("/etc/systemd/system/edgeid.service").read_text())
    )
    user = pwd.getpwnam(unit["User"])
    environment = dict(setting.split("=") for setting in unit.get("Environment", "").split())
    environment |= {"HOME": user.pw_dir, "PATH": os.environ["PATH"], "NOTIFY_SOCKET": "@manager"}
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as box, open("/run/log", "a") as log:  # noqa: PTH123
        box.bind("\0manager")
        box.settimeout(300)
        daemon = subprocess.Popen(
            unit["ExecStart"].split(),
            env=environment,
            stdout=log,
            stderr=log,
            user=user.pw_uid,
            group=user.pw_gid,
            umask=int(unit.get("UMask", "022"), 8),
        )
        assert box.recv(99) == b"READY=1"
    PID.write_text(str(daemon.pid))


signal.signal(signal.SIGTERM, signal.SIG_DFL)  # the installer ignores it, and a daemon must not
verb, *names = [word for word in sys.argv[1:] if not word.startswith("-")]
if names in (["edgeid"], ["edgeid.service"]):
    if verb in ("stop", "restart", "disable"):
        stop()
    if verb in ("start", "restart"):
        start()
if verb not in ("start", "stop", "restart", "daemon-reload"):  # the rest only changes files
    os.execv("/bin/systemctl", ["systemctl", "--root=/", "--quiet", verb, *names])
