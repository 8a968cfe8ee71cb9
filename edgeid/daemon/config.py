"""The settings of `edgeid watch`, as its TOML file gives them."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field
from msgspec.structs import replace

from edgeid.addresses import host_of, lacks_scheme, public_part
from edgeid.errors import ConfigError
from edgeid.files.mounts import unless_blocked
from edgeid.files.rows import Separator
from edgeid.files.toml import read_toml
from edgeid.plugin.sink import Seconds
from edgeid.record import path_text

Share = Annotated[float, Meta(ge=0, le=1)]
Text = Annotated[str, Meta(min_length=1)]

ADDRESS_FORM = (
    "write it like rtsp://host:554/path, with any user:password@ before the host, "
    "and with %2F, %3F and %23 for any /, ? and # in the password."
)
VIDEO_SUFFIXES = (".mp4", ".avi", ".mkv", ".mov", ".webm", ".m4v", ".mpg", ".ts", ".h264", ".mjpeg")


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table of the config. An unknown key in it is refused."""


class CameraConfig(Settings, frozen=True):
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


class SamplesConfig(Settings, frozen=True):
    """A source's `samples` table: how its files get a sample id and a declared species."""

    pattern: Text | None = None
    table: Text | None = None
    quiet_seconds: Seconds = 30.0
    results: Text | None = None
    separator: Separator = ","


class SourceConfig(Settings, frozen=True):
    """One `[[source]]` table."""

    at: str | int = ""
    type: str = ""  # told from `at` if not given
    name: str = ""  # likewise
    model: Text | None = None
    region: tuple[Share, Share, Share, Share] | None = None
    each_leaf: bool = False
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


class WebConfig(Settings, frozen=True):
    """The `[web]` table: the pages and the HTTP API."""

    host: Text = "127.0.0.1"
    port: Annotated[int, Meta(ge=1, le=65_535)] = 8420
    host_names: tuple[Text, ...] = ()
    certificate: Text | None = None
    private_key: Text | None = None
    sources: tuple[Text, ...] = ()
    photos: Text | None = None
    recipe: Text | None = None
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


class MetricsConfig(Settings, frozen=True):
    """The `[metrics]` table: where Prometheus metrics and the health check are served."""

    host: Text = "127.0.0.1"
    port: Annotated[int, Meta(ge=1, le=65_535)] = 9464


class RetentionConfig(Settings, frozen=True):
    """The `[retention]` table: how long records stay in the journal."""

    days: Annotated[int, Meta(ge=1, le=36_500)]


class Config(Settings, frozen=True):
    """The whole file."""

    base: str = "."  # where relative paths start
    state: Text = "edgeid-state"
    model: Text | None = None
    workers: Annotated[int, Meta(ge=1, le=256)] | None = None
    deadline_seconds: Seconds = 120.0
    megapixels: Annotated[float, Meta(gt=0, le=1e9)] = 64.0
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


def _host_of(address: str) -> str:
    try:
        return host_of(address) or "camera"
    except ValueError:
        raise ConfigError(f"A source's address is malformed; {ADDRESS_FORM}") from None


def read_config(path: Path) -> Config:
    config = read_toml(path, Config, ConfigError, has_paths=True)
    return replace(config, base=str(path.absolute().parent / _expanded(config.base)))


def named_sources(config: Config) -> list[SourceConfig]:
    """Return the sources, each with its type and a name of its own, and `at` as text."""
    sources = [_completed(source, config) for source in config.sources]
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


def _completed(source: SourceConfig, config: Config) -> SourceConfig:
    at = str(source.at)
    if source.type not in ("", "folder", "video"):
        kind, name = source.type, source.type
    elif at == "rpicam":
        kind, name = at, at
    elif "://" in at:
        kind, name = "video", _host_of(at)
    elif at.isdecimal() and source.type != "folder" and not _is_folder_named(source, config):
        kind, name = "video", f"camera{at}"
    else:
        place = config.path(at)
        if lacks_scheme(at) and unless_blocked(place.exists) is False:
            # Not echoed, since it seems to hold a password.
            raise ConfigError(f"A source is neither a folder nor a whole address; {ADDRESS_FORM}")
        at, name = str(place), path_text(place.name) or "root"
        is_video = at.startswith(("/dev/video", "/dev/v4l/"))
        if place.suffix.lower() in VIDEO_SUFFIXES:  # which may be yet to come
            is_video = not unless_blocked(place.is_dir)
        kind = "video" if is_video or unless_blocked(place.is_file) else "folder"
    return replace(source, at=at, type=source.type or kind, name=source.name or name)


def _is_folder_named(source: SourceConfig, config: Config) -> bool:
    """Tell a folder such as `2027` from a camera's number."""
    return isinstance(source.at, str) and len(source.at) > 2 and config.path(source.at).is_dir()
