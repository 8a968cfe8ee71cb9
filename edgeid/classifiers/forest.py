"""A random forest (Breiman, 2001), with the leaf paper's settings as its defaults."""

from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from edgeid.classifiers.temperature import fit_temperature, softmax, softmax_node
from edgeid.plugin.classifier import Classifier, Fitted, Floats, Ints, Settings
from edgeid.plugin.graph import Nodes

FLOOR = np.float32(0.002)  # added to each share of the vote, so that none is impossible


class Tree(NamedTuple):
    """One fitted tree, and the training rows that it did not see."""

    nodes: Any  # a scikit-learn estimator's `tree_`
    left_out: NDArray[np.bool_]  # the rows that are out of its bag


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
        trees = self._grow(features, labels, seed)
        counts = np.bincount(labels)
        rarity = counts.mean() / counts
        if settings is None:
            out_of_bag = out_of_bag_votes(trees, features) * rarity
            settings = {"temperature": fit_temperature(np.log(out_of_bag + FLOOR), labels)[0]}
        return FittedForest(trees, rarity, settings)

    def _grow(self, features: Floats, labels: Ints, seed: int) -> list[Tree]:
        """Return the very trees of `RandomForestClassifier`.

        That clones an estimator for each, which holds the GIL for longer than a small tree grows.
        """
        from sklearn import config_context
        from sklearn.tree import DecisionTreeClassifier

        rows, random, trees = np.asarray(features, np.float32), np.random.RandomState(seed), []
        grower = DecisionTreeClassifier(
            max_depth=self._depth,
            max_features=min(self._variables, rows.shape[1]),
            random_state=random,
        )
        # scikit-learn warns of fewer than two rows a species. Rows without weight change no tree.
        count, padded = len(rows), max(len(rows), 2 * len(np.unique(labels)))
        rows, labels = np.resize(rows, (padded, rows.shape[1])), np.resize(labels, padded)
        with config_context(skip_parameter_validation=True):
            for own_seed in random.randint(2**31 - 1, size=self._trees):
                random.seed(own_seed)
                bag = np.bincount(random.randint(count, size=count), minlength=padded)
                random.seed(own_seed)
                nodes = grower.fit(rows, labels, bag, check_input=False).tree_
                trees.append(Tree(nodes, bag[:count] == 0))
        return trees


class FittedForest(Fitted):
    """The grown trees, whose votes give the probabilities.

    Operations: the comparisons on the way to a leaf, for a mean training row, in all trees.
    """

    def __init__(self, trees: list[Tree], rarity: Floats, settings: Settings) -> None:
        self.trees, self._worth, self.settings = trees, rarity / len(trees), settings
        passing = [(tree.weighted_n_node_samples, tree.children_left >= 0) for tree, _ in trees]
        self.operations = round(sum(rows[splits].sum() / rows[0] for rows, splits in passing))

    def probabilities(self, rows: Floats) -> Floats:
        rows = np.asarray(rows, np.float32)
        votes = sum(tree.nodes.predict(rows) for tree in self.trees) * self._worth
        return softmax(np.log(votes + FLOOR), self.settings["temperature"])

    def export(self) -> bytes:
        nodes = Nodes()
        sharpened = softmax_node(nodes, self._scores(nodes), self.settings["temperature"])
        return nodes.classifier(self.trees[0].nodes.n_features, sharpened)

    def _scores(self, nodes: Nodes) -> str:
        tables = [_table(number, tree.nodes, self._worth) for number, tree in enumerate(self.trees)]
        columns = {
            key: np.concatenate([table[key] for table in tables]).tolist() for key in tables[0]
        }
        # ONNX's tree classifier treats two classes as a special case; its regressor does not.
        votes = nodes.add(
            "TreeEnsembleRegressor",
            "features",
            domain="ai.onnx.ml",
            n_targets=len(self._worth),
            **columns,
        )
        return nodes.add("Log", nodes.add("Add", votes, float(FLOOR)))


def out_of_bag_votes(trees: list[Tree], features: Floats) -> Floats:
    """Return each row's shares of the vote, among the trees that were not fitted on it."""
    votes = np.zeros((len(features), trees[0].nodes.max_n_classes))
    for nodes, left_out in trees:
        votes[left_out] += nodes.predict(np.asarray(features[left_out], np.float32))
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
