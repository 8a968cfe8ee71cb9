"""How the checks state a promise, and the promises that several kinds of plugin share."""

import gc
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from edgeid.plugin.registry import in_words

THREADS = 4

Given = TypeVar("Given")
Result = TypeVar("Result")


def require(holds: object, promise: str) -> None:
    if not holds:
        raise _broken(promise)


def require_rows(method: str, given: Any, shape: tuple[int, int], what: str) -> None:
    is_array = isinstance(given, np.ndarray)
    found = f"{given.dtype} shaped {given.shape}" if is_array else type(given).__name__
    due = f"float32 shaped {shape}"
    require(found == due, f"`{method}` must give {due} for {what}, but it gave {found}")
    require(np.isfinite(given).all(), f"`{method}` must give finite numbers for {what}")


@contextmanager
def without_raising(promise: str) -> Iterator[None]:
    try:
        yield
    except AssertionError:
        raise
    except Exception as error:
        raise _broken(f"{promise}, but it raised {in_words(error)}") from error


def _broken(promise: str) -> AssertionError:
    return AssertionError(f"The plugin breaks its contract: {promise}.")


def on_threads(function: Callable[[Given], Result], inputs: Sequence[Given]) -> list[Result]:
    with without_raising("it must work on several threads"), ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(function, inputs))


@contextmanager
def leaving_nothing(when: str, patience_seconds: float) -> Iterator[set[object]]:
    """Require that every thread and descriptor that the block opens is soon closed.

    It gives the set of those that do not count, which the block may add to.
    """
    excused = set(held())
    yield excused
    deadline = time.monotonic() + patience_seconds
    while held().keys() - excused and time.monotonic() < deadline:
        gc.collect()
        time.sleep(0.02)
    left = sorted(name for key, name in held().items() if key not in excused)
    require(not left, f"it must free what it holds {when}, but it left {', '.join(left)}")


def held() -> dict[object, str]:
    """Describe each of the process's threads and open descriptors."""
    found: dict[object, str] = {
        thread: f"the thread {thread.name!r}" for thread in threading.enumerate()
    }
    for link in Path("/dev/fd").glob("*"):  # Windows has no such list
        with suppress(OSError):  # closed meanwhile, as the listing's own is
            status = os.fstat(int(link.name))
            found[link.name, status.st_dev, status.st_ino] = f"{link.resolve().name!r} open"
    return found
