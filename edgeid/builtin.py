"""Registers the built-in plugins, through the same hooks as anyone else's."""

from edgeid.plugin import Factories, hookimpl


@hookimpl
def edgeid_extractors() -> Factories:
    return {
        "lbp": "edgeid.extractors.lbp:Lbp",
        "clbp": "edgeid.extractors.clbp:Clbp",
        "lpq": "edgeid.extractors.lpq:Lpq",
        "glcm": "edgeid.extractors.glcm:Glcm",
        "covariance": "edgeid.extractors.covariance:Covariance",
        "colour": "edgeid.extractors.colour:ColourStatistics",
        "leaf-shape": "edgeid.extractors.leaf_shape:LeafShape",
        "leaf-contour": "edgeid.extractors.leaf_contour:LeafContour",
        "leaf-texture": "edgeid.extractors.leaf_texture:LeafTexture",
        "cnn": "edgeid.extractors.cnn:Cnn",
        "dinov2": "edgeid.extractors.dinov2:Dinov2",
    }


@hookimpl
def edgeid_classifiers() -> Factories:
    return {
        "svm": "edgeid.classifiers.svm:Svm",
        "forest": "edgeid.classifiers.forest:Forest",
        "linear": "edgeid.classifiers.linear:Linear",
        "kernel": "edgeid.classifiers.kernel:Kernel",
        "sklearn": "edgeid.classifiers.estimators:Sklearn",
    }


@hookimpl
def edgeid_sources() -> Factories:
    return {  # in the order in which they are asked whether they take an `at`
        "rpicam": "edgeid.sources.rpicam:Rpicam",
        "video": "edgeid.sources.video:Video",
        "folder": "edgeid.sources.folder:Folder",
    }


@hookimpl
def edgeid_sinks() -> Factories:
    return {
        "jsonl": "edgeid.sinks.daily:Jsonl",
        "csv": "edgeid.sinks.daily:Csv",
        "sort": "edgeid.sinks.sort:Sort",
        "mqtt": "edgeid.sinks.mqtt:Mqtt",
        "webhook": "edgeid.sinks.webhook:Webhook",
    }
