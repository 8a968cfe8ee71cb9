"""Gabor filter texture features for edgeid."""

from edgeid.plugin import Factories, hookimpl


@hookimpl
def edgeid_extractors() -> Factories:
    return {"gabor": "edgeid_gabor.extractor:Gabor"}
