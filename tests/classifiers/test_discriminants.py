import numpy as np
import pytest

from edgeid.classifiers.kernel import Kernel
from edgeid.classifiers.linear import Linear
from edgeid.imaging.clusters import cluster
from edgeid.runtime import Graph


def blobs(species, each, seed, modes=1):
    centres = np.random.default_rng(species).normal(0, 3, (species, modes, 12))
    random = np.random.default_rng(seed)
    labels = np.arange(species).repeat(each)
    rows = centres[labels, random.integers(modes, size=len(labels))] + random.normal(
        size=(len(labels), 12)
    )
    return np.c_[rows, np.ones(len(rows))].astype(np.float32), labels


@pytest.mark.parametrize("classifier", [Linear(), Kernel()], ids=type)
@pytest.mark.parametrize(("species", "modes"), [(2, 1), (2, 3), (100, 1), (12, 3)])
def test_it_learns_and_its_graph_agrees(classifier, species, modes):
    rows, labels = blobs(species, 24, 0, modes)
    fitted = classifier.fit(rows, labels, np.arange(len(rows)) % 5, 0)
    new, truth = blobs(species, 20, 1, modes)
    probabilities, embedding = Graph(fitted.export()).run(new, ["probabilities", "embedding"])
    assert probabilities == pytest.approx(fitted.probabilities(new), abs=1e-3)
    assert embedding == pytest.approx(fitted.embedding(new), abs=1e-3)
    assert (probabilities.argmax(axis=1) == truth).mean() > 0.95
    assert probabilities.max(axis=1).mean() > 0.85


@pytest.mark.parametrize("classifier", [Linear(), Kernel()], ids=type)
def test_features_that_say_nothing_give_even_odds(classifier):
    rows, labels = np.ones((12, 4), np.float32), np.arange(12) % 2
    fitted = classifier.fit(rows, labels, np.arange(12) % 3, 0)
    assert fitted.probabilities(rows) == pytest.approx(np.full((12, 2), 0.5))


def test_clusters_find_separate_groups_and_are_never_empty():
    rows, labels = blobs(3, 10, 0)
    assert len(set(zip(cluster(rows, 3), labels, strict=True))) == 3
    assert cluster(np.ones((5, 2), np.float32), 4).tolist() == [0] * 5


def test_a_search_on_part_of_the_held_out_rows_chooses_as_well(monkeypatch):
    rows, labels = blobs(4, 200, 0, modes=3)
    whole = Linear().fit(rows, labels, np.arange(len(rows)) % 5, 0)
    monkeypatch.setattr("edgeid.classifiers.discriminant.MOST_HELD_OUT", 100)
    part = Linear().fit(rows, labels, np.arange(len(rows)) % 5, 0)
    assert part.settings["centres"] == whole.settings["centres"] == 3
    assert part.settings["temperature"] != whole.settings["temperature"]
