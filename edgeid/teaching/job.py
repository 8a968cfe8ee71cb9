"""Runs one retraining at a time, in a child process that yields the CPU to identifying."""

import logging
import sys
import threading
from contextlib import closing, suppress

import msgspec
import psutil
from msgspec.structs import replace

from edgeid.errors import EdgeIdError, describe
from edgeid.teaching import TeachingError
from edgeid.workers.start import Child, Launcher, Parent, kill_first_if_memory_runs_out

ENDED_EARLY = "Training ended early; {}. No picture is lost."

log = logging.getLogger(__name__)


class Order(msgspec.Struct, frozen=True):
    """To the child: what to train."""

    photos: str
    folder: str  # where the new model and its comparison go
    old: str | None
    recipe: str | None
    deep: bool = False  # the new model gets DINOv2 as its last level
    weights: str | None = None  # a folder that holds it, to spare the download


class RetrainingState(msgspec.Struct, frozen=True):
    """From the child: how far it is. Its last report is not `running`."""

    stage: str = ""
    share: float = 0.0
    error: str | None = None
    running: bool = True


class Retraining:
    """Starts and stops the child process that trains.

    A thread follows the child, and keeps its newest `report`.
    """

    def __init__(self, launcher: Launcher) -> None:
        self.report = RetrainingState(running=False)
        self._launcher = launcher
        self._lock = threading.Lock()
        self._running: tuple[Child, threading.Thread] | None = None
        self._cancelled = False

    def refuse_if_running(self) -> None:
        if self.report.running:
            raise TeachingError("training", "Training is under way; wait for it, or stop it.")

    def start(self, order: Order) -> None:
        with self._lock:
            self.refuse_if_running()
            child = self._launcher.start(f"{__name__}:main")
            self._cancelled, self.report = False, RetrainingState("Getting ready")
            follower = threading.Thread(target=self._follow, args=(child, order), daemon=True)
            self._running = child, follower
            follower.start()

    def cancel(self) -> None:
        with self._lock:
            if self._running:
                child, follower = self._running
                self._cancelled = True
                child.kill()
                follower.join()

    def _follow(self, child: Child, order: Order) -> None:
        with closing(child):
            try:
                child.link.send(order)
                report: RetrainingState = child.receive_while_starting()
                while report.running:
                    self.report, report = report, child.link.recv()
                error = report.error
            except TimeoutError as late:
                error = ENDED_EARLY.format(late)
            except (EOFError, OSError):
                error = ENDED_EARLY.format("it may have run out of memory")
        self.report = replace(self.report, error=None if self._cancelled else error, running=False)


def main(parent: Parent) -> None:
    """Be the child."""
    kill_first_if_memory_runs_out(1000)
    with suppress(psutil.Error):
        psutil.Process().nice(psutil.IDLE_PRIORITY_CLASS if sys.platform == "win32" else 19)
    order, fault = parent.link.recv(), None
    parent.link.send(RetrainingState("Getting ready"))
    try:
        from edgeid.teaching.retrain import Steps, retrain  # only now, as it loads scikit-learn

        retrain(order, Steps(parent.link.send))
    except (EdgeIdError, OSError, MemoryError) as error:
        fault = describe(error)
    except Exception:
        log.exception("Training failed.")
        fault = ENDED_EARLY.format("see the daemon's messages")
    parent.link.send(RetrainingState(error=fault, running=False))
