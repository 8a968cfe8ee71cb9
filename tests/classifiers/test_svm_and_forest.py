import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

from edgeid.classifiers import svm_pairs
from edgeid.classifiers.forest import Forest, out_of_bag_votes
from edgeid.classifiers.svm import Svm
from edgeid.runtime import Graph

both = pytest.mark.parametrize("classifier", [Svm(), Forest(trees=30)], ids=["svm", "forest"])


def blobs(counts, spread=0.3, seed=0):
    """Return features, labels and folds, in no order. The centres do not depend on the seed."""
    centres = np.random.default_rng(99).normal(size=(len(counts), 12))
    random = np.random.default_rng(seed)
    order = random.permutation(sum(counts))
    labels = np.repeat(np.arange(len(counts)), counts)[order]
    features = (centres[labels] + spread * random.normal(size=(len(labels), 12))) * 50 + 1000
    return features.astype(np.float32), labels, order % 3


@both
@pytest.mark.parametrize("species", [2, 3, 100])
def test_any_number_of_species_gives_sharp_answers_and_a_matching_graph(classifier, species):
    fitted = classifier.fit(*blobs([9] * species), seed=0)
    rows, labels, _ = blobs([5] * species, seed=1)
    probabilities = fitted.probabilities(rows)
    assert probabilities.dtype == np.float32
    assert (probabilities.argmax(axis=1) == labels).mean() > 0.9
    assert probabilities.max(axis=1).mean() > 0.85
    graph = Graph(fitted.export())
    assert graph.outputs == ["probabilities"]
    assert graph.run(rows, ["probabilities"])[0] == pytest.approx(probabilities, abs=2e-4)


@both
def test_a_species_with_few_rows_is_found(classifier):
    fitted = classifier.fit(*blobs([150, 150, 4], spread=0.6), seed=0)
    rows, labels, _ = blobs([1, 1, 50], spread=0.6, seed=1)
    assert (fitted.probabilities(rows).argmax(axis=1) == labels).mean() > 0.7


@both
def test_given_settings_reproduce_the_fit(classifier):
    features, labels, folds = blobs([12] * 4, spread=1)
    searched = classifier.fit(features, labels, folds, 3)
    given = classifier.fit(features, labels, folds, 3, searched.settings)
    assert (given.probabilities(features) == searched.probabilities(features)).all()
    assert given.operations == searched.operations > 0


@both
@pytest.mark.parametrize("kind", ["none held out", "one a species", "constant"])
def test_awkward_folds_and_features_still_fit(classifier, kind):
    features, labels, folds = blobs([6, 6, 1])
    folds = {"none held out": folds * 0 - 1, "one a species": labels}.get(kind, folds)
    features = features * (kind != "constant")
    probabilities = classifier.fit(features, labels, folds, 0).probabilities(features)
    assert probabilities.sum(axis=1) == pytest.approx(1, abs=1e-5)


def test_forest_thresholds_between_neighbouring_floats_survive_the_export():
    steps = np.arange(40, dtype=np.int32) + np.float32(1000).view(np.int32)
    features, labels = steps.view(np.float32)[:, None], np.arange(40) % 2
    fitted = Forest(trees=10).fit(features, labels, labels, 0, {"temperature": 1.0})
    (exported,) = Graph(fitted.export()).run(features, ["probabilities"])
    assert exported == pytest.approx(fitted.probabilities(features), abs=1e-5)


@pytest.mark.parametrize("counts", [[30, 20], [25, 8, 9, 30, 12]])
@pytest.mark.parametrize("limits", [{}, {"GROUP_ROWS": 20}, {"GROUP_ROWS": 20, "MATRIX_ROWS": 45}])
def test_svm_decisions_are_those_of_a_plain_svc(counts, limits, monkeypatch):
    for name, value in (limits and limits | {"WHOLE_ROWS": 0}).items():
        monkeypatch.setattr(svm_pairs, name, value)
    features, labels, folds = blobs(counts, spread=1.5)
    fitted = Svm().fit(features, labels, folds, 0, {"c": 2, "gamma": 0.5, "temperature": 1})

    scaled = 2 * (features - features.min(axis=0)) / np.ptp(features, axis=0) - 1
    gamma = 0.5 / np.square(scaled[:, None] - scaled).sum(axis=2).mean()
    plain = SVC(C=2, gamma=gamma, class_weight="balanced", decision_function_shape="ovo")
    pairwise = plain.fit(scaled, labels).decision_function(scaled).reshape(len(labels), -1)
    decisions = np.zeros((len(labels), len(counts), len(counts)))
    decisions[:, *np.triu_indices(len(counts), 1)] = -pairwise if len(counts) == 2 else pairwise
    expected = np.exp((decisions - decisions.transpose(0, 2, 1)).min(axis=2))
    expected /= expected.sum(axis=1, keepdims=True)
    assert fitted.probabilities(features) == pytest.approx(expected, abs=2e-3)
    assert fitted.operations == pytest.approx(len(plain.support_) * 12, abs=12)


def test_the_trees_and_out_of_bag_votes_are_those_of_scikit_learn():
    features, labels, folds = blobs([10] * 3, spread=2)
    fitted = Forest(trees=40).fit(features, labels, folds, 7, {"temperature": 1})
    plain = RandomForestClassifier(40, max_features=5, oob_score=True, random_state=7)
    plain.fit(features, labels)
    assert out_of_bag_votes(fitted.trees, features) == pytest.approx(plain.oob_decision_function_)
    assert fitted.probabilities(features) == pytest.approx(plain.predict_proba(features), abs=5e-3)
