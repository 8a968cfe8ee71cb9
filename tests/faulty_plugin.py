"""A plugin package that misbehaves on cue."""

import ctypes
import os
import sys
import threading
from pathlib import Path

import numpy as np

from edgeid.plugin import hookimpl
from edgeid.plugin.extractor import CodeExtractor
from edgeid.plugin.sink import Sink

CUES = {"raise": 0, "crash": 1, "hang": 2}


def cue_picture(cue):
    """Return a picture with one strong primary colour, which no drawn wood has."""
    pixels = np.random.default_rng(0).integers(0, 60, (128, 128, 3), np.uint8)
    pixels[..., CUES[cue]] += 190
    return pixels


def hang():
    """Wait in native code, holding the GIL."""
    if sys.platform == "win32":
        ctypes.PyDLL("kernel32").Sleep(3_600_000)
    ctypes.PyDLL(None).sleep(3600)


class Moody(CodeExtractor):
    bins, window = 16, 1

    def codes(self, view):
        means = view.rgb.mean(axis=(0, 1))
        if np.sort(means)[2] - np.sort(means)[1] > 150:
            if means.argmax() == CUES["crash"]:
                os.abort()
            if means.argmax() == CUES["hang"]:
                hang()
            raise RuntimeError("bad mood")
        return view.gray >> 4


class Stuck(Sink):
    def write(self, entries):
        threading.Event().wait()


@hookimpl
def edgeid_extractors():
    return {"moody": Moody}


@hookimpl
def edgeid_sinks():
    return {"stuck": Stuck}


def install(watch):
    """Make this package visible to one daemon."""
    info = watch.folder / "site/faulty-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: faulty\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[edgeid]\nfaulty = faulty_plugin\n")
    places = [info.parent, Path(__file__).parent, watch.environment.get("PYTHONPATH")]
    watch.environment["PYTHONPATH"] = os.pathsep.join(str(place) for place in places if place)
