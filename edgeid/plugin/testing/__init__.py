"""Checks a plugin against its contract, from a test of its own package.

Each check returns nothing, or raises `AssertionError` with the promise that was broken.
"""

from edgeid.plugin.testing.classifiers import check_classifier
from edgeid.plugin.testing.extractors import check_extractor
from edgeid.plugin.testing.samples import sample_entries, sample_photos
from edgeid.plugin.testing.sinks import check_sink
from edgeid.plugin.testing.sources import check_source

__all__ = [
    "check_classifier",
    "check_extractor",
    "check_sink",
    "check_source",
    "sample_entries",
    "sample_photos",
]
