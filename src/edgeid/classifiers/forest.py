"""A random forest (Breiman, 2001), with the leaf paper's settings as its defaults."""

import warnings
from typing import Annotated, Any

import msgspec
import numpy as np

from edgeid.classifiers.temperature import fit_temperature, softmax, softmax_node
from edgeid.plugin.classifier import Classifier, Fitted, Floats, Ints, Settings
from edgeid.plugin.graph import Nodes

FLOOR = np.float32(0.002)  # added to each share of the vote: no vote is not yet no chance


class Forest(Classifier):
    """Gini trees on bootstrap samples. Votes are divided by how common their species is.

    Its one setting is the temperature that sharpens the vote, found on out-of-bag rows.
    """

    def __init__(
        self,
        trees: Annotated[int, msgspec.Meta(ge=1, le=5000)] = 200,
        depth: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 50,
        variables: Annotated[int, msgspec.Meta(ge=1)] = 5,
    ) -> None:
        self._trees, self._depth, self._variables = trees, depth, variables

    def fit(
        self,
        features: Floats,
        labels: Ints,
        folds: Ints,
        seed: int,
        settings: Settings | None = None,
    ) -> "FittedForest":
        from sklearn.ensemble import RandomForestClassifier

        forest = RandomForestClassifier(
            self._trees,
            max_depth=self._depth,
            max_features=min(self._variables, features.shape[1]),
            random_state=seed,
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes is greater")
            forest.fit(features, labels)
        counts = np.bincount(labels)
        rarity = counts.mean() / counts
        if settings is None:
            out_of_bag = out_of_bag_votes(forest, features) * rarity
            settings = {"temperature": fit_temperature(np.log(out_of_bag + FLOOR), labels)[0]}
        return FittedForest(forest, rarity, settings)


class FittedForest(Fitted):
    """Operations: the comparisons on the way to a leaf, for a mean training row, in all trees."""

    def __init__(self, forest: Any, rarity: Floats, settings: Settings) -> None:
        self.forest, self._rarity, self.settings = forest, rarity, settings
        self._trees = [estimator.tree_ for estimator in forest.estimators_]
        passing = [(tree.weighted_n_node_samples, tree.children_left >= 0) for tree in self._trees]
        self.operations = round(sum(rows[splits].sum() / rows[0] for rows, splits in passing))

    def probabilities(self, rows: Floats) -> Floats:
        votes = self.forest.predict_proba(rows) * self._rarity
        return softmax(np.log(votes + FLOOR), self.settings["temperature"])

    def export(self) -> bytes:
        nodes = Nodes()
        sharpened = softmax_node(nodes, self._scores(nodes), self.settings["temperature"])
        return nodes.classifier(self.forest.n_features_in_, sharpened)

    def _scores(self, nodes: Nodes) -> str:
        worth = self._rarity / len(self._trees)
        tables = [_table(number, tree, worth) for number, tree in enumerate(self._trees)]
        columns = {key: np.concatenate([it[key] for it in tables]).tolist() for key in tables[0]}
        # ONNX's tree classifier treats two classes as a special case; its regressor does not.
        votes = nodes.add(
            "TreeEnsembleRegressor",
            "features",
            domain="ai.onnx.ml",
            n_targets=int(self.forest.n_classes_),
            **columns,
        )
        return nodes.add("Log", nodes.add("Add", votes, float(FLOOR)))


def out_of_bag_votes(forest: Any, features: Floats) -> Floats:
    """Return each row's shares of the vote, among the trees that were not fitted on it."""
    votes = np.zeros((len(features), forest.n_classes_))
    for estimator, bag in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        left_out = np.bincount(bag, minlength=len(features)) == 0
        votes[left_out] += estimator.tree_.predict(np.asarray(features[left_out], np.float32))
    return np.asarray(votes / np.maximum(votes.sum(axis=1, keepdims=True), 1))


def _table(number: int, tree: Any, worth: Floats) -> dict[str, Any]:
    """Return one tree as ONNX lists it, with only the leaf weights that are not zero."""
    is_leaf = tree.children_left < 0
    shares = tree.value[:, 0] * is_leaf[:, None]
    leaves, species = np.nonzero(shares)
    # Rounded up, a threshold could reach the next float32 and send that value the wrong way.
    thresholds = tree.threshold.astype(np.float32)
    thresholds = np.where(
        thresholds > tree.threshold, np.nextafter(thresholds, -np.inf), thresholds
    )
    return {
        "nodes_treeids": np.full(tree.node_count, number),
        "nodes_nodeids": np.arange(tree.node_count),
        "nodes_modes": np.where(is_leaf, b"LEAF", b"BRANCH_LEQ"),
        "nodes_featureids": np.maximum(tree.feature, 0),
        "nodes_values": thresholds,
        "nodes_truenodeids": np.maximum(tree.children_left, 0),
        "nodes_falsenodeids": np.maximum(tree.children_right, 0),
        "target_treeids": np.full(len(leaves), number),
        "target_nodeids": leaves,
        "target_ids": species,
        "target_weights": shares[leaves, species] * worth[species],
    }
