"""An extractor and a classifier that give wrong answers when the environment's FLAW says so."""

import os
from pathlib import Path

import numpy as np
import onnx

from edgeid.classifiers.linear import Linear
from edgeid.plugin import hookimpl
from edgeid.plugin.classifier import Classifier, Fitted
from edgeid.plugin.extractor import Extractor


def spoilt(part, rows):
    flaws = {
        f"{part} nan": lambda: rows * np.nan,
        f"{part} infinite": lambda: rows + np.inf,
        f"{part} narrow": lambda: rows[:, 1:],
        f"{part} short": lambda: rows[:1],
        f"{part} list": rows.tolist,
        f"{part} raises": lambda: 1 / 0,
        f"{part} negative": lambda: -rows,
    }
    return flaws.get(os.environ.get("FLAW"), lambda: rows)()


class Tint(Extractor):
    """It is flawed only where red prevails, and so not on a model's green probe."""

    names = ("red", "green", "blue")

    def prepare(self, view):
        return view.rgb.mean(axis=(0, 1))

    def describe(self, prepared, grid):
        rows = np.full((grid * grid, 3), prepared, np.float32)
        return spoilt("extractor", rows) if prepared[0] > 1.1 * prepared[1] else rows

    def operations(self, view):
        return 1


class Roots(Classifier):
    """It takes square roots, so its graph makes NaN of a negative feature."""

    def fit(self, features, *others):
        return RootsFit(Linear().fit(np.sqrt(np.abs(features)), *others))


class RootsFit(Fitted):
    def __init__(self, inner):
        self.inner, self.settings, self.operations = inner, inner.settings, 1

    def probabilities(self, rows):
        return spoilt("classifier", self.inner.probabilities(np.sqrt(rows)))

    def embedding(self, rows):
        return spoilt("embedding", self.inner.embedding(np.sqrt(rows)))

    def export(self):
        model = onnx.load_from_string(self.inner.export())
        model.graph.node.insert(0, onnx.helper.make_node("Sqrt", ["raw"], ["features"]))
        model.graph.input[0].name = "raw"
        return model.SerializeToString()


@hookimpl
def edgeid_extractors():
    return {"tint": Tint}


@hookimpl
def edgeid_classifiers():
    return {"roots": Roots}


def describe_package(site, name, module, keywords=""):
    """Leave in `site` what makes a module an installed plugin, of version 1.0."""
    info = Path(site) / f"{name.replace('-', '_')}-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\nKeywords: {keywords}\n")
    (info / "entry_points.txt").write_text(f"[edgeid]\nplugin = {module}\n")
