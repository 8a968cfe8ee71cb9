import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from edgeid.plugin import build
from edgeid.plugin.testing import check_classifier
from edgeid_knn.classifier import Knn
from edgeid_knn.neighbours import Store

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("options", [{}, {"k": 7, "rows_each": 10}])
def test_it_keeps_the_contract(options):
    check_classifier(build("classifier", "knn", options))


def test_the_distances_are_those_of_scikit_learn_for_species_of_any_size():
    labels = np.repeat([0, 1, 2], [40, 3, 11])
    features, rows = np.split(RANDOM.normal(size=(74, 6)).astype("f4"), [54])
    store = Store(features, labels, 3, 200, 0)
    for species in range(3):
        search = NearestNeighbors(n_neighbors=3).fit(features[labels == species] * store.scales)
        wanted = search.kneighbors(rows * store.scales)[0] ** 2
        assert store.nearest(rows, 3)[:, species] == pytest.approx(wanted, abs=1e-4)


def test_it_follows_a_border_that_no_line_can():
    features = RANDOM.uniform(-1, 1, (600, 2)).astype("f4")
    labels = (features.prod(axis=1) > 0).astype(int)
    fitted = Knn().fit(features[:400], labels[:400], np.arange(400) % 4, 0)
    assert (fitted.probabilities(features[400:]).argmax(axis=1) == labels[400:]).mean() > 0.9


def test_the_search_takes_more_neighbours_where_species_overlap():
    labels = np.arange(400) % 2
    features = (RANDOM.normal(size=(400, 3)) + labels[:, None]).astype("f4")
    assert Knn(k=(1, 15)).fit(features, labels, np.arange(400) // 100, 0).settings["k"] == 15


def test_the_cost_stops_growing_at_rows_each():
    features, labels = RANDOM.normal(size=(1000, 4)).astype("f4"), np.arange(1000) % 2
    assert Knn(rows_each=20).fit(features, labels, np.full(1000, -1), 0).operations == 41 * 4


@pytest.mark.parametrize("k", [0, (), 201])
def test_an_impossible_k_is_refused(k):
    with pytest.raises(ValueError, match="k must be from 1"):
        Knn(k)
