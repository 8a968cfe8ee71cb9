"""A source says what it sees. The daemon owns settling, identity, stillness and reconnecting."""

import os
from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from edgeid.imaging.arrays import Pixels

__all__ = ["FilesGone", "FilesSeen", "Frame", "ScanEnded", "Sighting", "Source", "stamp"]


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
    triggered: bool = False  # a button or a sensor asks for a verdict on this frame


Sighting = FilesSeen | FilesGone | ScanEnded | Frame


class Source(ABC):
    """Its factory gets a config's options, and those of these that its signature names:

    `at`, the folder, device or address; `once`, true if it should end after what is there now;
    `exclude`, the folders that the daemon itself writes pictures to.
    """

    gives_frames = False  # a source yields either frames or the three file events
    pulse_seconds: float | None = None  # if it yields at least so often, silence shows as a fault

    @abstractmethod
    def watch(self, stop: Event) -> Generator[Sighting, None, None]:
        """Yield sightings until `stop` is set, and free any device in `finally`.

        It may repeat itself. If it raises, it is called again after a pause.
        """
