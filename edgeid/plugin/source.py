"""A source says what it sees. The daemon owns settling, identity, stillness and reconnecting."""

import os
from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import NamedTuple

from edgeid.imaging.arrays import Pixels

__all__ = [
    "FilesGone",
    "FilesSeen",
    "Frame",
    "Location",
    "ScanEnded",
    "Sighting",
    "Source",
    "stamp",
]


def stamp(status: os.stat_result) -> str:
    """Return a text that changes whenever the file may have. It saves reading the file again."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


@dataclass(frozen=True)
class FilesSeen:
    """Files that exist, finished or not: the `stamp` of each, by its path below `root`."""

    root: Path
    stamps: Mapping[str, str]


@dataclass(frozen=True)
class FilesGone:
    """Paths below `root` that have been removed."""

    root: Path
    names: Sequence[str]


@dataclass(frozen=True)
class ScanEnded:
    """Every file below `root` has been seen since the last such event, so any other is gone."""

    root: Path


@dataclass(frozen=True)
class Frame:
    """One RGB or grey picture from a camera."""

    pixels: Pixels
    seconds: float | None = None  # a recording's own clock; None for a live camera
    triggered: bool = False  # a button or a sensor asks for a record of this frame


Sighting = FilesSeen | FilesGone | ScanEnded | Frame


class Location(NamedTuple):
    """The `at` that a source's factory gets, and the source's name unless a config gives one."""

    at: str
    name: str  # it is stored and shown, so it must hold no secret
    is_folder: bool = False  # then the daemon knows it by its path, and keeps its output out of it
    device: Path | None = None  # a camera's file in /dev, which `edgeid doctor` looks at


class Source(ABC):
    """Yields the frames of a camera, or tells of files.

    Its factory gets a config's options, and those of these that its signature names: `at`, the
    folder, device or address; `once`, true if it should end after what is there now; `exclude`,
    the folders that the daemon itself writes pictures to.
    """

    gives_frames = False  # a source yields either frames or the three file events
    pulse_seconds: float | None = None  # if it yields at least so often, silence shows as a fault
    opening_seconds = 0.0  # how much longer than usual a camera's first frame may take

    @staticmethod
    def takes(at: str, path: Path) -> bool:
        """Say whether this source is meant by an `at` that has no `type` beside it.

        Unless `at` holds `://`, `path` is `at` as an absolute path, which may not exist.
        """
        return False

    @staticmethod
    def locate(at: str, path: Path) -> Location | None:
        """Say what `at` stands for. With None, it stays as typed, and the type gives the name."""
        return None

    @abstractmethod
    def watch(self, stop: Event) -> Generator[Sighting, None, None]:
        """Yield sightings until `stop` is set, and free any device in `finally`.

        It may repeat itself. If it raises, it is called again after a pause.
        """
