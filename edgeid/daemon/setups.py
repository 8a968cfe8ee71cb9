"""Chooses the model and the settings with which a stored record's picture is identified again."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from edgeid.daemon.config import Config
from edgeid.daemon.models import ModelSlot
from edgeid.daemon.sources import SourceContext
from edgeid.errors import ConfigError
from edgeid.journal.reruns import Setup
from edgeid.model.model import Model
from edgeid.model.trade_names import TradeNames
from edgeid.plugin.registry import Registry
from edgeid.record import Record, path_text

OTHERS = ""  # stands for any source that has no setup of its own, such as the pages' uploads


class LoadedSetup(NamedTuple):
    """A setup with its files loaded."""

    setup: Setup
    model: Model
    names: TradeNames


def from_home(config: Config, path: Path) -> str:
    """Spell a path from the state's parent, so that it holds when the whole project is moved."""
    home = config.path(config.state).parent
    return path_text(path.relative_to(home) if path.is_relative_to(home) else path)


def configured_setups(
    config: Config, contexts: Mapping[str, SourceContext], *, only_named: bool = False
) -> dict[str, Setup]:
    """Return what a config says, by source. With `only_named`, no default model counts."""
    spelt = partial(from_home, config)
    names = spelt(config.path(config.names)) if config.names else None
    setups = {OTHERS: Setup(spelt(config.path(config.model)), names=names)} if config.model else {}
    for name, context in contexts.items():
        source = context.config
        if source.model or config.model or not only_named:
            model = spelt(context.slot.path)
            setups[name] = Setup(
                model, source.region, source.dpi, source.each_leaf, names, source.measure
            )
    return setups


class LoadedSetups:
    """Holds one rerun's models, so that it ends with those that it began with."""

    def __init__(
        self,
        setups: Mapping[str, Setup],
        home: Path,
        slots: Mapping[Path, ModelSlot],
        registry: Registry,
    ) -> None:
        self._setups, self._home, self._registry = setups, home, registry
        self._slots = dict(slots)
        self._loaded: dict[tuple[str | None, str], LoadedSetup] = {}

    def of(self, record: Record) -> LoadedSetup:
        """Raises `EdgeIdError` if the record has no model that can be used."""
        stem = record.model.rpartition("@")[0]
        if (key := (record.source, stem)) not in self._loaded:
            setup = self._setups.get(record.source or OTHERS) or self._borrowed(record, stem)
            if (path := self._home / setup.model) not in self._slots:
                self._slots[path] = ModelSlot(path, self._registry, may_be_missing=False)
            (slot := self._slots[path]).catch_up()
            if slot.health.fault or not (model := slot.model):
                raise ConfigError(slot.health.fault or f"There is no model at {path} yet.")
            names = TradeNames(self._home / setup.names if setup.names else None)
            self._loaded[key] = LoadedSetup(setup, model, names)
        return self._loaded[key]

    def _borrowed(self, record: Record, stem: str) -> Setup:
        """An upload was identified by some source's model, which its record names."""
        alike = [setup for setup in self._setups.values() if Path(setup.model).stem == stem]
        if setup := next(iter(alike), self._setups.get(OTHERS)):
            return replace(setup, region=None, dpi=None, each_leaf=False, measure=False)
        raise ConfigError(
            f"The model of the source {record.source!r} is not known; name it with --model."
        )
