"""Mounts that only one daemon can see, to fill its disk or hide its folder for real."""

import subprocess
from functools import cache
from pathlib import Path

PRIVATE = ("unshare", "--mount")


@cache
def may_mount():
    trial = f"{' '.join(PRIVATE)} mount -t tmpfs none ."
    return subprocess.run(trial, shell=True, capture_output=True).returncode == 0


def start_on_small_disk(watch, megabytes):
    """Start the daemon with its state on a disk of its own, which `watch.state` then leads to."""
    watch.state.mkdir()
    mounted = f'mount -t tmpfs -o size={megabytes}m none state && exec "$@"'
    watch.start(wrapper=[*PRIVATE, "sh", "-c", mounted, "sh"], ready=False)
    watch.state = seen_by(watch, watch.state)
    watch.until(watch.status)


def seen_by(watch, path):
    return Path(f"/proc/{watch.process.pid}/root{path}")


def run_beside(watch, *command):
    """Run a command among the daemon's own mounts."""
    subprocess.run(["nsenter", "--mount", "--target", str(watch.process.pid), *command], check=True)


def fill(folder):
    """Use up a disk, and return the file that does so."""
    ballast = folder / "ballast"
    with ballast.open("wb", buffering=0) as file:
        try:
            while file.write(bytes(1 << 16)):
                pass
        except OSError:
            pass
    return ballast
