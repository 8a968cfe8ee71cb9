"""The kit passes a sound plugin, and says which promise each flaw in it breaks."""

import threading
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import numpy as np
import pytest

from edgeid.classifiers.linear import Linear
from edgeid.plugin.classifier import Classifier, Fitted
from edgeid.plugin.extractor import Extractor
from edgeid.plugin.sink import Sink
from edgeid.plugin.source import FilesSeen, Frame, Source
from edgeid.plugin.testing import check_classifier, check_extractor, check_sink, check_source


def flaws(complaints):
    """Run a test without a flaw, which must pass, and with each."""
    cases = [(None, nullcontext())] + [
        (flaw, pytest.raises(AssertionError, match=f"breaks its contract: .*{complaint}"))
        for flaw, complaint in complaints.items()
    ]
    return pytest.mark.parametrize(("flaw", "outcome"), cases, ids=["sound", *complaints])


class Tone(Extractor):
    def __init__(self, flaw):
        self.flaw, self.calls = flaw, 0
        self.names = ("mean", "mean" if flaw == "names" else "spread")
        self.needs = "wood" if flaw == "needs" else "frame"
        if flaw == "nameless":
            del self.names

    def prepare(self, view):
        self.calls += 1
        if self.flaw == "writes":
            view.gray[0] = 7
        if self.flaw == "tiny":
            view.gray[4, 4]
        if self.flaw == "thread" and threading.current_thread() is not threading.main_thread():
            raise RuntimeError("not my thread")
        mean, spread = view.gray.mean(), view.gray.std()
        flawed = {"state": mean + self.calls, "nan": mean or np.nan}
        values = (1, 1) if self.flaw == "constant" else (flawed.get(self.flaw, mean), spread)
        self.last = values
        return values

    def describe(self, prepared, grid):
        rows = 1 if self.flaw == "one row" else grid * grid
        values = self.last if self.flaw == "buffer" else prepared
        return np.full((rows, 2), values, np.float64 if self.flaw == "float64" else np.float32)

    def operations(self, view):
        return 0 if self.flaw == "free" else view.pixel_count

    def only(self, names):
        return self if self.flaw == "only" else super().only(names)

    def assets(self):
        return {"table": "text" if self.flaw == "assets" else b"bytes"}


@flaws(
    {
        "names": "distinct",
        "needs": "not a known need",
        "assets": "bytes by name",
        "writes": "must not write",
        "tiny": "must describe a strip of 301 x 2, but it raised IndexError",
        "state": "always give the same",
        "buffer": "threads share it",
        "thread": "several threads, but it raised RuntimeError: not my thread",
        "nan": "finite numbers for a black frame",
        "constant": "different features",
        "one row": r"shaped \(16, 2\) .* grid of 4, but it gave float32 shaped \(1, 2\)",
        "float64": "float32 .* but it gave float64",
        "nameless": "must have `names`",
        "free": "`operations`",
        "only": "order asked for",
    }
)
def test_an_extractor(flaw, outcome):
    with outcome:
        check_extractor(Tone(flaw))


class Lines(Classifier):
    def __init__(self, flaw):
        self.flaw, self.fits = flaw, 0

    def fit(self, features, labels, folds, seed, settings=None):
        self.fits += 1
        if self.flaw == "writes":
            features -= 1
        if self.flaw == "rare" and np.bincount(labels).min() < 2:
            raise ValueError("too few")
        if self.flaw == "unseeded":
            features = features + self.fits / 10
        if self.flaw == "blind" or (self.flaw == "deaf" and settings):
            labels = np.roll(labels, 18)
        self.last = own = Linear().fit(features, labels, folds, seed, settings)
        other = Linear().fit(features, labels.max() - labels, folds, seed, own.settings)
        return LinesFit(self, own, other)


class LinesFit(Fitted):
    def __init__(self, owner, own, other):
        self.flaw, self.owner, self.own, self.other = owner.flaw, owner, own, other
        self.settings = {"shape": Path()} if self.flaw == "settings" else own.settings
        self.operations = 0 if self.flaw == "free" else 1

    def probabilities(self, rows):
        found = (self.owner.last if self.flaw == "shared" else self.own).probabilities(rows)
        return {
            "shape": found[:, 1:],
            "nan": found * np.nan,
            "scores": found * 2,
            "overflow": found * np.nan if rows.max() > 50 else found,
        }.get(self.flaw, found)

    def embedding(self, rows):
        found = self.own.embedding(rows)
        return {"no embedding": None, "embedding": found[0]}.get(self.flaw, found)

    def export(self):
        flawed = {"inverted": self.other.export(), "no graph": b"ONNX"}
        return flawed.get(self.flaw, self.own.export())


