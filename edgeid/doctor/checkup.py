"""The checks of `edgeid doctor`. They change nothing, and open no network connection."""

import platform
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from edgeid.daemon.config import Config, LocatedSource, named_sources
from edgeid.daemon.samples.labels import Labeller
from edgeid.daemon.sinks import build_sinks
from edgeid.daemon.sources import build_source, model_path
from edgeid.daemon.status import ask_status
from edgeid.doctor.device import Access, Grade, Remarks, check_camera, check_hardware, check_speed
from edgeid.errors import ConfigError, EdgeIdError, describe
from edgeid.files.mounts import network_file_system, unless_blocked
from edgeid.journal.schema import FILE_NAME, Database, check_sqlite
from edgeid.journal.state import check_local
from edgeid.model.model import open_model
from edgeid.model.probe import draw_probe
from edgeid.model.trade_names import TradeNames
from edgeid.plugin.registry import Registry

LITTLE_SPACE = 200 << 20
LIBRARIES = ("edgeid", "numba", "onnxruntime", "opencv-python-headless", "pillow")


class Diagnosis(NamedTuple):
    """One line of the doctor's output."""

    subject: str
    grade: Grade
    message: str


class Checkup:
    """Checks an installation and its config.

    With `before_start`, it passes over all that a daemon waits for, such as a camera.
    """

    def __init__(self, config: Config, *, before_start: bool) -> None:
        self._config, self._before_start = config, before_start
        self._state = config.path(config.state)
        self._registry, self._access = Registry(), Access(self._state)
        self._outputs: list[Path] = []
        self.species: set[str] = set()  # of the models that have been checked

    def diagnoses(self, pages: Callable[[], Remarks]) -> Iterator[Diagnosis]:
        """`pages` checks the `[web]` table."""
        sources = named_sources(self._config, self._registry)
        models = {model_path(source, self._config) for source in sources or [LocatedSource(at=".")]}
        checks: list[tuple[str, Callable[[], Remarks]]] = [
            ("system", self._system),
            ("plugins", self._plugins),
            *(("model", partial(self._model, path)) for path in sorted(models)),
            ("taught models", self._taught_models),
            ("state", self._journal),
            ("names", self._names),
            ("sinks", self._sinks),
            *((f"source {source.name}", partial(self._source, source)) for source in sources),
            ("pages", pages),
        ]
        if not self._before_start:
            checks += [("device", check_hardware), ("daemon", self._daemon)]
        raised = set()  # two parts may need the same file
        for subject, check in checks:
            try:
                for grade, message in check():
                    yield Diagnosis(subject, grade, message)
            except (EdgeIdError, OSError) as error:
                if (fault := describe(error)) not in raised:
                    raised.add(fault)
                    yield Diagnosis(subject, "fault", fault)

    def require_sound_config(self) -> None:
        """Raise `EdgeIdError` for the first fault in the config or in the files that it needs."""
        sources = named_sources(self._config, self._registry)
        models = {model_path(source, self._config) for source in sources}
        checks = [self._names(), self._sinks(), *map(self._source, sources)]
        for grade, message in chain(*checks, *map(self._model, models)):
            if grade == "fault":
                raise ConfigError(message)

    def _names(self) -> Remarks:
        if self._config.names:
            TradeNames(path := self._config.path(self._config.names))
            yield "ok", f"{path} can be read."

    def _system(self) -> Remarks:
        libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
        yield "ok", f"Python {platform.python_version()} on {platform.machine()}; {libraries}."
        if not self._access.known:
            yield "warning", f"To check what {self._access.user} may open, run this with sudo."
        check_sqlite()

    def _plugins(self) -> Remarks:
        yield "ok", f"{len(self._registry.registrations)} are installed."
        for fault in self._registry.faults:
            yield "warning", fault

    def _model(self, path: Path) -> Remarks:
        if self._config.web and not path.exists():
            yield "warning", f"There is no model at {path} yet; the Teach page makes one."
            return
        model = open_model(path, self._registry)
        self.species.update(model.species)
        record = model.identify(draw_probe())
        if record.status == "error":
            yield "fault", f"{model.name} fails on a drawn picture: {record.message}"
        elif not self._access.allows(path, "r"):
            yield "fault", f"{path} cannot be read by {self._access.user}."
        else:
            known = f"knows {len(model.species)} species"
            yield "ok", f"{model.name} {known}, and passes its self-test."
            if not self._before_start:
                yield from check_speed(model)

    def _taught_models(self) -> Remarks:
        """Those that the Teach page can switch over or roll back to."""
        paths, sound = sorted(self._state.glob("models/*/*.edgeid")), 0
        for path in paths:
            try:
                open_model(path, self._registry)
                sound += 1
            except EdgeIdError as error:
                yield "fault", f"{describe(error)} If it is no longer wanted, move it away."
        if sound:
            yield "ok", f"{sound} of {len(paths)} can be loaded."

    def _journal(self) -> Remarks:
        check_local(self._state)
        yield self._room(self._state)
        if (self._state / FILE_NAME).exists():
            with closing(Database(self._state)) as database:
                damage = database.damage()
            if damage is None:
                yield "ok", "The journal is sound."
            else:
                yield "fault", f"The journal is damaged ({damage}); restore it or move it away."

    def _room(self, folder: Path) -> tuple[Grade, str]:
        nearest = next(place for place in (folder, *folder.parents) if place.exists())
        if not nearest.is_dir() or not self._access.allows(nearest, "wx"):
            return "fault", f"{nearest} is not a folder that {self._access.user} can write to."
        free = shutil.disk_usage(nearest).free
        return "ok" if free > LITTLE_SPACE else "warning", f"{folder} has {free >> 20:,} MB free."

    def _sinks(self) -> Remarks:
        sinks = build_sinks(self._config, self._registry, "doctor")
        yield "ok", f"The options of {', '.join(sinks)} are right."
        self._outputs += [folder for sink, _ in sinks.values() for folder in sink.outputs]
        if not self._before_start:
            yield from map(self._room, self._outputs)

    def _source(self, source: LocatedSource) -> Remarks:
        build_source(source, self._config, self._registry, self._outputs, once=False)
        if self._before_start:
            yield "ok", "Its options are right."
            return
        if source.samples:
            Labeller(source.samples, self._config)
        if source.is_folder:
            yield self._folder(Path(str(source.at)))
        elif source.device:
            daemon = ask_status(self._state)
            yield from check_camera(source.device, self._access, daemon.pid if daemon else None)
        else:
            yield "ok", "Its options are right. It was not opened."

    def _folder(self, folder: Path) -> tuple[Grade, str]:
        readable = unless_blocked(lambda: folder.is_dir() and self._access.allows(folder, "rx"))
        if readable is None:
            return "fault", f"{folder} does not answer; check its mount."
        if not readable:
            return "fault", f"{folder} is not a folder that {self._access.user} can read."
        if kind := network_file_system(folder):
            return "ok", f"{folder} is on {kind}, so it is polled."
        return "ok", f"{folder} can be read."

    def _daemon(self) -> Remarks:
        if (status := ask_status(self._state)) is None:
            yield "warning", "It is not running. If it is a service, see: journalctl -u edgeid"
            return
        yield "ok", f"It has been running since {status.started}."
        for fault in status.faults():
            yield "fault", f"The {fault}"
        for warning in status.warnings():
            yield "warning", f"The {warning}"
