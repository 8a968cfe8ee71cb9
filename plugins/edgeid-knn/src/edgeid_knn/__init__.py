"""A k-nearest-neighbour classifier for edgeid."""

from edgeid.plugin import Factories, hookimpl


@hookimpl
def edgeid_classifiers() -> Factories:
    return {"knn": "edgeid_knn.classifier:Knn"}
