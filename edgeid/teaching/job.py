"""Runs one retraining at a time, in a child process that yields the CPU to identifying."""

import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil
from msgspec.structs import replace

from edgeid.teaching import TeachingError


class Order(msgspec.Struct, frozen=True):
    photos: str
    folder: str  # where the new model and its comparison go
    old: str | None
    recipe: str | None


class Report(msgspec.Struct, frozen=True):
    stage: str = ""
    share: float = 0.0
    error: str | None = None
    running: bool = True


class Job:
    def __init__(self) -> None:
        self.report = Report(running=False)
        self._lock = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None
        self._follower: threading.Thread | None = None
        self._cancelled = False

    def refuse_if_running(self) -> None:
        if self.report.running:
            raise TeachingError("training", "Training is under way; wait for it, or stop it.")

    def start(self, order: Order) -> None:
        with self._lock:
            self.refuse_if_running()
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", "edgeid.teaching.retrain"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
                process_group=None if sys.platform == "win32" else 0,  # Ctrl-C is the daemon's
            )
            self._child, self._cancelled, self.report = child, False, Report("Getting ready")
            self._follower = threading.Thread(
                target=self._follow, args=(child, order), name="training", daemon=True
            )
            self._follower.start()

    def cancel(self) -> None:
        with self._lock:
            if self._child and self._follower:
                self._cancelled = True
                self._child.kill()
                self._follower.join()

    def _follow(self, child: subprocess.Popen[bytes], order: Order) -> None:
        with child:
            assert child.stdin is not None
            assert child.stdout is not None
            with suppress(OSError, psutil.Error):
                lowest = psutil.IDLE_PRIORITY_CLASS if sys.platform == "win32" else 19
                psutil.Process(child.pid).nice(lowest)
                # Short of memory, Linux should end the training and not the daemon.
                Path(f"/proc/{child.pid}/oom_score_adj").write_text("1000")
            with suppress(OSError, msgspec.DecodeError):  # its exit status tells
                child.stdin.write(msgspec.json.encode(order) + b"\n")
                for line in child.stdout:
                    self.report = msgspec.json.decode(line, type=Report)
            status = child.wait()
        error = None
        if status and not self._cancelled:
            cause = "it may have run out of memory" if status < 0 else "see the daemon's messages"
            error = self.report.error or f"Training ended early; {cause}. No picture is lost."
        self.report = replace(self.report, error=error, running=False)
