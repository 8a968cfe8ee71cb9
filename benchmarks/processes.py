"""Runs the edgeid command as a user would, and measures the whole process."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

from benchmarks.figures import figure


class Run(NamedTuple):
    output: bytes
    seconds: float
    cpu_seconds: float
    gigabytes: float  # peak resident memory

    def show(self, name: str, seconds: float, gigabytes: float) -> None:
        note = f"{self.cpu_seconds:.0f} s of CPU"
        figure(f"{name}: time", self.seconds, " s", at_most=seconds, note=note)
        figure(f"{name}: peak memory", self.gigabytes, " GB", at_most=gigabytes)


def run_edgeid(*arguments: object) -> Run:
    started = time.monotonic()
    command = [sys.executable, "-m", "edgeid", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"edgeid {arguments[0]} failed.")
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Run(output, time.monotonic() - started, cpu_seconds, usage.ru_maxrss * 1024 / 1e9)
