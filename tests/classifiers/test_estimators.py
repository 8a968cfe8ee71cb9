"""The `sklearn` classifier, and plugins that hand back an estimator."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import edgeid
from edgeid.errors import PluginError
from edgeid.plugin.classifier import Classifier
from edgeid.plugin.estimator import FittedEstimator
from edgeid.plugin.guards import GuardedClassifier
from edgeid.plugin.registry import Registry
from edgeid.plugin.testing import check_classifier

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
REGISTRY = Registry()
RECIPE = """
[[levels]]
[[levels.heads]]
extractors = [{ name = "clbp" }]
classifiers = [{ name = "sklearn", options = { estimator = %s } }]
"""


def sklearn(**options):
    return GuardedClassifier.build(REGISTRY, "sklearn", options)


def counts(species, seed):
    """Shares of a small count, as a histogram's are, so that new values fall on thresholds."""
    labels = np.arange(species).repeat(30)
    rows = np.random.default_rng(seed).poisson(20 + 9 * np.eye(6)[labels]) / 777
    return rows.astype(np.float32), labels, np.arange(len(labels)) % 4 - 1


@pytest.mark.parametrize("species", [2, 4])
@pytest.mark.parametrize(
    "options",
    [
        {"estimator": "LogisticRegression"},
        {"estimator": "ExtraTreesClassifier", "n_estimators": 5},
        {"estimator": "GradientBoostingClassifier", "n_estimators": 5},
        {"estimator": "HistGradientBoostingClassifier", "max_iter": 10, "min_samples_leaf": 2},
        {"estimator": "KNeighborsClassifier"},
        {"estimator": "MLPClassifier", "hidden_layer_sizes": [8, 4], "max_iter": 20},
    ],
    ids=lambda options: options["estimator"],
)
def test_the_graph_answers_as_the_estimator_does_and_is_always_the_same(options, species):
    classifier = sklearn(**options)
    classifier.check(species, 6)
    unseen = np.concatenate([counts(species, seed)[0] for seed in (1, 2)])
    first, second = (classifier.fit(*counts(species, 0), 7) for _ in range(2))
    same = first.export_checked(unseen) == second.export()
    # skl2onnx numbers the loops of neighbours' graphs through the whole process.
    assert same or options["estimator"] == "KNeighborsClassifier"


def test_lists_are_searched_and_given_settings_are_not():
    trees = sklearn(estimator="DecisionTreeClassifier", max_depth=[1, "None"], criterion="entropy")
    rows, labels, folds = counts(4, 0)
    assert trees.fit(rows, labels, folds, 0).settings == {"max_depth": None, "criterion": "entropy"}
    assert trees.fit(rows, labels, folds, 0, {"max_depth": 1}).operations == 2
    assert trees.fit(rows, labels, folds * 0 - 1, 0).settings["max_depth"] == 1


@pytest.mark.parametrize(("given", "weights"), [([8, 4], 48 + 32 + 16), ([[8], [8]], 48 + 32)])
def test_a_parameter_that_is_a_list_itself(given, weights):
    network = sklearn(estimator="MLPClassifier", hidden_layer_sizes=given, max_iter=2)
    assert network.fit(*counts(4, 0), 0).operations == 6 + weights


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"estimator": "ExtraTreesClassifer"}, r"Did you mean 'ExtraTreesClassifier'\?$"),
        ({"estimator": "os.system"}, "no classifier class 'os.system'"),
        ({"estimator": "LinearRegression"}, "no classifier class"),
        ({"estimator": "VotingClassifier"}, "return it from a plugin"),
        ({"estimator": "LinearSVC"}, "gives no probabilities"),
        ({"estimator": "SVC"}, "set probability = true"),
        ({"estimator": "LabelSpreading"}, "is not converted by skl2onnx"),
        ({"estimator": "KNeighborsClassifier", "weights": "distance"}, "not converted rightly"),
        ({"c": 1}, "no parameter 'c'. Did you mean 'C'"),
        ({"C": [1, -1]}, r"LogisticRegression\(C=-1\) cannot be fitted: The 'C' parameter"),
        ({"C": []}, "1 to 256 combinations"),
    ],
)
def test_what_cannot_be_used_is_refused_without_pictures(options, complaint):
    with pytest.raises(PluginError, match=complaint):
        sklearn(**options).check(5, 300)


def test_a_plugin_may_hand_back_a_pipeline_or_a_search():
    class Mine(Classifier):
        def fit(self, features, labels, folds, seed, settings=None):
            return make_pipeline(PCA(5), LogisticRegression()).fit(features, labels)

    check_classifier(Mine())
    rows, labels, _ = counts(4, 0)
    search = GridSearchCV(RandomForestClassifier(3), {"max_depth": [1]}, cv=2).fit(rows, labels)
    assert FittedEstimator(search).operations == 3 * 2


def test_training_refuses_it_before_any_feature_is_computed(texture_photos, tmp_path):
    (tmp_path / "svc.toml").write_text(RECIPE % '"LinearSVC"')
    stages = []
    with pytest.raises(PluginError, match="gives no probabilities"):
        edgeid.train(texture_photos, tmp_path / "svc.toml", progress=lambda *at: stages.append(at))
    assert stages == []


def test_a_model_trains_by_recipe_and_identifies_without_scikit_learn(texture_photos, tmp_path):
    (tmp_path / "trees.toml").write_text(RECIPE % '"ExtraTreesClassifier", n_estimators = [5, 10]')
    edgeid.train(texture_photos, tmp_path / "trees.toml").save(tmp_path / "trees.edgeid")
    script = (
        "import sys, edgeid\n"
        "print(edgeid.load(sys.argv[1]).identify(sys.argv[2]).candidates[0].species)\n"
        "assert not {'sklearn', 'skl2onnx'} & set(sys.modules)"
    )
    picture = texture_photos / "Quercus robur/000.jpg"
    command = [sys.executable, "-c", script, tmp_path / "trees.edgeid", picture]
    assert subprocess.check_output(command, text=True) == "Quercus robur\n"
