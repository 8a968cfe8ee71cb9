"""The four hooks. They only register: nothing is called through pluggy for each picture."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, get_args

import pluggy

GROUP = "edgeid"
# It rises only when a plugin that follows the docs would stop working. A package declares the
# versions that it suits among its keywords, as "edgeid-api-1".
API_VERSION = 1

Kind = Literal["extractor", "classifier", "source", "sink"]
KINDS: tuple[Kind, ...] = get_args(Kind)

# A factory may be given as "module:name", and is then imported only when it is needed.
Factories = Mapping[str, Callable[..., Any] | str]

hookimpl = pluggy.HookimplMarker(GROUP)
_hookspec = pluggy.HookspecMarker(GROUP)


@_hookspec
def edgeid_extractors() -> Factories:
    """Return extractor factories by name. Each is called with a recipe's options."""
    raise NotImplementedError


@_hookspec
def edgeid_classifiers() -> Factories:
    """Return classifier factories by name. Each is called with a recipe's options."""
    raise NotImplementedError


@_hookspec
def edgeid_sources() -> Factories:
    """Return source factories by name. Each is called with a config's options."""
    raise NotImplementedError


@_hookspec
def edgeid_sinks() -> Factories:
    """Return sink factories by name. Each is called with a config's options."""
    raise NotImplementedError
