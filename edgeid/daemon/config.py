"""The settings of `edgeid watch`, as its TOML file gives them."""

import os
import re
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field
from msgspec.structs import asdict, replace

from edgeid.addresses import lacks_scheme, public_part
from edgeid.errors import ConfigError, PluginError
from edgeid.files.mounts import unless_blocked
from edgeid.files.rows import Separator
from edgeid.files.toml import read_toml, toml_value
from edgeid.plugin.registry import Registry
from edgeid.plugin.sink import Seconds
from edgeid.record import path_text

Share = Annotated[float, Meta(ge=0, le=1)]
Text = Annotated[str, Meta(min_length=1)]

ADDRESS_FORM = (
    "write it like rtsp://host:554/path, with any user:password@ before the host, "
    "and with %2F, %3F and %23 for any /, ? and # in the password."
)
_PLACE = re.compile(r"(?m)^[ \t]*(base|state)[ \t]*=(.*)")
_VARIABLE = re.compile(r"\$\$\{|\$\{(?:([A-Za-z_]\w*)\})?", re.ASCII)


class ConfigTable(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table of the config. An unknown key in it is refused."""


class CameraConfig(ConfigTable, frozen=True):
    """A source's `camera` table: when to make a record, and which frames to keep."""

    trigger: Literal["object", "interval", "demand"] | None = None
    every_seconds: Seconds | None = None
    still_seconds: Annotated[float, Meta(gt=0, le=60)] = 0.2
    tolerance: Annotated[float, Meta(ge=0.25, le=20)] = 1.0
    starts_empty: bool = False
    fuse_frames: Annotated[int, Meta(ge=1, le=8)] = 3
    keep_frames: bool = True
    keep_megabytes: Annotated[float, Meta(gt=0, le=1e9)] = 500.0
    silent_seconds: Seconds = 10.0
    frozen_seconds: Annotated[float, Meta(ge=0, le=86_400)] = 60.0

    def __post_init__(self) -> None:
        if (self.mode == "interval") != (self.every_seconds is not None):
            raise ValueError('trigger = "interval" and every_seconds go together')

    @property
    def mode(self) -> str:
        return self.trigger or ("interval" if self.every_seconds else "object")


class SamplesConfig(ConfigTable, frozen=True):
    """A source's `samples` table: how its files get a sample id and a declared species."""

    pattern: Text | None = None
    table: Text | None = None
    quiet_seconds: Seconds = 30.0
    results: Text | None = None
    separator: Separator = ","


class SourceConfig(ConfigTable, frozen=True):
    """One `[[source]]` table."""

    at: str | int = ""
    type: str = ""  # told from `at` if not given
    name: str = ""  # likewise
    model: Text | None = None
    region: tuple[Share, Share, Share, Share] | None = None
    each_leaf: bool = False
    measure: bool = False
    dpi: Annotated[float, Meta(gt=0, le=1e8)] | None = None
    settle_seconds: Seconds = 2.0
    give_up_seconds: Seconds = 30.0
    samples: SamplesConfig | None = None
    camera: CameraConfig = field(default_factory=CameraConfig)
    options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.at == "" and not self.type:
            raise ValueError("a source needs the key 'at': a folder, a camera or a video")
        if self.region:
            left, top, width, height = self.region
            if not (width and height) or max(left + width, top + height) > 1.000001:
                raise ValueError("region is [left, top, width, height] and must fit within 0 to 1")


class WebConfig(ConfigTable, frozen=True):
    """The `[web]` table: the pages and the HTTP API."""

    host: Text = "127.0.0.1"
    port: Annotated[int, Meta(ge=1, le=65_535)] = 8420
    host_names: tuple[Text, ...] = ()
    certificate: Text | None = None
    private_key: Text | None = None
    sources: tuple[Text, ...] = ()
    photos: Text | None = None
    recipe: Text | None = None
    network: Text | None = None
    names: Text | None = None
    text: Text | None = None
    visitor_uploads: bool = False
    upload_megabytes: Annotated[float, Meta(gt=0, le=1000)] = 40.0
    upload_megapixels: Annotated[float, Meta(gt=0, le=250)] = 64.0
    visitor_uploads_per_minute: Annotated[int, Meta(ge=1)] = 20
    operator_uploads_per_minute: Annotated[int, Meta(ge=1)] = 6000
    keep_uploads_megabytes: Annotated[float, Meta(ge=0)] = 500.0
    show_seconds: Annotated[float, Meta(gt=0, le=86_400)] = 60.0
    sign_out_seconds: Annotated[float, Meta(ge=1, le=86_400)] = 600.0

    def __post_init__(self) -> None:
        if self.private_key and not self.certificate:
            raise ValueError("private_key needs a certificate beside it")


class LocatedSource(SourceConfig, frozen=True):
    """A source as `named_sources` completes it."""

    is_folder: bool = False  # `at` is the absolute path of a folder that it reads
    device: Path | None = None  # of a camera


class MetricsConfig(ConfigTable, frozen=True):
    """The `[metrics]` table: where Prometheus metrics and the health check are served."""

    host: Text = "127.0.0.1"
    port: Annotated[int, Meta(ge=1, le=65_535)] = 9464


class RetentionConfig(ConfigTable, frozen=True):
    """The `[retention]` table: how long records stay in the journal."""

    days: Annotated[int, Meta(ge=1, le=36_500)]


class Config(ConfigTable, frozen=True):
    """The whole file."""

    base: str = "."  # where relative paths start
    state: Text = "edgeid-state"
    model: Text | None = None
    names: Text | None = None
    workers: Annotated[int, Meta(ge=1, le=256)] | None = None
    deadline_seconds: Seconds = 120.0
    megapixels: Annotated[float, Meta(gt=0, le=1e9)] | None = None
    sources: tuple[SourceConfig, ...] = field(default=(), name="source")
    sinks: tuple[dict[str, Any], ...] = field(default=(), name="sink")
    metrics: MetricsConfig | None = None
    retention: RetentionConfig | None = None
    web: WebConfig | None = None

    def path(self, text: str | Path) -> Path:
        """Return a path from the config as an absolute one."""
        return (self.base / _expanded(text)).absolute()

    def addresses(self) -> list[str]:
        """Return every network address that a source or a sink is given."""
        tables = [*({"at": source.at, **source.options} for source in self.sources), *self.sinks]
        values = (value for table in tables for value in table.values())
        return [value for value in values if isinstance(value, str) and "://" in value]


def _expanded(text: str | Path) -> Path:
    if "\0" in str(text):
        raise ConfigError(f"The path {str(text)!r} holds a null character; remove it.")
    if os.name != "nt" and re.match(r"[A-Za-z]:[\\/]|\\\\", str(text)):
        raise ConfigError(f"{text} is a Windows path; give the place where this machine has it.")
    try:
        return Path(text).expanduser()
    except RuntimeError as error:
        raise ConfigError(f"The path {text} starts with the home of no known user.") from error


def read_config(path: Path, *, needs_secrets: bool = True) -> Config:
    """Read a config, with each `${NAME}` filled in from the environment.

    Whoever only looks at a service lacks its variables. Unless `needs_secrets`, those that are not
    set stay as they are, except in the way to the state folder.
    """
    fill = partial(_with_variables, path, needs_secrets)
    config = read_toml(path, Config, ConfigError, has_paths=True, fill=fill)
    base, web = path.absolute().parent / _expanded(config.base), config.web
    if web and not web.names:
        web = replace(web, names=config.names)
    names = config.names or (web.names if web else None)
    return replace(config, base=str(base), names=names, web=web)


def state_folder(path: Path) -> Path:
    """Return the state folder that a config names, even if the rest of it is faulty."""
    places: dict[str, Any] = {}
    with suppress(OSError):
        for key, typed in _PLACE.findall(path.read_text("utf-8-sig", "replace")):
            places[key] = _with_variables(path, True, key, str(toml_value(typed)))
    config = Config(**places)
    return replace(config, base=str(path.parent / _expanded(config.base))).path(config.state)


def _with_variables(path: Path, needs_secrets: bool, key: str, text: str) -> str:
    def value(found: re.Match[str]) -> str:
        if found[0] == "$${":
            return "${"
        if found[1] and found[1] in os.environ:
            return os.environ[found[1]]
        if not needs_secrets and key not in ("base", "state"):
            return found[0]
        if found[1]:
            fault = f"needs the environment variable {found[1]}, which is not set; set it"
        else:  # the text is not shown, as it may be a password
            fault = "has a ${ that is not like ${NAME}; mend it"
        raise ConfigError(f"{path}: {key!r} {fault}, or write $${{ to mean ${{ itself.")

    return _VARIABLE.sub(value, text)


def named_sources(config: Config, registry: Registry | None = None) -> list[LocatedSource]:
    """Return the sources, each with its type and a name of its own, and `at` as text."""
    registry = registry or Registry()
    sources = [_located(source, config, registry) for source in config.sources]
    counts = Counter(source.name for source in sources)
    for index, given in enumerate(config.sources):
        if counts[sources[index].name] > 1 and not given.name:
            at = path_text(str(sources[index].at))
            if lacks_scheme(at) and not Path(at).is_absolute():
                continue  # it may be a plugin's address, and hold a password
            name = public_part(at) if "://" in at else at
            sources[index] = replace(sources[index], name=name)
    for name, count in Counter(source.name for source in sources).items():
        if count > 1:
            raise ConfigError(f"Two sources are called {name!r}; give each its own `name`.")
    labelled = [source.samples for source in sources if source.samples]
    taken = {config.path(samples.table) for samples in labelled if samples.table}
    for path in (config.path(samples.results) for samples in labelled if samples.results):
        if path in taken:
            raise ConfigError(f"{path} is named twice; give each `results` a file of its own.")
        taken.add(path)
    return sources


def _located(source: SourceConfig, config: Config, registry: Registry) -> LocatedSource:
    """Ask the installed sources which of them is meant, and what its `at` stands for."""
    from edgeid.plugin.source import Location, Source  # not sooner, as it loads NumPy

    at = str(source.at)
    kind = source.type or _type_that_takes(at, _as_path(at, config), registry)
    location, locate = Location(at, kind), _declared(registry, kind, "locate")
    if locate and locate is not Source.locate:
        try:
            location = locate(at, _as_path(at, config)) or location
        except ValueError:
            raise ConfigError(f"A source's address is malformed; {ADDRESS_FORM}") from None
    place = Path(location.at)
    is_mistyped = lacks_scheme(at) and place.is_absolute() and unless_blocked(place.exists) is False
    if is_mistyped or (location.is_folder and "://" in at):
        # It is not quoted, since it seems to hold a password.
        raise ConfigError(f"A source is neither a folder nor a whole address; {ADDRESS_FORM}")
    source = replace(source, at=location.at, type=kind, name=source.name or location.name)
    return LocatedSource(**asdict(source), is_folder=location.is_folder, device=location.device)


def _type_that_takes(at: str, path: Path, registry: Registry) -> str:
    """Plugins are asked before the built-in sources, but are not loaded for a folder's sake."""
    sources = [found for found in registry.registrations.values() if found.kind == "source"]
    plugins = [found for found in sources if found.package]
    if plugins and "://" not in at and unless_blocked(path.is_dir):
        plugins = []
    for found in (*plugins, *(found for found in sources if not found.package)):
        if (takes := _declared(registry, found.name, "takes")) and takes(at, path):
            return found.name
    raise ConfigError("No installed source takes that `at`; give the source a `type`.")


def _declared(registry: Registry, kind: str, method: str) -> Any:
    try:
        return getattr(registry.find("source", kind).factory(), method, None)
    except PluginError:  # which is reported if that source is built
        return None


def _as_path(at: str, config: Config) -> Path:
    return config.path("." if "://" in at else at)
