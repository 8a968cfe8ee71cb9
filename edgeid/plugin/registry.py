"""Finds the installed plugins and builds them from options."""

import inspect
import logging
import pkgutil
import re
import sys
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import msgspec
import pluggy

from edgeid.errors import EdgeIdError, PluginError, did_you_mean, suggest
from edgeid.plugin import hooks
from edgeid.plugin.hooks import KINDS, Kind

__all__ = ["Kind", "Registration", "Registry", "in_words"]

log = logging.getLogger(__name__)

# Once the backport `importlib_metadata` is imported, its code loads every entry point.
_HOST = sys.stdlib_module_names | {"edgeid", "pluggy", "importlib_metadata"}


@dataclass(frozen=True)
class Registration:
    """One factory that a package offers under a name."""

    kind: Kind
    name: str
    origin: str  # the package and its version
    target: Callable[..., Any] | str

    def factory(self) -> Callable[..., Any]:
        try:
            factory: Callable[..., Any] = (
                pkgutil.resolve_name(self.target) if isinstance(self.target, str) else self.target
            )
            _parameters(factory)
        except (Exception, SystemExit) as error:
            raise PluginError(f"{self} cannot be imported: {in_words(error)}.") from error
        return factory

    @property
    def package(self) -> str | None:
        """Its origin, unless it is built in."""
        return None if self.origin.startswith("edgeid ") else self.origin

    def __str__(self) -> str:
        """The start of any sentence that blames this plugin."""
        package = f" from {self.package}" if self.package else ""
        return f"The {self.kind} {self.name!r}{package}"


class Registry:
    """The plugins of every installed package, and those of any `extra` objects with hooks.

    A fault is a warning here, and an error only for whoever asks for the plugin at fault.
    """

    def __init__(self, *extra: object) -> None:
        self.registrations: dict[tuple[Kind, str], Registration] = {}
        self.broken: dict[str, str] = {}  # origin: what went wrong
        self.clashes: dict[tuple[Kind, str], str] = {}
        for point in entry_points(group=hooks.GROUP):
            assert point.dist
            about = point.dist.metadata
            origin = f"{about['Name']} {about['Version']}"
            # Read before the import, which a package for another version may not survive.
            if mismatch := _version_mismatch(about.get_all("Keywords", [])):
                self.broken[origin] = mismatch
            else:
                self._add(origin, point.load)
        for plugin in extra:
            self._add(type(plugin).__name__, lambda plugin=plugin: plugin)  # type: ignore[misc]
        for fault in self.faults:
            log.warning("%s", fault)

    @property
    def faults(self) -> list[str]:
        """One sentence for each package that cannot be used, and each name that two have."""
        return [*self._broken_packages(), *self.clashes.values()]

    def _broken_packages(self) -> list[str]:
        return [
            f"The plugin package {name} cannot be used: {why}." for name, why in self.broken.items()
        ]

    def _add(self, origin: str, load: Callable[[], object]) -> None:
        try:
            found = _registrations(load(), origin)
        except (Exception, SystemExit) as error:  # noqa: BLE001 - a plugin is entered here
            self.broken[origin] = in_words(error)
            return
        for new in found:
            old = self.registrations.setdefault((new.kind, new.name), new)
            if old is not new:
                self.clashes[new.kind, new.name] = (
                    f"The {new.kind} {new.name!r} comes from both {old.origin} and {origin}; "
                    "uninstall one of them."
                )

    def names(self, kind: Kind) -> list[str]:
        return sorted(name for its_kind, name in self.registrations if its_kind == kind)

    def find(self, kind: Kind, name: str) -> Registration:
        if clash := self.clashes.get((kind, name)):
            raise PluginError(clash)
        if found := self.registrations.get((kind, name)):
            return found
        known = self.names(kind)
        if self.broken:  # one of them may have it, so advice to install it would mislead
            told = [f"No {kind} named {name!r} can be loaded.", did_you_mean(name, known)]
            raise PluginError(" ".join([*filter(None, told), *self._broken_packages()]))
        missing = f"No {kind} named {name!r} is installed; install the plugin that has it."
        raise PluginError(f"{missing} {suggest(name, known)}")

    def title(self, kind: Kind, name: str) -> str:
        """Name a plugin, with its package if that is installed."""
        return str(self.registrations.get((kind, name), f"The {kind} {name!r}"))

    def resolve(self, kind: Kind, name: str, options: Mapping[str, Any]) -> dict[str, Any]:
        """Check options against the factory's signature, and fill in its defaults."""
        found = self.find(kind, name)
        parameters = _parameters(found.factory())
        named = {key: one for key, one in parameters.items() if one.kind is not one.VAR_KEYWORD}
        resolved = {key: one.default for key, one in named.items() if one.default is not one.empty}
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
            # A ValueError is how a factory refuses an option, and needs no line of code.
            why = str(error).rstrip(".") if isinstance(error, ValueError) else in_words(error)
            raise PluginError(
                f"{found} cannot be set up: {why}{'.' * (why[-1:] != '?')}"
            ) from error


def in_words(error: BaseException) -> str:
    """Return what a plugin raised as one line, to end a sentence with."""
    meant = isinstance(error, EdgeIdError)
    text = str(error) if meant else f"{type(error).__name__}: {error}"
    return " ".join(text.split()).rstrip(".: ") + ("" if meant else _place(error))


def _place(error: BaseException) -> str:
    """Return the last line that ran in the first foreign package entered, which is the plugin."""
    plugin, place = None, ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in _HOST and package == (plugin := plugin or package):
            place = f" ({Path(frame.f_code.co_filename).name}, line {line})"
    return place


def _version_mismatch(keywords: list[str]) -> str | None:
    numbers = re.findall(r"edgeid-api-(\d+)", " ".join(keywords).lower())
    declared = set(map(int, numbers)) or {1}
    if hooks.API_VERSION in declared:
        return None
    behind = "edgeid" if min(declared) > hooks.API_VERSION else "the package"
    return (
        f"it is written for version {' or '.join(map(str, sorted(declared)))} of the plugin API, "
        f"and this edgeid has version {hooks.API_VERSION}; upgrade {behind}"
    )


def _registrations(plugin: object, origin: str) -> list[Registration]:
    # One exception would abort a whole pluggy call, so each plugin has a manager of its own.
    manager = pluggy.PluginManager(hooks.GROUP)
    manager.add_hookspecs(hooks)
    manager.register(plugin)
    callers = {kind: getattr(manager.hook, f"edgeid_{kind}s") for kind in KINDS}
    if not any(caller.get_hookimpls() for caller in callers.values()):
        names = ", ".join(caller.name for caller in callers.values())
        raise PluginError(f"it marks none of {names} with @hookimpl")
    return [
        Registration(kind, name, origin, target)
        for kind, caller in callers.items()
        for factories in caller()
        for name, target in factories.items()
    ]


def _parameters(factory: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(factory, eval_str=True).parameters
    except NameError:  # its annotations name types that only a type checker imports
        return inspect.signature(factory).parameters


def _converted(value: Any, parameter: inspect.Parameter) -> Any:
    if parameter.annotation is parameter.empty or isinstance(parameter.annotation, str):
        return value
    return msgspec.convert(value, parameter.annotation, dec_hook=lambda kind, given: kind(given))
