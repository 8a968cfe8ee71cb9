"""Finds the installed plugins and builds them from options."""

import inspect
import logging
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any, Literal, get_args

import msgspec
import pluggy

from edgeid.errors import EdgeIdError, PluginError, suggest
from edgeid.plugin import hooks

Kind = Literal["extractor", "classifier", "source", "sink"]
KINDS: tuple[Kind, ...] = get_args(Kind)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Registration:
    kind: Kind
    name: str
    origin: str  # the package and its version
    target: Callable[..., Any] | str

    def factory(self) -> Callable[..., Any]:
        if not isinstance(self.target, str):
            return self.target
        try:
            factory: Callable[..., Any] = pkgutil.resolve_name(self.target)
        except Exception as error:
            raise PluginError(f"{self} from {self.origin} cannot be imported: {error}") from error
        return factory

    def __str__(self) -> str:
        return f"The {self.kind} {self.name!r}"


class Registry:
    """The plugins of every installed package, and those of any `extra` objects with hooks."""

    def __init__(self, *extra: object) -> None:
        self.registrations: dict[tuple[Kind, str], Registration] = {}
        self.broken: dict[str, str] = {}  # origin: what went wrong
        manager = pluggy.PluginManager(hooks.GROUP)
        manager.add_hookspecs(hooks)
        for point in entry_points(group=hooks.GROUP):
            origin = f"{point.dist.name} {point.dist.version}" if point.dist else point.module
            self._add(manager, origin, point.load)
        for plugin in extra:
            self._add(manager, type(plugin).__name__, lambda plugin=plugin: plugin)  # type: ignore[misc]

    def _add(self, manager: pluggy.PluginManager, origin: str, load: Callable[[], object]) -> None:
        # One exception would abort a whole pluggy call, so each plugin is asked on its own.
        try:
            plugin = load()
            manager.register(plugin)
            found = [
                Registration(kind, name, origin, target)
                for kind in KINDS
                for hook in getattr(manager.hook, f"edgeid_{kind}s").get_hookimpls()
                if hook.plugin is plugin
                for name, target in hook.function().items()
            ]
        except Exception as error:  # noqa: BLE001 - a plugin is entered here
            self.broken[origin] = f"{type(error).__name__}: {error}"
            log.warning("The plugin package %s is broken: %s", origin, self.broken[origin])
            return
        for new in found:
            old = self.registrations.setdefault((new.kind, new.name), new)
            if old is not new:
                raise PluginError(
                    f"{new} comes from both {old.origin} and {origin}; uninstall one of them."
                )

    def names(self, kind: Kind) -> list[str]:
        return sorted(name for its_kind, name in self.registrations if its_kind == kind)

    def find(self, kind: Kind, name: str) -> Registration:
        if found := self.registrations.get((kind, name)):
            return found
        broken = "".join(f" {origin} is broken: {why}." for origin, why in self.broken.items())
        raise PluginError(
            f"No {kind} named {name!r} is installed; install the plugin that has it. "
            f"{suggest(name, self.names(kind))}{broken}"
        )

    def resolve(self, kind: Kind, name: str, options: Mapping[str, Any]) -> dict[str, Any]:
        """Check options against the factory's signature, and fill in its defaults."""
        found = self.find(kind, name)
        parameters = _parameters(found.factory())
        named = {key: it for key, it in parameters.items() if it.kind is not it.VAR_KEYWORD}
        resolved = {key: it.default for key, it in named.items() if it.default is not it.empty}
        for key, value in options.items():
            if key not in named and len(named) == len(parameters):
                raise PluginError(f"{found} has no option {key!r}. {suggest(key, named)}")
            try:
                resolved[key] = _converted(value, named[key]) if key in named else value
            except msgspec.ValidationError as error:
                raise PluginError(f"{found} cannot use its option {key!r}: {error}.") from error
        return resolved

    def build(self, kind: Kind, name: str, options: Mapping[str, Any], **offered: Any) -> Any:
        """Call a factory with options, and with those of `offered` that its signature asks for."""
        found = self.find(kind, name)
        factory = found.factory()
        wanted = {key: offered[key] for key in _parameters(factory) if key in offered}
        arguments = self.resolve(kind, name, options) | wanted
        try:
            return factory(**arguments)
        except EdgeIdError:
            raise
        except Exception as error:
            raise PluginError(f"{found} cannot be set up: {error}") from error


def _parameters(factory: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(factory, eval_str=True).parameters
    except NameError:  # its annotations name types that only a type checker imports
        return inspect.signature(factory).parameters


def _converted(value: Any, parameter: inspect.Parameter) -> Any:
    if parameter.annotation is parameter.empty or isinstance(parameter.annotation, str):
        return value
    return msgspec.convert(value, parameter.annotation, dec_hook=lambda kind, given: kind(given))