@flaws(
    {
        "writes": "must not write",
        "rare": "species that has one row, but it raised ValueError",
        "unseeded": "same seed",
        "blind": "tell 2 species apart",
        "deaf": "fit with its settings",
        "settings": "plain JSON",
        "free": "`operations`",
        "shared": "threads share it",
        "shape": r"shaped \(36, 2\)",
        "nan": "finite numbers for 2 species",
        "scores": "sum to 1",
        "overflow": "far from all",
        "embedding": "`embedding` must give finite rows",
        "no embedding": "does not give the embedding",
        "inverted": "does not give the probabilities",
        "no graph": "graph that cannot be used",
    }
)
def test_a_classifier(flaw, outcome):
    with outcome:
        check_classifier(Lines(flaw))


class Camera(Source):
    def __init__(self, flaw, folder):
        self.flaw, self.folder, self.devices = flaw, folder, []
        self.gives_frames = flaw != "no such file"
        self.over = threading.Event()

    def watch(self, stop):
        if self.flaw == "once" and self.devices:
            raise OSError("device busy")
        self.devices.append(device := (self.folder / "device").open("w"))
        if self.flaw == "thread":
            threading.Thread(target=self.over.wait, name="grabber").start()
        try:
            if self.flaw in ("files", "no such file"):
                yield FilesSeen(self.folder, {"a.jpg": ""})
            elif self.flaw == "ends":
                return
            elif self.flaw != "silent":
                yield Frame(np.zeros((4, 4, 3), float if self.flaw == "floats" else np.uint8))
            (self.over if self.flaw == "deaf" else stop).wait()
            if self.flaw == "no finally":
                device.close()
        finally:
            if self.flaw not in ("leak", "no finally"):
                device.close()


@flaws(
    {
        "floats": "uint8",
        "files": "`gives_frames`",
        "no such file": "path below `root`",
        "silent": "must see something within",
        "ends": "see something before it ends",
        "deaf": "must end once `stop` is set",
        "once": "work again after it has ended.*device busy",
        "leak": "once `stop` is set, but it left 'device' open",
        "thread": "left the thread 'grabber'",
        "no finally": "in `finally`, but it left 'device' open",
    }
)
def test_a_source(flaw, outcome, tmp_path):
    camera = Camera(flaw, tmp_path)
    waits_it_out = flaw in ("silent", "deaf", "leak", "thread", "no finally")
    try:
        with outcome:
            check_source(camera, 1 if waits_it_out else 30)
    finally:
        camera.over.set()
        for device in camera.devices:
            device.close()


class Ledger(Sink):
    def __init__(self, flaw, folder):
        self.flaw, self.folder, self.ids, self.file, self.down = flaw, folder, [], None, False
        self.batch = 0 if flaw == "batch" else 2

    def write(self, entries):
        self.file = self.file or (self.folder / "ledger").open("w")
        if self.flaw == "empty":
            entries[0]
        if self.flaw == "no species":
            [entry.record.species.upper() for entry in entries]
        with suppress(OSError) if self.flaw == "swallows" else nullcontext():
            if self.down:
                raise OSError("no answer")
            fresh = [
                entry
                for entry in entries
                if entry.news.id not in self.ids or self.flaw == "repeats"
            ]
            self.ids += [
                entry.news.id for entry in fresh if entry.record.path or self.flaw != "loses"
            ]
        return {1: self.folder / "nowhere"} if self.flaw == "places" and entries else None

    def close(self):
        if self.flaw == "close":
            raise OSError("still busy")
        if self.flaw != "leak":
            self.file.close()

    @contextmanager
    def outage(self):
        self.down = True
        yield
        self.down = self.flaw == "gives up"


@flaws(
    {
        "batch": "`batch`",
        "empty": "must take no entries",
        "no species": "every kind of entry, but it raised AttributeError",
        "swallows": "must raise if it cannot deliver",
        "gives up": "work again after a fault",
        "repeats": "6 entries must arrive once, but 8 did",
        "loses": "6 entries must arrive once, but 5 did",
        "places": "real new places",
        "close": "`close` must end quietly",
        "leak": "in `close`, but it left 'ledger' open",
    }
)
def test_a_sink(flaw, outcome, tmp_path):
    sink = Ledger(flaw, tmp_path)
    with outcome:
        check_sink(sink, lambda: len(sink.ids), sink.outage(), 0.1 if flaw == "leak" else 30)
    if sink.file:
        sink.file.close()
