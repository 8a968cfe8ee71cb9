"""Switches a lamp or a relay on edgeid's verdicts."""

from edgeid.plugin import Factories, hookimpl


@hookimpl
def edgeid_sinks() -> Factories:
    return {"relay": "edgeid_relay.sink:Relay"}
