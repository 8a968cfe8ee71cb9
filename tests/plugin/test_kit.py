"""The built-in plugins keep their contracts, and the kit catches those that do not."""

import time

import drawn
import numpy as np
import pytest

from edgeid.classifiers.linear import Linear
from edgeid.plugin.extractor import Extractor
from edgeid.plugin.registry import Registry
from edgeid.plugin.sink import Sink
from edgeid.plugin.source import FilesSeen, Frame, Source
from edgeid.plugin.testing import check_classifier, check_extractor, check_sink, check_source

REGISTRY = Registry()


def built_in(kind):
    names = REGISTRY.names(kind)
    return [name for name in names if REGISTRY.find(kind, name).origin.startswith("edgeid ")]


# `cnn` needs a network to be made, and is checked where that is at hand.
@pytest.mark.parametrize("name", [name for name in built_in("extractor") if name != "cnn"])
def test_a_built_in_extractor(name):
    check_extractor(REGISTRY.build("extractor", name, {}))


@pytest.mark.parametrize("name", built_in("classifier"))
def test_a_built_in_classifier(name):
    check_classifier(REGISTRY.build("classifier", name, {"trees": 20} if name == "forest" else {}))


@pytest.mark.parametrize("once", [True, False])
def test_the_folder_source(tmp_path, once):
    drawn.write_textures(tmp_path, count=1)
    check_source(REGISTRY.build("source", "folder", {}, at=str(tmp_path), once=once))


@pytest.mark.parametrize(("name", "header"), [("jsonl", 0), ("csv", 1)])
def test_a_log_sink_holds_each_entry_once(tmp_path, name, header):
    def lines():
        return sum(it.read_bytes().count(b"\n") - header for it in tmp_path.rglob(f"*.{name}"))

    check_sink(REGISTRY.build("sink", name, {}, state=tmp_path, journal_id="ab12"), lines)


def test_the_sort_sink(tmp_path):
    options = {"folder": str(tmp_path / "sorted")}
    check_sink(REGISTRY.build("sink", "sort", options, state=tmp_path, journal_id="ab12"))
    assert len(list(tmp_path.glob("sorted/**/*.png"))) >= 4


class Tone(Extractor):
    names = ("mean", "spread")

    def __init__(self, flaw=None):
        self.flaw, self.calls = flaw, 0

    def prepare(self, view):
        self.calls += 1
        if self.flaw == "writes":
            view.gray[0] = 7
        mean, spread = view.gray.mean(), view.gray.std()
        flawed = {"state": mean + self.calls, "nan": mean or np.nan}
        return (1, 1) if self.flaw == "constant" else (flawed.get(self.flaw, mean), spread)

    def describe(self, prepared, grid):
        rows = 1 if self.flaw == "one row" else grid * grid
        return np.full((rows, 2), prepared, np.float64 if self.flaw == "float64" else np.float32)

    def operations(self, view):
        return view.pixel_count

    def only(self, names):
        return self if self.flaw == "only" else super().only(names)


@pytest.mark.parametrize(
    ("flaw", "complaint"),
    [
        ("writes", "must not write"),
        ("state", "always give the same"),
        ("nan", "finite numbers for a black frame"),
        ("constant", "different features"),
        ("one row", r"shaped \(16, 2\)"),
        ("float64", "float32"),
        ("only", "order asked for"),
    ],
)
def test_a_flawed_extractor_is_caught(flaw, complaint):
    check_extractor(Tone())
    with pytest.raises(AssertionError, match=complaint):
        check_extractor(Tone(flaw))


def test_an_export_that_differs_from_the_fit_is_caught():
    class Inverted(Linear):
        def fit(self, features, labels, folds, seed, settings=None):
            fitted = super().fit(features, labels, folds, seed, settings)
            other = super().fit(features, labels.max() - labels, folds, seed, settings)
            object.__setattr__(fitted, "export", other.export)
            return fitted

    with pytest.raises(AssertionError, match="exported graph"):
        check_classifier(Inverted())


class Camera(Source):
    gives_frames = True

    def __init__(self, sighting, deaf_seconds=0):
        self.sighting, self.deaf_seconds = sighting, deaf_seconds

    def watch(self, stop):
        yield self.sighting
        time.sleep(self.deaf_seconds)
        stop.wait()


def test_a_flawed_source_is_caught(tmp_path):
    frame = Frame(np.zeros((4, 4, 3), np.uint8))
    check_source(Camera(frame))
    with pytest.raises(AssertionError, match="uint8"):
        check_source(Camera(Frame(np.zeros((4, 4)))))
    with pytest.raises(AssertionError, match="gives_frames"):
        check_source(Camera(FilesSeen(tmp_path, {})))
    with pytest.raises(AssertionError, match="once `stop` is set"):
        check_source(Camera(frame, deaf_seconds=60), patience_seconds=1)


def test_a_sink_that_repeats_itself_is_caught():
    class Appending(Sink):
        def write(self, entries):
            lines.extend(entries)

    lines = []
    with pytest.raises(AssertionError, match="6 entries must arrive once, but 8 did"):
        check_sink(Appending(), lambda: len(lines))
