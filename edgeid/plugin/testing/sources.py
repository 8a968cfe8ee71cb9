"""The contract of a source."""

import threading
from concurrent.futures import Future, wait
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np

from edgeid.plugin.source import FilesGone, FilesSeen, Frame, ScanEnded, Sighting, Source
from edgeid.plugin.testing.promises import leaving_nothing, require, without_raising


def check_source(source: Source, patience_seconds: float = 30) -> None:
    """Give it something to see. It is stopped, broken off and watched again, as after a fault."""
    with without_raising("`watch` must see what it is given"):
        _run(source, patience_seconds)  # a library may keep what it opens on first use
    with without_raising("`watch` must work again after it has ended, as it is retried"):
        with leaving_nothing("once `stop` is set", patience_seconds):
            _run(source, patience_seconds)
        with leaving_nothing("when its generator is closed, in `finally`", patience_seconds):
            _run(source, patience_seconds, break_off=True)
        _run(source, patience_seconds)


def _run(source: Source, patience_seconds: float, break_off: bool = False) -> None:
    stop, seen = threading.Event(), threading.Event()
    ended: Future[None] = Future()

    def watch() -> None:
        try:
            with closing(source.watch(stop)) as sightings:
                for sighting in sightings:
                    if _shows_something(source, sighting):
                        seen.set()
                        if break_off:
                            break
            require(seen.is_set(), "each `watch` must see something before it ends")
            ended.set_result(None)
        except Exception as error:  # noqa: BLE001 - raised again on the caller's thread
            ended.set_exception(error)
        seen.set()

    threading.Thread(target=watch, daemon=True).start()
    in_time = seen.wait(patience_seconds)
    stop.set()
    require(in_time, f"it must see something within {patience_seconds:g} s")
    require(wait([ended], patience_seconds).done, "`watch` must end once `stop` is set")
    ended.result()


def _shows_something(source: Source, sighting: Sighting) -> bool:
    kinds = Frame if source.gives_frames else FilesSeen | FilesGone | ScanEnded
    require(isinstance(sighting, kinds), "it yields frames if `gives_frames`, or else files")
    if isinstance(sighting, Frame):
        pixels = sighting.pixels
        fits = pixels.dtype == np.uint8 and pixels.ndim > 1 and pixels.shape[2:] in ((), (3,))
        require(fits, "a frame must be uint8, and RGB or grey")
        return True
    if not isinstance(sighting, FilesSeen):
        return False
    for name in islice(sighting.stamps, 100):
        below = not Path(name).is_absolute() and (sighting.root / name).exists()
        require(below, "a file must be named by its path below `root`")
    return bool(sighting.stamps)
