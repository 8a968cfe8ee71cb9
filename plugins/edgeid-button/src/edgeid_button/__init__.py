"""A camera for edgeid that gives a verdict when a push button is pressed."""

from edgeid.plugin import Factories, hookimpl


@hookimpl
def edgeid_sources() -> Factories:
    return {"button": "edgeid_button.source:ButtonCamera"}
