"""The checks of `edgeid doctor`. They change nothing, and open no network connection."""

import os
import platform
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Literal, NamedTuple

from edgeid.daemon.config import Config, SourceConfig, named_sources
from edgeid.daemon.database import FILE_NAME, Database
from edgeid.daemon.delivery import build_sinks
from edgeid.daemon.errors import describe
from edgeid.daemon.files.labels import Labeller
from edgeid.daemon.sources import build_source, model_path
from edgeid.daemon.state import check_local
from edgeid.daemon.status_socket import ask_status
from edgeid.errors import EdgeIdError
from edgeid.model.model import open_model
from edgeid.model.probe import draw_probe
from edgeid.plugin.mounts import network_file_system, unless_blocked
from edgeid.plugin.registry import Registry

LITTLE_SPACE = 200 << 20
LIBRARIES = ("edgeid", "numba", "onnxruntime", "opencv-python-headless", "pillow")

Grade = Literal["ok", "warning", "fault"]
Findings = Iterator[tuple[Grade, str]]


class Finding(NamedTuple):
    subject: str
    grade: Grade
    message: str


def check_up(config: Config, pages: Callable[[], Findings] | None = None) -> Iterator[Finding]:
    """`pages` checks the `[web]` table, with which a model need not exist yet."""
    registry, state = Registry(), config.path(config.state)
    sources, outputs = named_sources(config), list[Path]()
    models = {model_path(source, config) for source in sources or [SourceConfig(at=".")]}
    checks: list[tuple[str, Callable[[], Findings]]] = [
        ("system", _system),
        ("plugins", partial(_plugins, registry)),
        *(("model", partial(_model, path, registry, bool(pages))) for path in sorted(models)),
        ("state", partial(_state, state)),
        ("sinks", partial(_sinks, config, registry, outputs)),
        *((f"source {it.name}", partial(_source, it, config, registry, outputs)) for it in sources),
        *([("pages", pages)] if pages else []),
        ("daemon", partial(_daemon, state)),
    ]
    for subject, check in checks:
        try:
            for grade, message in check():
                yield Finding(subject, grade, message)
        except (EdgeIdError, OSError) as error:
            yield Finding(subject, "fault", describe(error))


def _system() -> Findings:
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    yield "ok", f"Python {platform.python_version()} on {platform.machine()}; {libraries}."
    if sqlite3.sqlite_version_info < (3, 35):
        yield "fault", f"SQLite {sqlite3.sqlite_version} is too old; the journal needs 3.35."


def _plugins(registry: Registry) -> Findings:
    yield "ok", f"{len(registry.registrations)} are installed."
    for origin, why in registry.broken.items():
        yield "warning", f"{origin} is broken: {why}"


def _model(path: Path, registry: Registry, teachable: bool) -> Findings:
    if teachable and not path.exists():
        yield "warning", f"There is no model at {path} yet; the Teach page makes one."
        return
    model = open_model(path, registry)
    record = model.identify(draw_probe())
    if record.status == "error":
        yield "fault", f"{model.name} fails on a drawn picture: {record.message}"
    else:
        yield "ok", f"{model.name} knows {len(model.species)} species, and passes its self-test."


def _state(state: Path) -> Findings:
    check_local(state)
    yield _room(state)
    if (state / FILE_NAME).exists():
        with closing(Database(state)) as database:
            verdict = database.read("PRAGMA quick_check(1)")[0][0]
        if verdict == "ok":
            yield "ok", "The journal is sound."
        else:
            yield "fault", f"The journal is damaged ({verdict}); restore it or move it away."


def _room(folder: Path) -> tuple[Grade, str]:
    nearest = next(it for it in (folder, *folder.parents) if it.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        return "fault", f"{nearest} is not a folder that this user can write to."
    free = shutil.disk_usage(nearest).free
    return "ok" if free > LITTLE_SPACE else "warning", f"{folder} has {free >> 20:,} MB free."


def _sinks(config: Config, registry: Registry, outputs: list[Path]) -> Findings:
    sinks = build_sinks(config, registry, "doctor")
    yield "ok", f"The options of {', '.join(sinks)} are right."
    outputs += [folder for sink in sinks.values() for folder in sink.outputs]
    yield from map(_room, outputs)


def _source(
    source: SourceConfig, config: Config, registry: Registry, outputs: list[Path]
) -> Findings:
    build_source(source, config, registry, outputs, once=False)
    if source.samples:
        Labeller(source.samples, config)
    if source.type != "folder":
        yield "ok", "Its options are right. It was not opened."
        return
    folder = Path(str(source.at))
    readable = unless_blocked(lambda: folder.is_dir() and os.access(folder, os.R_OK | os.X_OK))
    if readable is None:
        yield "fault", f"{folder} does not answer; check its mount."
    elif not readable:
        yield "fault", f"{folder} is not a folder that this user can read."
    elif kind := network_file_system(folder):
        yield "ok", f"{folder} is on {kind}, so it is polled."
    else:
        yield "ok", f"{folder} can be read."


def _daemon(state: Path) -> Findings:
    if (status := ask_status(state)) is None:
        yield "ok", "It is not running."
        return
    yield "ok", f"It has been running since {status.started}."
    for fault in status.faults():
        yield "fault", f"The {fault}"
    for source in status.sources:
        for warning in source.warnings:
            yield "warning", f"The source {source.name}: {warning}"
